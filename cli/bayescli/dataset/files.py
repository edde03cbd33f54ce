"""A data file as a Table."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.dataset.conforming import conform
from bayescli.dataset.inference import Reading, finite, infer, with_readings
from bayescli.dataset.numerals import Notation, marks_shown, parse_number
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.readers.formats import read_cells
from bayescli.dataset.table import Table
from bayescli.dataset.texts import tidied, tidy
from bayescli.errors import UserError
from bayescli.language.values import Value
from bayescli.spec.tables import Source


def read_table(source: Source, like: Mapping[str, Value] | None = None) -> Table:
    """`Table.notes` says how the file was read. Columns named in `like` are read as those are."""
    like = like or {}
    has_labels = any(value.kind == "label" for value in like.values())
    table, columns = _untyped(source, *read_cells(source, verbatim=has_labels))
    readings = {name: _read_column(table, name, column, like.get(name)) for name, column in columns.items()}
    typed = with_readings(table, {name: _without_codes(r, table) for name, r in readings.items()})
    return replace(typed, faults={**typed.faults, **table.faults})


def read_as_written(source: Source) -> list[tuple[str, list[str]]]:
    """Each column's header and cells as the file has them, for the same rows as `read_table` gives."""
    columns = _named(read_cells(source, verbatim=True)[1]).values()
    return [(column.header, [text or "" for text in column.value.texts()]) for column in columns]


def _untyped(source: Source, name: str, cells: Cells) -> tuple[Table, dict[str, Column]]:
    columns = _named(cells)
    length = len(cells.columns[0].value.numbers) if columns else 0
    if not length:
        raise UserError(source.place, f"{name} has no rows of data", "Add rows below the column names.")
    na = ("NA",) if source.na is None else tuple(map(tidy, source.na))
    values = {n: tidied(c.value, na) if c.value.kind == "label" else c.value for n, c in columns.items()}
    values |= {n: values[n].without_empty_levels() for n, c in columns.items() if c.form != "typed"}
    marks = cells.marks_seen | marks_shown(values[n].levels for n, c in columns.items() if c.form != "typed")
    rows = np.arange(length) + 1 if cells.source_rows is None else cells.source_rows
    notes = tuple(f"In {name}, {note}." for note in cells.notes)
    table = Table(name, values, rows, {}, notes, Notation(source.decimal, cells.separator, marks, na))
    for header, count in Counter(_tidy_header(column.header) for column in columns.values()).items():
        if header and count > 1:
            table = table.with_fault(header, f'{name} has {count} columns named "{header}"', "Rename them.")
    return table, columns


def _named(cells: Cells) -> dict[str, Column]:
    """Columns by a name of their own. One with neither a header nor cells is left out."""
    named: dict[str, Column] = {}
    headers = {_tidy_header(column.header) for column in cells.columns}
    for place, column in enumerate(cells.columns, 1):
        name = _tidy_header(column.header)
        if not name and (column.value.missing.all() or {*map(tidy, column.value.levels)} == {""}):
            continue
        if not name or name in named:
            name = f"{name or 'column'}_{place}" if named else "rownames"
            while name in headers or name in named:
                name += "_"
        named[name] = column
    return named


def _tidy_header(header: str) -> str:
    return " ".join(tidy(header).split())


def _read_column(table: Table, name: str, column: Column, like: Value | None) -> Reading:
    value = table.columns[name]
    if like is not None and (value.kind != like.kind or value.kind == "label"):
        text = _without_codes(Reading(value), table).value.as_labels().without_empty_levels()
        notation = replace(table.notation, decimal=".") if column.form == "typed" else table.notation
        return conform(replace(table, columns={name: text}, notation=notation), name, like)
    if column.form == "typed":
        return finite(table, name, value)
    reading = infer(table, name)
    is_codes = reading.value.kind == "number" and all(re.fullmatch("[0-9]+", text) for text in value.levels)
    if column.form == "string" and value.levels and is_codes:
        in_order = sorted(value.levels, key=float)
        note = f'Column "{name}" of {table.name} is stored as text, so its digits are read as labels.'
        return Reading(replace(value.relevelled(in_order), order="file"), note=note)
    return reading


def _without_codes(reading: Reading, table: Table) -> Reading:
    """Makes a code for missing, such as -99, missing however it is spelt or stored."""
    value = reading.value
    codes = [code for code in map(parse_number, table.notation.na) if code is not None]
    if codes and value.kind == "number":
        value = Value(np.where(np.isin(value.numbers, codes), np.nan, value.numbers))
    elif unwanted := {label for label, code in value.coding if code in codes}:
        value = value.relevelled([level for level in value.levels if level not in unwanted])
    return replace(reading, value=value)
