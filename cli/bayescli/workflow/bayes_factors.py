"""The models of a comparison to their Bayes factors."""

from collections.abc import Sequence

from bayescli.analysis.marginal_likelihood.records import Evidence, MarginalLikelihood, weighed
from bayescli.errors import Place, UserError
from bayescli.fitting.marginal_likelihood.estimate import (
    Withheld,
    log_marginal_likelihood,
    refuse_unstated_priors,
)
from bayescli.model.model import Model
from bayescli.progress import report
from bayescli.spec.records import Spec
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared


def refuse_without_evidence(models: Sequence[Prepared]) -> None:
    """Before anything is sampled."""
    for each in models:
        if each.completion.count > 1:
            problem = "imputed values are not data, so they have no marginal likelihood"
            raise UserError(each.spec.dataset.place, problem, "For a Bayes factor, use missing: drop.")
        refuse_unstated_priors(each.model, Place(str(each.spec.path), key="priors"))


def marginal_likelihood(model: Model, spec: Spec, threads: int | None = None) -> MarginalLikelihood:
    try:
        found = log_marginal_likelihood(model, spec.priors, spec.sampling, threads)
    except Withheld as reason:
        return MarginalLikelihood(withheld=str(reason))
    return MarginalLikelihood(found.value, found.error)


def bayes_factors(models: Sequence[tuple[Prepared, Model]], pool: Pool) -> tuple[Evidence, ...]:
    """Each with its model as it was fitted. Saved draws lack what a bridge needs, so all sample anew."""
    tasks = {
        each.spec.name: pool.start(marginal_likelihood, model, each.spec, pool.threads)
        for each, model in models
    }
    found = {}
    for number, (name, task) in enumerate(tasks.items()):
        report(f"bridge sampling {name} ({number + 1} of {len(tasks)})", number / len(tasks))
        found[name] = task()
    return weighed(found)
