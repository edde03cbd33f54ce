"""The picture of a question: the kind that was asked for, or one that suits."""

from collections.abc import Sequence
from dataclasses import replace

from bayescli.analysis.plot_records import ObservedData, Overlay, is_time_to_event
from bayescli.analysis.results import Answer
from bayescli.errors import Located, UserError, listing
from bayescli.language.nodes import Call
from bayescli.language.parser import parse
from bayescli.outputs.plots.curves import is_single_valued, x_of
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.findings import of_values, places_in
from bayescli.outputs.plots.kinds import DRAWERS
from bayescli.outputs.plots.no_difference import no_difference
from bayescli.outputs.plots.options import OF_QUESTIONS, check_options, given_options
from bayescli.outputs.plots.picture import Picture, first_given, heading_from, question_picture_name
from bayescli.outputs.plots.quantities import Quantities, legibly_scaled
from bayescli.outputs.plots.scales import value_text
from bayescli.outputs.plots.style import MORE_HUES
from bayescli.outputs.plots.wording import in_words
from bayescli.spec.records import PlotKind, PlotSpec, QuestionSpec

_FEW = 4
_MOST_BARS, _MOST_IN_A_FOREST = 40, 30
_MOST_NAMING = 3
# Their rows are read against each other, as a table's are.
_TABULAR = ("means", "loss", "icc", "rmst")


def answer_picture(
    answer: Answer, data: ObservedData, overlay: Overlay | None = None, questions: Sequence[QuestionSpec] = ()
) -> Picture:
    """`questions` are the spec's, which this one may use by name."""
    question, plot, outcome = answer.question, answer.question.plot, data.model.outcome
    words = in_words(answer, outcome, data.is_binary, questions, is_time_to_event(data.model))
    if answer.null is None:
        answer = replace(answer, null=no_difference(question, questions, data.effects))
    heading = heading_from(question.name.text)
    if words and question.name.text == question.ask.text:  # it was asked with no name
        heading, answer = words, replace(answer, question=replace(question, name=Located(words)))
    title = first_given(plot.title, question.title, heading)
    # The expression is a last resort, for a picture that nothing else explains.
    told = words or (question.ask.text if plot.title is None and question.title is None else "")
    subtitle = first_given(
        plot.subtitle, question.subtitle, told if title and told.lower() != title.lower() else ""
    )
    figure = answer_figure(answer, data, overlay)
    figure.notes += ["From the priors only."] * (data.model.prior_only and not title)
    name = question_picture_name(question.name.text)
    return figure.picture(name, "answers", title and marked_if_prior(title, data), subtitle)


def marked_if_prior(title: str, data: ObservedData) -> str:
    return title + " (priors only)" * data.model.prior_only


def with_plot(answer: Answer, plot: PlotSpec) -> Answer:
    return replace(answer, question=replace(answer.question, plot=plot))


def answer_figure(answer: Answer, data: ObservedData, overlay: Overlay | None = None) -> FigureGrid:
    plot = answer.question.plot
    for name in filter(None, (plot.x, plot.color, plot.facet)):
        Quantities(answer, data).check_column(name)
    if overlay and (plot.kind or set(given_options(plot)) <= set(OF_QUESTIONS["curve"].split())):
        answer = _along(answer, overlay)
    else:
        overlay = None
    quantities, plot = Quantities(answer, data), answer.question.plot
    kind = plot.kind or _suited(quantities)
    check_options(plot, kind, OF_QUESTIONS)
    if quantities.is_probability and (kind in ("histogram", "density", "halfeye") or plot.split is not None):
        problem = "this answer is only true or false in each draw, so it has no shape to draw or split"
        raise UserError(plot.place, problem, "Use the kind bars or interval, without `split`.")
    quantities = legibly_scaled(
        Quantities(with_plot(answer, replace(plot, kind=kind)), data, overlay=overlay)
    )
    figure = DRAWERS[kind](quantities)
    if quantities.null is not None and plot.split is None:
        figure.rule(quantities.scale, quantities.null)
        note = f"Dashed line: {value_text(quantities.null, quantities.scale)}, or no difference."
        figure.notes += [note] * (kind != "heatmap")
    if plot.points and quantities.is_log and (data.y <= 0).any():
        figure.notes.append("Data at or below zero are not drawn.")
    figure.findings = [
        f"{quantities.scale.name}.",
        *(figure.findings or [_finding(quantities)]),
    ]
    return figure.as_asked(plot)


def _along(answer: Answer, overlay: Overlay) -> Answer:
    """Drawn along the overlay's column. Its data are the `points`, if it has any."""
    plot, has_data = answer.question.plot, overlay.steps or overlay.history or overlay.held_out
    plot = replace(plot, x=Located(overlay.x, plot.place), points=None if has_data else plot.points)
    if not overlay.steps:
        labels = {name: answer.columns[name] for name in (overlay.x, *overlay.series)}
        answer = replace(answer, labels=labels)
    return with_plot(answer, plot)


def _finding(quantities: Quantities) -> str:
    names = [*quantities.varying[:_MOST_NAMING], *filter(None, [quantities.category])]
    columns = {name: quantities.column(name) for name in names}
    name = places_in(columns) if columns or len(quantities) == 1 else lambda thing: f"row {thing + 1}"
    return of_values(quantities.centre, name, quantities.in_words)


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
    fine = [
        n for n in quantities.varying if quantities.is_numeric(n) and quantities.values_in(n) > len(MORE_HUES)
    ]
    is_plane = set(quantities.unused()) <= set(fine)
    if answer.over_grid and len(fine) == 2 and is_plane and not (plot.x and not plot.y):
        kinds.append("heatmap")
    if x and quantities.is_numeric(x) and quantities.values_in(x) > 1:
        asked_along = plot.x or plot.lines is not None or (plot.bins and len(quantities) > _FEW)
        is_series = answer.over_grid or (x == answer.outcome and len(quantities.varying) == 1)
        if asked_along or (is_series and quantities.values_in(x) > _FEW):
            kinds += ["curve", "scatter"] if is_single_valued(quantities, x) else ["scatter"]
    root = parse(answer.question.ask)
    is_tabular = quantities.null is not None or (isinstance(root, Call) and root.function in _TABULAR)
    if quantities.is_probability or answer.categories:
        kinds += ["bars"] * (len(quantities) <= _MOST_BARS and plot.split is None and answer.null is None)
    elif is_tabular and 1 < len(quantities) <= _MOST_IN_A_FOREST:
        kinds += ["forest", "interval"]
    elif len(quantities) <= _FEW * (quantities.values_in(plot.facet.text) if plot.facet else 1):
        kinds += ["bars", "histogram"] if answer.kind == "count" and not plot.x else ["histogram"]
    return [*kinds, "interval", "histogram", "curve"]
