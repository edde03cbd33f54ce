"""Everything that is computed for a verification. The outputs only format it."""

from bayescli.immutable import immutable


@immutable
class Gap:
    """`now` is the same figure of the new fit. NaN is a figure that has no finite value."""

    figure: str
    recorded: float
    now: float
    errors: float


@immutable
class Moved:
    """A parameter or answer with figures outside their allowance. `sd` is its recorded posterior sd."""

    name: str
    sd: float | None
    gaps: tuple[Gap, ...]


@immutable
class Verdict:
    """`mismatches` are exact differences, in words. `worst` and `allowed` count Monte Carlo errors.

    `changed_defaults` are the default priors that bayescli itself now chooses otherwise. `redrawn` says that
    the same inputs gave other imputations.
    """

    figures: int
    allowed: float
    worst: float
    moved: tuple[Moved, ...]
    mismatches: tuple[str, ...]
    changed_inputs: tuple[str, ...]
    changed_defaults: tuple[str, ...]
    redrawn: bool

    @property
    def agrees(self) -> bool:
        return not (self.moved or self.mismatches)
