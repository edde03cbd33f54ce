"""Changes of variable that make a posterior easy to sample. Any values leave the posterior as it was."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Effects
from bayescli.model.predictor import Blocks


@dataclass(frozen=True, eq=False)
class Nesting:
    """Each effect lies within the group `parents` of a coarser term, whose effects pull on it by `pull`."""

    coarser: Effects
    parents: Indices
    pull: Floats


@dataclass(frozen=True)
class Power:
    """Of a block's only parameter, or of the one at `position`; or of that one's exponential."""

    block: str
    position: int | None
    exponent: int
    of_exp: bool = False

    def __str__(self) -> str:
        parameter = self.block if self.position is None else f"{self.block}[{self.position + 1}]"
        return f"exp({self.exponent} * {parameter})" if self.of_exp else f"{parameter}^{self.exponent}"


@dataclass(frozen=True, eq=False)
class Placement:
    """A normal approximation to what the rows say of each group's effects, given the coarser parameters.

    Its precision is `info` (groups, columns, columns). Its precision times its mean, column after column, is
    `score - pull @ b + level_pull * mean(threshold)`, less the pull of each nesting. Both are divided by
    `variance`, a sum of shares: each times its power of a parameter, if it has one.
    """

    info: Floats
    score: Floats
    pull: Floats
    level_pull: Floats | None
    nestings: tuple[Nesting, ...]
    variance: Mapping[Power | None, float]


@dataclass(frozen=True, eq=False)
class Widening:
    """How each whitened coefficient spreads as the sds of some terms grow.

    Its precision is `prior + 1 / (variances @ [1, *squares of those sds])`.
    """

    terms: tuple[Effects, ...]
    prior: Floats
    variances: Floats

    def spreads(self, point: Blocks) -> Floats:
        sds = np.concatenate([[1], *(point[effects.key("sd")][:, 0] for effects in self.terms)])
        return (self.prior + 1 / (self.variances @ sds**2)) ** -0.5


@dataclass(frozen=True, eq=False)
class Folding:
    """A block of scales is `unit * abs(sinh(t))`: like t below `unit`, and like exp(t) above."""

    unit: Floats


@dataclass(frozen=True, eq=False)
class Stretch:
    """Orthogonal directions across all terms' standardised effects, and how much to add along each."""

    directions: Mapping[Effects, Floats]
    extra: Floats


@dataclass(frozen=True, eq=False)
class Tuning:
    """The free coefficients are `centre + factor @ z`. `info` is each one's precision given the others.

    With `softness`, the intercept gives way as the predictor comes within about that of the link's limits.
    """

    centre: Floats
    factor: Floats
    info: Floats
    placements: Mapping[Effects, Placement]
    widening: Widening | None = None
    stretch: Stretch | None = None
    foldings: Mapping[str, Folding] = field(default_factory=dict)
    softness: float | None = None


def coarsest_first(effects: tuple[Effects, ...]) -> list[Effects]:
    return sorted(effects, key=lambda each: each.levels)
