"""How sensitive parameters and answers are to the priors, by power scaling (Kallioinen and others, 2024)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.analysis.results import Answer, FitMetrics, Sensitivity
from bayescli.analysis.summaries import main_names, pooled
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted

_THRESHOLD = 0.05
# The scale of a dozen groups always leans a little on its prior. If that is a default and no answer moves
# with it, nobody needs to act.
_THRESHOLD_UNDER_A_DEFAULT = 0.1
_MOST_QUANTITIES = 12


@dataclass(frozen=True, eq=False)
class _Densities:
    """Log densities in each draw. `totals` has that of all the priors, and then the likelihood."""

    totals: Floats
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
        kept = quantities.reshape(len(quantities), len(fits), -1)[:, :, :: metrics.thin].astype(float)
        if varying := [draws.ravel() for draws in kept if draws.min() < draws.max()]:
            found.append(_sensitivity_of(name, varying, kind, densities))
    return tuple(found)


def _densities(fits: Sequence[Fitted], metrics: FitMetrics) -> _Densities:
    likelihood = _centred(list(metrics.log_likelihood))
    priors = {
        name: _centred([fit.posterior.log_priors[name][:: metrics.thin] for fit in fits])
        for name in fits[0].posterior.log_priors
    }
    totals = np.stack([sum(priors.values(), np.zeros_like(likelihood)), likelihood])
    return _Densities(totals, priors, {prior.key for prior in fits[0].model.priors})


def _centred(each: Sequence[Floats]) -> Floats:
    """Within each imputation, so that a power does not favour one of them."""
    return pooled([density - density.mean() for density in each])


def _quantities(fits: Sequence[Fitted], answers: Sequence[Answer]) -> Iterator[tuple[str, Floats, str]]:
    draws = sum(fit.posterior.draws for fit in fits)
    for answer in answers:
        few = 0 < len(answer.draws) <= _MOST_QUANTITIES and answer.draws.shape[1] == draws
        if few and answer.kind != "category":
            each = zip(answer.draws, answer.summary.heavy_tails, strict=True)
            # In a heavy tail the few far draws would decide the distance, so their ranks stand in.
            quantities = [np.searchsorted(np.sort(own), own) if heavy else own for own, heavy in each]
            yield answer.question.name.text, np.array(quantities), answer.kind
    for name in main_names(fits[0].posterior):
        yield name, pooled([fit.posterior.parameters[name] for fit in fits])[None], "parameter"


def _sensitivity_of(name: str, quantities: Sequence[Floats], kind: str, densities: _Densities) -> Sensitivity:
    each = np.array([shifts(draws, densities.totals, kind == "logical") for draws in quantities])
    most = int(np.argmax(each[:, 0]))
    prior, likelihood = each[most].tolist()
    if not prior >= _THRESHOLD:
        return Sensitivity(name, prior, likelihood, "", "")
    by_prior = shifts(quantities[most], np.stack(list(densities.priors.values())), kind == "logical")
    culprit = list(densities.priors)[np.argmax(by_prior)]
    if kind == "parameter" and culprit not in densities.stated and prior < _THRESHOLD_UNDER_A_DEFAULT:
        return Sensitivity(name, prior, likelihood, "", culprit)
    if likelihood >= _THRESHOLD:
        return Sensitivity(name, prior, likelihood, "prior and data conflict", culprit)
    return Sensitivity(name, prior, likelihood, "strong prior, weak data", culprit)


def shifts(draws: Floats, log_densities: Floats, logical: bool = False) -> Floats:
    """For each density, the derivative of the cumulative Jensen-Shannon distance by log2 of the power.

    `draws` are one quantity's; `log_densities`, shaped (densities, draws), each have a mean of zero. Under a
    power of 1 + d the distribution function P moves by d times C, the running mean of the log density, and
    the squared distance tends to d² ∫ C² / P over 8 ln 2 ∫ P. So no weights are needed.
    """
    order = np.argsort(draws)
    widths = np.diff(draws[order])
    if not 0 < widths.sum() < math.inf:
        return np.zeros(len(log_densities))
    below = np.arange(1, len(draws)) / len(draws)
    moved = np.square(np.cumsum(log_densities[:, order[:-1]], axis=1) / len(draws))
    from_each_end = [
        np.vecdot(moved, widths / share) / np.vecdot(widths, share) for share in (below, 1 - below)
    ]
    # From its rare end, a probability of 0.999 would be called sensitive for moving to 0.998.
    squared = np.min(from_each_end, axis=0) if logical else np.max(from_each_end, axis=0)
    return np.sqrt(squared * math.log(2) / 8)
