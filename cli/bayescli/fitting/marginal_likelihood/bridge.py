"""The integral of a density, from draws of it (Meng and Wong 1996).

The density is first warped to resemble a standard normal: centred, whitened and made symmetric (Meng and
Schilling's warp-III). One half of each chain decides the warp and the other half the integral, since using a
draw for both would bias it.
"""

import math
from collections.abc import Callable

import numpy as np

from bayescli.fitting.convergence import effective_size
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices

_DRAWS_FOR_A_DIMENSION = 15  # with fewer, a whole covariance matrix adds more noise than it takes out
_TAIL = 4.0  # in sds of the bulk: beyond this a coordinate is nearly logarithmic
_NORMAL_QUARTILES = 1.349
_MOST_STEPS, _SETTLED = 1000, 1e-9


@immutable
class LogIntegral:
    """`error` is the Monte Carlo standard error of `value`."""

    value: float
    error: float


@immutable(eq=False)
class _Warp:
    """From standard normal points to the density's own. Both are shaped (points, dimensions).

    The `linked` dimensions have their tails drawn in, by `centre` and `reach`, and share a covariance `root`.
    The others are independent, each with its own `scale`.
    """

    linked: Indices
    centre: Floats
    reach: Floats
    mean: Floats
    scale: Floats
    root: Floats

    @classmethod
    def fitted(cls, points: Floats, standardised: Indices) -> "_Warp":
        count, size = points.shape
        apart = standardised if size * _DRAWS_FOR_A_DIMENSION > count else standardised[:0]
        linked = np.setdiff1d(np.arange(size), apart)
        low, centre, high = np.quantile(points[:, linked], [0.25, 0.5, 0.75], axis=0)
        reach, light = _TAIL * (high - low) / _NORMAL_QUARTILES, points.copy()
        light[:, linked] = np.arcsinh((points[:, linked] - centre) / reach)
        mean, scale = light.mean(axis=0), light.std(axis=0)
        standard = (light[:, linked] - mean[linked]) / scale[linked]
        share = len(linked) / count
        root = np.linalg.cholesky((standard.T @ standard / count + share * np.eye(len(linked))) / (1 + share))
        if len(apart):
            halves = np.array_split(points[:, apart], 2)
            mean[apart] = _shrunk(*(half.mean(axis=0) for half in halves))
            scale[apart] = np.exp(_shrunk(*(np.log(half.std(axis=0)) for half in halves)))
        return cls(linked, centre, reach, mean, scale, root)

    def standard(self, points: Floats) -> Floats:
        found = points.copy()
        found[:, self.linked] = np.arcsinh((points[:, self.linked] - self.centre) / self.reach)
        found = (found - self.mean) / self.scale
        found[:, self.linked] = np.linalg.solve(self.root, found[:, self.linked].T).T
        return found

    def original(self, standard: Floats) -> tuple[Floats, Floats]:
        """Also the log Jacobian at each point."""
        found = standard.copy()
        found[:, self.linked] = standard[:, self.linked] @ self.root.T
        found = found * self.scale + self.mean
        light = found[:, self.linked]
        found[:, self.linked] = self.centre + self.reach * np.sinh(light)
        linear = np.log(self.scale).sum() + np.log(np.diag(self.root) * self.reach).sum()
        return found, linear + np.log(np.cosh(light)).sum(axis=1)


def _shrunk(first: Floats, second: Floats) -> Floats:
    """The mean of two estimates, drawn towards 0 as far as their disagreement says that they are noise."""
    mean = (first + second) / 2
    return mean * max(0.0, 1 - float(np.sum((first - second) ** 2) / 4 / np.sum(mean**2)))


def log_integral(
    log_density: Callable[[Floats], float], draws: Floats, standardised: Indices, rng: np.random.Generator
) -> LogIntegral:
    """`draws` are shaped (chains, draws, dimensions). `standardised` dimensions are near standard normal."""
    chains, length, size = draws.shape
    warp = _Warp.fitted(draws[:, : length // 2].reshape(-1, size), standardised)

    def log_ratios(standard: Floats) -> Floats:
        """Of the warped density to the standard normal."""
        sides = map(warp.original, (standard, -standard))
        heights = [np.array([*map(log_density, points)]) + jacobian for points, jacobian in sides]
        normal = -0.5 * (np.einsum("ij,ij->i", standard, standard) + size * math.log(2 * math.pi))
        return np.logaddexp(*heights) - math.log(2) - normal

    own = log_ratios(warp.standard(draws[:, length // 2 :].reshape(-1, size)))
    return _bridged(own.reshape(chains, -1), log_ratios(rng.standard_normal((len(own), size))))


@np.errstate(all="ignore")
def _bridged(own: Floats, proposed: Floats) -> LogIntegral:
    """From the log ratios at the density's own draws, by chain, and at the normal's.

    The error is Frühwirth-Schnatter's (2004), which allows for the chains' autocorrelation.
    """
    odds, value = math.log(_effective(own) / len(proposed)), float(np.median(own))
    for _ in range(_MOST_STEPS):
        above = np.exp(proposed - value - np.logaddexp(odds + proposed - value, 0))
        below = np.exp(-np.logaddexp(odds + own - value, 0))
        value += (step := float(np.log(above.mean() / below.mean())))
        if not abs(step) > _SETTLED:
            break
    variance = above.var() / above.mean() ** 2 / len(above) + below.var() / below.mean() ** 2 / _effective(
        below
    )
    return LogIntegral(value, math.sqrt(variance) if abs(step) <= _SETTLED else math.inf)


def _effective(values: Floats) -> float:
    return float(np.fmin(effective_size(values[None])[0], values.size))
