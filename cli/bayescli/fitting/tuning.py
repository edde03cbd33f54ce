"""The changes of variable for a model's program, from its priors or from a normal approximation."""

from dataclasses import replace

import numpy as np

from bayescli.fitting.approximation import Approximation, Approximator, inverse_root
from bayescli.fitting.placing import placements
from bayescli.fitting.widening import widened
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks
from bayescli.model.priors.prior import Prior
from bayescli.stan.tuning import Folding, Tuning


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
    centre, info = approximation.point["b"][free, 0], np.abs(np.diag(approximation.precision))[:count]
    factor, widening = widened(approximator.model, approximation, free, factor)
    softness = _softness(approximator.model, free, factor)
    return Tuning(centre, factor, info, placements(approximator, approximation), widening, softness=softness)


def _softness(model: Model, free: Indices, factor: Floats) -> float | None:
    """The typical sd of a row's predictor, if the link has limits and the intercept can keep to them."""
    predictor = model.structure.by_key.get("mu")
    if not (predictor and model.outcome.family.link_overreaches):
        return None
    constant = np.flatnonzero(model.priors.coefficients.constant[predictor.coefficients])
    if not (constant.size and np.isin(constant, free).all()):
        return None
    own = free < len(predictor.columns)
    spreads = np.linalg.norm(model.centred_distinct.designs["mu"].matrix[:, free[own]] @ factor[own], axis=1)
    return float(np.median(spreads))


def folded(model: Model, tuning: Tuning, mode: Blocks) -> Tuning:
    """With a folding for each term whose priors let its sds come right down to 0.

    The likelihood reads an sd through log(sd² + se²), so the groups' standard error is the natural unit.
    """
    foldings = {}
    for effects in model.effects:
        if all(map(_reaches_zero, model.priors.effects[effects.number].sd)):
            typical, placement = mode[effects.key("sd")][:, 0], tuning.placements.get(effects)
            info = np.diag(placement.info.mean(axis=0)) if placement else 0
            foldings[effects.key("sd")] = Folding((info + typical**-2.0) ** -0.5)
    # With few rows for each effect, the effects can take over from the noise, which then nears 0 too.
    noise, crowded = model.outcome.noise or "", 2 * model.structure.effect_count > len(model.rows)
    if crowded and noise in model.priors.family and _reaches_zero(model.priors.family[noise][0]):
        foldings[noise] = Folding(mode[noise][0])
    return replace(tuning, foldings=foldings)


def _reaches_zero(prior: Prior) -> bool:
    level_at_zero = prior.name == "exponential" or (prior.support[0] < 0 and prior.spread > 0)
    return level_at_zero and (prior.lower, prior.upper) == (0, np.inf)
