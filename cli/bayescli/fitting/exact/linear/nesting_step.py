"""A step for a term whose groups contain another's, as schools do classes. It changes no row's predictor.

The rows tell the sum of a class's and its school's effects, so steps that hold either barely move the other.
This one holds the sums, which the school's effects explain, with the classes' effects for residuals.
"""

import numpy as np
import scipy

from bayescli.fitting.exact.linear.coefficients import each_matrix
from bayescli.fitting.exact.linear.priors import Priors
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.exact.linear.step import Effects, Integrated, State, Step
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.rows import parent_levels
from bayescli.parameters.blocks import GaussianBlock

_ROUNDING = 1e-10


@immutable(eq=False)
class Totals:
    """With the chains first, and the levels last. `held` are the coarse effects, with 0 for those that move.

    `info` is what one fine level says of those, and `scores` is what all say in each coarse level.
    """

    sums: Floats
    held: Floats
    info: Floats
    scores: Floats


class NestingStep(Step[Totals]):
    """The coarse term's `shared` columns are the fine one's times `mixture`."""

    def __init__(
        self,
        priors: Priors,
        coarse: GaussianBlock,
        fine: GaussianBlock,
        parents: Indices,
        shared: Indices,
        mixture: Floats,
    ) -> None:
        super().__init__(priors, [coarse.key("root")], coarse.size)
        self._coarse, self._fine, self._parents = coarse, fine, parents
        self._shared, self._mixture = shared, mixture
        ones = np.ones(fine.levels), (parents, np.arange(fine.levels))
        self._by_parent = scipy.sparse.csr_array(ones, shape=(coarse.levels, fine.levels))
        self._children, self._kind, self._counts = np.unique(
            np.bincount(parents, minlength=coarse.levels), return_inverse=True, return_counts=True
        )

    @classmethod
    def of(
        cls, priors: Priors, squares: Squares, coarse: GaussianBlock, fine: GaussianBlock
    ) -> "NestingStep | None":
        outer, inner = squares.designs[coarse], squares.designs[fine]
        parents = parent_levels(np.asarray(inner.index), np.asarray(outer.index), fine.levels)
        if parents is None:
            return None
        mixture = np.linalg.lstsq(inner.values, outer.values)[0]
        misses = np.linalg.norm(outer.values - inner.values @ mixture, axis=0)
        shared = np.flatnonzero(misses < _ROUNDING * np.linalg.norm(outer.values, axis=0))
        return cls(priors, coarse, fine, parents, shared, mixture[:, shared]) if len(shared) else None

    def given(self, state: State, effects: Effects) -> Totals:
        held, fine = (effects[x].T.reshape(-1, x.width, x.levels).copy() for x in (self._coarse, self._fine))
        sums = fine + (self._mixture @ held[:, self._shared])[..., self._parents]
        held[:, self._shared] = 0
        whitening = np.linalg.inv(state[self._fine.key("root")])
        reach = whitening @ self._mixture
        by_parent = (self._by_parent @ sums.reshape(-1, self._fine.levels).T).T.reshape(*sums.shape[:2], -1)
        return Totals(sums, held, reach.mT @ reach, reach.mT @ whitening @ by_parent)

    def integrated(self, scales: State, given: Totals) -> Integrated:
        return self._conditional(scales, given)[0], lambda _: {}

    def redrawn(self, state: State, given: Totals, rng: np.random.Generator) -> Effects:
        _, whitening, standard = self._conditional(state, given)
        moved = np.einsum("njba,nbj->naj", whitening, standard + rng.standard_normal(standard.shape))
        coarse, fine = given.held.copy(), given.sums - (self._mixture @ moved)[..., self._parents]
        coarse[:, self._shared] = moved
        return {self._coarse: coarse.reshape(len(moved), -1).T, self._fine: fine.reshape(len(moved), -1).T}

    def _conditional(self, scales: State, given: Totals) -> tuple[Floats, Floats, Floats]:
        """The log of the integral; and in each level, the inverse root of the precision, times the score."""
        inverse = each_matrix(np.linalg.inv, scales[self._keys[0]])
        chain, own = np.arange(len(inverse)) % len(given.info), inverse[..., self._shared]
        held = inverse @ given.held[chain]
        precisions = (own.mT @ own)[:, None] + self._children[:, None, None] * given.info[chain, None]
        whitening = each_matrix(lambda each: np.linalg.inv(np.linalg.cholesky(each)), precisions)
        by_level = whitening[:, self._kind]
        standard = np.einsum("njab,nbj->naj", by_level, given.scores[chain] - own.mT @ held)
        log_height = ((standard**2).sum(axis=(1, 2)) - (held**2).sum(axis=(1, 2))) / 2
        log_height += np.log(whitening.diagonal(0, 2, 3)).sum(axis=2) @ self._counts
        log_height += self._coarse.levels * np.log(inverse.diagonal(0, 1, 2)).sum(axis=1)
        return log_height, by_level, standard
