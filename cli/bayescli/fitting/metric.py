"""The sampler's metric and starting points, from the curvature of the program's own density at its mode."""

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.fitting.approximation import inverse_root
from bayescli.language.values import Floats

# Stan factors a dense metric anew for each draw, which stops paying at about this size.
_LARGEST_DENSE = 80
_LARGEST_WEIGHED_WHOLE = 500
_MOST_STEP_CHANGES = 10
_WIDEST_RIVAL = 30.0
# Coordinates are whitened or logarithmic, so a direction that looks flatter than this is a mere shoulder.
_LEAST_CURVATURE = 0.4
# Chains start this many posterior sds apart, so that R-hat can tell when they do not meet.
_DISPERSION = 1.5


def metric_root(built: Embedded, mode: Floats, effects: int) -> Floats:
    """A matrix root of the covariance; or for a large model the sds, with 1 for the last `effects`."""
    if len(mode) <= _LARGEST_DENSE:
        return inverse_root(_curvature(built, mode, len(mode), 1, _LEAST_CURVATURE))
    root = inverse_root(_curvature(built, mode, len(mode) - effects, 1, _LEAST_CURVATURE))
    return np.append(np.linalg.norm(root, axis=1), np.ones(effects))


def log_volume(built: Embedded, mode: Floats, effects: int) -> float:
    """Of Laplace's approximation. In a large model the last `effects` count as standard normal."""
    count = len(mode) - effects * (len(mode) > _LARGEST_WEIGHED_WHOLE)
    return -float(np.linalg.slogdet(_curvature(built, mode, count, _WIDEST_RIVAL, _WIDEST_RIVAL**-2))[1]) / 2


def metric_of(root: Floats) -> Floats:
    if root.ndim == 1:
        return root**2
    covariance = root @ root.T
    return (covariance + covariance.T) / 2  # Stan wants it exactly symmetric


def scattered(built: Embedded, mode: Floats, root: Floats, rng: np.random.Generator) -> Floats:
    """A start some way from the mode, but not where the density has all but vanished."""
    noise = rng.standard_normal(len(mode))
    offset = _DISPERSION * (root @ noise if root.ndim == 2 else root * noise)
    lowest = built.density(mode)[0] - _DISPERSION**2 * (noise @ noise) - 5
    while built.density(mode + offset)[0] < lowest:
        offset /= 2
    return mode + offset


def _curvature(built: Embedded, mode: Floats, count: int, widest: float, least: float) -> Floats:
    """Among the first `count` coordinates. No step is wider than `widest`, and no direction under `least`."""
    rows = [_slope_change(built, mode, place, widest)[:count] for place in range(count)]
    curvature = np.reshape(rows, (count, count))
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return curvature + (vectors * (np.maximum(np.abs(values), least) - values)) @ vectors.T


def _slope_change(built: Embedded, mode: Floats, place: int, widest: float) -> Floats:
    """From gradients about one sd to each side, which fit the bulk better than the peak's curvature."""
    axis, peak, step = np.eye(1, len(mode), place)[0], built.density(mode)[0], 1.0
    for _ in range(_MOST_STEP_CHANGES):
        (low, before), (high, after) = built.density(mode - step * axis), built.density(mode + step * axis)
        row, drop = (before - after) / (2 * step), peak - (low + high) / 2
        wanted = min(widest, step * np.clip(max(2 * drop, 1e-9) ** -0.5, 0.05, 5))
        if 0.75 < wanted / step < 1.33:
            break
        step = wanted
    return row if row[place] > 0 else axis / step**2
