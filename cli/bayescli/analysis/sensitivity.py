"""Which parameters and answers lean on the priors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.analysis.power_scaling import shifts
from bayescli.analysis.results import Agreement, Answer, Leaning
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
    fits: Sequence[Fitted], agreement: Agreement | None, answers: Sequence[Answer] = ()
) -> tuple[Leaning, ...]:
    """The answers with few quantities, each by its most sensitive one, and then the main parameters."""
    if agreement is None:
        return ()
    densities, found = _densities(fits, agreement), []
    for name, quantities, kind in _subjects(fits, answers):
        kept = quantities.reshape(len(quantities), len(fits), -1)[:, :, :: agreement.thin].astype(float)
        if varying := [draws.ravel() for draws in kept if draws.min() < draws.max()]:
            found.append(_leaning(name, varying, kind, densities))
    return tuple(found)


def _densities(fits: Sequence[Fitted], agreement: Agreement) -> _Densities:
    likelihood = _centred(list(agreement.log_likelihood))
    priors = {
        name: _centred([fit.posterior.log_priors[name][:: agreement.thin] for fit in fits])
        for name in fits[0].posterior.log_priors
    }
    totals = np.stack([sum(priors.values(), np.zeros_like(likelihood)), likelihood])
    return _Densities(totals, priors, {prior.key for prior in fits[0].model.priors})


def _centred(each: Sequence[Floats]) -> Floats:
    """Within each imputation, so that a power does not favour one of them."""
    return pooled([density - density.mean() for density in each])


def _subjects(fits: Sequence[Fitted], answers: Sequence[Answer]) -> Iterator[tuple[str, Floats, str]]:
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


def _leaning(name: str, quantities: Sequence[Floats], kind: str, densities: _Densities) -> Leaning:
    each = np.array([shifts(draws, densities.totals, kind == "logical") for draws in quantities])
    most = int(np.argmax(each[:, 0]))
    prior, likelihood = each[most].tolist()
    if not prior >= _THRESHOLD:
        return Leaning(name, prior, likelihood, "", "")
    by_prior = shifts(quantities[most], np.stack(list(densities.priors.values())), kind == "logical")
    culprit = list(densities.priors)[np.argmax(by_prior)]
    if kind == "parameter" and culprit not in densities.stated and prior < _THRESHOLD_UNDER_A_DEFAULT:
        return Leaning(name, prior, likelihood, "", culprit)
    if likelihood >= _THRESHOLD:
        return Leaning(name, prior, likelihood, "prior and data conflict", culprit)
    return Leaning(name, prior, likelihood, "strong prior, weak data", culprit)
