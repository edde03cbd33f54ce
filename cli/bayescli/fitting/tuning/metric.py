"""What follows from the curvature of the program's own density at its mode: metric, starts and volume."""

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.fitting.target import Target
from bayescli.fitting.tuning.approximation import inverse_root
from bayescli.language.values import Floats, Indices
from bayescli.stan.tuning import Preconditioning, coarsest_first

# Stan factors a dense metric anew for each draw, which stops paying at about this size.
_LARGEST_DENSE = 80
_LARGEST_WEIGHED_WHOLE = 500
_MOST_STEP_CHANGES = 10
_WIDEST_RIVAL = 30.0
# Coordinates are whitened or logarithmic, so a direction that looks flatter than this is a mere shoulder.
_LEAST_CURVATURE = 0.4
# Chains start this many posterior sds apart, so that R-hat can tell when they do not meet.
_DISPERSION = 1.5
_LANCZOS_STEPS, _MOST_DIRECTIONS = 40, 8
_WIDE, _FLAT, _STEP = 0.5, 1e-5, 1e-3


def metric_root(target: Target, mode: Floats) -> Floats:
    """A matrix root of the covariance; or for a large model the sds, with 1 for the standardised effects."""
    places = _measured(target, len(mode), _LARGEST_DENSE)
    root = inverse_root(_curvature(target.built, mode, places, 1, _LEAST_CURVATURE))
    if len(mode) <= _LARGEST_DENSE:
        return root
    sds = np.ones(len(mode))
    sds[places] = np.linalg.norm(root, axis=1)
    return sds


def log_volume(target: Target, mode: Floats) -> float:
    """Of Laplace's approximation."""
    places = _measured(target, len(mode), _LARGEST_WEIGHED_WHOLE)
    return (
        -float(np.linalg.slogdet(_curvature(target.built, mode, places, _WIDEST_RIVAL, _WIDEST_RIVAL**-2))[1])
        / 2
    )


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


def preconditioning(target: Target, mode: Floats, rng: np.random.Generator) -> Preconditioning | None:
    """Crossed terms can trade against each other, all of one up and all of the other down.

    Those few directions are far wider than the rest. Lanczos's method finds them on the built program.
    """
    terms, built, size = coarsest_first(target.model.effects), target.built, target.model.effect_count
    places, step = np.concatenate([target.effect_places(effects) for effects in terms]), np.zeros(len(mode))
    slope, basis, images = built.density(mode)[1], np.empty((size, 0)), []
    following = rng.standard_normal(size)
    for _ in range(min(_LANCZOS_STEPS, size)):
        for _ in range(2):  # once leaves too much rounding error when little is new
            following = following - basis @ (following @ basis)
        if (length := np.linalg.norm(following)) < _FLAT:
            break
        basis = np.column_stack([basis, following / length])
        step[places] = _STEP * basis[:, -1]
        following = (slope - built.density(mode + step)[1])[places] / _STEP
        if not np.isfinite(following).all():
            return None
        images.append(following)
    curvature = basis.T @ np.column_stack(images)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    wide = np.flatnonzero((values > _FLAT) & (values < _WIDE))[:_MOST_DIRECTIONS]
    if not wide.size:
        return None
    pieces = np.split(basis @ vectors[:, wide], np.cumsum([effects.size for effects in terms[:-1]]))
    return Preconditioning(dict(zip(terms, pieces, strict=True)), values[wide] ** -0.5 - 1)


def _measured(target: Target, size: int, largest: int) -> Indices:
    """In a model of more than the `largest` size, standardised effects count as standard normal."""
    skipped = target.standardised_places.values() if size > largest else ()
    return np.setdiff1d(np.arange(size), np.concatenate([[], *skipped]))


def _curvature(built: Embedded, mode: Floats, places: Indices, widest: float, least: float) -> Floats:
    """No step is wider than `widest`, and no direction under `least`."""
    rows = [_slope_change(built, mode, place, widest)[places] for place in places.tolist()]
    curvature = np.reshape(rows, (len(places), len(places)))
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
