"""Changes of variable that make a posterior easy to sample. Any values leave the posterior as it was."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayescli.language.values import Floats


@dataclass(frozen=True, eq=False)
class Placement:
    """A normal approximation to what the rows say of each group's effects, given the coefficients.

    Its precision is `info` (groups, columns, columns). Its precision times its mean is
    `score - pull @ b + level_pull * mean(threshold)`, column after column. With `noise`, the name of a
    residual scale, all of these are for a scale of 1.
    """

    info: Floats
    score: Floats
    pull: Floats
    level_pull: Floats | None
    noise: str | None


@dataclass(frozen=True, eq=False)
class Tuning:
    """The free coefficients are `centre + factor @ z`. `info` is each coefficient's precision given the rest."""

    centre: Floats
    factor: Floats
    info: Floats
    placements: Mapping[int, Placement]
