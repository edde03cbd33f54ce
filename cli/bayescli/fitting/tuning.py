"""The changes of variable for a model's program, from its priors or from a normal approximation."""

import numpy as np

from bayescli.fitting.approximation import Approximation, Approximator, inverse_root
from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.stan.tuning import Placement, Tuning

# The program that places a group's effects grows with the cube of their number.
_WIDEST_PLACED = 8


def prior_tuning(model: Model) -> Tuning:
    priors = model.priors.coefficients.priors
    free = [prior for prior in priors if prior.free]
    spreads = np.nan_to_num([prior.spread for prior in free], posinf=1)
    return Tuning(np.array([prior.start() for prior in free]), np.diag(spreads), np.zeros(len(priors)), {})


def posterior_tuning(approximator: Approximator, approximation: Approximation) -> Tuning:
    model, moving = approximator.model, approximator.moving
    count = len(approximation.point["b"])
    free = moving[moving < count]
    root = inverse_root(approximation.precision[np.ix_(moving, moving)])[: len(free)]
    # The mean threshold is not among the coefficients, so its column is folded into the others.
    factor = root if len(free) == len(moving) else np.linalg.qr(root.T, mode="r").T
    placed = [effects for effects in model.effects if effects.width <= _WIDEST_PLACED]
    return Tuning(
        approximation.point["b"][free, 0],
        factor,
        np.abs(np.diag(approximation.precision))[:count],
        {effects.number: _placement(approximator, approximation, effects) for effects in placed},
    )


def _placement(approximator: Approximator, approximation: Approximation, effects: Effects) -> Placement:
    """Chosen so that, at the approximation's scales, the effects follow the coefficients as they do there."""
    equations, point, response = approximation.equations, approximation.point, approximation.response
    assert equations is not None
    at_zero = approximator.effect_values(point) + response @ approximator.fixed_values(point)[:, None]
    noise = _noise(approximator.model, effects)
    unit = point[noise].item() ** 2 if noise else 1.0
    scaled = (
        unit
        * equations.by_group(equations.precision, np.hstack([at_zero, response]))[equations.slices[effects]]
    )
    score, pull, level = np.hsplit(scaled, [1, 1 + len(point["b"])])
    return Placement(
        unit * equations.info[effects], score[:, 0], pull, -level[:, 0] if level.size else None, noise
    )


def _noise(model: Model, effects: Effects) -> str | None:
    """The one parameter, if any, that scales what every row says of these effects."""
    in_mean = all(model.structure.by_key[column.predictor].role != "family" for column in effects.columns)
    alone = model.outcome.noise in model.priors.family and "se" not in model.rows.observed.known
    return model.outcome.noise if in_mean and alone else None
