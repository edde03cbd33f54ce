"""A density at one point, from draws: by local likelihood (Loader, 1996), which is exact for a normal."""

import math
from functools import cache

import numpy as np
import scipy

from bayescli.analysis.monte_carlo import Batching
from bayescli.immutable import immutable
from bayescli.language.values import Floats

# The draws that must lie within half an sd of the point, and on each side of it.
_LEAST_NEAR, _LEAST_BESIDE = 30, 5
_WIDEST, _NARROWING, _MOST_WIDTHS = 0.6, 0.7, 12
_AGREEMENT = 2.0  # in standard errors
_REACH, _NODES, _STEPS = 8.0, 96, 60
_CONFIDENCE = 0.975


@immutable
class Density:
    """`error` is that of its logarithm. If `is_bound`, the density is only known to be below `value`."""

    value: float
    error: float = 0.0
    is_bound: bool = False


def density_at(
    draws: Floats, at: float, bounds: tuple[float, float], batching: Batching, weights: Floats | None = None
) -> Density:
    """`weights`, which are 1 at the point, take out a factor of the density that may not be smooth."""
    distances = np.sort(np.abs(draws - at))
    spread = float(np.subtract(*np.quantile(draws, [0.75, 0.25]))) / 1.349
    if not _is_reached(draws, distances, at, bounds, spread):
        return _upper_bound(draws, distances, at, bounds, spread, batching)
    # Towards an end of its range a density can fall as a power, which is no parabola over any such distance.
    room = min((abs(at - end) for end in bounds if end != at), default=math.inf)
    reach = _WIDEST * spread * (2 if at in bounds else 1)  # at an end, the kernel has only one side
    widths = min(reach, max(room / 2, 2 * distances[_LEAST_NEAR - 1])) * _NARROWING ** np.arange(_MOST_WIDTHS)
    found: list[Density] = []
    # From the narrowest kernel, for as long as a wider one agrees with all before it (Lepski's method).
    for width in widths[widths >= distances[_LEAST_NEAR - 1]][::-1]:
        if (
            wider := _local_fit((draws - at) / width, np.subtract(bounds, at) / width, batching, weights)
        ) is None:
            continue
        wider = Density(wider.value / width, wider.error)
        if any(abs(math.log(wider.value / each.value)) > _AGREEMENT * each.error for each in found):
            break
        found.append(wider)
    if not found:
        return _upper_bound(draws, distances, at, bounds, spread, batching)
    # The widest may still be biased by as much as its error. One half as wide has far less of that.
    half, widest = found[-3:][0], found[-1]
    return Density(half.value, math.hypot(half.error, math.log(half.value / widest.value)))


def _is_reached(
    draws: Floats, distances: Floats, at: float, bounds: tuple[float, float], spread: float
) -> bool:
    """Whether there are enough draws around the point to say something without extrapolating."""
    if len(draws) < _LEAST_NEAR or not 0 < (radius := distances[_LEAST_NEAR - 1]) <= spread / 2:
        return False
    if at in bounds:
        return bool(distances[_LEAST_BESIDE - 1] <= radius / 3)
    return bool(min(np.count_nonzero(draws < at), np.count_nonzero(draws > at)) >= _LEAST_BESIDE)


@cache
def _rule() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_NODES)


def _local_fit(u: Floats, bounds: Floats, batching: Batching, weights: Floats | None) -> Density | None:
    """At 0, with a standard normal kernel. The log density is taken to be a parabola nearby."""
    low, high = np.clip(bounds, -_REACH, _REACH)
    nodes, masses = _rule()
    grid = low + (nodes + 1) * (high - low) / 2
    masses, powers = masses * (high - low) / 2 * np.exp(-(grid**2) / 2), np.vander(grid, 3, increasing=True)
    near, terms = np.abs(u) < _REACH, np.zeros((len(u), 3))
    kernel = np.exp(-(u[near] ** 2) / 2) * (1 if weights is None else weights[near])
    terms[near] = kernel[:, None] * np.vander(u[near], 3, increasing=True)
    moments = terms.mean(axis=0)
    parabola = np.array([math.log(moments[0] / masses.sum()), 0, 0])
    for _ in range(_STEPS):
        fitted = masses * np.exp(powers @ parabola)
        inverse = np.linalg.pinv((powers.T * fitted) @ powers)
        step = inverse @ (moments - fitted @ powers)
        if np.abs(step).max() < 1e-8:
            influence = terms @ inverse[0]
            return Density(math.exp(parabola[0]), float(batching.error_of_mean(influence[None])[0]))
        parabola += step / max(1, np.abs(step).max(), 8 * step[2])
    return None


def _upper_bound(
    draws: Floats,
    distances: Floats,
    at: float,
    bounds: tuple[float, float],
    spread: float,
    batching: Batching,
) -> Density:
    """In a tail the density is convex, so it is below its mean over a window, which the draws there limit."""
    radius = max(spread / 2, distances[0])
    width = min(at + radius, bounds[1]) - max(at - radius, bounds[0])
    ranks = np.argsort(np.argsort(draws)).astype(float)
    effective = ranks.var() / batching.error_of_mean(ranks[None])[0] ** 2
    count = np.count_nonzero(distances < radius) * effective / len(draws)
    share = min(scipy.special.gammaincinv(count + 1, _CONFIDENCE) / effective, 1)
    return Density(float(share / width), math.nan, is_bound=True)
