"""Parameters travel in blocks. A component declares its blocks, and all else loops over them."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.parameters.prior import Prior

# The values of each block, shaped (parameters, draws). A point is one draw, on the priors' coordinates.
Blocks = Mapping[str, Floats]
Layout = Mapping[str, "ParameterBlock"]


@immutable
class PriorLine:
    """`remark` gives its bounds, and what it is on if that is not the parameter as reported."""

    parameter: str
    prior: str
    is_default: bool
    remark: str


@immutable(eq=False)
class ParameterBlock:
    key: str  # its variable in Stan
    kind: str  # what the outputs call its parameters
    names: tuple[str, ...]
    start: Floats
    priors: tuple[Prior, ...] = ()  # one for each parameter, or one for them all, which is `shared_name`'s
    shared_name: str = ""
    remarks: tuple[str, ...] = ()  # for each prior, what it is on
    least: float = -math.inf  # a bound that goes without saying
    advice: str = "Give {name} a tighter prior."  # for when it is sampled badly
    to_original: Floats | None = None  # from the priors' coordinates to the inputs as given
    columns: tuple[str, ...] = ()  # for single effects, each thing that varies, such as x|school
    rank: int = 0  # lower is shown sooner
    rising: tuple[tuple[int, ...], ...] = ()  # sets of places whose values are held in that order
    not_for_tables: tuple[str, ...] = ()  # its own parameters or others, which with it say nothing alone
    is_scale: bool = False
    is_basis: bool = False  # weights of a basis that the fit sizes: they mean nothing to another fit
    is_correlation: bool = False  # in Stan a matrix, of which these are the entries above the diagonal

    @property
    def main(self) -> bool:
        """Single effects are not: they are too many to list or check one by one."""
        return not self.columns

    def read(self, draws: Floats) -> Floats:
        """From the values of its Stan variable, with the draws along the first axis."""
        if self.is_correlation:
            draws = draws[:, *np.triu_indices(draws.shape[1], 1)]
        return np.ascontiguousarray(draws.T).reshape(-1, len(draws))

    def reported(self, values: Floats) -> Floats:
        """As users see them, from what `read` gives."""
        return values

    def prior_lines(self) -> Iterator[PriorLine]:
        for place, prior in enumerate(self.priors):
            lower, upper = prior.support
            bounds = [f"above {prior.lower:g}"] * (prior.lower > lower and prior.lower != self.least)
            bounds += [f"below {prior.upper:g}"] * (prior.upper < upper)
            remarks = [" and ".join(bounds) * (prior.name != "constant"), *self.remarks[place : place + 1]]
            name = self.shared_name or self.names[place]
            yield PriorLine(name, str(prior), not prior.key, ", ".join(filter(None, remarks)))


@immutable(eq=False)
class GaussianBlock:
    """Effects that are normal with mean zero and fitted scales: all that the tuner knows of their term.

    They form a table, levels by columns, stored column after column. `predictors` has the key of the one
    that each column enters, and `groups` says how many units inform the scales.
    """

    number: int
    predictors: tuple[str, ...]
    levels: int
    label: str
    correlated: bool = False
    groups: float = math.inf
    # Of one column, whose levels enter every row and are hard to tell apart. The best known come first.
    overlapping: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return len(self.predictors)

    @property
    def size(self) -> int:
        return self.levels * self.width

    def key(self, kind: str) -> str:
        """The Stan variable of its effects "r", their standardised form "z", or its "sd" or "cor"."""
        return f"{kind}_{self.number}"

    def columns_in(self, predictor: str) -> slice:
        return slice(first := self.predictors.index(predictor), first + self.predictors.count(predictor))

    @property
    def basis(self) -> Floats | None:
        """A square matrix from each column of effects to the levels that rows look up, if those differ."""
        return None

    @property
    def stan_level_scales(self) -> str | None:
        """A Stan vector that multiplies each level's effects, if the levels differ in their spread."""
        return None

    def stan_linked(self, z: str, info: str, score: str) -> str | None:
        """A call that gives the effects and adds their density, if each level's depends on the others'.

        The rows have about the precision `info` and the mean `score / info`. The tuner takes the levels to be
        independent, which costs only speed.
        """
        return None

    def unlinked(self, point: Blocks) -> Floats | None:
        """The `z` that such a call takes to the point's effects, if `info` and `score` are 0."""
        return None

    def level_scales(self, blocks: Blocks) -> Floats:
        """That vector in NumPy, shaped (levels, draws). No entry is 0."""
        return np.ones((self.levels, 1))

    def level_variances(self, point: Blocks) -> Floats:
        """Shaped to multiply a matrix for each level."""
        return self.level_scales(point).reshape(-1, 1, 1) ** 2

    def covariance(self, blocks: Blocks) -> Floats:
        """Shaped (draws, columns, columns)."""
        sd = blocks[self.key("sd")].T
        correlation = (
            correlation_matrices(blocks[self.key("cor")], self.width)
            if self.correlated
            else np.eye(self.width)
        )
        return correlation * sd[:, :, None] * sd[:, None, :]


def correlation_matrices(block: Floats, width: int) -> Floats:
    """Shaped (draws, width, width), from a block of the entries above the diagonal."""
    matrices, (above, beside) = np.tile(np.eye(width), (block.shape[1], 1, 1)), np.triu_indices(width, 1)
    matrices[:, above, beside] = matrices[:, beside, above] = block.T
    return matrices
