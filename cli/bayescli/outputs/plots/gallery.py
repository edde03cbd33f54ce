"""Every picture of a fit, or of a table. Matplotlib is loaded only when one is drawn."""

from contextlib import suppress
from typing import TYPE_CHECKING

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.outputs.plots.options import check_plots, pictured_questions
from bayescli.outputs.plots.picture import Picture
from bayescli.progress import report
from bayescli.spec.records import Spec

if TYPE_CHECKING:
    from bayescli.analysis.results import Results
    from bayescli.model.outcome import Outcome

__all__ = ["check_plots", "data_pictures", "fit_pictures"]


def fit_pictures(results: "Results") -> list[Picture]:
    """The spec's `plots` are among them."""
    from bayescli.outputs.plots.answers import answer_picture
    from bayescli.outputs.plots.effects import effect_pictures
    from bayescli.outputs.plots.parameters import parameter_pictures
    from bayescli.outputs.plots.predictive import predictive_picture
    from bayescli.outputs.plots.quantile_residuals import quantile_residual_pictures
    from bayescli.outputs.plots.residuals import pareto_picture, residual_pictures

    report("Drawing the pictures", 0)
    plotted, metrics, pictured = results.plot_data(), results.metrics, pictured_questions(results.spec)
    by_name = {own.data.model.outcome.name: own for own in plotted}
    asked = [
        (answer, by_name.get(answer.outcome, plotted[0]))
        for answer in results.answers
        if answer.question.name.text in pictured and answer.draws.size
    ]
    pictures = [
        *(answer_picture(each, own.data, own.overlay(each), results.spec.questions) for each, own in asked),
        *data_pictures(results.spec, results.dataset.original or results.dataset.table),
        *(picture for own in plotted for picture in effect_pictures(own.effect_curves, own.data)),
    ]
    for number, own in enumerate(plotted):
        pictures.append(predictive_picture(own.replicates, own.data))
        pictures += residual_pictures((metrics.by_outcome or [metrics])[number], own) if metrics else ()
        pictures += quantile_residual_pictures(results.residuals[number], own.data) if metrics else ()
    if metrics and metrics.scored.any():
        pictures.append(pareto_picture(metrics, plotted[0].data))
    return [*pictures, *parameter_pictures(results)]


def data_pictures(spec: Spec, table: Table) -> list[Picture]:
    """The spec's `plots`."""
    plots = {name: plot for name, plot in spec.plots.items() if plot.kind != "none"}
    if not plots:
        return []
    from bayescli.outputs.plots.data import data_picture

    outcomes = _outcomes_of(spec, table)
    return [data_picture(name, plot, table, outcomes) for name, plot in plots.items()]


def _outcomes_of(spec: Spec, table: Table) -> "list[Outcome]":
    """None while the model has a mistake in it, as the data can be described before it is right."""
    from bayescli.language.columns import ColumnScope
    from bayescli.model.formulas import read_formulas
    from bayescli.model.outcome import learn_outcome

    with suppress(UserError):
        formulas = read_formulas(spec, table).outcomes
        return [learn_outcome(each.left, each.family, ColumnScope(table)) for each in formulas]
    return []
