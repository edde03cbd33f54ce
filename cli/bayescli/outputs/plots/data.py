"""The spec's `plots`: pictures of the data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import counted
from bayescli.language.values import Floats, Value
from bayescli.model.outcome import Outcome
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans, in_order
from bayescli.outputs.plots.distributions import ROWS, densities, histograms
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.findings import names_in, number_on, of_samples, of_values
from bayescli.outputs.plots.grouping import (
    Layout,
    PlotGrouping,
    grouped_by,
    grouped_or_cut,
    plain_layout,
    ungrouped,
)
from bayescli.outputs.plots.heatmap import heatmap
from bayescli.outputs.plots.options import (
    MOST_LABELS,
    MOST_PANELS,
    complete_columns,
    data_kind,
    measured_role,
)
from bayescli.outputs.plots.picture import Picture, first_given, heading_from
from bayescli.outputs.plots.points import Points, draw_binned_means, draw_points
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import MAIN
from bayescli.spec.records import PlotSpec

# Both by role: x, y, color and facet.
ColumnsByRole = Mapping[str, Value]
Scales = Mapping[str, Scale]

_COLOURED_VALUES = 8
_CURVE_BINS, _HEATMAP_BINS = 30, 24


def data_picture(name: str, plot: PlotSpec, table: Table, outcomes: Sequence[Outcome] = ()) -> Picture:
    """The categories of `outcomes` get the colours that they have in answers."""
    columns, incomplete = complete_columns(plot, table)
    kind, rows = data_kind(plot, table), len(table) - incomplete
    plain, is_coloured = ungrouped(rows), kind != "heatmap"
    layout = Layout(
        plain,
        grouped_or_cut(plot.color.text, columns["color"], _COLOURED_VALUES)
        if plot.color and is_coloured
        else plain,
        grouped_or_cut(plot.facet.text, columns["facet"], MOST_PANELS) if plot.facet else plain,
    )
    for outcome in (each for each in outcomes if each.categories and layout.colours.columns == (each.name,)):
        layout = replace(layout, colours=replace(layout.colours, ordered=outcome.family.ordered))
    scales = {role: scale_of(getattr(plot, role).text, columns[role]) for role in "xy" if role in columns}
    if (role := measured_role(kind, columns)) and role in scales:
        scales[role] = scales[role].as_asked(plot, plot.scale == "log")
        if plot.scale == "log":
            columns[role] = Value(np.log10(columns[role].numbers))
            plot = replace(plot, split=plot.split and math.log10(plot.split))
    figure = _DRAWERS[kind](replace(plot, kind=kind), columns, scales, layout).as_asked(plot)
    if incomplete:
        figure.notes.append(f"{counted(incomplete, 'row')} with a missing value left out.")
    title, subtitle = (
        first_given(plot.title, heading_from(name)),
        first_given(plot.subtitle, counted(rows, "row")),
    )
    return figure.picture(f"data-{name}", "data", title, subtitle)


def _distributions(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    cells, members = layout.cells()
    samples = [columns["x"].numbers[rows] for rows in members]
    if plot.kind == "density":
        figure = densities(samples, cells, scales["x"], plot.split)
    else:
        figure = histograms(samples, cells, scales["x"], ROWS, plot.bins, plot.split)
    figure.findings.append(of_samples(samples, cells, scales["x"]))
    return figure


def _labels_by(role: str, columns: ColumnsByRole, scales: Scales) -> PlotGrouping:
    return grouped_or_cut(scales[role].label, columns[role], MOST_LABELS // 2)


def _intervals(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    measured = measured_role("interval", columns) or "x"
    named = [_labels_by(role, columns, scales) for role in scales if role != measured]
    cells, members = replace(layout, labels=named[0] if named else layout.colours).cells()
    samples = [columns[measured].numbers[rows] for rows in members]
    cells = in_order(cells, np.array([np.median(sample) for sample in samples]), plot.sort)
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
    axis.figure.findings.append(of_samples(samples, cells, scales[measured]))
    if plot.points:
        axis.points(samples)
    if plot.split is not None:
        axis.rule(plot.split)
    return axis.figure


def _mean_scale(column: Value, scale: Scale) -> Scale:
    if column.kind == "logical":
        return Scale(f"Share with {scale.label}", "percent", limits=scale.limits)
    return Scale(f"Mean of {scale.label}", "date" if column.kind == "date" else "number", limits=scale.limits)


def _bars(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    cells, members = replace(layout, labels=_labels_by("x", columns, scales)).cells()
    heights = np.array([columns["y"].numbers[rows].mean() if plot.y else len(rows) for rows in members])
    scale = _mean_scale(columns["y"], scales["y"]) if plot.y else ROWS.as_asked(plot, False)
    axis = CategoricalAxis(in_order(cells, heights, plot.sort), scale, 0.2, upright=True)
    axis.bars(heights)
    axis.figure.findings.append(_of_heights(heights, cells, scale))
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
    figure.findings.append(_trend(columns, scales, y))
    return figure


def _trend(columns: ColumnsByRole, scales: Scales, y: Scale) -> str:
    ranges = grouped_or_cut(scales["x"].label, columns["x"], _COLOURED_VALUES)
    cells, members = replace(plain_layout(len(ranges.codes)), labels=ranges).cells()
    if columns["y"].kind == "label":
        counts = np.bincount(columns["y"].codes).tolist()
        return f"The commonest {y.label} is {y.names[np.argmax(counts)]}, in {counted(max(counts), 'row')}."
    samples = [columns["y"].numbers[rows] for rows in members]
    if columns["y"].kind != "logical":
        return of_samples(samples, cells, scales["y"])
    return _of_heights(np.array([*map(np.mean, samples)]), cells, _mean_scale(columns["y"], scales["y"]))


def _of_heights(heights: Floats, cells: Layout, scale: Scale) -> str:
    return f"{scale.label}. " + of_values(heights, names_in(cells), lambda n: number_on(scale, heights[n]))


def _heatmap(plot: PlotSpec, columns: ColumnsByRole, scales: Scales, layout: Layout) -> FigureGrid:
    """The mean of `color` in each cell, or its count of rows."""
    sides = {scales[role].label: _in_bins(columns[role], plot.bins or _HEATMAP_BINS) for role in "xy"}
    cells, members = replace(layout, labels=grouped_by(sides, len(layout.panels.codes))).cells()
    values, scale = np.array([len(rows) for rows in members], dtype=float), ROWS
    if plot.color:
        values = np.array([columns["color"].numbers[rows].mean() for rows in members])
        scale = _mean_scale(columns["color"], Scale(plot.color.text))
    own = [(name, side.take([rows[0] for rows in members])) for name, side in sides.items()]
    drawn = np.log10(values) if plot.scale == "log" else values
    figure = heatmap(drawn, scale.as_asked(plot, plot.scale == "log"), own[0], own[-1], cells.panels)
    figure.findings.append(_of_heights(values, cells, scale))
    return figure


def _in_bins(column: Value, bins: int) -> Value:
    """Many numbers give way to the middles of equal bins."""
    if column.is_categorical or len(np.unique(column.numbers)) <= bins:
        return column
    low, width = column.numbers.min(), np.ptp(column.numbers) / bins
    return replace(
        column, numbers=low + width * (np.minimum((column.numbers - low) // width, bins - 1) + 0.5)
    )


_DRAWERS = {
    "histogram": _distributions,
    "density": _distributions,
    "halfeye": _intervals,
    "interval": _intervals,
    "bars": _bars,
    "curve": _scatter,
    "scatter": _scatter,
    "heatmap": _heatmap,
}
