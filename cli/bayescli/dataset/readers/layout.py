"""Where the table lies in a grid of cells: below any title, above any footnotes, among empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from bayescli.dataset.numerals import NUMBER_LIKE
from bayescli.dataset.readers.cells import Unreadable
from bayescli.language.values import Indices

Row = Sequence[Any]
Numbered = tuple[int, Row]
ROWS_SAMPLED = 200
_COMMENT = re.compile(r"#(\s*\S|#)")


@dataclass(frozen=True)
class Header:
    position: int
    names: list[str]
    notes: tuple[str, ...]


def find_header(rows: Sequence[Row]) -> Header:
    """The header among the first rows of a grid."""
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
    elif len(widths := {len(row) for row in body}) == 1 and not any(_filled(r[len(names) :]) for r in body):
        names += [""] * (widths.pop() - len(names))
    title = str(_filled(filled[0][1])[0]).strip()[:60]
    note = f'the header is on line {position + 1}; what is above it ("{title}") is skipped'
    return Header(position, names, (note,) if found else ())


def numbered_rows(rows: Iterable[Row]) -> tuple[Header, Iterator[Numbered]]:
    """The rows below the header that hold anything. One that is too long or too short is refused."""
    rows = iter(rows)
    sample = list(islice(rows, ROWS_SAMPLED))
    header = find_header(sample)
    below = enumerate(chain(sample[header.position + 1 :], rows), 1)
    # A single cell may yet prove to be a footnote.
    return header, ((n, r if len(r) == 1 else _fitted(n, r, header)) for n, r in below if has_content(r))


def split_grid(rows: Iterable[Row]) -> tuple[list[tuple[str, Row]], Indices, tuple[str, ...]]:
    """Each column's header and cells, the numbers of the rows kept, and notes."""
    header, numbered = numbered_rows(rows)
    body, notes = without_footnotes(list(numbered), header)
    columns = list(zip(*(_fitted(n, row, header) for n, row in body), strict=True)) or [()] * len(
        header.names
    )
    numbers = np.array([number for number, _ in body], dtype=np.intp)
    return list(zip(header.names, columns, strict=True)), numbers, header.notes + notes


def without_footnotes(body: list[Numbered], header: Header) -> tuple[list[Numbered], tuple[str, ...]]:
    """Footnotes are last rows of one text each, set apart from the table or without its separators."""
    start = len(body)
    while start > 1 and len(cells := _filled(body[start - 1][1])) == 1 and not _is_number(cells[0]):
        start -= 1
    for place in range(start, len(body) if len(_filled(header.names)) > 1 else 0):
        number, row = body[place]
        if number > body[place - 1][0] + 1 or len(row) == 1:
            return body[:place], (f'what is below the table ("{_filled(row)[0][:60]}") is skipped',)
    return body, ()


def has_content(row: Row) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _fitted(number: int, row: Row, header: Header) -> Row:
    """A short row is never padded with missing values: the gap may be in its middle."""
    width = len(header.names)
    if len(row) == width:
        return row
    if has_content(row[width:]) or has_content(header.names[len(row) :]):
        line = header.position + number + 1
        remedy = "Give each row a cell for every column, and quote any cell that holds the separator."
        raise Unreadable(f"row {number} (line {line}) should have {width} cells, not {len(row)}", remedy)
    return [*row, *[""] * width][:width]


def _filled(row: Row) -> list[Any]:
    return [cell for cell in row if not isinstance(cell, str) or cell.strip()]


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(NUMBER_LIKE.fullmatch(cell.strip()))


def _is_title(this: Numbered, following: Numbered, width: int) -> bool:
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
