"""A question's picture: the kind that was asked for, or the one that suits the answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bayescli.analysis.evidence import Evidence
from bayescli.analysis.results import Answer
from bayescli.errors import UserError, listing
from bayescli.outputs.plots.answer_marks import bars, distributions, intervals
from bayescli.outputs.plots.curves import curves, is_single_valued, x_of
from bayescli.outputs.plots.options import OF_QUESTIONS, check_options, given_options
from bayescli.outputs.plots.picture import Picture, heading_from, question_picture_name
from bayescli.outputs.plots.quantities import Quantities, legibly_scaled
from bayescli.outputs.plots.sheet import Sheet
from bayescli.spec.records import PlotKind

_FEW = 4
_MOST_BARS = 40

_DRAWERS: dict[PlotKind, Callable[[Quantities], Sheet]] = {
    "histogram": distributions,
    "density": distributions,
    "halfeye": intervals,
    "interval": intervals,
    "bars": bars,
    "curve": partial(curves, joined=True),
    "scatter": partial(curves, joined=False),
}


def answer_picture(answer: Answer, evidence: Evidence) -> Picture:
    question, sheet = answer.question, answer_sheet(answer, evidence)
    title = question.plot.title or question.title or heading_from(question.name.text)
    subtitle = question.plot.subtitle or question.subtitle or question.ask.text
    name = question_picture_name(question.name.text)
    return sheet.picture(name, "answers", marked_if_prior(title, evidence), subtitle)


def marked_if_prior(title: str, evidence: Evidence) -> str:
    return title + " (priors only)" * evidence.model.prior_only


def answer_sheet(answer: Answer, evidence: Evidence) -> Sheet:
    quantities, plot = Quantities(answer, evidence), answer.question.plot
    for name in filter(None, (plot.x, plot.color, plot.facet)):
        quantities.check_column(name)
    kind = plot.kind or _suited(quantities)
    check_options(plot, kind, OF_QUESTIONS)
    if quantities.is_probability and (kind in ("histogram", "density", "halfeye") or plot.split is not None):
        problem = "this answer is only true or false in each draw, so it has no shape to draw or split"
        raise UserError(plot.place, problem, "Use the kind bars or interval, without `split`.")
    answer = replace(answer, question=replace(answer.question, plot=replace(plot, kind=kind)))
    quantities = legibly_scaled(Quantities(answer, evidence))
    sheet = _DRAWERS[kind](quantities)
    if plot.points and quantities.is_log and (evidence.y <= 0).any():
        sheet.notes.append("Data at or below zero are not drawn.")
    return sheet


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
