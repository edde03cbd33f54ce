"""A model as weighted least squares: an outcome, columns with coefficients, and terms of normal effects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.factored_matrix import FactoredMatrix
from bayescli.fitting.exact.base import InDoubt
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import GaussianBlock
from bayescli.parameters.prior import Prior
from bayescli.terms.base import TermDesign

NORMAL = "normal", "std_normal"
# Of the outcome's size. With less left over, rounding is a large part of what is left.
_LEAST_RESIDUAL = 1e-9
_POINTS_CHECKED = 3


@immutable(eq=False)
class Squares:
    """Every row is multiplied by the root of its weight. Coefficients that are constants count as offsets."""

    model: Model

    @cached_property
    def free(self) -> list[int]:
        """The places in `b` that are fitted."""
        return [place for place, prior in enumerate(self.model.b.priors) if prior.name != "constant"]

    @cached_property
    def priors(self) -> list[Prior]:
        return [self.model.b.priors[place] for place in self.free]

    @cached_property
    def normal_priors(self) -> tuple[Floats, Floats]:
        """Their means and precisions. Any other prior is flat here, and is left to a Metropolis step."""
        found = [(p.arguments or (0, 1)) if p.name in NORMAL else (0, np.inf) for p in self.priors]
        means, sds = np.reshape(found, (-1, 2)).T
        return means, sds**-2.0

    @cached_property
    def count(self) -> float:
        return float(self.model.rows.row_weights.sum())

    @cached_property
    def columns(self) -> Any:
        """Of the fitted coefficients."""
        values = self._design[self.model.coefficients].values
        values = _without_means(values) if isinstance(values, FactoredMatrix) else values
        return self._weighted(values if len(self.free) == values.shape[1] else values[:, self.free])

    @cached_property
    def outcome(self) -> Floats:
        model, observed = self.model, self.model.rows.observed
        y = np.log(observed.modelled) if model.outcome.family.exponentiates else observed.modelled
        constants = model.b.start.copy()
        constants[self.free] = 0
        offset = sum(term.offset(own) for term, own in self._design.items())
        left = y - offset - self._design[model.coefficients].values @ constants
        return self._weighted(left[:, None])[:, 0]

    @cached_property
    def designs(self) -> dict[GaussianBlock, TermDesign]:
        found = ((term.gaussian_block(), own) for term, own in self._design.items())
        return {effects: replace(own, values=self._weighted(own.values)) for effects, own in found if effects}

    def effect_columns(self, effects: GaussianBlock) -> Any:
        """A column for each effect, in their block's order. Those of groups are sparse."""
        if (design := self.designs[effects]).index is None:
            return design.values
        return sum(spread_by_level(each, effects.levels) for each in design.lookups())

    def check_residuals(self, residuals: Floats) -> None:
        if not np.linalg.norm(residuals) > _LEAST_RESIDUAL * np.linalg.norm(self.outcome):
            raise InDoubt("the formula gives the outcome almost exactly")

    def check(self, rng: np.random.Generator) -> None:
        """Holds the sum of squares against the model's own likelihood, at a few points."""
        blocks = {key: start.repeat(_POINTS_CHECKED, axis=1) for key, start in self.model.start.items()}
        [sigma] = blocks["sigma"] = blocks["sigma"] * rng.uniform(1, 2, _POINTS_CHECKED)
        blocks["b"][self.free] += sigma * rng.standard_normal((len(self.free), _POINTS_CHECKED))
        fitted = self.columns @ blocks["b"][self.free]
        for effects in self.designs:
            blocks[effects.key("r")] = values = sigma * rng.standard_normal((effects.size, _POINTS_CHECKED))
            fitted += self.effect_columns(effects) @ values
        own = -((self.outcome[:, None] - fitted) ** 2).sum(axis=0) / sigma**2 / 2 - self.count * np.log(sigma)
        theirs = self.model.log_likelihood(self.model.centred, blocks).sum(axis=1)
        if not np.ptp(own - theirs) < 1e-6 * np.abs(own).max():
            raise InDoubt("its sum of squares does not match the model's likelihood")

    @property
    def _design(self) -> Any:
        return self.model.centred.designs["mu"]

    def _weighted(self, values: Any) -> Any:
        weights = self.model.rows.weights
        return values if weights is None else values * np.sqrt(weights)[:, None]


@contextmanager
def checked_squares(model: Model, rng: np.random.Generator) -> Iterator[Squares]:
    """In a fold, no row may be left for a coefficient whose prior is taken as flat here."""
    (squares := Squares(model)).check(rng)
    try:
        yield squares
    except np.linalg.LinAlgError:
        raise InDoubt("the rows alone do not determine every coefficient") from None


def spread_by_level(design: TermDesign, levels: int) -> Any:
    """Each column becomes one for every level, which is 0 in the rows of the other levels."""
    rows, width = design.values.shape
    places = np.asarray(design.index)[:, None] + levels * np.arange(width)
    entries = design.values.ravel(), places.ravel(), width * np.arange(rows + 1)
    return scipy.sparse.csr_array(entries, shape=(rows, levels * width))


def _without_means(matrix: FactoredMatrix) -> FactoredMatrix:
    """The same matrix. Entries that all rows have in one place lose their means, which would cost digits."""
    first = matrix.places[0]
    means = ((matrix.places == first).all(axis=0) & (first > 0)) * matrix.entries.mean(axis=0)
    moved = scipy.sparse.csr_array((means, (0 * first, first)), shape=(matrix.mix.shape[0],) * 2)
    return replace(matrix, entries=matrix.entries - means, mix=matrix.mix + moved @ matrix.mix)
