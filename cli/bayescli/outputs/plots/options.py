"""Which options each kind of plot takes, and what it needs of a table. Nothing here loads matplotlib."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli import limits
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError, counted, listing, nearest
from bayescli.language.values import Value
from bayescli.spec.records import PlotKind, PlotSpec, QuestionSpec, Spec

MOST_COLOURS, MOST_PANELS, MOST_LABELS = 20, 36, 100

OF_DATA: Mapping[PlotKind, str] = {
    "histogram": "x color facet bins split scale limits",
    "density": "x color facet split scale limits",
    "halfeye": "x y color facet points split scale limits sort",
    "interval": "x y color facet points split scale limits sort",
    "bars": "x y color facet limits sort",
    "curve": "x y color facet points bins limits",
    "scatter": "x y color facet bins scale limits",
    "heatmap": "x y color facet bins scale limits",
    "none": "",
}
OF_QUESTIONS: Mapping[PlotKind, str] = {
    **OF_DATA,
    "histogram": "color facet bins split scale limits",
    "density": "color facet split scale limits",
    "bars": "x color facet split limits sort",
    "curve": "x y color facet lines points bins scale limits",
    "scatter": "x y color facet points bins scale limits",
    "forest": "y color facet split scale limits sort",
    "heatmap": "x y facet split scale limits",
}


def check_plots(spec: Spec, table: Table) -> None:
    """Refuses every wrong entry of `plots`, and what can be told of a question's plot without its answer."""
    stated = [*spec.plots.values(), *(each.plot for each in _shown(spec) if _is_stated(each.plot))]
    if len(stated := [plot for plot in stated if plot.kind != "none"]) > limits.PICTURES:
        problem = f"this spec asks for {len(stated):,} pictures; the limit is {limits.PICTURES}"
        raise UserError(stated[limits.PICTURES].place, problem, "Ask for fewer, or join some with `facet`.")
    for plot in spec.plots.values():
        data_kind(plot, table)
    for question in spec.questions:
        _check_question(question.plot, spec, table)


def pictured_questions(spec: Spec) -> set[str]:
    """The names of those with a `plot`, and of the first so many others. The leading ones come first."""
    shown = _shown(spec)
    unasked = sorted((each for each in shown if not _is_stated(each.plot)), key=lambda each: not each.lead)
    stated = [each for each in shown if _is_stated(each.plot)]
    return {each.name.text for each in [*stated, *unasked[: limits.PICTURES]]}


def _shown(spec: Spec) -> list[QuestionSpec]:
    return [question for question in spec.questions if question.plot.kind != "none" and not question.hide]


def _is_stated(plot: PlotSpec) -> bool:
    return plot != PlotSpec(plot.place)


def _check_question(plot: PlotSpec, spec: Spec, table: Table) -> None:
    given = given_options(plot)
    _check_log(plot)
    if plot.kind:
        check_options(plot, plot.kind, OF_QUESTIONS)
    elif not any(set(given) <= set(taken.split()) for taken in OF_QUESTIONS.values()):
        raise UserError(plot.place, f"no kind of plot takes all of {listing(given, '`')}", "Take some out.")
    tables = spec.newdata.values()
    given_columns = (name.text for t in tables for part in (t.rows, t.grid, t.set) for name in part or ())
    known = [*table.columns, *given_columns, "group", "part"]  # the labels that icc() and c() give
    for name in filter(None, (plot.x, plot.y, plot.color, plot.facet)):
        # A file of cases, or the `by` of a statistic, may bring columns of its own.
        in_a_question = any(
            name.text in "".join(q.ask.text.split()) for q in spec.questions if "by" in q.ask.text
        )
        if not (name.text in known or in_a_question or any(each.file for each in tables)):
            raise UserError(name.place, f'no table has a column "{name.text}"', nearest(name.text, known))


def given_options(plot: PlotSpec) -> list[str]:
    names = ("x", "y", "color", "facet", "lines", "points", "bins", "split", "scale", "limits", "sort")
    given = {name: getattr(plot, name) for name in names}
    return [name for name, value in given.items() if value not in (None, "linear") and value is not False]


def _check_log(plot: PlotSpec) -> None:
    if plot.scale != "log":
        return
    for name, value in (("limits", plot.limits and plot.limits[0]), ("split", plot.split)):
        if value is not None and value <= 0:
            raise UserError(plot.place, f"a log scale has no place for {value:g}", f"Raise `{name}` above 0.")
    if plot.kind in ("curve", "scatter"):
        refuse_binned_logs(plot)


def refuse_binned_logs(plot: PlotSpec) -> None:
    if plot.bins and plot.scale == "log":
        raise UserError(plot.place, "binned means cannot go on a log scale", "Take out `bins` or `scale`.")


def check_options(plot: PlotSpec, kind: PlotKind, options: Mapping[PlotKind, str]) -> None:
    for name in given_options(plot):
        if name not in options[kind].split():
            takers = [other for other, taken in options.items() if name in taken.split()]
            remedy = f"Take it out, or use the kind {listing(takers, '')}." if takers else "Take it out."
            subject = "the data" if options is OF_DATA else "a question"
            raise UserError(plot.place, f"`{name}` does not apply to the kind {kind} for {subject}", remedy)


