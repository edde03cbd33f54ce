"""The changes of variable for a model's program, from its priors or from a normal approximation."""

import numpy as np

from bayescli.fitting.approximation import Approximation, Approximator, inverse_root
from bayescli.fitting.placing import placements
from bayescli.language.values import Floats
from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks
from bayescli.model.priors.prior import Prior
from bayescli.stan.tuning import Tuning


def prior_tuning(model: Model) -> Tuning:
    priors = model.priors.coefficients.priors
    free = [prior for prior in priors if prior.free]
    spreads = np.nan_to_num([prior.spread for prior in free], posinf=1)
    return Tuning(np.array([prior.start() for prior in free]), np.diag(spreads), np.zeros(len(priors)), {})


def posterior_tuning(approximator: Approximator, approximation: Approximation) -> Tuning:
    moving = approximator.moving
    count = len(approximation.point["b"])
    free = moving[moving < count]
    root = inverse_root(approximation.precision[np.ix_(moving, moving)])[: len(free)]
    # The mean threshold is not among the coefficients, so its column is folded into the others.
    factor = root if len(free) == len(moving) else np.linalg.qr(root.T).R.T
    return Tuning(
        approximation.point["b"][free, 0],
        factor,
        np.abs(np.diag(approximation.precision))[:count],
        placements(approximator, approximation),
    )


def typical_sds(model: Model, mode: Blocks) -> dict[Effects, Floats]:
    """For the terms whose priors let their sds come right down to 0."""
    priors = {effects: model.priors.effects[effects.number].sd for effects in model.effects}
    return {
        effects: mode[effects.key("sd")][:, 0]
        for effects, own in priors.items()
        if all(map(_reaches_zero, own))
    }


def _reaches_zero(prior: Prior) -> bool:
    level_at_zero = prior.name == "exponential" or (prior.support[0] < 0 and prior.spread > 0)
    return level_at_zero and (prior.lower, prior.upper) == (0, np.inf)
