"""Data that belong with an answer's curve: survival without a model, and what surrounds a forecast."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescli.analysis.effect_axes import read_axes
from bayescli.analysis.observed import matching_rows, survival_steps
from bayescli.analysis.plot_records import ObservedData, Overlay, Trace, is_time_to_event
from bayescli.analysis.results import Answer
from bayescli.dataset.derivations import Counted, passes
from bayescli.dataset.loading import Dataset, all_rows
from bayescli.dataset.sources import with_sources
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.nodes import Call, Constant, Member, Name, Node, Parenthesised, Sum
from bayescli.language.parser import parse
from bayescli.language.values import Floats, Indices
from bayescli.model.prediction.checks import group_columns
from bayescli.model.rows import equal_rows
from bayescli.spec.records import Spec

_FEW_VALUES = 10
_HORIZONS_OF_HISTORY, _LEAST_HISTORY = 2, 20


def overlay_of(spec: Spec, dataset: Dataset, data: ObservedData, answer: Answer) -> Overlay | None:
    plot = answer.question.plot
    is_along = plot.kind in (None, "curve", "scatter") and not plot.y and plot.split is None
    if not is_along or answer.rows < 2 or answer.categories:
        return None
    if answer.on_outcome_scale:
        return _forecast(answer, data, dataset)
    earlier = {each.name.text: parse(each.ask) for each in spec.questions if each != answer.question}
    if plot.points is not False and (steps := _survival(answer, data, dataset, earlier)):
        return steps
    return _forecast(answer, data, dataset) if plot.x and not answer.over_grid else None


def _survival(
    answer: Answer, data: ObservedData, dataset: Dataset, earlier: dict[str, Node]
) -> Overlay | None:
    """Unasked, only where the data can be split by everything that the model reads."""
    plot, model = answer.question.plot, data.model
    call, is_upper = _tail(parse(answer.question.ask), earlier)
    if call is None or not (plot.points or is_time_to_event(model)) or model.outcome.labels:
        return None
    limit = bind(call, "table value", "outcome")["value"]
    time = limit.column.name if isinstance(limit, Member) else model.outcome.name
    if time not in answer.columns or (plot.x and plot.x.text != time) or _values_in(answer, time) < 2:
        return None
    read = [*(axis.name for axis in read_axes(model, dataset)), *group_columns(model)]
    matched = [
        name
        for name in dict.fromkeys([*answer.labels, *read])
        if name not in (time, model.outcome.name) and name in answer.columns and _is_label(data.table, name)
    ]
    unadjusted = not set(read) <= set(matched)
    if (unadjusted and not plot.points) or not (overlay := survival_steps(answer, data, matched)):
        return None
    steps = [each if is_upper else replace(each, y=1 - each.y) for each in overlay.steps]
    held = tuple(
        n for n in dict.fromkeys([*read, *matched]) if n in answer.columns and _values_in(answer, n) == 1
    )
    shared = tuple(name for name in held if name in matched)
    return replace(overlay, x=time, steps=steps, unadjusted=unadjusted, matched=shared, held=held)


def _tail(node: Node, earlier: dict[str, Node]) -> tuple[Call | None, bool]:
    """The call of cdf() that this is, and whether it is one less that."""
    match node:
        case Parenthesised():
            return _tail(node.inner, earlier)
        case Name() if node.name in earlier:
            return _tail(
                earlier[node.name], {name: own for name, own in earlier.items() if name != node.name}
            )
        case Sum(parts=(("+", Constant(value=1)), ("-", rest))):
            call, is_upper = _tail(rest, earlier)
            return call, not is_upper
        case Call(function="cdf"):
            return node, False
    return None, False


def _is_label(table: Table, name: str) -> bool:
    column = table.sound_columns.get(name)
    return column is not None and (column.is_categorical or len(np.unique(column.numbers)) <= _FEW_VALUES)


def _values_in(answer: Answer, name: str) -> int:
    return len(np.unique(answer.columns[name].numbers))


def _forecast(answer: Answer, data: ObservedData, dataset: Dataset) -> Overlay | None:
    plot, name = answer.question.plot, data.model.outcome.name
    if (time := _time_ahead(answer, data, dataset)) is None or (series := _series(answer, time)) is None:
        return None
    is_share = data.model.rows.observed.trials is not None or data.model.outcome.labels
    if plot.points is False or plot.bins or is_share or not answer.on_outcome_scale:
        return Overlay(time, series=series)
    # One series among several is told by a label that all the answer's rows have.
    groups = with_sources(group_columns(data.model), dataset)
    fixed = [n for n in (*answer.labels, *groups) if n in answer.columns and _values_in(answer, n) == 1]
    repeats = len(np.unique(data.table.columns[time].numbers)) < len(data.table)
    keys = [*series, *(n for n in fixed if repeats and (n in groups or answer.columns[n].is_categorical))]
    keys = [key for key in dict.fromkeys(keys) if key != name and key in data.table.sound_columns]
    asked, fitted = answer.columns[time].numbers, data.table.columns[time].numbers
    last = np.nanmax(fitted)
    recent = np.unique(fitted[np.isfinite(fitted)])[-_LEAST_HISTORY:][0]
    start = min(recent, asked.min(), last - _HORIZONS_OF_HISTORY * (asked.max() - last))
    y = np.where(data.censored | (fitted < start), np.nan, data.y)
    history = _traces(matching_rows(answer, data.table, keys), fitted, y)
    held_out: list[Trace] = []
    if name in answer.columns and answer.columns[name].kind != "label":
        own = Table("", answer.columns, np.arange(answer.rows))
        y = np.where(asked > last, answer.columns[name].numbers, np.nan)
        held_out = _traces(matching_rows(answer, own, keys), asked, y)
    elif dataset.spec.filters and not dataset.imputed:
        with suppress(UserError):  # the rows that were left out may not be readable
            later = _left_out(dataset, data.table, time, float(asked.max()))
            x, y = (later.column(each, plot.place).numbers for each in (time, name))
            held_out = _traces(matching_rows(answer, later, keys), x, y)
    return Overlay(time, series=series, history=history, held_out=() if data.censored.any() else held_out)


def _time_ahead(answer: Answer, data: ObservedData, dataset: Dataset) -> str | None:
    """A date that runs past the fitted ones; or a number that the model reads, all of it past them."""
    stated, own = answer.question.plot.x, data.table.sound_columns
    read = with_sources(data.model.columns, dataset)
    names = [stated.text] if stated else list(dict.fromkeys([*answer.labels, *answer.columns]))
    names = [n for n in names if n in own and n in answer.columns and n != data.model.outcome.name]
    for name in sorted(names, key=lambda name: own[name].kind != "date"):
        asked, fitted = answer.columns[name], own[name]
        if (
            fitted.is_categorical
            or fitted.missing.all()
            or asked.missing.any()
            or _values_in(answer, name) < 2
        ):
            continue
        last = np.nanmax(fitted.numbers)
        if (
            asked.numbers.max() > last
            if fitted.kind == "date"
            else name in read and asked.numbers.min() > last
        ):
            return name
    return None


def _series(answer: Answer, time: str) -> tuple[str, ...] | None:
    """The fewest columns that, with the time, tell the rows apart. The others just go with the times."""
    plot = answer.question.plot
    series = [name.text for name in (plot.color, plot.facet) if name and name.text in answer.columns]

    def kinds(names: Sequence[str]) -> int:
        return len(equal_rows([answer.columns[name].numbers for name in names], answer.rows)[0])

    most = math.ceil(answer.rows / _values_in(answer, time))
    others = [name for name in answer.columns if _values_in(answer, name) <= most]
    while (found := kinds([time, *series])) < answer.rows:
        best = max(others, key=lambda n: (kinds([time, *series, n]), -_values_in(answer, n)), default=time)
        if kinds([time, *series, best]) == found:
            return None
        series.append(best)
    return tuple(series)


def _left_out(dataset: Dataset, fitted: Table, time: str, end: float) -> Table:
    """Later rows that the filter dropped for their time alone, and not for being another shop's."""
    whole, times = all_rows(dataset, dataset.spec.source)[0], fitted.columns[time].numbers
    numbers = whole.column(time, dataset.spec.place).numbers
    later = whole.take((numbers > np.nanmax(times)) & (numbers <= end))
    last = np.full(len(later), np.nanargmax(times))
    earlier = {name: fitted.columns[name].take(last) for name in (time, *dataset.sources_of(time))}
    return later.take(passes(later.with_columns(earlier), dataset.spec.filters, Counted())[0])


def _traces(matches: list[tuple[Indices, Indices]], x: Floats, y: Floats) -> list[Trace]:
    traces = []
    for asked, rows in matches:
        if len(rows := rows[np.isfinite(x[rows] + y[rows])]):
            rows = rows[np.argsort(x[rows], kind="stable")]
            traces.append(Trace(asked, x[rows], y[rows]))
    return traces
