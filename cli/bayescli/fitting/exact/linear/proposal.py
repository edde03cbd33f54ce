"""Where a few scales are proposed from: Student's t around their peak, and then around earlier draws."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.immutable import immutable
from bayescli.language.values import Floats

LogDensity = Callable[[Floats], Floats]

# How many draws the earlier proposal counts for, in each dimension.
_INERTIA = 4
_SKEWED, _MOST_TAILS, _REFITS = 0.5, 4, 12
_SPANNING_SHARE = 0.15
# Degrees of freedom: of the proposal at a peak, the spanning part, and the others.
_FIRST_FREEDOM, _SPANNING_FREEDOM, _FREEDOM = 4.0, 2.0, 15.0
_MOST_STEPS, _LONGEST_STEP, _NUDGE, _LEAST_GAIN = 40, 3.0, 1e-3, 0.01
_SHARES = np.array([2, 1, 0.5, 0.2, 0.05, 0.01])
# Positions are logarithms or the like, so no posterior of one is much wider than this.
_WIDEST = 2.0


@immutable(eq=False)
class Proposal:
    """A mixture, with its parts along the first axis. The first spans the others, and has heavier tails.

    Each mixes independent draws of Student's t. A multivariate t would seldom put one scale alone far out.
    """

    shares: Floats
    centres: Floats
    roots: Floats
    freedoms: Floats  # in a column

    @property
    def centre(self) -> Floats:
        return self.centres[0]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        part = rng.choice(len(self.shares), count, p=self.shares)
        standard = rng.standard_t(self.freedoms[part], (count, len(self.centre)))
        return self.centres[part] + (self.roots[part] @ standard[..., None])[..., 0]

    def log_density(self, points: Floats) -> Floats:
        return np.logaddexp.reduce(self._log_parts(points))

    def adapted(self, draws: Floats) -> "Proposal":
        """Small scales are skewed, and correlations spread out as they shrink. Each such tail gets a part."""
        whole = self._fitted(draws, np.ones((1, len(draws))))
        own = (draws - whole.centre) / np.linalg.norm(whole.roots[0], axis=1)
        skews = (own**3).mean(axis=0)
        skewed = [n for n in np.argsort(-np.abs(skews))[:_MOST_TAILS] if abs(skews[n]) > _SKEWED]
        tails = (own[:, skewed] * np.sign(skews[skewed]) > 1).T
        weights = np.vstack([~tails.any(axis=0), tails]).astype(float)
        for _ in range(_REFITS):
            parts = (found := whole._fitted(draws, weights / weights.sum(axis=0)))._log_parts(draws)
            weights = np.exp(parts - parts.max(axis=0))
        return Proposal(
            np.append(_SPANNING_SHARE, (1 - _SPANNING_SHARE) * found.shares),
            np.vstack([whole.centres, found.centres]),
            np.vstack([whole.roots, found.roots]),
            np.vstack([[_SPANNING_FREEDOM], found.freedoms]),
        )

    def _fitted(self, draws: Floats, weights: Floats) -> "Proposal":
        """A part for each line of weights, drawn somewhat towards the first part here."""
        inertia = _INERTIA * len(self.centre)
        totals = weights.sum(axis=1) + inertia
        centres = (weights @ draws + inertia * self.centre) / totals[:, None]
        apart = draws - centres[:, None]
        spreads = (apart.mT * weights[:, None]) @ apart + inertia * self.roots[0] @ self.roots[0].T
        roots = np.linalg.cholesky(spreads / totals[:, None, None])
        return Proposal(totals / totals.sum(), centres, roots, np.full((len(roots), 1), _FREEDOM))

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        """Also each part's log density at its centre."""
        each = [math.lgamma((n + 1) / 2) - math.lgamma(n / 2) - math.log(n) / 2 for [n] in self.freedoms]
        heights = (np.array(each)[:, None] - np.log(self.roots.diagonal(0, 1, 2))).sum(axis=1)
        return np.linalg.inv(self.roots).mT, (np.log(self.shares) + heights)[:, None]

    def _log_parts(self, points: Floats) -> Floats:
        (inverses, heights), freedoms = self._whitening, self.freedoms
        squares = ((points - self.centres[:, None]) @ inverses) ** 2
        return heights - (freedoms + 1) / 2 * np.log1p(squares / freedoms[..., None]).sum(axis=2)


def peak(log_density: LogDensity, start: Floats) -> tuple[Proposal, float]:
    """Also its height. By Newton's method, with all the differences of a step taken in one call."""
    size, here = len(start), start
    first, second = np.reshape(list(combinations_with_replacement(range(size), 2)), (-1, 2)).astype(int).T
    single = _NUDGE * np.eye(size)
    nudges = np.vstack([np.zeros((1, size)), single, -single, single[first] + single[second]])
    for _ in range(_MOST_STEPS):
        [height], up, down, both = np.split(found := log_density(here + nudges), [1, 1 + size, 1 + 2 * size])
        if not np.isfinite(found).all():
            break
        curvature = np.zeros((size, size))
        curvature[second, first] = (up[first] + up[second] - both - height) / _NUDGE**2
        values, vectors = np.linalg.eigh(curvature)
        root = vectors / np.sqrt(np.maximum(np.abs(values), _WIDEST**-2))
        step = root @ root.T @ (up - down) / (2 * _NUDGE)
        tried = here + _SHARES[:, None] * step / max(1, np.abs(step).max(initial=0) / _LONGEST_STEP)
        if (heights := log_density(tried)).max() < height + _LEAST_GAIN:
            return Proposal(
                np.ones(1),
                here[None],
                np.linalg.cholesky(root @ root.T)[None],
                np.full((1, 1), _FIRST_FREEDOM),
            ), height
        here = tried[heights.argmax()]
    raise InDoubt("it found no peak in the posterior of the scales")
