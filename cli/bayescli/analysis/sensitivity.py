"""How sensitive parameters and answers are to the priors, by power scaling (Kallioinen and others, 2024)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.analysis.results import Answer, FitMetrics, Sensitivity
from bayescli.analysis.summaries import main_draws, pooled
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.fitted import Fitted

_THRESHOLD = 0.05
# The scale of a dozen groups always leans a little on its prior. If that is a default and no answer moves
# with it, nobody needs to act.
_THRESHOLD_UNDER_A_DEFAULT = 0.1
_MOST_QUANTITIES = 12


@immutable(eq=False)
class _Densities:
    """Log densities in each draw. `totals` has that of all the priors, and then the likelihood.

    The likelihood is known only in some draws, if `known` marks any.
    """

    totals: Floats
    known: Mask | None
    priors: dict[str, Floats]
    stated: set[str]


def sensitivity(
    fits: Sequence[Fitted], metrics: FitMetrics | None, answers: Sequence[Answer] = ()
) -> tuple[Sensitivity, ...]:
    """The answers with few quantities, each by its most sensitive one, and then the main parameters."""
    if metrics is None:
        return ()
    densities, found = _densities(fits, metrics), []
    for name, quantities, kind in _quantities(fits, answers):
        if varying := [draws for draws in np.asarray(quantities, float) if draws.min() < draws.max()]:
            found.append(_sensitivity_of(name, varying, kind, densities))
    return tuple(found)


def _densities(fits: Sequence[Fitted], metrics: FitMetrics) -> _Densities:
    likelihood = _centred(list(metrics.log_likelihood))
    priors = {
        name: _centred([fit.posterior.log_priors[name] for fit in fits])
        for name in fits[0].posterior.log_priors
    }
    totals = np.stack([sum(priors.values(), np.zeros_like(likelihood)), likelihood])
    known = ~np.isnan(likelihood)
    return _Densities(
        totals, None if known.all() else known, priors, {prior.key for prior in fits[0].model.priors}
    )


def _centred(each: Sequence[Floats]) -> Floats:
    """Within each imputation, so that a power does not favour one of them."""
    return pooled([own - np.nansum(own) / max(1, int((~np.isnan(own)).sum())) for own in each])


def _quantities(fits: Sequence[Fitted], answers: Sequence[Answer]) -> Iterator[tuple[str, Floats, str]]:
    draws = sum(fit.posterior.draws for fit in fits)
    for answer in answers:
        few = 0 < len(answer.draws) <= _MOST_QUANTITIES and answer.draws.shape[1] == draws
        if few and answer.kind != "category":
            each = zip(answer.draws, answer.summary.heavy_tails, strict=True)
            # In a heavy tail the few far draws would decide the distance, so their ranks stand in.
            quantities = [np.searchsorted(np.sort(own), own) if heavy else own for own, heavy in each]
            yield answer.question.name.text, np.array(quantities), answer.kind
    yield from ((name, own[None], "parameter") for name, own in main_draws(fits))


def _sensitivity_of(name: str, quantities: Sequence[Floats], kind: str, densities: _Densities) -> Sensitivity:
    orders, logical = [np.argsort(draws) for draws in quantities], kind == "logical"
    each = np.array(
        [shifts(x, densities.totals, logical, o) for x, o in zip(quantities, orders, strict=True)]
    )
    most = int(np.argmax(each[:, 0]))
    prior, likelihood = each[most].tolist()
    if (known := densities.known) is not None and known.any():
        likelihood = shifts(quantities[most][known], densities.totals[1:, known], logical).item()
    if not prior >= _THRESHOLD:
        return Sensitivity(name, prior, likelihood, "", "")
    by_prior = shifts(quantities[most], np.stack(list(densities.priors.values())), logical, orders[most])
    culprit = list(densities.priors)[np.argmax(by_prior)]
    if kind == "parameter" and culprit not in densities.stated and prior < _THRESHOLD_UNDER_A_DEFAULT:
        return Sensitivity(name, prior, likelihood, "", culprit)
    if likelihood >= _THRESHOLD:
        return Sensitivity(name, prior, likelihood, "prior and data conflict", culprit)
    return Sensitivity(name, prior, likelihood, "strong prior, weak data", culprit)


def shifts(
    draws: Floats, log_densities: Floats, logical: bool = False, order: Indices | None = None
) -> Floats:
    """For each density, the derivative of the cumulative Jensen-Shannon distance by log2 of the power.

    `draws` are one quantity's; `log_densities`, shaped (densities, draws), each have a mean of zero. Under a
    power of 1 + d the distribution function P moves by d times C, the running mean of the log density, and
    the squared distance tends to d² ∫ C² / P over 8 ln 2 ∫ P. So no weights are needed.
    """
    order = np.argsort(draws) if order is None else order
    widths = np.diff(draws[order])
    if not 0 < widths.sum() < math.inf:
        return np.zeros(len(log_densities))
    below = np.arange(1.0, len(draws)) / len(draws)
    moved = np.square(log_densities.take(order[:-1], axis=1).cumsum(axis=1))
    low, high = (moved @ (widths / share) / (widths @ share) for share in (below, 1 - below))
    # From its rare end, a probability of 0.999 would be called sensitive for moving to 0.998.
    squared = np.minimum(low, high) if logical else np.maximum(low, high)
    return np.sqrt(squared * math.log(2) / 8) / len(draws)
