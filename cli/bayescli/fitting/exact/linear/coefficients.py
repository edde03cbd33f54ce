"""The coefficients, and the effects of small terms, as one normal vector: integrated out, and then drawn."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.exact.linear.levels import dense
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.language.values import Floats
from bayescli.parameters.blocks import GaussianBlock

# The log of the integral for each set of scales, and what takes standard normal numbers to draws.
Integrated = tuple[Floats, Callable[[Floats], Floats]]


class Coefficients:
    """They are measured from `origin`, a rough fit, so that sums of squares keep their digits.

    `scales` have "sigma" and each term's "root", with the draws first.
    """

    def __init__(self, squares: Squares, small: Sequence[GaussianBlock]) -> None:
        self.fitted, self._count = len(squares.free), squares.count
        stops = self.fitted + np.cumsum([each.size for each in small], dtype=int)
        self.places = {each: slice(stop - each.size, stop) for each, stop in zip(small, stops, strict=True)}
        self.columns: Any = squares.columns
        if small:
            parts = [scipy.sparse.csr_array(self.columns), *map(squares.effect_columns, small)]
            self.columns = scipy.sparse.hstack(parts, format="csr")
        self.products, self.size = dense(self.columns.T @ self.columns), self.columns.shape[1]
        means, self._precisions = squares.normal_priors
        ridge, own = self._precisions * squares.model.start["sigma"].item() ** 2, slice(self.fitted)
        score = squares.columns.T @ squares.outcome + ridge * means
        self.origin = np.linalg.solve(self.products[own, own] + np.diag(ridge), score)
        self.outcome, self._means = squares.residuals(self.origin), means - self.origin
        self.spread = float(np.sqrt(self.outcome @ self.outcome / squares.count))

    def log_normal_prior(self, coefficients: Floats) -> Floats:
        """The part of the ordinary coefficients' prior that the integrals include."""
        return -((coefficients[:, : self.fitted] - self._means) ** 2) @ self._precisions / 2

    def integrated(self, scales: Mapping[str, Floats], products: Floats) -> Integrated:
        """`products` are those of the columns and then the outcome, for each set of scales."""
        sigma, own = scales["sigma"], np.arange(self.fitted)
        whole, log_height = products / sigma[:, None, None] ** 2, -self._count * np.log(sigma)
        whole[:, own, own] += self._precisions
        whole[:, -1, own] += self._precisions * self._means
        whole[:, -1, -1] += self._precisions @ self._means**2 + 1  # the 1 keeps it definite, and cancels
        for effects, places in self.places.items():
            inverse = _each(np.linalg.inv, scales[effects.key("root")])
            at = np.arange(self.size)[places].reshape(effects.width, effects.levels)
            whole[:, at[:, None], at] += (inverse.mT @ inverse)[..., None]
            log_height += effects.levels * np.log(inverse.diagonal(0, 1, 2)).sum(axis=1)
        root = _each(np.linalg.cholesky, whole)
        diagonal = root.diagonal(0, 1, 2)
        log_height -= np.log(diagonal[:, :-1]).sum(axis=1) + diagonal[:, -1] ** 2 / 2

        def draw(standard: Floats) -> Floats:
            return np.linalg.solve(root[:, :-1, :-1].mT, (root[:, -1, :-1] + standard)[..., None])[..., 0]

        return log_height, draw

    def integrated_alone(self, sigma: Floats) -> Integrated:
        """For a model with no effects. One change of coordinates makes every precision diagonal."""
        directions, prior_shares, score, pull = self._diagonalised
        relative = (self.spread / sigma[:, None]) ** 2
        precisions, scores = (1 - prior_shares) * relative + prior_shares, score * relative + pull
        log_height = (scores**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        log_height -= self._count * (np.log(sigma) + relative[:, 0] / 2)
        return (
            log_height,
            lambda standard: (scores / precisions + standard / np.sqrt(precisions)) @ directions.T,
        )

    @cached_property
    def _diagonalised(self) -> tuple[Floats, Floats, Floats, Floats]:
        prior = np.diag(self._precisions)
        shares, directions = scipy.linalg.eigh(
            prior, self.products / self.spread**2 + prior, check_finite=False
        )
        score = self.columns.T @ self.outcome / self.spread**2
        return (
            directions,
            shares.clip(0, 1),
            score @ directions,
            (self._precisions * self._means) @ directions,
        )


def _each(function: Callable[[Floats], Floats], matrices: Floats) -> Floats:
    """NaN for a matrix that rounding has left singular, as it may at absurd scales."""
    with suppress(np.linalg.LinAlgError):
        return function(matrices)
    if len(matrices) == 1:
        return np.full_like(matrices, np.nan)
    return np.concatenate([_each(function, half) for half in np.array_split(matrices, 2)])
