"""A data file as a Table."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from bayescli.dataset.conforming import conform
from bayescli.dataset.dates import parse_date
from bayescli.dataset.inference import Reading, finite, infer, with_readings
from bayescli.dataset.numerals import IN_A_SPEC, Notation, marks_shown, merged_code, parse_number
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.readers.formats import read_cells
from bayescli.dataset.summary_rows import summary_rows
from bayescli.dataset.table import Table, headed_rows
from bayescli.dataset.texts import tidied, tidy
from bayescli.errors import UserError
from bayescli.language.values import Indices, Mask, Value
from bayescli.spec.tables import Source

ROW_NAMES = "rownames"
_already_read: ContextVar[dict[Source, Table] | None] = ContextVar("already_read", default=None)


def read_table(source: Source, like: Mapping[str, Value] | None = None, named: Collection[str] = ()) -> Table:
    """`Table.notes` says how the file was read. Columns named in `like` are read as those are.

    Rows of totals are left out, unless their heading is among the labels `named`: the spec sees to those.
    """
    if like or (read := _already_read.get()) is None:
        return _read_table(source, like or {}, named)
    if source not in read:
        read[source] = _read_table(source, {}, named)
    return read[source]


@contextmanager
def reading_once() -> Iterator[None]:
    """Meanwhile a file stays as it was first read, for many fits to parts of the same data."""
    token = _already_read.set({})
    try:
        yield
    finally:
        _already_read.reset(token)


def _read_table(source: Source, like: Mapping[str, Value], named: Collection[str]) -> Table:
    label_columns = {name for name, value in like.items() if value.kind == "label"}
    file_name, cells = read_cells(source, lambda header: _tidy_header(header) in label_columns)
    table = _typed(source, file_name, cells, like)
    if source.totals == "keep":
        return table
    found, doubtful = summary_rows(table)
    if source.totals == "skip":
        found, doubtful = found | doubtful, np.zeros_like(doubtful)
    skipped, doubts = _headings(table, found, named), _headings(table, doubtful, named)
    if skipped:
        kept = ~np.isin(table.source_rows, list(skipped))
        note = f"what sums up or heads other rows is skipped: {headed_rows(skipped)}"
        columns = [replace(column, value=column.value.take(kept)) for column in cells.columns]
        notes = (*cells.notes, f"{note}; if that is data, add totals: keep")
        cells = replace(cells, columns=columns, source_rows=table.source_rows[kept], notes=notes)
        table = _typed(source, file_name, cells, like)
    return replace(table, doubtful_rows=doubts)


def _headings(table: Table, rows: Mask, named: Collection[str]) -> dict[int, str]:
    """By source row, its first label that no other rows have, or "". Rows with one `named` are left out."""
    labels: dict[int, list[str]] = {row: [] for row in table.source_rows[rows].tolist()}
    for value in table.columns.values():
        if labels and value.kind == "label":
            usual = {None, *value.take(~rows).without_empty_levels().levels}
            for own, text in zip(labels.values(), value.take(rows).texts(), strict=True):
                own += [] if text in usual else [str(text)]
    return {row: next(iter(own), "") for row, own in labels.items() if set(own).isdisjoint(named)}


def _typed(source: Source, file_name: str, cells: Cells, like: Mapping[str, Value]) -> Table:
    columns, faults = _named(cells, file_name)
    if not columns or not len(cells.columns[0].value.numbers):
        raise UserError(source.place, f"{file_name} has no rows of data", "Add rows below the column names.")
    table = replace(_untyped(source, file_name, cells, columns), faults=faults)
    for name, column in columns.items():
        has_na = source.na is None and "NA" in column.value.levels
        if has_na and _na_is_label(table, name, column, like.get(name)):
            labels = tidied(column.value, ())
            labels = labels if column.form == "typed" else labels.without_empty_levels()
            table = replace(table, columns={**table.columns, name: labels})
    readings = {name: _read_column(table, name, column, like.get(name)) for name, column in columns.items()}
    is_unnamed = ROW_NAMES in columns and not columns[ROW_NAMES].header.strip()
    if is_unnamed and _counts_rows(readings[ROW_NAMES].value):
        del readings[ROW_NAMES]
    notes = {name: column.note for name, column in columns.items() if column.note}
    return with_readings(replace(table, columns={}), readings).with_column_notes(notes)


def _na_is_label(table: Table, name: str, column: Column, like: Value | None) -> bool:
    """As for Namibia or North America, where the file has another way to mark a missing value."""
    if like is not None:
        return "NA" in like.levels
    if column.form == "written" and not column.marks_gaps:
        return False
    reading = infer(table, name)
    return column.form == "typed" or (reading.value.kind == "label" and not (reading.fault or reading.note))


def read_as_written(source: Source, table: Table) -> list[tuple[str, list[str]]]:
    """Each column's header and cells as the file has them, for the rows of a table read from it.

    After `longer`, one more column says which of the stacked ones each row is about.
    """
    cells = read_cells(replace(source, na=source.na or ()), lambda header: True)[1]
    rows, stacked = table.file_cells
    places = np.searchsorted(_row_numbers(cells), rows)
    written = [(c.header, _as_written(c.value.take(places))) for c in cells.columns if not _is_blank(c)]
    return written + ([("column", [table.stacked[n] for n in stacked.tolist()])] if table.stacked else [])


def _row_numbers(cells: Cells) -> Indices:
    length = len(cells.columns[0].value.numbers)
    return np.arange(length) + 1 if cells.source_rows is None else cells.source_rows


def _as_written(value: Value) -> list[str]:
    if value.kind == "number":
        return ["" if math.isnan(n) else repr(n).removesuffix(".0") for n in value.numbers.tolist()]
    return [text or "" for text in value.texts()]


def _untyped(source: Source, name: str, cells: Cells, columns: Mapping[str, Column]) -> Table:
    na = tuple(map(tidy, source.missing_words))
    values = {n: tidied(c.value, na) if c.value.kind == "label" else c.value for n, c in columns.items()}
    texts = {n: values[n].without_empty_levels() for n, c in columns.items() if c.form != "typed"}
    marks = cells.marks_seen | marks_shown(value.levels for value in texts.values())
    notes = tuple(f"In {name}, {note}." for note in cells.notes)
    notations = {
        n: Notation(source.decimal, cells.separator, marks, na, c.doubts, c.missing_codes)
        for n, c in columns.items()
    }
    return Table(name, values | texts, _row_numbers(cells), {}, notes, notations)


def _named(cells: Cells, file_name: str) -> tuple[dict[str, Column], dict[str, tuple[str, str]]]:
    """Columns by a name of their own, and a fault for each name that several share."""
    named: dict[str, Column] = {}
    faults: dict[str, tuple[str, str]] = {}
    counts = Counter(_tidy_header(column.header) for column in cells.columns)
    for place, column in enumerate(cells.columns, 1):
        if _is_blank(column):
            continue
        name = header = _tidy_header(column.header)
        if not header or counts[header] > 1:
            name = f"{header or 'column'}_{place}" if header or named else ROW_NAMES
            while name in counts:
                name += "_"
        if header and name != header:
            remedy = f'Rename them, or use the name with its position, such as "{name}".'
            faults.setdefault(header, (f'{file_name} has {counts[header]} columns named "{header}"', remedy))
        named[name] = column
    for name in {*map(_tidy_header, cells.skipped)}.difference(named):
        problem = f'"{name}" in {file_name} holds lists or other such things, and not plain values'
        faults.setdefault(name, (problem, "Give it one number, label or date in each row."))
    return named, faults


def _is_blank(column: Column) -> bool:
    value = column.value
    return not tidy(column.header) and (bool(value.missing.all()) or {*map(tidy, value.levels)} == {""})


def _counts_rows(value: Value) -> bool:
    """Whether this is only R's or pandas' numbering of the rows."""
    return value.kind == "number" and value.numbers[0] in (0, 1) and bool((np.diff(value.numbers) == 1).all())


def _tidy_header(header: str) -> str:
    return " ".join(tidy(header).split())


def _read_column(table: Table, name: str, column: Column, like: Value | None) -> Reading:
    value, notation = table.columns[name], table.notation(name)
    if column.form == "typed":
        value, notation = _without_codes(value, notation), IN_A_SPEC
    if like is not None and (value.kind != like.kind or value.kind == "label"):
        text = {name: value.as_labels().without_empty_levels()}
        reading = conform(replace(table, columns=text, notations={name: notation}), name, like)
    elif column.form == "typed":
        return finite(table, name, value)
    else:
        reading = infer(table, name)
        is_digits = reading.value.kind == "number" and "".join(value.levels).isdigit()
        if column.form == "string" and merged_code(value.levels, len(table)):
            return Reading(value)
        if column.form == "string" and is_digits:
            return Reading(replace(value.relevelled(sorted(value.levels, key=float)), order="file"))
    return replace(reading, value=_without_codes(reading.value, notation))


def _without_codes(value: Value, notation: Notation) -> Value:
    """Makes a code for missing, such as -99, missing however it is spelt or stored."""
    parsed = map(parse_date if value.kind == "date" else parse_number, notation.na)
    codes = [code for code in parsed if code is not None]
    if codes and not value.is_categorical:
        return Value(np.where(np.isin(value.numbers, codes), np.nan, value.numbers), value.kind)
    unwanted = {label for label, code in value.coding if code in codes}
    return value.relevelled([level for level in value.levels if level not in unwanted]) if unwanted else value
