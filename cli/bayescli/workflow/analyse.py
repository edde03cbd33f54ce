"""Fits to results. What only questions, plots or the report need is imported when they do."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bayescli.analysis.checks.checking import check_model
from bayescli.analysis.estimates.table import results_tables
from bayescli.analysis.loo.metrics import fit_metrics, scoring_notes
from bayescli.analysis.monte_carlo import parameter_errors, pooled_convergence
from bayescli.analysis.results import Answer, FitMetrics, Results
from bayescli.analysis.sensitivity import sensitivity
from bayescli.analysis.summaries import summarise_parameters
from bayescli.analysis.verification.checksums import checksums
from bayescli.model.fitted import Fitted
from bayescli.workflow.prepare import Prepared

if TYPE_CHECKING:
    from bayescli.analysis.estimates.records import DataSupport
    from bayescli.analysis.plot_records import PlotData

_POOLED_ESS = (
    "The ESS counts the variation between imputations. To raise it, ask for more imputations, not draws."
)


def analyse(prepared: Prepared, fits: Sequence[Fitted]) -> Results:
    spec = prepared.spec
    names, parameters = summarise_parameters(fits, spec.report)
    answers = _answers(prepared, fits) if spec.questions else ()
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
        support=partial(_support, prepared, fits, metrics, answers),
        plot_data=partial(_plot_data, prepared, fits),
    )


def _answers(prepared: Prepared, fits: Sequence[Fitted]) -> tuple[Answer, ...]:
    from bayescli.analysis.questions import answer_questions

    return answer_questions(prepared.spec, prepared.dataset, fits)


def _support(
    prepared: Prepared, fits: Sequence[Fitted], metrics: FitMetrics | None, answers: Sequence[Answer]
) -> "DataSupport":
    from bayescli.analysis.estimates.support import data_support

    return data_support(prepared.spec, prepared.dataset, fits, metrics, answers)


def _plot_data(prepared: Prepared, fits: Sequence[Fitted]) -> "list[PlotData]":
    from bayescli.analysis.predictive_checks import plot_data

    return plot_data(prepared.spec, prepared.dataset, fits)
