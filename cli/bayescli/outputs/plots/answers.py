"""The picture of a question or of a predictor's effect: the kind that was asked for, or one that suits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.analysis.plot_records import ObservedData
from bayescli.analysis.results import Answer
from bayescli.errors import Located, UserError, listing
from bayescli.outputs.plots.binning import visible_range
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans, ranked
from bayescli.outputs.plots.curves import curves, is_single_valued, x_of
from bayescli.outputs.plots.distributions import PROBABILITY, count_bars, densities, histograms
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, plain_layout
from bayescli.outputs.plots.options import (
    MOST_COLOURS,
    MOST_LABELS,
    MOST_PANELS,
    OF_QUESTIONS,
    check_options,
    given_options,
)
from bayescli.outputs.plots.picture import Picture, heading_from, question_picture_name
from bayescli.outputs.plots.points import Points
from bayescli.outputs.plots.quantities import Quantities, data_points, free_role, legibly_scaled, tells_apart
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import INK
from bayescli.spec.records import PlotKind, PlotSpec

_MOST_COUNT_BARS = 60
_MOST_DRAWN = 2000
_MOST_SIDE_BY_SIDE = 4
_FEW = 4
_MOST_BARS = 40
_TOO_MANY = "Use the kind interval alone, or ask about fewer rows."

_BINS = 10
_FEW_CATEGORIES = 4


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
    if is_halfeye or plot.points:
        _refuse_many_labels(quantities, layout)
    is_crowded = len(layout.labels) > MOST_LABELS
    shown, layout = ranked(layout, quantities.centre, _MOST_DRAWN) if is_crowded else (slice(None), layout)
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
    if plot.points:
        _draw_data(axis, data_points(quantities, layout, None))
    if plot.split is not None:
        axis.rule(plot.split)
    return axis.figure


def bars(quantities: Quantities) -> FigureGrid:
    plot, summary = quantities.plot, quantities.answer.summary
    if quantities.answer.kind == "count" and not plot.x:
        return distributions(quantities)
    if plot.split is not None:
        raise UserError(plot.place, "these bars show means, which cannot be split", "Use the kind halfeye.")
    if len(quantities) == 1 and quantities.is_probability and not (plot.x or plot.color or plot.facet):
        return _true_and_false(float(summary.mean[0]), quantities.scale)
    layout = _in_labels(quantities, plot.x)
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


def _draw_data(axis: CategoricalAxis, points: Points) -> None:
    cells = points.layout.cell_codes()
    samples = [points.y[cells == cell] for cell in axis.layout.cell_codes()]
    if len(points.y) and np.isin(points.y, (0, 1)).all():
        axis.crosses(np.array([sample.mean() if len(sample) else np.nan for sample in samples]))
        axis.figure.notes.append("Crosses: the shares in the data.")
    else:
        axis.points(samples)
        axis.figure.notes.append(f"Grey points: the data{', some censored' * bool(points.censored.any())}.")


def _true_and_false(share: float, scale: Scale) -> FigureGrid:
    layout = replace(plain_layout(2), labels=PlotGrouping("", ("True", "False"), np.arange(2)))
    axis = CategoricalAxis(layout, replace(scale, limits=(0, 1.12)), 0.4, upright=False)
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


def answer_picture(answer: Answer, data: ObservedData) -> Picture:
    question, figure = answer.question, answer_figure(answer, data)
    title = question.plot.title or question.title or heading_from(question.name.text)
    subtitle = question.plot.subtitle or question.subtitle or question.ask.text
    name = question_picture_name(question.name.text)
    return figure.picture(name, "answers", marked_if_prior(title, data), subtitle)


def marked_if_prior(title: str, data: ObservedData) -> str:
    return title + " (priors only)" * data.model.prior_only


def answer_figure(answer: Answer, data: ObservedData) -> FigureGrid:
    quantities, plot = Quantities(answer, data), answer.question.plot
    for name in filter(None, (plot.x, plot.color, plot.facet)):
        quantities.check_column(name)
    kind = plot.kind or _suited(quantities)
    check_options(plot, kind, OF_QUESTIONS)
    if quantities.is_probability and (kind in ("histogram", "density", "halfeye") or plot.split is not None):
        problem = "this answer is only true or false in each draw, so it has no shape to draw or split"
        raise UserError(plot.place, problem, "Use the kind bars or interval, without `split`.")
    answer = replace(answer, question=replace(answer.question, plot=replace(plot, kind=kind)))
    quantities = legibly_scaled(Quantities(answer, data))
    figure = _DRAWERS[kind](quantities)
    if plot.points and quantities.is_log and (data.y <= 0).any():
        figure.notes.append("Data at or below zero are not drawn.")
    return figure


def _suited(quantities: Quantities) -> PlotKind:
    """The first of the answer's natural kinds that takes all the options given."""
    given = given_options(quantities.plot)
    for kind in _natural_kinds(quantities):
        if set(given) <= set(OF_QUESTIONS[kind].split()):
            return kind
    problem = f"no kind of plot for this answer takes {listing(given, '`')}"
    raise UserError(quantities.plot.place, problem, "Take some out, or say which `kind` you want.")


