"""What is proposed: Student's t, with each axis stretched to follow the posterior along it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayescli.families.normal_tails import normal_deviates
from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.many_rows.peak import Peak
from bayescli.immutable import immutable
from bayescli.language.values import Floats

Heights = Callable[[Floats], Floats]

# A depth is the number of sds at which a normal density has fallen as far.
_DEPTHS, _MOST_PROBES = (1.0, 2.0, 3.2, 4.6, 6.6), 24
_KNOTS = np.linspace(-4.5, 4.5, 37)
_FAR = 8.0
# In log density.
_NEGLIGIBLE_FALL, _MOST_EXCESS, _MOST_RISE = 18.0, 3.0, 1.0
_POINTS_FOR_A_TERM = 4


@immutable(eq=False)
class Proposal:
    """A draw of the t becomes scores, by `shift` and `mixing`; and each score a distance along its axis.

    `distances` has those at `_KNOTS`, for each column of `axes`. Beyond the last they go straight on.
    """

    centre: Floats
    axes: Floats
    distances: Floats
    shift: Floats
    mixing: Floats
    freedom: float

    @classmethod
    def around(cls, peak: Peak, heights: Heights) -> "Proposal":
        axes, size = _axes(peak, heights), len(peak.position)
        reach, depths = _probed(peak, np.hstack([-axes, axes]).T, heights)
        sides = [(reach[:, [n, size + n]], depths[:, [n, size + n]]) for n in range(size)]
        return cls(
            peak.position,
            axes,
            np.array([_quantiles(*own) for own in sides]),
            np.zeros(size),
            np.eye(size),
            _light(size),
        )

    def noise(self, count: int, rng: np.random.Generator) -> Floats:
        normal = rng.standard_normal((count, len(self.centre)))
        return normal / np.sqrt(rng.chisquare(self.freedom, (count, 1)) / self.freedom)

    def at(self, noise: Floats) -> tuple[Floats, Floats]:
        """The positions, and their log density up to a constant."""
        scores, width = self.shift + noise @ self.mixing.T, _KNOTS[1] - _KNOTS[0]
        piece = np.clip((scores - _KNOTS[0]) // width, 0, len(_KNOTS) - 2).astype(np.intp)
        axis = np.arange(len(self.centre))
        slopes = (np.diff(self.distances) / width)[axis, piece]
        along = self.distances[axis, piece] + slopes * (scores - _KNOTS[piece])
        return self.centre + along @ self.axes.T, self._log_t(noise) - np.log(slopes).sum(axis=1)

    def _log_t(self, noise: Floats) -> Floats:
        return -(self.freedom + noise.shape[1]) / 2 * np.log1p((noise**2).sum(axis=1) / self.freedom)

    def adapted(self, noise: Floats, log_weights: Floats) -> "Proposal":
        """Moved by a regression of a pilot's log weights; and reshaped, if the pilot is large enough."""
        size = noise.shape[1]
        reshapes = _POINTS_FOR_A_TERM * size * (size + 3) / 2 < len(noise)
        above = np.triu_indices(size * reshapes)
        heights = log_weights + self._log_t(noise) + (noise**2).sum(axis=1) / 2
        trust = np.exp(np.minimum(log_weights - np.median(log_weights), 0) / 2)
        terms = np.column_stack([np.ones(len(noise)), noise, noise[:, above[0]] * noise[:, above[1]]])
        fit = np.linalg.lstsq(terms * trust[:, None], np.where(trust > 0, heights, 0) * trust)[0]
        bend = np.zeros((size, size))
        bend[above] = fit[1 + size :]
        values, vectors = np.linalg.eigh(np.eye(size) - bend - bend.T)
        root = vectors / np.sqrt(np.clip(values, 0.3, 3)) @ vectors.T
        shift = self.shift + self.mixing @ root @ root @ fit[1 : 1 + size]
        return replace(self, shift=shift, mixing=self.mixing @ root)

    def widened(self, noise: Floats, log_weights: Floats) -> "Proposal":
        """With heavy tails, and the mean and covariance that a pilot found, as far as it can tell them."""
        size, weights = noise.shape[1], np.exp(log_weights - log_weights.max())
        weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights)))
        worth, mean = weights.sum() ** 2 / (weights @ weights), np.average(noise, axis=0, weights=weights)
        trust = worth / (worth + size**2)
        found = np.cov(noise.T, aweights=weights, bias=True).reshape(size, size)
        root = np.linalg.cholesky(trust * found + (1 - trust) * np.eye(size))
        shift = self.shift + self.mixing @ mean * worth / (worth + size)
        return replace(self, shift=shift, mixing=self.mixing @ root, freedom=3 + size / 2)

    def check_tails(self, heights: Heights) -> None:
        """Far out along each axis, the posterior must be negligible or no heavier than the proposal."""
        size = len(self.centre)
        scores = _FAR * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        positions, own = self.at(np.linalg.solve(self.mixing, (scores - self.shift).T).T)
        found = heights(positions)
        if (found[0] - found[1:] < np.minimum(own[0] - own[1:] - _MOST_EXCESS, _NEGLIGIBLE_FALL)).any():
            raise InDoubt("the posterior has a heavier tail than the proposals")


