"""Each kind of picture of an answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.analysis.plot_records import EffectCurve
from bayescli.analysis.results import PART
from bayescli.errors import Located, UserError
from bayescli.outputs.findings import figure_column
from bayescli.outputs.numbers import chance
from bayescli.outputs.plots.binning import visible_range
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans, in_order, ranked
from bayescli.outputs.plots.curves import curves
from bayescli.outputs.plots.distributions import PROBABILITY, count_bars, densities, histograms
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, plain_layout
from bayescli.outputs.plots.heatmap import heatmap
from bayescli.outputs.plots.options import (
    MOST_COLOURS,
    MOST_LABELS,
    MOST_PANELS,
)
from bayescli.outputs.plots.points import Points
from bayescli.outputs.plots.quantities import Quantities, data_points, free_role, tells_apart
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import INK
from bayescli.spec.records import PlotKind

_MOST_COUNT_BARS = 60
_MOST_DRAWN = 2000
_MOST_SPARSE = 30  # cells of a heatmap for each value
_MOST_SIDE_BY_SIDE = 4
_TOO_MANY = "Use the kind interval alone, or ask about fewer rows."


def distributions(quantities: Quantities) -> FigureGrid:
    plot, samples, scale = quantities.plot, list(quantities.answer.draws), quantities.scale
    layout = _spread_over_free_role(quantities, quantities.stated())
    if plot.kind == "density":
        return densities(samples, layout, scale, plot.split)
    low, high = visible_range(samples)
    if plot.kind == "bars" and (high - low) * np.bincount(layout.panels.codes).max() <= _MOST_COUNT_BARS:
        return count_bars(samples, layout, scale, plot.split)
    return histograms(samples, layout, scale, PROBABILITY, plot.bins, plot.split)


def intervals(quantities: Quantities) -> FigureGrid:
    plot, answer, summary = quantities.plot, quantities.answer, quantities.answer.summary
    if plot.x and plot.y:
        raise UserError(plot.y.place, "one axis shows the answer", "Give `x` or `y`, not both.")
    if plot.y:
        quantities.check_column(plot.y)
    layout, is_halfeye = _in_labels(quantities, plot.x or plot.y), plot.kind == "halfeye"
    layout = in_order(layout, quantities.centre, plot.sort)
    if plot.kind != "interval" or plot.points:
        _refuse_many_labels(quantities, layout)
    is_crowded = len(layout.labels) > MOST_LABELS
    shown, layout = (
        ranked(layout, quantities.centre, _MOST_DRAWN, plot.sort) if is_crowded else (slice(None), layout)
    )
    axis = CategoricalAxis(
        layout, quantities.scale, 0.65 if is_halfeye else 0.3 if plot.points else 0.2, bool(plot.x), "o"
    )
    centre = quantities.centre[shown]
    if is_halfeye:
        axis.slabs(list(answer.draws), plot.split)
    if quantities.is_probability:
        axis.intervals(Spans(centre, centre, centre))
    else:
        first, third = np.quantile(answer.draws[shown], [0.25, 0.75], axis=1)
        axis.intervals(Spans(centre, summary.lower[shown], summary.upper[shown], (first, third)))
        widths = quantities.interval_name if axis.crowded else f"50% and {quantities.interval_name}s"
        axis.figure.notes.append(f"Dot: {quantities.centre_name}. Bars: {widths}.")
    if plot.kind == "forest":
        axis.figures_beside(_figures(quantities))
    if plot.points:
        _draw_data(axis, data_points(quantities, layout, None), isinstance(answer, EffectCurve))
    if plot.split is not None:
        axis.rule(plot.split)
    return axis.figure


def _figures(quantities: Quantities) -> list[str]:
    """Estimates with their intervals, rounded as results.json has them, so that the tables agree."""
    summary, errors = quantities.answer.summary, quantities.answer.errors
    figures = np.array([quantities.centre, summary.lower, summary.upper])
    figures, is_mean = 10**figures if quantities.is_log else figures, quantities.centre_name == "mean"
    if quantities.is_probability:
        return [chance(share) for share in figures[0]]
    if errors:
        figures = errors.round(figures, is_mean)
    each = zip(figures[0].tolist(), summary.mad_sd.tolist(), summary.sd.tolist(), strict=True)
    cells = [{"median": centre, "mad_sd": mad_sd, "sd": sd} for centre, mad_sd, sd in each]
    column = figure_column(cells, quantities.style)
    write, first = column.write, column.write_mean if is_mean else column.write
    return [
        f"{first(centre, cell)} ({write(lower, cell)} to {write(upper, cell)})"
        for (centre, lower, upper), cell in zip(figures.T.tolist(), cells, strict=True)
    ]


def surface(quantities: Quantities) -> FigureGrid:
    plot = quantities.plot
    if plot.y:
        quantities.check_column(plot.y)
    rest = sorted(
        quantities.unused(), key=lambda name: (name == quantities.category, -quantities.values_in(name))
    )
    if len(rest) < (not plot.x) + (not plot.y):
        problem = "a heatmap needs two columns that vary over the answer's rows"
        raise UserError(plot.place, problem, "Ask about a grid of two columns.")
    x, y = (name.text if name else rest.pop(0) for name in (plot.x, plot.y))
    layout = replace(quantities.stated(), labels=quantities.grouped([x, y]))
    if not (plot.facet or tells_apart(layout)):
        layout = replace(layout, panels=quantities.grouped(rest))
    if not tells_apart(layout) or len(layout.panels) > MOST_PANELS:
        problem = f'this answer has too many values at one "{x}" and "{y}"'
        raise UserError(plot.place, problem, "Ask about a grid of two columns, or name a third with `facet`.")
    if len(quantities) * _MOST_SPARSE < quantities.values_in(x) * quantities.values_in(y):
        raise UserError(plot.place, f'"{x}" and "{y}" form no grid here', "Ask about a grid of the two.")
    across, up = ((name, quantities.column(name)) for name in (x, y))
    null = quantities.null if plot.split is None else plot.split
    figure = heatmap(quantities.centre, quantities.scale, across, up, layout.panels, null)
    figure.notes += [f"Colour: {quantities.centre_name}."] * (not quantities.is_probability)
    return figure


def bars(quantities: Quantities) -> FigureGrid:
    plot, summary = quantities.plot, quantities.answer.summary
    if quantities.answer.kind == "count" and not plot.x:
        return distributions(quantities)
    if plot.split is not None:
        raise UserError(plot.place, "these bars show means, which cannot be split", "Use the kind halfeye.")
    if len(quantities) == 1 and quantities.is_probability and not (plot.x or plot.color or plot.facet):
        return _true_and_false(float(summary.mean[0]), quantities.scale)
    layout = in_order(_in_labels(quantities, plot.x), quantities.centre, plot.sort)
    _refuse_many_labels(quantities, layout)
    axis = CategoricalAxis(layout, quantities.scale, 0.2, upright=True)
    has_means = not summary.heavy_tails.any()
    axis.bars(summary.mean if has_means else summary.median)
    if quantities.is_probability:
        axis.percentages(summary.mean)
    else:
        axis.segments(summary.lower, summary.upper, 1.2, INK)
        centre = "mean" if has_means else "median, as the tails are too heavy for a mean"
        axis.figure.notes.append(f"Bars: {centre}. Lines: {quantities.interval_name}.")
    return axis.figure


def _draw_data(axis: CategoricalAxis, points: Points, as_means: bool) -> None:
    cells = points.layout.cell_codes()
    samples = [points.y[cells == cell] for cell in axis.layout.cell_codes()]
    is_binary = len(points.y) and np.isin(points.y, (0, 1)).all()
    if is_binary or as_means:
        axis.crosses(np.array([sample.mean() if len(sample) else np.nan for sample in samples]))
        axis.figure.notes.append(f"Crosses: the {'shares in' if is_binary else 'means of'} the data.")
    else:
        axis.points(samples)
        axis.figure.notes.append(f"Grey points: the data{', some censored' * bool(points.censored.any())}.")


def _true_and_false(share: float, scale: Scale) -> FigureGrid:
    layout = replace(plain_layout(2), labels=PlotGrouping("", ("True", "False"), np.arange(2)))
    axis = CategoricalAxis(layout, replace(scale, limits=scale.limits or (0, 1.12)), 0.4, upright=False)
    axis.bars(np.array([share, 1 - share]), np.array([1, 0.4]))
    axis.percentages(np.array([share, 1 - share]))
    return axis.figure


def _in_labels(quantities: Quantities, label: Located | None) -> Layout:
    layout, rest = quantities.stated(label), quantities.unused()
    if label:
        return _spread_over_free_role(quantities, layout)
    colourable = quantities.answer.rows > 1 and len(quantities.answer.categories) <= MOST_COLOURS
    if quantities.category in rest and colourable and not quantities.plot.color:
        layout = replace(layout, colours=quantities.grouped([rest.pop()]))
    elif len(rest) > 1 and quantities.answer.over_grid and not quantities.plot.color:
        fewest = min(reversed(rest), key=quantities.values_in)
        if quantities.values_in(fewest) <= _MOST_SIDE_BY_SIDE:
            layout = replace(layout, colours=quantities.grouped([rest.pop(rest.index(fewest))]))
    layout = quantities.completed(layout, "labels", rest)
    if layout.labels.title == PART and PART not in quantities.data.table:  # the names in c() need no title
        return replace(layout, labels=replace(layout.labels, title=""))
    return layout if layout.labels.title else replace(layout, labels=layout.colours)


def _spread_over_free_role(quantities: Quantities, layout: Layout) -> Layout:
    if tells_apart(layout):
        return layout
    layout = quantities.completed(layout, free_role(quantities.plot), quantities.unused())
    if len(layout.colours) > MOST_COLOURS or len(layout.panels) > MOST_PANELS:
        problem = f"this answer has {len(quantities):,} values: too many to tell apart in this plot"
        raise UserError(quantities.plot.place, problem, _TOO_MANY)
    return layout


def _refuse_many_labels(quantities: Quantities, layout: Layout) -> None:
    if len(layout.labels) > MOST_LABELS:
        problem = f"this plot would have {len(layout.labels):,} labels; it can show {MOST_LABELS}"
        raise UserError(quantities.plot.place, problem, _TOO_MANY)


DRAWERS: dict[PlotKind, Callable[[Quantities], FigureGrid]] = {
    "histogram": distributions,
    "density": distributions,
    "halfeye": intervals,
    "interval": intervals,
    "forest": intervals,
    "heatmap": surface,
    "bars": bars,
    "curve": partial(curves, joined=True),
    "scatter": partial(curves, joined=False),
}