def _natural_kinds(quantities: Quantities) -> list[PlotKind]:
    answer, plot, x = quantities.answer, quantities.plot, x_of(quantities)
    kinds: list[PlotKind] = []
    if x and quantities.is_numeric(x) and quantities.values_in(x) > 1:
        asked_along = plot.x or plot.lines is not None or (plot.bins and len(quantities) > _FEW)
        if asked_along or (answer.over_grid and quantities.values_in(x) > _FEW):
            kinds += ["curve", "scatter"] if is_single_valued(quantities, x) else ["scatter"]
    if quantities.is_probability or answer.categories:
        kinds += ["bars"] * (len(quantities) <= _MOST_BARS and plot.split is None)
    elif len(quantities) <= _FEW * (quantities.values_in(plot.facet.text) if plot.facet else 1):
        kinds += ["bars", "histogram"] if answer.kind == "count" and not plot.x else ["histogram"]
    return [*kinds, "interval", "histogram", "curve"]


def effect_pictures(effect_curves: Sequence[Answer], data: ObservedData) -> list[Picture]:
    if len(data.model.outcome.categories) > MOST_COLOURS:
        return []
    pictures = []
    for curve in effect_curves:
        question = replace(curve.question, plot=_plot_for(curve, data))
        if "trials" in data.model.outcome.family.wrappers:  # the curve is for one trial
            question = replace(question, format="percent")
        figure = answer_figure(replace(curve, question=question), data)
        if question.subtitle and (question.plot.points or question.plot.bins):
            figure.notes.append("The data are from all rows, whatever their other predictors.")
        name, title = (
            data.own_name(f"effect-{question.name.text}"),
            marked_if_prior(question.title or "", data),
        )
        pictures.append(figure.picture(name, "effects", title, question.subtitle or ""))
    return pictures


def _plot_for(curve: Answer, data: ObservedData) -> PlotSpec:
    """The data are left out where they cannot be held against the curve, as when rows differ in exposure."""
    x, model = curve.question.name, data.model
    comparable = x.text in data.table and not any(p.expansion.offsets for p in model.predictors.values())
    comparable &= not data.table.columns.get(x.text, curve.labels[x.text]).missing.all()
    if curve.labels[x.text].is_categorical or curve.rows < 3:
        if curve.rows > MOST_LABELS:
            return PlotSpec(kind="interval", y=x)
        return PlotSpec(kind="interval", x=x, points=comparable)
    if curve.categories or data.is_binary:
        binned = comparable and len(curve.categories) <= _FEW_CATEGORIES
        return PlotSpec(kind="curve", x=x, bins=_BINS if binned else None)
    return PlotSpec(kind="curve", x=x, points=comparable)


_DRAWERS: dict[PlotKind, Callable[[Quantities], FigureGrid]] = {
    "histogram": distributions,
    "density": distributions,
    "halfeye": intervals,
    "interval": intervals,
    "bars": bars,
    "curve": partial(curves, joined=True),
    "scatter": partial(curves, joined=False),
}
