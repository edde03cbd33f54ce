"""Where the table lies in a grid of cells: below any title, above any footnotes, among empty rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from bayescli.dataset.numerals import NUMBER_LIKE
from bayescli.dataset.readers.cells import Unreadable
from bayescli.language.values import Indices

Row = Sequence[Any]
ROWS_SAMPLED = 200
_COMMENT = re.compile(r"#(\s*\S|#)")


def find_header(rows: Sequence[Row]) -> tuple[int, list[str], tuple[str, ...]]:
    """The header's position among the first rows, its names, and notes on what was passed over."""
    filled = [(place, row) for place, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise Unreadable("it is empty", "Give a table with a row of column names and rows of data.")
    counts = sorted(len(_filled(row)) for _, row in filled)
    width = counts[len(counts) * 3 // 4]
    found = next((n for n in range(len(filled) - 1) if not _is_title(filled[n], filled[n + 1], width)), 0)
    position, header = filled[found]
    names = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in header]
    if all(map(_is_number, _filled(header))):
        raise Unreadable(
            "its first row holds numbers, not column names", "Add a row of names above the data."
        )
    body = [row for _, row in filled[found + 1 :]]
    if _lacks_name_for_row_names(header, body):
        names.insert(0, "")
    if not found:
        return position, names, ()
    title = str(_filled(filled[0][1])[0]).strip()[:60]
    return (
        position,
        names,
        (f'the header is on line {position + 1}; what is above it ("{title}") is skipped',),
    )


def split_grid(rows: Iterable[Row]) -> tuple[list[tuple[str, Row]], Indices, tuple[str, ...]]:
    """Each column's header and cells, the numbers of the rows kept, and notes."""
    rows = iter(rows)
    sample = list(islice(rows, ROWS_SAMPLED))
    position, names, notes = find_header(sample)
    body = [(n, row) for n, row in enumerate(chain(sample[position + 1 :], rows), 1) if _has_content(row)]
    if footnotes := _count_footnotes(body, names):
        notes += (f'what is below the table ("{str(_filled(body[-footnotes][1])[0])[:60]}") is skipped',)
        del body[-footnotes:]
    width = len(names)
    needed = max(place for place, name in enumerate(names, 1) if name.strip())
    for number, row in body:
        if len(row) < needed or (len(row) > width and _filled(row[width:])):
            problem = f"row {number} (line {position + number + 1}) has {len(row)} cells, not {width}"
            remedy = "Give each row a cell for every column, and quote any cell that holds the separator."
            raise Unreadable(problem, remedy)
    even = (row if len(row) == width else [*row, *[""] * width][:width] for _, row in body)
    columns = list(zip(*even, strict=True)) or [()] * width
    return list(zip(names, columns, strict=True)), np.array([n for n, _ in body], dtype=np.intp), notes


def _filled(row: Row) -> list[Any]:
    return [cell for cell in row if not isinstance(cell, str) or cell.strip()]


def _has_content(row: Row) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(NUMBER_LIKE.fullmatch(cell.strip()))


def _is_title(this: tuple[int, Row], following: tuple[int, Row], width: int) -> bool:
    (place, row), (next_place, next_row) = this, following
    cells, next_cells = _filled(row), _filled(next_row)
    is_set_apart = next_place > place + 1
    names_follow = not any(map(_is_number, next_cells))
    if _COMMENT.match(str(cells[0])) and (len(cells) < width or names_follow or str(next_cells[0])[0] == "#"):
        return True
    if len(cells) == width - 1 and not is_set_apart and len(next_cells) == width:
        # A header over row names is one short too, but then data follows it.
        return len(cells) == 1 and names_follow and bool(str(row[0]).strip())
    if len(cells) < width:
        return (2 * len(cells) <= width and (len(cells) <= 2 or names_follow)) or (
            is_set_apart and names_follow
        )
    return str(cells[0]).rstrip().endswith(":") and len(cells) == 2 and (names_follow or len(next_cells) <= 2)


def _lacks_name_for_row_names(header: Row, body: Sequence[Row]) -> bool:
    """R leaves the row names without a header. Rows that merely end in a separator are another matter."""
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    return len({row[0] for row in body}) == len(body) and any(_filled(row[-1:]) for row in body)


def _count_footnotes(body: Sequence[tuple[int, Row]], names: Sequence[str]) -> int:
    """Last rows of a single text each, which are set apart from the table or lack its separators."""
    if len(_filled(names)) < 2:
        return 0
    start = len(body)
    while start > 1 and len(cells := _filled(body[start - 1][1])) == 1 and not _is_number(cells[0]):
        start -= 1
    for place in range(start, len(body)):
        if body[place][0] > body[place - 1][0] + 1 or len(body[place][1]) == 1:
            return len(body) - place
    return 0