def _light(size: int) -> float:
    """The fewest degrees of freedom at which nine in ten proposals are accepted for a normal posterior."""
    return 4.0 * size + 8


def _axes(peak: Peak, heights: Heights) -> Floats:
    """A root of the covariance, in which the least normal parameters each lead an axis of their own.

    The others follow such a parameter as their means do, so its axis keeps to the ridge of a long tail.
    """
    spreads = np.linalg.norm(peak.root, axis=1)
    ridges = peak.root @ peak.root.T / spreads[:, None]
    falls = peak.height - heights(peak.position + 3 * np.vstack([ridges, -ridges]))
    order = np.argsort(-np.abs(np.log(np.clip(falls / 4.5, 1e-3, 1e3))).reshape(2, -1).sum(axis=0))
    return peak.root @ np.linalg.qr(peak.root[order].T)[0]


def _probed(peak: Peak, directions: Floats, heights: Heights) -> tuple[Floats, Floats]:
    """Distances along each direction and the depths there, shaped (probes, directions). NaN pads them."""
    count, goals = len(directions), np.array([*_DEPTHS, _DEPTHS[-1]])
    reach, depths = np.full((2, _MOST_PROBES, count), np.nan)
    distance, (stage, tries) = np.ones(count), np.zeros((2, count), np.intp)
    for probe in range(_MOST_PROBES):
        if not len(going := np.flatnonzero(stage < len(_DEPTHS))):
            break
        falls = peak.height - heights(peak.position + distance[going, None] * directions[going])
        if falls.min() < -_MOST_RISE:
            raise InDoubt("the posterior may have more than one mode")
        depth = np.sqrt(2 * np.clip(falls, 1e-6, 1e3))
        reach[probe, going], depths[probe, going] = distance[going], depth
        ratio = depth / goals[stage[going]]
        reached = (ratio > 0.85) & ((ratio < 1.5) | (stage[going] > 0) | (probe > 4))
        stage[going] += reached
        tries[going] = np.where(reached | (stage[going] == 0), 0, tries[going] + 1)
        distance[going] *= np.clip((goals[stage[going]] / depth) ** (1 + tries[going]), 0.4, 3)
    if (stage < len(_DEPTHS)).any():
        raise InDoubt("the posterior has a heavier tail than the proposals")
    return reach, depths


def _quantiles(reach: Floats, depths: Floats) -> Floats:
    """The distances at the normal scores `_KNOTS`, from an axis's probes: a column for each side."""
    probed = np.isfinite(reach)
    places, signed = (np.append((each * [-1, 1])[probed], 0) for each in (reach, depths))
    places, signed = np.sort(places), signed[np.argsort(places)]
    ends = [0, -1]
    beyond = np.maximum(1.01, 7 / np.abs(signed[ends]))
    places, signed = (np.insert(each, [0, len(each)], each[ends] * beyond) for each in (places, signed))
    steps = np.arange(len(places))
    grid = np.interp(np.linspace(0, steps[-1], 16 * steps[-1] + 1), steps, places)
    masses = np.exp(-(np.minimum(np.abs(np.interp((grid[1:] + grid[:-1]) / 2, places, signed)), 7) ** 2) / 2)
    masses *= np.diff(grid)
    shares = np.clip(np.cumsum(masses)[:-1] / masses.sum(), 1e-15, 1 - 1e-15)
    return np.interp(_KNOTS, normal_deviates(shares), grid[1:-1]) + 1e-9 * np.ptp(grid) * _KNOTS
