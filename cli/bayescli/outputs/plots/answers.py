"""The picture of a question or of a predictor's effect: the kind that was asked for, or one that suits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bayescli.analysis.results import Answer, ObservedData
from bayescli.errors import UserError, listing
from bayescli.outputs.plots.answer_marks import bars, distributions, intervals
from bayescli.outputs.plots.curves import curves, is_single_valued, x_of
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.options import (
    MOST_COLOURS,
    MOST_LABELS,
    OF_QUESTIONS,
    check_options,
    given_options,
)
from bayescli.outputs.plots.picture import Picture, heading_from, question_picture_name
from bayescli.outputs.plots.quantities import Quantities, legibly_scaled
from bayescli.spec.records import PlotKind, PlotSpec

_FEW = 4
_MOST_BARS = 40

_DRAWERS: dict[PlotKind, Callable[[Quantities], FigureGrid]] = {
    "histogram": distributions,
    "density": distributions,
    "halfeye": intervals,
    "interval": intervals,
    "bars": bars,
    "curve": partial(curves, joined=True),
    "scatter": partial(curves, joined=False),
}
_BINS = 10
_FEW_CATEGORIES = 4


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
        name, title = f"effect-{question.name.text}", marked_if_prior(question.title or "", data)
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
