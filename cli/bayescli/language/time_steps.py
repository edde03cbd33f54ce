"""The regular step that times lie on, so that "one step earlier" has a meaning and gaps count."""

from dataclasses import field, replace
from typing import Any, Literal, Protocol

import numpy as np

from bayescli.errors import UserError, counted
from bayescli.immutable import immutable
from bayescli.language import calendar
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices, Mask, Value, number_text

_SLACK = 0.02  # of a step: files round twelfths of a year to three decimals
_SPANS = {"week": 604_800_000, "day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1000}


class Rows(Protocol):
    @property
    def name(self) -> str: ...
    def name_rows(self, chosen: Any) -> str: ...


@immutable
class TimeStep:
    """`size` counts the `unit`, and `origin` is a time on the grid.

    Series may be out of step with each other, as weekly visits on different weekdays are. `origins` then
    has a time on the grid of each.
    """

    unit: Literal["number", "day", "month"]
    size: float
    origin: float
    slack: float = 0.0
    month_ends: bool = False
    origins: dict[str, float] = field(default_factory=dict)

    @property
    def description(self) -> str:
        """Such as "1 month", "6 hours" or "0.25"."""
        if self.unit == "number":
            return f"{self.size:.6g}"
        if self.unit == "month":
            size = int(self.size)
            return counted(size, "month") if size % 12 else counted(size // 12, "year")
        length = int(calendar.milliseconds(self.size))
        whole = (counted(length // span, name) for name, span in _SPANS.items() if not length % span)
        return next(whole, f"{number_text(length / 1000)} seconds")

    def positions(self, value: Value, node: Node, series: Value | None = None) -> Indices:
        """Whole steps from the origin. Give `series` if the step was learned with one."""
        value = as_times(value, node)
        if value.missing.any():
            problem = f"{node.text} is missing in {counted(int(value.missing.sum()), 'row')}"
            raise UserError(node.place, problem, "Give every row its time.").in_rows(value.missing)
        steps, off = self._placed(value.numbers, series)
        if off.any():
            problem = (
                f"{node.text} has {value.take(off).texts()[0]}, which is off its step of {self.description}"
            )
            example = replace(value, numbers=np.array([self.origin])).texts()[0]
            remedy = f"Use times a whole number of steps from those of the data, such as {example}."
            raise UserError(node.place, problem, remedy).in_rows(off)
        return steps.astype(np.intp)

    def refuse_repeats(self, positions: Indices, series: Value | None, node: Node, table: Rows) -> None:
        refuse_repeats(positions, series, node, table)

    def _placed(self, times: Floats, series: Value | None) -> tuple[Floats, Mask]:
        """Each time's step, and whether it is off the grid."""
        origins = np.full(len(times), self.origin)
        if self.origins and series is not None:
            labelled = series.as_labels()
            own = _origins(times, labelled.codes, len(labelled.levels), self.unit)
            known = [self.origins.get(label, time) for label, time in zip(labelled.levels, own, strict=True)]
            origins = np.array([*known, self.origin])[labelled.codes]
        if self.unit == "month":
            steps = np.round((calendar.months(times) - calendar.months(origins)) / self.size)
            due = calendar.months_later(origins, steps * self.size, self.month_ends)
            lead = (calendar.months(origins) - calendar.months(self.origin)) // self.size
        else:
            steps = np.round((times - origins) / self.size)
            due, lead = origins + steps * self.size, np.floor((origins - self.origin) / self.size + 1e-6)
        allowed = self.slack * self.size if self.unit == "number" else 0.5 / calendar.MILLISECONDS
        return steps + lead, ~(np.abs(times - due) <= allowed) | ~(np.abs(steps) < 2**40)


def learn_time_step(value: Value, node: Node, series: Value | None = None) -> TimeStep:
    """The shortest interval within a series, if the others are multiples of it. Skips missing values."""
    value = as_times(value, node)
    known = ~value.missing & (True if series is None else ~series.missing)
    value, series = value.take(known), None if series is None else series.take(known).as_labels()
    times, codes = value.numbers, np.zeros(known.sum(), np.intp) if series is None else series.codes
    earlier, later = _neighbours(times, codes)
    if not earlier.size:
        within = "" if series is None else " in any one series"
        problem = f"{node.text} has no two different times{within}, so it has no step"
        raise UserError(node.place, problem, "Name the column that tells a series' rows apart.")
    for step in _candidates(value, earlier, later):
        if not step._placed(times, None)[1].any():
            return step
        if series is not None:
            own = _origins(times, codes, len(series.levels), step.unit).tolist()
            origins = {label: t for label, t in zip(series.levels, own, strict=True) if not np.isnan(t)}
            if not (step := replace(step, origins=origins))._placed(times, series)[1].any():
                return step
    lengths = (later - earlier) / step.size
    odd = int(np.argmax(np.abs(lengths - np.round(lengths))))
    closest = int(np.argmin(lengths))
    ends = np.array([earlier[closest], later[closest], earlier[odd], later[odd]])
    a, b, c, d = replace(value, numbers=ends).texts()
    problem = (
        f"{node.text} has no regular step: {a} to {b} is the shortest, and {c} to {d} is no multiple of it"
    )
    remedy = "Derive a column that counts whole days, months or visits, and give that as the time."
    raise UserError(node.place, problem, remedy)


def refuse_repeats(positions: Indices, series: Value | None, node: Node, table: Rows) -> None:
    """A series has one row for each time. `node` is the time."""
    codes = np.zeros_like(positions) if series is None else series.as_labels().codes
    order = np.lexsort((positions, codes))
    repeated = order[1:][(np.diff(positions[order]) == 0) & (np.diff(codes[order]) == 0)]
    if not repeated.size:
        return
    first = repeated.min()
    rows = (positions == positions[first]) & (codes == codes[first])
    within = "" if series is None else f' within "{series.take([first]).texts()[0]}"'
    where = f"{table.name_rows(rows)} of {table.name}"
    remedy = "Keep one row for each time, or name the column that tells the series apart."
    raise UserError(node.place, f"{node.text} has the same time{within} in {where}", remedy).in_rows(rows)


def as_times(value: Value, node: Node) -> Value:
    """Numbers or dates. Labels of months and quarters stand for their first days."""
    if (value := calendar.periods_as_dates(value)).is_categorical:
        remedy = (
            "Give numbers, dates, or months or quarters such as 2024-01 and 2024-Q1. For other labels, list "
            f"them in order under dataset.levels, and write as.numeric({node.text})."
        )
        raise UserError(node.place, f"{node.text} holds labels, but times are needed here", remedy)
    if np.isinf(value.numbers).any():
        raise UserError(node.place, f"{node.text} has an infinite time", "Mend or filter out those rows.")
    return value


def _neighbours(times: Floats, codes: Indices) -> tuple[Floats, Floats]:
    """Each time and the next different one of its series."""
    order = np.lexsort((times, codes))
    times = times[order]
    apart = (np.diff(codes[order]) == 0) & (np.diff(times) > 1e-14 * np.abs(times).max(initial=0))
    return times[:-1][apart], times[1:][apart]


def _candidates(value: Value, earlier: Floats, later: Floats) -> list[TimeStep]:
    times, lengths = value.numbers, later - earlier
    if value.kind == "number":
        if (times % 1 == 0).all():
            return [TimeStep("number", float(lengths.min()), float(times.min()), 1e-6)]
        return [TimeStep("number", _fractional_step(lengths), float(times.min()), _SLACK)]
    shortest = max(float(calendar.milliseconds(lengths.min())), 1)
    days = TimeStep("day", shortest / calendar.MILLISECONDS, float(times.min()))
    size = float((calendar.months(later) - calendar.months(earlier)).min())
    if days.size < 28 or not size:
        return [days]
    origin = float(_origins(times, np.zeros(len(times), np.intp), 1, "month")[0])
    return [TimeStep("month", size, origin, month_ends=bool(calendar.is_month_end(times).all())), days]


def _fractional_step(lengths: Floats) -> float:
    """Averaged, as the times are rounded; then the plain number or fraction that fits as well."""
    size = float(lengths[lengths < 1.5 * lengths.min()].mean())
    steps = float(np.round(lengths / size).sum())
    size = float(lengths.sum()) / steps
    plain = [1 / max(1, round(1 / size)), *(float(f"{size:.{digits}g}") for digits in range(1, 7))]
    return next((near for near in plain if abs(near - size) * steps <= _SLACK * size / 2), size)


def _origins(times: Floats, codes: Indices, count: int, unit: str) -> Floats:
    """Each series' first time; for months, the first that has its latest day, which short months lack."""
    day = calendar.day(times) if unit == "month" else 0
    order = np.lexsort((times, np.zeros_like(times) - day, codes))
    present, first = np.unique(codes[order], return_index=True)
    origins = np.full(count + 1, np.nan)
    origins[present] = times[order[first]]
    return origins[:count]
