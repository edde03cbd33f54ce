"""What a reader hands back, and how typed cells and value labels become its columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal

import numpy as np

from bayescli.dataset.dates import clock_note
from bayescli.dataset.texts import renamed, text_column, tidy
from bayescli.errors import listing
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value, number_text, numbers

_FIRST_MARCH = datetime(1900, 3, 1)
NO_ANSWER = re.compile(
    r"refus|\bknow|unknown|missing|applicable|no answer|not (answered|asked)|^(n/?a|dk)$", re.I
)


@immutable(eq=False)
class Column:
    """`form` is "written" for text that may mean anything, and "string" for text in a typed file.

    With `marks_gaps`, written text has its missing cells marked already, as the other forms have, so "NA" may
    be a label. `doubts` and `missing_codes` are as in a `Notation`.
    """

    header: str
    value: Value
    form: Literal["written", "string", "typed"] = "typed"
    note: str | None = None
    marks_gaps: bool = False
    doubts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    missing_codes: tuple[float, ...] = ()


@immutable(eq=False)
class Cells:
    """`marks_seen` are the decimal marks of text columns that the reader has already turned into numbers."""

    columns: list[Column]
    source_rows: Indices | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    marks_seen: frozenset[str] = frozenset()
    skipped: tuple[str, ...] = ()  # the names of columns that hold no plain values


def plain_columns(found: Sequence[tuple[str, Column | None]]) -> Cells:
    """None stands for a column of lists, matrices or the like."""
    skipped = [name for name, column in found if column is None]
    notes = (f"what holds no plain values is skipped: {listing(skipped)}",) if skipped else ()
    return Cells([column for _, column in found if column], notes=notes, skipped=tuple(skipped))


def column_of(header: str, cells: Sequence[Any], mark: str | None) -> Column:
    """From cells that each have a type of their own, as in a workbook or in JSON."""
    kinds = set(map(type, cells))
    if kinds & {time, timedelta} and not kinds & {int, float, date}:
        in_seconds = column_of(header, [_seconds(cell) for cell in cells], mark)
        return replace(in_seconds, note=seconds_note(header))
    has_text = str in kinds and any(cell for cell in cells if type(cell) is str)
    if kinds <= {int, float, str, type(None)} and not has_text:
        value = numbers([None if cell == "" else cell for cell in cells] if str in kinds else cells)  # type: ignore[arg-type]
        if int not in kinds or not (abs(value.numbers) >= 2**53).any():
            return Column(header, value)
    return Column(header, text_column(cell_text(cell, mark or ".") for cell in cells), "written")


def record_column(header: str, cells: Sequence[Any], mark: str | None) -> Column | None:
    """From a field of JSON or SQLite, which mark their own gaps. None unless its values are plain."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict, bytes}:
        return None
    if kinds == {str}:
        return Column(header, text_column(cells), "string")
    return replace(column_of(header, cells, mark), marks_gaps=True)


def moments(header: str, seconds: Floats, zone: str | None) -> Column:
    """From seconds since 1970 in UTC, dates by the clock of a zone such as Europe/Berlin or +02:00."""
    if not zone or zone == "UTC":
        return Column(header, Value(seconds / 86_400, "date"))
    from zoneinfo import ZoneInfo

    try:
        clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        clock = UTC  # as R does for a name that it does not know
    # Clocks change on a quarter of an hour, so each of those is looked up once.
    quarters, places = np.unique(np.where(np.isfinite(seconds), seconds // 900, 0), return_inverse=True)
    starts = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=900 * each) for each in quarters.tolist())
    shifts = [(start.astimezone(clock).utcoffset() or timedelta()).total_seconds() for start in starts]
    offsets = np.array(shifts)[places]
    note = clock_note(header) if len(np.unique(offsets[np.isfinite(seconds)])) > 1 else None
    return Column(header, Value((seconds + offsets) / 86_400, "date"), note=note)


def seconds_note(header: str) -> str:
    return f'Column "{header}" holds times, which are read as numbers of seconds.'


def _seconds(cell: Any) -> Any:
    if isinstance(cell, datetime) and cell < _FIRST_MARCH:  # 30 hours shown as 6:00 is 1 January 1900
        cell -= datetime(1899, 12, 31)
    elif isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def cell_text(cell: Any, mark: str) -> str | None:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        text = number_text(cell) if cell.is_integer() else repr(cell)
        # A true 1.234 must not be taken for text with a thousands separator.
        return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", mark)
    return None if cell is None else str(cell)


class Unreadable(Exception):
    """A problem and a remedy. The caller adds which file it is and where the spec names it."""


def with_value_labels(column: Column, labels: Mapping[Any, str]) -> Column:
    names = {code: tidy(label) for code, label in labels.items() if tidy(label)}
    value = column.value
    if names and column.form == "string":
        return Column(column.header, renamed(value, [names.get(code, code) for code in value.levels]))
    return _labelled_numbers(column, names) if names and value.kind == "number" else column


def _labelled_numbers(column: Column, names: Mapping[Any, str]) -> Column:
    """Labels in the order of their codes if every value has one; otherwise numbers, and a note."""
    used = np.unique(column.value.numbers[~column.value.missing]).tolist()
    named = [code for code in used if code in names]
    if not named:
        return column
    if len(named) < len(used):
        pairs = listing([f"{number_text(code)} = {names[code]}" for code in named], quote="")
        note = f'Column "{column.header}" stays numbers, as only some have labels ({pairs}).'
        return replace(column, note=note, missing_codes=tuple(c for c in named if NO_ANSWER.search(names[c])))
    labels = [names[code] for code in used]
    if len(set(labels)) < len(labels):
        labels = [f"{names[code]} ({number_text(code)})" for code in used]
    coding = tuple(zip(labels, used, strict=True))
    return Column(
        column.header, Value(column.value.as_labels().numbers, "label", tuple(labels), "file", coding)
    )
