"""What `power` is asked, and all that it finds. The outputs only format it."""

import math

from bayescli.immutable import immutable
from bayescli.spec.records import Spec

_Z = 1.959963984540054  # of a 95% interval
_MOST_TROUBLED = 0.1


@immutable
class Request:
    """A study succeeds if the posterior probability of `success` is above `probability`.

    Each of `assumptions` reads NAME=VALUE. `grow` is "rows" or a column of groups, if it is stated.
    """

    sizes: tuple[int, ...]
    success: str
    probability: float
    simulations: int
    assumptions: tuple[str, ...] = ()
    from_fit: bool = False
    grow: str | None = None
    follow_up: float | None = None


@immutable
class Study:
    """One simulated study, as it was analysed."""

    rows: int
    probability: float
    converged: bool


@immutable
class Size:
    """All the studies of one size. `rows` is their mean, and `failed` counts those that gave no answer."""

    rows: float
    groups: int | None
    simulations: int
    successes: int
    failed: int
    unconverged: int

    @property
    def power(self) -> float:
        return self.successes / self.simulations

    @property
    def error(self) -> float:
        return math.sqrt(self.power * (1 - self.power) / self.simulations)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which has some width even if every study succeeds."""
        pull = _Z**2 / self.simulations
        half = _Z * math.sqrt(self.error**2 + pull / self.simulations / 4)
        centre = self.power + pull / 2
        return max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))

    @property
    def is_reliable(self) -> bool:
        return self.failed + self.unconverged <= _MOST_TROUBLED * self.simulations


@immutable
class Power:
    """`holds` is the share of the truths in which the claim is so. `unit` names the groups' column."""

    spec: Spec
    request: Request
    sizes: tuple[Size, ...]
    unit: str | None
    holds: float
    notes: tuple[str, ...]
