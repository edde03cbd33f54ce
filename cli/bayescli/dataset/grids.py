"""The values that `grid` and `cross` give a column, and every combination of them."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli import limits
from bayescli.dataset.conforming import read_written
from bayescli.dataset.numerals import parse_number
from bayescli.dataset.outline import distinct_values, require_rows
from bayescli.dataset.table import Table
from bayescli.errors import Located, Place, UserError
from bayescli.language import calendar
from bayescli.language.values import Floats, Value
from bayescli.spec.tables import Axis, Range

_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SPAN = re.compile(rf"([1-9][0-9]{{0,8}})? *({'|'.join([*_DAYS, *_MONTHS])})s?", re.IGNORECASE)


def combinations(
    title: str, axes: Mapping[Located, Axis], like: Mapping[str, Value], fitted: Table, place: Place
) -> Table:
    """The last column changes fastest. `like` has the dataset's columns."""
    values = {n.text: _axis(title, n, axis, like.get(n.text), fitted) for n, axis in axes.items()}
    length = stride = math.prod(len(axis.numbers) for axis in values.values())
    refuse_too_many(length, place)
    rows, columns = np.arange(length), {}
    for name, axis in values.items():
        stride //= len(axis.numbers)
        columns[name] = axis.take(rows // stride % len(axis.numbers))
    return Table(title, columns, rows + 1)


def refuse_too_many(rows: float, place: Place) -> None:
    if rows > limits.NEWDATA_ROWS:
        count = f"{rows:,.0f}" if isinstance(rows, float) else f"{rows:,}"
        problem = f"this table would have {count} rows, above the limit of {limits.NEWDATA_ROWS:,}"
        raise UserError(place, problem, "Use fewer points, values or repeats.")


def _axis(title: str, name: Located, axis: Axis, like: Value | None, fitted: Table) -> Value:
    if isinstance(axis, Range):
        return _range(title, name, axis, like, fitted)
    if axis == "all":
        column = distinct_values(fitted, name.text, name.place)
        if column.kind == "label":
            value = replace(column, numbers=np.arange(len(column.levels), dtype=float))
        else:
            value = replace(column, numbers=np.unique(column.numbers[~column.missing]))
    else:
        value = read_written(title, name, axis, like)
    if not value.numbers.size:
        raise UserError(name.place, f'"{name.text}" has no values for the grid', "List at least one.")
    return value


def _range(title: str, name: Located, axis: Range, like: Value | None, fitted: Table) -> Value:
    ends = read_written(title, name, [axis.start, axis.stop], like)
    if ends.kind not in ("number", "date") or ends.missing.any():
        remedy = "A range runs between two numbers or dates. For labels, list them or write all."
        raise UserError(
            axis.start.place, f'"{name.text}" cannot run from {axis.start.text} to {axis.stop.text}', remedy
        )
    start, stop = ends.numbers.tolist()
    if axis.by is None:
        return replace(ends, numbers=_tidied(np.linspace(start, stop, axis.points)))
    size, unit = _step(axis.by, ends)
    if unit in _MONTHS:
        if like is not None and calendar.is_month_end(start) and calendar.day(start) < 31:
            require_rows(fitted, f"telling whether {name.text} keeps to the ends of months", axis.by.place)
        return replace(ends, numbers=_monthly(start, stop, size * _MONTHS[unit], like))
    size *= _DAYS.get(unit, 1)
    slack = 0.5 / calendar.MILLISECONDS if ends.kind == "date" else 1e-9 * size
    count = float(np.floor((abs(stop - start) + slack) / size)) + 1
    refuse_too_many(count, axis.by.place)
    points = start + math.copysign(size, stop - start) * np.arange(count)
    if ends.kind == "date":
        return replace(ends, numbers=calendar.milliseconds(points) / calendar.MILLISECONDS)
    return replace(ends, numbers=_tidied(np.where(np.abs(points) < slack, 0, points)))


def _tidied(points: Floats) -> Floats:
    """Rounded, so that the fourth of eleven points from 0 to 1 is the 0.3 of a filter."""
    return np.array([float(f"{point:.15g}") for point in points])


def _step(by: Located, ends: Value) -> tuple[float, str]:
    if (size := parse_number(by.text)) and 0 < size < math.inf:
        return size, ""
    if ends.kind == "date" and (span := _SPAN.fullmatch(by.text.strip())):
        return float(span[1] or 1), span[2].lower()
    spans = ", or a span such as hour, day, week, month, 3 months or year" * (ends.kind == "date")
    problem = f'"{by.text}" is not a step for a column of {ends.kind}s'
    raise UserError(by.place, problem, f"Give a number above 0{spans}.")


def _monthly(start: float, stop: float, size: float, like: Value | None) -> Floats:
    """A month's last day leads to other last days, unless the data keep to that day of the month."""
    known = np.empty(0) if like is None else like.numbers[~like.missing]
    keeps_its_day = not calendar.is_month_end(known).all() and calendar.day(known).max() == calendar.day(
        start
    )
    to_ends = bool(calendar.is_month_end(start)) and not keeps_its_day
    direction = math.copysign(1, stop - start)
    counts = np.arange(0, abs(float(calendar.months(stop) - calendar.months(start))) + 1, size)
    points = calendar.months_later(start, direction * counts, to_ends)
    return points[direction * calendar.milliseconds(points - stop) <= 0]
