"""The spec's `plots`: pictures of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import counted
from bayescli.language.values import Value
from bayescli.model.outcome import Outcome
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans
from bayescli.outputs.plots.distributions import ROWS, densities, histograms
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, grouped_or_cut, ungrouped
from bayescli.outputs.plots.options import MOST_LABELS, MOST_PANELS, complete_columns, data_kind
from bayescli.outputs.plots.picture import Picture, heading_from
from bayescli.outputs.plots.points import Points, draw_binned_means, draw_points
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import MAIN
from bayescli.spec.records import PlotSpec

# Both by role: x, y, color and facet.
ColumnsByRole = Mapping[str, Value]
Scales = Mapping[str, Scale]

_COLOURED_VALUES = 8
_CURVE_BINS = 30


def data_picture(name: str, plot: PlotSpec, table: Table, outcomes: Sequence[Outcome] = ()) -> Picture:
    """The categories of `outcomes` get the colours that they have in answers."""
    columns, incomplete = complete_columns(plot, table)
    kind, rows = data_kind(plot, table), len(table) - incomplete
    plain = ungrouped(rows)
    layout = Layout(
        plain,
        grouped_or_cut(plot.color.text, columns["color"], _COLOURED_VALUES) if plot.color else plain,
        grouped_or_cut(plot.facet.text, columns["facet"], MOST_PANELS) if plot.facet else plain,
    )
    for outcome in (each for each in outcomes if each.categories and layout.colours.columns == (each.name,)):
        layout = replace(layout, colours=replace(layout.colours, ordered=outcome.family.ordered))
    scales = {role: scale_of(getattr(plot, role).text, columns[role]) for role in "xy" if role in columns}
    figure = _DRAWERS[kind](replace(plot, kind=kind), columns, scales, layout)
    if incomplete:
        figure.notes.append(f"{counted(incomplete, 'row')} with a missing value left out.")
    subtitle = plot.subtitle or counted(rows, "row")
    return figure.picture(f"data-{name}", "data", plot.title or heading_from(name), subtitle)


def _distributions(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    cells, members = layout.cells()
    samples = [columns["x"].numbers[rows] for rows in members]
    if plot.kind == "density":
        return densities(samples, cells, scales["x"], plot.split)
    return histograms(samples, cells, scales["x"], ROWS, plot.bins, plot.split)


def _labels_by(role: str, columns: ColumnsByRole, scales: Scales) -> PlotGrouping:
    return grouped_or_cut(scales[role].label, columns[role], MOST_LABELS // 2)


def _intervals(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    """Of two numeric columns, the one with fewer values names the labels."""
    measured = max(scales, key=lambda r: (not columns[r].is_categorical, len(np.unique(columns[r].numbers))))
    named = [_labels_by(role, columns, scales) for role in scales if role != measured]
    cells, members = replace(layout, labels=named[0] if named else layout.colours).cells()
    samples = [columns[measured].numbers[rows] for rows in members]
    axis = CategoricalAxis(
        cells, scales[measured], 0.6 if plot.kind == "halfeye" else 0.25, upright=measured == "y"
    )
    if plot.kind == "halfeye":
        axis.slabs(samples, plot.split)
    lower, first, centre, third, upper = np.transpose(
        [np.quantile(s, [0.025, 0.25, 0.5, 0.75, 0.975]) for s in samples]
    )
    axis.intervals(Spans(centre, lower, upper, (first, third)))
    axis.figure.notes.append("Dot: median. Bars: the middle 50% and 95% of the rows.")
    if plot.points:
        axis.points(samples)
    if plot.split is not None:
        axis.rule(plot.split)
    return axis.figure


def _mean_scale(column: Value, scale: Scale) -> Scale:
    if column.kind == "logical":
        return Scale(f"Share with {scale.label}", "percent")
    return Scale(f"Mean of {scale.label}", "date" if column.kind == "date" else "number")


def _bars(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    cells, members = replace(layout, labels=_labels_by("x", columns, scales)).cells()
    axis = CategoricalAxis(
        cells, _mean_scale(columns["y"], scales["y"]) if plot.y else ROWS, 0.2, upright=True
    )
    axis.bars(np.array([columns["y"].numbers[rows].mean() if plot.y else len(rows) for rows in members]))
    return axis.figure


def _scatter(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    x, y = columns["x"].numbers, scales["y"]
    points = Points(x, columns["y"].numbers, layout, censored=np.zeros(len(x), bool))
    bins = plot.bins or (_CURVE_BINS if plot.kind == "curve" else 0)
    if bins and (columns["y"].kind == "logical" or not (plot.points or plot.kind == "scatter")):
        y = _mean_scale(columns["y"], y)
    figure = layout.figure(scales["x"], y, "o")
    if plot.points or plot.kind == "scatter":
        draw_points(figure, points, MAIN)
    if bins:
        draw_binned_means(figure, points, bins, joined=plot.kind == "curve")
    return figure


_DRAWERS = {
    "histogram": _distributions,
    "density": _distributions,
    "halfeye": _intervals,
    "interval": _intervals,
    "bars": _bars,
    "curve": _scatter,
    "scatter": _scatter,
}
