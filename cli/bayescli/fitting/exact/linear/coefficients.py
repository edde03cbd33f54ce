"""The coefficients, and the effects of small terms, as one normal vector: integrated out, and then drawn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.factored_matrix import cross_products
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.exact.linear.step import Effects, Integrated, State
from bayescli.language.values import Floats
from bayescli.parameters.blocks import GaussianBlock


class Coefficients:
    """They are measured from a rough fit, so that sums of squares keep their digits."""

    def __init__(self, squares: Squares, small: Sequence[GaussianBlock]) -> None:
        self._fitted, self._count = len(squares.free), squares.count
        stops = self._fitted + np.cumsum([each.size for each in small], dtype=int)
        self.places = {each: slice(stop - each.size, stop) for each, stop in zip(small, stops, strict=True)}
        self._parts = [squares.columns, *map(squares.effect_columns, small)]
        self.products = np.vstack([self.crossed(part) for part in self._parts])
        means, self._precisions = squares.normal_priors
        ridge, own = self._precisions * squares.model.start["sigma"].item() ** 2, slice(self._fitted)
        score = squares.outcome @ squares.columns + ridge * means
        self._origin = np.linalg.solve(self.products[own, own] + np.diag(ridge), score)
        self.outcome, self._means = squares.outcome - squares.columns @ self._origin, means - self._origin
        squares.check_residuals(self.outcome)
        self.size, self.spread = (
            len(self.products),
            float(np.sqrt(self.outcome @ self.outcome / squares.count)),
        )

    def crossed(self, matrix: Any) -> Floats:
        """The products of its columns with these."""
        found: list[Any] = [cross_products(matrix, part) for part in self._parts]
        return np.hstack([each.toarray() if scipy.sparse.issparse(each) else each for each in found])

    def state(self, values: Floats) -> State:
        return {"b": values[:, : self._fitted] + self._origin, "small": values[:, self._fitted :]}

    def of(self, state: State) -> Floats:
        return np.hstack([state["b"] - self._origin, state["small"]])

    def small_effects(self, state: State) -> Effects:
        return {effects: self.of(state)[:, own].T.copy() for effects, own in self.places.items()}

    def integrated(self, scales: State, products: Floats) -> Integrated:
        """`products` are those of the columns and then the outcome, for each set of scales."""
        sigma, own = scales["sigma"], np.arange(self._fitted)
        whole, log_height = products / sigma[:, None, None] ** 2, -self._count * np.log(sigma)
        whole[:, own, own] += self._precisions
        whole[:, -1, own] += self._precisions * self._means
        whole[:, -1, -1] += self._precisions @ self._means**2 + 1  # the 1 keeps it definite, and cancels
        for effects, places in self.places.items():
            inverse = each_matrix(np.linalg.inv, scales[effects.key("root")])
            at = np.arange(self.size)[places].reshape(effects.width, effects.levels)
            whole[:, at[:, None], at] += (inverse.mT @ inverse)[..., None]
            log_height += effects.levels * np.log(inverse.diagonal(0, 1, 2)).sum(axis=1)
        root = each_matrix(np.linalg.cholesky, whole)
        diagonal = root.diagonal(0, 1, 2)
        log_height -= np.log(diagonal[:, :-1]).sum(axis=1) + diagonal[:, -1] ** 2 / 2

        def draw(rng: np.random.Generator) -> State:
            standard = root[:, -1, :-1] + rng.standard_normal((len(root), self.size))
            return self.state(np.linalg.solve(root[:, :-1, :-1].mT, standard[..., None])[..., 0])

        return log_height, draw

    def integrated_alone(self, sigma: Floats) -> Integrated:
        """For a model with no effects. One change of coordinates makes every precision diagonal."""
        directions, prior_shares, score, pull = self._diagonalised
        relative = (self.spread / sigma[:, None]) ** 2
        precisions, scores = (1 - prior_shares) * relative + prior_shares, score * relative + pull
        log_height = (scores**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        log_height -= self._count * (np.log(sigma) + relative[:, 0] / 2)

        def draw(rng: np.random.Generator) -> State:
            roots = np.sqrt(precisions)
            return self.state((scores / roots + rng.standard_normal(roots.shape)) / roots @ directions.T)

        return log_height, draw

    @cached_property
    def _diagonalised(self) -> tuple[Floats, Floats, Floats, Floats]:
        prior = np.diag(self._precisions)
        shares, directions = scipy.linalg.eigh(
            prior, self.products / self.spread**2 + prior, check_finite=False
        )
        score = self.outcome @ self._parts[0] / self.spread**2
        return (
            directions,
            shares.clip(0, 1),
            score @ directions,
            (self._precisions * self._means) @ directions,
        )


def each_matrix(function: Callable[[Floats], Floats], matrices: Floats) -> Floats:
    """NaN for a matrix that rounding has left singular, as it may at absurd scales."""
    with suppress(np.linalg.LinAlgError):
        return function(matrices)
    if len(matrices) == 1:
        return np.full_like(matrices, np.nan)
    return np.concatenate([each_matrix(function, half) for half in np.array_split(matrices, 2)])
