"""The sampler's metric and starting points, from the curvature of the program's own density at its mode."""

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.fitting.approximation import inverse_root
from bayescli.language.values import Floats

# Stan factors a dense metric anew for each draw, which stops paying at about this size.
_LARGEST_DENSE = 80
_FIRST_STEP = 0.05
# Coordinates are whitened or logarithmic, so a direction that looks flatter than this is a mere shoulder.
_LEAST_CURVATURE = 0.4
# Chains start this many posterior sds apart, so that R-hat can tell when they do not meet.
_DISPERSION = 1.5


def metric_root(built: Embedded, mode: Floats, effects: int) -> Floats:
    """A matrix root of the covariance; or for a large model the sds, with 1 for the last `effects`."""
    if len(mode) <= _LARGEST_DENSE:
        return inverse_root(_curvature(built, mode, len(mode)))
    root = inverse_root(_curvature(built, mode, len(mode) - effects))
    return np.append(np.linalg.norm(root, axis=1), np.ones(effects))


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


def _curvature(built: Embedded, mode: Floats, count: int) -> Floats:
    """Differences of gradients about one sd apart, which fit the bulk better than the peak's curvature."""
    rows = []
    for place in range(count):
        row = _slope_change(built, mode, place, _FIRST_STEP)
        step = min(1.0, row[place] ** -0.5) if row[place] > 0 else 1.0
        wider = _slope_change(built, mode, place, step)
        row = wider if wider[place] > 0 else row
        rows.append((row if row[place] > 0 else np.eye(1, len(mode), place)[0])[:count])
    curvature = np.reshape(rows, (count, count))
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return curvature + (vectors * (np.maximum(np.abs(values), _LEAST_CURVATURE) - values)) @ vectors.T


def _slope_change(built: Embedded, mode: Floats, place: int, step: float) -> Floats:
    offset = np.eye(1, len(mode), place)[0] * step
    return (built.density(mode - offset)[1] - built.density(mode + offset)[1]) / (2 * step)
