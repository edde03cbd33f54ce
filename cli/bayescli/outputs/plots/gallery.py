"""Every picture of a fit, or of a table. Matplotlib is loaded only when one is drawn."""

from contextlib import suppress
from typing import TYPE_CHECKING

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.outputs.plots.options import check_plots
from bayescli.outputs.plots.picture import Picture
from bayescli.spec.records import Spec

if TYPE_CHECKING:
    from bayescli.analysis.results import Results
    from bayescli.model.outcome import Outcome

__all__ = ["check_plots", "data_pictures", "fit_pictures"]


def fit_pictures(results: "Results") -> list[Picture]:
    """The spec's `plots` are among them."""
    from bayescli.outputs.plots.answers import answer_picture, effect_pictures
    from bayescli.outputs.plots.parameters import parameter_pictures
    from bayescli.outputs.plots.predictive import predictive_picture
    from bayescli.outputs.plots.residuals import residual_pictures

    plotted = results.plot_data()
    return [
        *(answer_picture(a, plotted.data) for a in results.answers if a.question.plot.kind != "none"),
        *data_pictures(results.spec, results.dataset.original or results.dataset.table),
        *effect_pictures(plotted.effect_curves, plotted.data),
        predictive_picture(plotted.replicates, plotted.data),
        *(residual_pictures(results.metrics, plotted) if results.metrics else ()),
        *parameter_pictures(results),
    ]


def data_pictures(spec: Spec, table: Table) -> list[Picture]:
    """The spec's `plots`."""
    plots = {name: plot for name, plot in spec.plots.items() if plot.kind != "none"}
    if not plots:
        return []
    from bayescli.outputs.plots.data import data_picture

    outcome = _outcome_of(spec, table)
    return [data_picture(name, plot, table, outcome) for name, plot in plots.items()]


def _outcome_of(spec: Spec, table: Table) -> "Outcome | None":
    """None while the model has a mistake in it, as the data can be described before it is right."""
    from bayescli.language.columns import ColumnScope
    from bayescli.model.formulas import read_formulas
    from bayescli.model.outcome import learn_outcome

    with suppress(UserError):
        first = read_formulas(spec, table).outcomes[0]
        return learn_outcome(first.left, first.family, ColumnScope(table))
    return None
