"""One term's effects, integrated out or drawn, in all of its levels at once.

Small matrices lie along the first two axes, so that NumPy's loops run over the levels and the draws.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.exact.linear.squares import spread_by_level
from bayescli.language.values import Floats
from bayescli.model.rows import equal_rows
from bayescli.parameters.blocks import GaussianBlock
from bayescli.terms.base import TermDesign

_NEGLIGIBLE = 1e-10


class Levels:
    """Each level's rows are rotated so that only as many as the term has columns read its effects.

    Those rows are `basis.T @ rows`, and they read the effects through a triangular factor. Levels with the
    same factor are of one kind, and their sums are pooled: a balanced design costs as much as one level.
    `crossed` gives a matrix's products with the coefficients' columns, and `columns` are those rotated.
    A `root` is the Cholesky factor of the effects' covariance over sigma, with the draws first.
    """

    def __init__(self, effects: GaussianBlock, design: TermDesign, crossed: Callable[[Any], Floats]) -> None:
        self.effects, width, levels = effects, effects.width, effects.levels
        directions, factors = _orthogonalised(design, levels)
        self.basis = spread_by_level(TermDesign(directions, design.index), levels)
        first, self._kind = equal_rows(list(factors.reshape(-1, levels)), levels)
        self._factors, self._counts, self.kinds = factors[..., first], np.bincount(self._kind), len(first)
        self._squares = np.einsum("aik,bjk->abkij", self._factors, self._factors).reshape(-1, width**2)
        self._pool = scipy.sparse.csr_array((np.ones(levels), (self._kind, np.arange(levels))))
        self.columns = crossed(self.basis).reshape(width, levels, -1)
        size = self.columns.shape[2]
        # Takes rotated rows to their products with the columns' rotated rows, summed over each kind.
        lines = (self._kind * size + np.arange(size)[:, None]).T.ravel(), np.arange(levels).repeat(size)
        self._by_kind = [
            scipy.sparse.csr_array((own.ravel(), lines), shape=(self.kinds * size, levels))
            for own in self.columns
        ]

    def pooled(self, rotated: Floats) -> Floats:
        """Shaped (pairs of rotated rows times kinds, columns, the last axis of `rotated`)."""
        found = np.array([own @ other for own in self._by_kind for other in rotated])
        return found.reshape(len(found) * self.kinds, -1, rotated.shape[2])

    def pooled_squares(self, rotated: Floats) -> Floats:
        return np.concatenate([self._pool @ (own * other) for own in rotated for other in rotated])

    def precisions(self, root: Floats) -> tuple[Floats, Floats]:
        """Of rotated rows with the effects integrated out, in the order of `pooled`, and over 1 / sigma^2.

        Also the logarithm of the root of their determinant, over all levels.
        """
        width, count = self.effects.width, len(root)
        added = self._squares @ (root @ root.mT).reshape(count, -1).T
        whitening = _whitening(added.reshape(width, width, -1, count))
        log_root = self._counts @ np.log(whitening[range(width), range(width)].prod(axis=0))
        return np.einsum("ca...,cb...->ab...", whitening, whitening).reshape(-1, count), log_root

    def draw(
        self, root: Floats, sigma: Floats, residuals: Floats, rng: np.random.Generator, some: slice
    ) -> Floats:
        """Some levels' effects, given their rotated residuals. Both are shaped (width, levels, draws)."""
        kinds = self._kind[some]
        factors = self._factors if (shared := self.kinds < len(kinds)) else self._factors[..., kinds]
        root = np.ascontiguousarray(np.moveaxis(root, 0, -1))
        reach = np.einsum("aik,ibn->abkn", factors, root)
        whitening = _whitening(np.einsum("ca...,cb...->ab...", reach, reach))
        gain = np.einsum("ac...,bc...->ab...", whitening, reach) / sigma
        spread = np.einsum("acn,bckn->abkn", root * sigma, whitening)
        if shared and self.kinds > 1:
            gain, spread = gain.take(kinds, axis=2), spread.take(kinds, axis=2)
        standard = rng.standard_normal(residuals.shape)
        standard += np.einsum("ab...,b...->a...", gain, residuals)
        return np.einsum("ab...,b...->a...", spread, standard)


def _orthogonalised(design: TermDesign, levels: int) -> tuple[Floats, Floats]:
    """Gram-Schmidt in every level. A direction that a level's rows lack is 0."""
    index, width = np.asarray(design.index), design.values.shape[1]
    directions, factors = design.values.T.copy(), np.zeros((width, width, levels))
    for place, column in enumerate(directions):
        size = np.sqrt(np.bincount(index, column**2, levels))
        for earlier in [*range(place)] * 2:  # a second pass takes out what rounding left
            along = np.bincount(index, directions[earlier] * column, levels)
            column -= along[index] * directions[earlier]
            factors[earlier, place] += along
        norms = np.sqrt(np.bincount(index, column**2, levels))
        factors[place, place] = np.where(kept := norms > _NEGLIGIBLE * size, norms, 0)
        column /= np.where(kept, norms, np.inf)[index]
    return directions.T, factors


def _whitening(added: Floats) -> Floats:
    """The inverse of the Cholesky factor of the identity plus each matrix."""
    found = np.zeros_like(added)
    for last in range(len(added)):
        left = 1 + added[last, last]
        if last:
            row = np.einsum("ab...,b...->a...", found[:last, :last], added[:last, last])
            left -= np.einsum("a...,a...->...", row, row)
        found[last, last] = 1 / np.sqrt(left)
        if last:
            found[last, :last] = np.einsum("a...,ab...->b...", row, found[:last, :last]) * -found[last, last]
    return found
