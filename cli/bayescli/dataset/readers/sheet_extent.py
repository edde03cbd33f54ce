"""How far a sheet's cells reach. A sheet is read as a full rectangle, so one far cell can take gigabytes."""

import re
from collections.abc import Iterator

from bayescli import limits
from bayescli.dataset.readers.cells import Unreadable
from bayescli.dataset.readers.sizes import check_shape

_LEAST_FILLED = 1 / 100
_XLSX_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)((?: [^>]*)?)>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d+)"')


def column_number(letters: str) -> int:
    """A is 1."""
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters)))


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""


def check_extent(rows: int, columns: int, filled: int | None = None) -> None:
    """Counted from the sheet's corner. `filled` is how many cells hold something, if that is known."""
    if filled is not None and rows * columns > max(limits.SPARSE_CELLS, filled / _LEAST_FILLED):
        problem = f"a sheet reaches to row {rows:,} and column {_letters(columns)}, but is almost empty"
        raise Unreadable(problem, "Delete the stray cells out there, or copy the table to a new workbook.")
    check_shape(rows, columns, is_loose=True)


def check_xlsx(sheet: bytes) -> None:
    letters, rows, filled = set(), 0, 0
    for cell in _XLSX_CELL.finditer(sheet):
        letters.add(cell[1])
        rows, filled = max(rows, int(cell[2])), filled + 1
    check_extent(rows, max((column_number(each.decode()) for each in letters), default=0), filled)


def check_ods(content: bytes) -> None:
    """Every sheet is loaded when such a workbook is opened."""
    for extent in _ods_extents(content):
        check_extent(*extent)


def _ods_extents(content: bytes) -> Iterator[tuple[int, int, int]]:
    rows = columns = filled = row = column = height = 0
    for tag in _ODS_TAG.finditer(content):
        times = int(repeated[1]) if (repeated := _ODS_REPEATS.search(tag[2])) else 1
        if tag[1] == b"table":
            yield rows, columns, filled
            rows = columns = filled = row = 0
        elif tag[1] == b"table-row":
            row, column, height = row + times, 0, times
        else:
            column += times
            if b"value-type" in tag[2]:
                rows, columns, filled = row, max(columns, column), filled + times * height
    yield rows, columns, filled
