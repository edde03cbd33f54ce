"""The step that reads the rows. The coefficients, small terms and one large term are integrated out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.exact.linear.coefficients import Coefficients
from bayescli.fitting.exact.linear.levels import Levels
from bayescli.fitting.exact.linear.priors import Priors
from bayescli.fitting.exact.linear.step import Effects, Integrated, State, Step
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.parameters.blocks import GaussianBlock


@immutable(eq=False)
class Sums:
    """Of the outcome less the other large terms. The last axis has each chain, or one entry for them all.

    `within` has its products with the columns and with itself, in the rows that no effect of this term
    reaches. `pooled` has the same in the `rotated` rows, which they do reach.
    """

    rotated: Floats
    within: Floats
    pooled: Floats


class RowsStep(Step[Sums]):
    """With no large term, `levels` is None. `others` has the columns of the other large terms."""

    def __init__(
        self,
        priors: Priors,
        coefficients: Coefficients,
        levels: Levels | None,
        others: Mapping[GaussianBlock, Any],
    ) -> None:
        self._coefficients, self.levels, self._others = coefficients, levels, list(others)
        terms = [*coefficients.places, *([levels.effects] if levels else [])]
        inputs: Any = coefficients.outcome[:, None]
        if others:
            inputs = scipy.sparse.hstack([scipy.sparse.csr_array(inputs), *others.values()], format="csr")
        self._with_columns, self._squares = coefficients.crossed(inputs).T, inputs.T @ inputs
        self._within, size = coefficients.products, coefficients.size**2 if terms else coefficients.size
        if levels:
            self._rotation, self._rotated_columns = levels.basis.T @ inputs, np.vstack(list(levels.columns))
            self._within = self._within - self._rotated_columns.T @ self._rotated_columns
            self._pooled = levels.pooled(levels.columns)
            size += len(self._pooled)
        super().__init__(priors, ["sigma", *(effects.key("root") for effects in terms)], size)

    def given(self, state: State, effects: Effects) -> Sums:
        ones = np.ones((1, len(state["lp"]) if self._others else 1))
        weights = np.vstack([ones, *(-effects[each] for each in self._others)])
        squares = np.einsum("in,in->n", weights, self._squares @ weights)
        whole = np.vstack([self._with_columns @ weights, squares])
        if not (levels := self.levels):
            return Sums(np.empty(0), whole, np.empty(0))
        flat = self._rotation @ weights
        rotated = flat.reshape(levels.effects.width, levels.effects.levels, -1)
        own = levels.pooled_squares(rotated)
        within = whole - np.vstack([self._rotated_columns.T @ flat, np.einsum("in,in->n", flat, flat)])
        return Sums(rotated, within, np.concatenate([levels.pooled(rotated), own[:, None]], axis=1))

    def integrated(self, scales: State, given: Sums) -> Integrated:
        if len(self._keys) == 1:
            return self._coefficients.integrated_alone(scales["sigma"])
        count, size, chains = len(scales["sigma"]), self._coefficients.size, given.within.shape[1]
        products, log_root = np.zeros((count, size + 1, size + 1)), np.zeros_like(scales["sigma"])
        products[:, :size, :size] = self._within
        products.reshape(-1, chains, size + 1, size + 1)[:, :, size] = given.within.T
        if self.levels:
            precisions, log_root = self.levels.precisions(self._relative_root(scales))
            pooled = precisions.T @ self._pooled.reshape(len(precisions), -1)
            products[:, :size, :size] += pooled.reshape(count, size, size)
            for chain in range(chains):
                products[chain::chains, size] += precisions[:, chain::chains].T @ given.pooled[..., chain]
        log_height, draw = self._coefficients.integrated(scales, products)
        return log_height + log_root, draw

    def redrawn(self, state: State, given: Sums, rng: np.random.Generator) -> Effects:
        if not (self.levels and self._others):
            return {}
        return {self.levels.effects: self.effects(state, given, rng).reshape(self.levels.effects.size, -1)}

    def effects(
        self, state: State, given: Sums, rng: np.random.Generator, some: slice = slice(None)
    ) -> Floats:
        """Of some levels, given all else. Shaped (width, levels, draws)."""
        assert self.levels
        residuals = given.rotated[:, some] - self.levels.columns[:, some] @ self._coefficients.of(state).T
        return self.levels.draw(self._relative_root(state), state["sigma"], residuals, rng, some)

    def _relative_root(self, scales: State) -> Floats:
        return scales[self._keys[-1]] / scales["sigma"][:, None, None]
