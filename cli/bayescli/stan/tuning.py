"""Changes of variable that make a posterior easy to sample. Any values leave the posterior as it was."""

from collections.abc import Mapping, Sequence
from dataclasses import field

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.stan.fragment import Fragment


@immutable(eq=False)
class Nesting:
    """Each effect lies within the group `parents` of a coarser term, with the cross-precision `cross`.

    With no `parents`, `cross` has a column for every effect of that term.
    """

    coarser: GaussianBlock
    parents: Indices | None
    cross: Floats


@immutable
class Power:
    """Of a block's only parameter, or of the one at `position`; or of that one's exponential."""

    block: str
    position: int | None
    exponent: int
    of_exp: bool = False

    def __str__(self) -> str:
        parameter = self.block if self.position is None else f"{self.block}[{self.position + 1}]"
        return f"exp({self.exponent} * {parameter})" if self.of_exp else f"{parameter}^{self.exponent}"


@immutable(eq=False)
class RowAverage:
    """A Stan expression over a few typical rows, which `rows` declares. It serves as a `Power` does."""

    expression: str
    rows: Fragment

    def __str__(self) -> str:
        return self.expression


Variance = dict[Power | RowAverage | None, float]


@immutable(eq=False)
class NonCentring:
    """A partial non-centring: what the rows say of each level's effects, given the coarser parameters.

    Its precision is `info` (levels, columns, columns). Its precision times its mean, column after column, is
    `score - cross @ b`, less the same for each nesting, plus each `intercept_cross` times the mean of the
    block that it names. Both are divided by `variance`, a sum of shares: each times its power of a parameter.

    `joint` has whole rows of the precision for the first levels of an overlapping term. These are then placed
    together, given the other levels.
    """

    info: Floats
    score: Floats
    cross: Floats
    intercept_cross: Mapping[str, Floats]
    nestings: tuple[Nesting, ...]
    variance: Variance
    joint: Floats | None = None


@immutable(eq=False)
class Widening:
    """How each whitened coefficient spreads as the sds of some terms grow.

    Its precision is `prior + 1 / (variances @ squares)`. Those are the squares of 1, of the `terms`' sds,
    of the `noises`, and of the sd of each level of the terms that go `by_level`.
    """

    terms: tuple[GaussianBlock, ...]
    prior: Floats
    variances: Floats
    noises: tuple[str, ...] = ()
    by_level: tuple[GaussianBlock, ...] = ()

    @property
    def stan_sds(self) -> str:
        sds = (f"{effects.key('sd')}[{n + 1}]" for effects in self.terms for n in range(effects.width))
        vector = f"[{', '.join(['1', *sds, *self.noises])}]'"
        for effects in self.by_level:
            vector = f"append_row({vector}, {effects.key('sd')}[1] * ({effects.stan_level_scales}))"
        return vector

    def sds(self, point: Blocks) -> Floats:
        keys = [*(effects.key("sd") for effects in self.terms), *self.noises]
        of_levels = (point[effects.key("sd")] * effects.level_scales(point) for effects in self.by_level)
        return np.concatenate([[[1]], *(point[key] for key in keys), *of_levels])[:, 0]

    def spreads(self, point: Blocks) -> Floats:
        return (self.prior + 1 / (self.variances @ self.sds(point) ** 2)) ** -0.5


@immutable(eq=False)
class Folding:
    """A block of scales is `unit * abs(sinh(t))`: like t below `unit`, and like exp(t) above."""

    unit: Floats


@immutable(eq=False)
class Sharing:
    """A noise and a term's sd, sampled as the logs of the rows' total sd and of the ratio sd / noise.

    Each effect adds sd² times its `variances` to one of as many directions as there are `rows`.
    The total is the geometric mean of the sds in all directions, which the data tell apart from the ratio.
    """

    noise: str
    sd: str
    variances: Floats
    rows: int

    def log_ratio(self, point: Blocks) -> Floats:
        return np.log(point[self.sd][:, 0] / point[self.noise][:, 0])

    def log_total(self, point: Blocks) -> Floats:
        added = np.log1p(np.exp(2 * self.log_ratio(point)) * self.variances)
        return np.log(point[self.noise][:, 0]) + added.sum() / (2 * self.rows)


@immutable(eq=False)
class Preconditioning:
    """Orthogonal directions across all terms' standardised effects, and how much to add along each."""

    directions: Mapping[GaussianBlock, Floats]
    extra: Floats


@immutable(eq=False)
class Tuning:
    """The free coefficients are `centre + factor @ z`. `info` is each one's precision given the others.

    `partial` is in order: each term's effects are placed given those of the terms after it.
    With `softness`, the intercept gives way as the predictor comes within about that of the link's limits.
    """

    centre: Floats
    factor: Floats
    info: Floats
    partial: Mapping[GaussianBlock, NonCentring]
    widening: Widening | None = None
    preconditioning: Preconditioning | None = None
    foldings: Mapping[str, Folding | Sharing] = field(default_factory=dict)
    softness: float | None = None

    @property
    def log_jacobian(self) -> float:
        """Of its linear changes of variable, which a program leaves out because it is constant."""
        stretches = [each.unit for each in self.foldings.values() if isinstance(each, Folding)]
        stretches += [1 + self.preconditioning.extra] if self.preconditioning else []
        return float(np.linalg.slogdet(self.factor)[1] + sum(np.log(each).sum() for each in stretches))


def coarsest_first(effects: Sequence[GaussianBlock]) -> list[GaussianBlock]:
    """An effect on a basis reaches all levels, so counts as coarse; one that overlaps reaches all rows."""
    return sorted(effects, key=lambda each: (not each.overlapping, each.basis is None, each.levels))
