"""Where a few scales are proposed from: Student's t around their peak, and then around earlier draws."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.language.values import Floats

LogDensity = Callable[[Floats], Floats]

_LEAST_FREEDOM = 5
# How many draws the earlier proposal counts for, in each dimension.
_INERTIA = 10
_MOST_STEPS, _LONGEST_STEP, _NUDGE, _LEAST_GAIN = 40, 3.0, 1e-3, 0.01
_SHARES = np.array([2, 1, 0.5, 0.2, 0.05, 0.01])
# Positions are logarithms or the like, so no posterior of one is much wider than this.
_WIDEST = 2.0


@dataclass(frozen=True, eq=False)
class Proposal:
    centre: Floats
    root: Floats

    @property
    def _freedom(self) -> int:
        return max(_LEAST_FREEDOM, len(self.centre))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        stretch = np.sqrt(self._freedom / rng.chisquare(self._freedom, (count, 1)))
        return self.centre + stretch * rng.standard_normal((count, len(self.centre))) @ self.root.T

    def log_density(self, points: Floats) -> Floats:
        """0 at the centre."""
        squares = (np.linalg.solve(self.root, (points - self.centre).T) ** 2).sum(axis=0)
        return -(self._freedom + len(self.centre)) / 2 * np.log1p(squares / self._freedom)

    def adapted(self, draws: Floats) -> "Proposal":
        kept = _INERTIA * len(self.centre) / (_INERTIA * len(self.centre) + len(draws))
        centre = kept * self.centre + (1 - kept) * draws.mean(axis=0)
        spread = (draws - centre).T @ (draws - centre) / len(draws)
        return Proposal(centre, np.linalg.cholesky(kept * self.root @ self.root.T + (1 - kept) * spread))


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
            return Proposal(here, root), height
        here = tried[heights.argmax()]
    raise InDoubt("it found no peak in the posterior of the scales")
