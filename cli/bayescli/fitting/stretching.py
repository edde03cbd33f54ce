"""Crossed terms can trade against each other: all of one up, and all of the other down.

Placing each term on its own leaves those few directions far wider than the rest, and slow to cross.
"""

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.stan.tuning import Stretch, coarsest_first

_LANCZOS_STEPS = 40
_MOST_DIRECTIONS = 8
_SLACK_CURVATURE, _LEAST_CURVATURE = 0.5, 1e-5
_STEP = 1e-3


def slack_directions(model: Model, built: Embedded, mode: Floats, rng: np.random.Generator) -> Stretch | None:
    """The directions of least curvature among the effects, by Lanczos's method on the built program."""
    terms = coarsest_first(model.effects)
    size = model.structure.effect_count
    slope, basis, images = built.density(mode)[1], np.empty((size, 0)), []
    following = rng.standard_normal(size)
    for _ in range(min(_LANCZOS_STEPS, size)):
        for _ in range(2):  # once leaves too much rounding error when little is new
            following = following - basis @ (following @ basis)
        if (length := np.linalg.norm(following)) < _LEAST_CURVATURE:
            break
        basis = np.column_stack([basis, following / length])
        following = (slope - built.density(mode + _STEP * np.pad(basis[:, -1], (len(mode) - size, 0)))[1])[
            -size:
        ] / _STEP
        if not np.isfinite(following).all():
            return None
        images.append(following)
    curvature = basis.T @ np.column_stack(images)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    slack = np.flatnonzero((values > _LEAST_CURVATURE) & (values < _SLACK_CURVATURE))[:_MOST_DIRECTIONS]
    if not slack.size:
        return None
    pieces = np.split(basis @ vectors[:, slack], np.cumsum([effects.size for effects in terms[:-1]]))
    return Stretch(dict(zip(terms, pieces, strict=True)), values[slack] ** -0.5 - 1)
