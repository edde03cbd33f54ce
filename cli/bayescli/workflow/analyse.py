"""Fits to results."""

from collections.abc import Sequence
from functools import partial

from bayescli.analysis.checks.checking import check_model
from bayescli.analysis.estimates.support import data_support
from bayescli.analysis.estimates.table import results_tables
from bayescli.analysis.loo.metrics import fit_metrics, scoring_notes
from bayescli.analysis.monte_carlo import parameter_errors, pooled_convergence
from bayescli.analysis.predictive_checks import plot_data
from bayescli.analysis.questions import answer_questions
from bayescli.analysis.results import Results
from bayescli.analysis.sensitivity import sensitivity
from bayescli.analysis.summaries import summarise_parameters
from bayescli.analysis.verification.checksums import checksums
from bayescli.model.fitted import Fitted
from bayescli.workflow.prepare import Prepared

_POOLED_ESS = (
    "The ESS counts the variation between imputations. To raise it, ask for more imputations, not draws."
)


def analyse(prepared: Prepared, fits: Sequence[Fitted]) -> Results:
    spec = prepared.spec
    names, parameters = summarise_parameters(fits, spec.report)
    answers = answer_questions(spec, prepared.dataset, fits)
    complete, notes, metrics = prepared.completion.complete, [*prepared.notes], None
    if not prepared.model.prior_only:
        metrics = fit_metrics(fits, complete, spec.report, prepared.scored)
        notes += [] if complete is None else scoring_notes(complete)
    checks, residuals = check_model(spec, prepared.dataset, prepared.matrices, fits[0])
    return Results(
        spec=spec,
        dataset=prepared.dataset,
        dropped=prepared.completion.dropped,
        imputed=prepared.completion.imputed,
        notes=(*notes, *[_POOLED_ESS] * (len(fits) > 1)),
        fits=tuple(fits),
        names=names,
        parameters=parameters,
        errors=partial(parameter_errors, parameters, fits),
        checksums=tuple(checksums(fits)),
        convergence=pooled_convergence(fits),
        answers=answers,
        metrics=metrics,
        sensitivity=sensitivity(fits, metrics, answers),
        checks=checks,
        residuals=residuals,
        tables=results_tables(fits, parameters, metrics, spec.report),
        support=partial(data_support, spec, prepared.dataset, fits, metrics, answers),
        plot_data=partial(plot_data, spec, prepared.dataset, fits),
    )
