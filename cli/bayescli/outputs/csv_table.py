"""Columns as CSV, quickly, and with no cell that a spreadsheet would run as a formula, or a terminal obey."""

import re
from collections.abc import Sequence

import numpy as np
import orjson

from bayescli.language.values import Value
from bayescli.outputs.text import without_escape_codes

# Numbers, a table's column, or texts. NaN and None are written as empty cells.
CsvColumn = np.ndarray | Value | Sequence[str | None]

_ROWS_AT_ONCE = 50_000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"\s*[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?\s*")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_bytes(columns: Sequence[tuple[str, CsvColumn]]) -> bytes:
    ready = [_numbers_or_cells(column) for _, column in columns]
    lines = [b",".join(_cell(name) for name, _ in columns)]
    for start in range(0, len(ready[0]), _ROWS_AT_ONCE):
        block = [_cells(column[start : start + _ROWS_AT_ONCE]) for column in ready]
        lines.append(b"\n".join(map(b",".join, zip(*block, strict=True))))
    return b"\n".join([*lines, b""])


def _numbers_or_cells(column: CsvColumn) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column
    if not isinstance(column, Value):
        cells = {text: _cell(text or "") for text in set(column)}
        return np.array([cells[text] for text in column], dtype=object)
    if column.kind == "number":
        return column.numbers
    labelled = column.as_labels()
    return np.array([*map(_cell, labelled.levels), b""], dtype=object)[labelled.codes]


def _cells(column: np.ndarray) -> list[bytes]:
    if column.dtype == object:
        return column.tolist()
    # orjson writes the shortest digits that read back the same, ten times as fast as repr.
    listed = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    cells = listed.replace(b".0,", b",").replace(b"null", b"").split(b",")[:-1]
    for row in np.flatnonzero(np.isinf(column)):
        cells[row] = b"Inf" if column[row] > 0 else b"-Inf"
    return cells


def _cell(text: str) -> bytes:
    text = without_escape_codes(text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