def refuse_too_many(name: Located, count: int, limit: int, things: str) -> None:
    if count > limit:
        problem = f'"{name.text}" would make {count:,} {things}; a plot can show {limit}'
        raise UserError(name.place, problem, "Use a column with fewer values, or fewer rows.")


def complete_columns(plot: PlotSpec, table: Table) -> tuple[dict[str, Value], int]:
    """The plot's columns by role, on the rows that have them all; and how many rows do not."""
    named = {role: name for role in ("x", "y", "color", "facet") if (name := getattr(plot, role))}
    columns = {role: table.column(name.text, name.place) for role, name in named.items()}
    complete = np.logical_and.reduce([np.isfinite(column.numbers) for column in columns.values()])
    if not complete.any():
        names = listing([name.text for name in named.values()])
        raise UserError(plot.place, f"no row has a value for {names}", "Plot other columns.")
    kept = {role: column.take(complete).without_empty_levels() for role, column in columns.items()}
    return kept, int((~complete).sum())


def data_kind(plot: PlotSpec, table: Table) -> PlotKind:
    """The kind asked for, or the one that suits the columns, once it is sure that it can be drawn."""
    if plot.kind and plot.kind not in OF_DATA:
        raise UserError(plot.place, f"the kind {plot.kind} is only for questions", "For data, use interval.")
    if plot.kind:
        check_options(plot, plot.kind, OF_DATA)
    if plot.kind == "none":
        return "none"
    if not (plot.x or (plot.y and plot.kind in ("halfeye", "interval"))):
        raise UserError(plot.place, "this plot has no `x`", "Name the column for its horizontal axis.")
    columns, _ = complete_columns(plot, table)
    numeric = [role for role in "xy" if role in columns and not columns[role].is_categorical]
    kind = plot.kind or _suited(plot, numeric)
    check_options(plot, kind, OF_DATA)
    _check_columns(plot, kind, columns, numeric)
    _check_log(replace(plot, kind=kind))
    if role := measured_role(kind, columns):
        _check_measured(plot, getattr(plot, role), columns[role])
    limits = {"color": (MOST_COLOURS, "colours"), "facet": (MOST_PANELS, "panels")}
    for role, column in columns.items():
        if column.kind == "label":
            refuse_too_many(
                getattr(plot, role), len(column.levels), *limits.get(role, (MOST_LABELS, "labels"))
            )
    return kind


def measured_role(kind: PlotKind, columns: Mapping[str, Value]) -> str | None:
    """The column that `scale` and `limits` are about; None if they are about a count of rows.

    Of two numeric columns in an interval, the one with fewer values names the labels.
    """
    if kind in ("halfeye", "interval"):
        roles = [role for role in "xy" if role in columns]
        return max(roles, key=lambda r: (not columns[r].is_categorical, len(np.unique(columns[r].numbers))))
    role = {"histogram": "x", "density": "x", "heatmap": "color"}.get(kind, "y")
    return role if role in columns else None


def _check_measured(plot: PlotSpec, name: Located, column: Value) -> None:
    if (plot.limits or plot.scale == "log") and column.kind in ("label", "date"):
        raise UserError(name.place, f'"{name.text}" holds no numbers', "Take out `scale` and `limits`.")
    if plot.scale == "log" and (count := int((column.numbers <= 0).sum())):
        problem = f'"{name.text}" is 0 or less in {counted(count, "row")}, which a log scale cannot show'
        raise UserError(name.place, problem, "Take out `scale`, or derive a column without those values.")


def _suited(plot: PlotSpec, numeric: list[str]) -> PlotKind:
    if not plot.y:
        return "histogram" if numeric else "bars"
    return "halfeye" if len(numeric) == 1 and not plot.bins else "scatter"


def _check_columns(plot: PlotSpec, kind: PlotKind, columns: Mapping[str, Value], numeric: list[str]) -> None:
    if kind == "heatmap" and plot.color and columns["color"].kind == "label":
        raise UserError(
            plot.color.place, f'"{plot.color.text}" holds labels, which have no mean', "Use `facet`."
        )
    if kind == "heatmap" and plot.y:
        return
    if kind in ("scatter", "curve", "heatmap") and not plot.y:
        raise UserError(plot.place, f"a {kind} needs `y`", "Name the column for its vertical axis.")
    if kind in ("halfeye", "interval") and not numeric:
        raise UserError(plot.place, f"the kind {kind} needs numbers in `x` or `y`", "For labels, use bars.")
    if plot.x and "x" not in numeric and (kind in ("histogram", "density", "curve") or plot.bins):
        problem = f'"{plot.x.text}" holds no numbers, so it has no {"bins" if plot.bins else kind}'
        raise UserError(plot.x.place, problem, "For labels, use bars or halfeye.")
    if plot.y and columns["y"].kind == "label" and (kind in ("bars", "curve") or plot.bins):
        remedy = "Use it as `color`, or derive a logical column for one of its labels."
        raise UserError(plot.y.place, f'"{plot.y.text}" holds labels, which have no mean', remedy)
