"""The changes of variable for a model's program, from its priors or from a normal approximation."""

from dataclasses import replace

import numpy as np

from bayescli.fitting.tuning.approximation import Approximation, Approximator, inverse_root
from bayescli.fitting.tuning.noncentring import partial_noncentring, rivals_of_noise
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.parameters.prior import Prior
from bayescli.stan.tuning import Folding, Sharing, Tuning, Widening

_FEW_GROUPS = 15
_LEAST_SHARE = 1e-3


def prior_tuning(model: Model) -> Tuning:
    priors = model.b.priors
    free = [prior for prior in priors if prior.free]
    spreads = np.nan_to_num([prior.spread for prior in free], posinf=1)
    return Tuning(np.array([prior.start() for prior in free]), np.diag(spreads), np.zeros(len(priors)), {})


def posterior_tuning(approximator: Approximator, approximation: Approximation) -> Tuning:
    moving = approximator.moving
    count = len(approximation.point["b"])
    free = moving[moving < count]
    root = inverse_root(approximation.precision[np.ix_(moving, moving)])[: len(free)]
    # A block for the intercept is not among the coefficients, so its column is folded into the others.
    factor = root if len(free) == len(moving) else np.linalg.qr(root.T).R.T
    centre, info = approximation.point["b"][free, 0], np.abs(np.diag(approximation.precision))[:count]
    factor, widening = _widened(approximator.model, approximation, free, factor)
    softness = _softness(approximator.model, free, factor)
    return Tuning(
        centre, factor, info, partial_noncentring(approximator, approximation), widening, softness=softness
    )


def _softness(model: Model, free: Indices, factor: Floats) -> float | None:
    """The typical sd of a row's predictor, if the link has limits and the intercept can keep to them."""
    if not ((places := model.coefficients.places.get("mu")) and model.outcome.family.link_overreaches):
        return None
    constant = np.flatnonzero(model.b.constant[places])
    if not (constant.size and np.isin(constant, free).all()):
        return None
    own = free < len(places)
    spreads = np.linalg.norm(
        model.centred.distinct.rows.designs["mu"][model.coefficients].values[:, free[own]] @ factor[own],
        axis=1,
    )
    return float(np.median(spreads))


def folded(model: Model, tuning: Tuning, mode: Blocks) -> Tuning:
    """With a folding for each term whose priors let its sds come right down to 0.

    The likelihood reads an sd through log(sd² + se²), so the groups' standard error is the natural unit.
    """
    foldings: dict[str, Folding | Sharing] = {}
    for effects in model.effects:
        if all(map(_reaches_zero, model.layout[effects.key("sd")].priors)):
            typical, own = mode[effects.key("sd")][:, 0], tuning.partial.get(effects)
            info = np.diag((own.info * effects.level_variances(mode)).mean(axis=0)) if own else 0
            foldings[effects.key("sd")] = Folding((info + typical**-2.0) ** -0.5)
    # With few rows for each effect, the effects can take over from the noise, which then nears 0 too.
    for each in model.by_outcome:
        noise, crowded = each.outcome.key(each.outcome.noise or ""), 2 * each.effect_count > len(model.rows)
        if crowded and noise in model.family_layout and _reaches_zero(model.layout[noise].priors[0]):
            foldings[noise] = Folding(mode[noise][0])
    for noise, effects in rivals_of_noise(model).items():
        priors = [model.layout[key].priors[0] for key in (noise, effects.key("sd"))]
        if all(map(_is_any_size, priors)) and (own := tuning.partial.get(effects)):
            sd = effects.key("sd")
            variances = (own.info * effects.level_variances(mode)).ravel().clip(0) * mode[noise].item() ** 2
            foldings[noise] = foldings[sd] = Sharing(noise, sd, variances, len(model.rows))
    return replace(tuning, foldings=foldings)


def _reaches_zero(prior: Prior) -> bool:
    level_at_zero = prior.name == "exponential" or (prior.support[0] < 0 and prior.spread > 0)
    return level_at_zero and _is_any_size(prior)


def _is_any_size(prior: Prior) -> bool:
    return prior.name != "constant" and (prior.lower, prior.upper) == (0, np.inf)


def _widened(
    model: Model, approximation: Approximation, free: Indices, factor: Floats
) -> tuple[Floats, Widening | None]:
    """With few groups their sd is uncertain, and the intercept's spread follows it: a funnel to take out.

    There is another where a noise has a rival, as the intercept is known ever better while the noise nears 0.
    Gives the whitening `factor`, turned so that a few of its columns hold what depends on the sds; and how.
    """
    point, rivals = approximation.point, rivals_of_noise(model)
    means = [effects.predictors[0] for effects in rivals.values()]
    by_level = tuple(effects for effects in rivals.values() if effects.stan_level_scales)
    chosen = (e for e in model.effects if e.groups <= _FEW_GROUPS or not set(means).isdisjoint(e.predictors))
    terms = tuple(effects for effects in chosen if effects not in by_level)
    if not ((terms or by_level) and free.size and approximation.equations):
        return factor, None
    slices = approximation.equations.slices
    # How far, in their sds, the effects must move to make up for a step in each whitened coefficient.
    moves = [
        rows / e.level_scales(point) / sd
        for e in (*terms, *by_level)
        for rows, sd in zip(
            np.split(approximation.response[slices[e], free] @ factor, e.width),
            point[e.key("sd")][:, 0],
            strict=True,
        )
    ]
    # For each noise, the whitened directions that move its outcome's mean. The turn keeps them apart.
    spans = [np.linalg.qr(factor[np.isin(free, model.coefficients.places.get(m, ()))].T).Q.T for m in means]
    apart = sum(number * span.T @ span for number, span in enumerate(spans, 1))
    turn = np.linalg.eigh(sum(rows.T @ rows / len(rows) for rows in moves) + apart).eigenvectors
    spreads = np.array([model.b.priors[position].spread for position in free])
    prior = np.minimum(((factor @ turn / spreads[:, None]) ** 2).sum(axis=0), 1 - _LEAST_SHARE)
    squares, whole = [(rows @ turn).T ** 2 for rows in moves], len(moves) - len(by_level)
    shares = np.column_stack([*(each.sum(axis=1) for each in squares[:whole]), *squares[whole:]])
    shares /= 1 - prior[:, None]
    shares /= np.maximum(shares.sum(axis=1, keepdims=True) + _LEAST_SHARE, 1)
    rest = 1 - shares.sum(axis=1)
    of_noises = [rest * ((span @ turn) ** 2).sum(axis=0) for span in spans]
    shares = np.column_stack(
        [(rest - sum(of_noises)).clip(0), shares[:, :whole], *of_noises, shares[:, whole:]]
    )
    widening = Widening(terms, prior, shares, tuple(rivals), by_level)
    return factor @ turn, replace(
        widening, variances=shares / widening.sds(point) ** 2 / (1 - prior[:, None])
    )
