"""Which parameters and answers lean on the priors."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.analysis.power_scaling import shifts
from bayescli.analysis.results import Agreement, Answer, Leaning
from bayescli.analysis.summaries import main_names, pooled
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted

THRESHOLD = 0.05
_MOST_QUANTITIES = 12


def sensitivity(
    fits: Sequence[Fitted], agreement: Agreement | None, answers: Sequence[Answer] = ()
) -> tuple[Leaning, ...]:
    """The answers with few quantities, each by its most sensitive one, and then the main parameters."""
    if agreement is None:
        return ()
    thin = agreement.thin
    likelihood = _centred(list(agreement.log_likelihood))
    priors = {
        name: _centred([fit.posterior.log_priors[name][::thin] for fit in fits])
        for name in fits[0].posterior.log_priors
    }
    both = np.stack([sum(priors.values(), np.zeros_like(likelihood)), likelihood])
    found = []
    for name, quantities, logical in _subjects(fits, answers):
        kept = quantities.reshape(len(quantities), len(fits), -1)[:, :, ::thin].reshape(len(quantities), -1)
        if varying := [draws for draws in kept.astype(float) if draws.min() < draws.max()]:
            found.append(_leaning(name, varying, logical, both, priors))
    return tuple(found)


def _centred(each: Sequence[Floats]) -> Floats:
    """Within each imputation, so that a power does not favour one of them."""
    return pooled([density - density.mean() for density in each])


def _subjects(fits: Sequence[Fitted], answers: Sequence[Answer]) -> Iterator[tuple[str, Floats, bool]]:
    draws = sum(fit.posterior.draws for fit in fits)
    for answer in answers:
        few = 0 < len(answer.draws) <= _MOST_QUANTITIES and answer.draws.shape[1] == draws
        if few and answer.kind != "category":
            yield answer.question.name.text, answer.draws, answer.kind == "logical"
    for name in main_names(fits[0].posterior):
        yield name, pooled([fit.posterior.parameters[name] for fit in fits])[None], False


def _leaning(
    name: str, quantities: Sequence[Floats], logical: bool, both: Floats, priors: dict[str, Floats]
) -> Leaning:
    each = np.array([shifts(draws, both, logical) for draws in quantities])
    most = int(np.argmax(each[:, 0]))
    prior, likelihood = each[most].tolist()
    if not prior >= THRESHOLD:
        return Leaning(name, prior, likelihood, "", "")
    culprit = list(priors)[np.argmax(shifts(quantities[most], np.stack(list(priors.values())), logical))]
    if likelihood >= THRESHOLD:
        return Leaning(name, prior, likelihood, "prior and data conflict", culprit)
    return Leaning(name, prior, likelihood, "strong prior, weak data", culprit)
