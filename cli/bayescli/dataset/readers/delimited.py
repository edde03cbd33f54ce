"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from bayescli import limits
from bayescli.dataset.numerals import NUMBER_LIKE, parse_number
from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.layout import ROWS_SAMPLED, numbered_rows, split_grid
from bayescli.dataset.readers.sizes import check_shape
from bayescli.dataset.readers.streams import open_text
from bayescli.dataset.texts import text_column
from bayescli.spec.tables import Source

# A smaller file is read in less time than pyarrow takes to import.
SMALL_FILE_CHARACTERS = 400_000
_SEPARATORS = ("\t", ";", "|", ",")  # on a tie, a comma is the likeliest to be part of a cell
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


def read(path: Path, source: Source, as_text: Callable[[str], bool], length: int) -> Cells:
    """The columns whose header passes `as_text` are sure to stay text. `length` counts the file's lines."""
    csv.field_size_limit(limits.LINE_BYTES)
    with open_text(path, source.encoding) as file:
        start = file.read(SMALL_FILE_CHARACTERS).removeprefix("\ufeff") + file.readline()
        is_large = bool(file.read(1))
    if "\0" in start:
        remedy = "If it is UTF-16, add encoding: utf-16-le. Otherwise state its format, as in format: xlsx."
        raise Unreadable("it holds NUL characters, as plain text does not", remedy)
    lines = list(io.StringIO(start))
    declared = _DECLARATION.fullmatch(lines[0] if lines else "")
    if declared:
        lines[0] = "\n"
    separator = _stated_separator(source) or (
        declared[1] if declared else _find_separator(lines[min(source.header or [1]) - 1 :] or lines)
    )

    if is_large:
        with suppress(csv.Error):
            check_shape(length - 2, max(map(len, csv.reader(lines[:ROWS_SAMPLED], delimiter=separator))))

    def rows() -> Iterator[list[str]]:
        with open_text(path, source.encoding) as file:
            yield from _rows(chain(lines[:1], islice(file, 1, None)), separator)

    # Python's reader does not tell which cells were quoted.
    marks_gaps = source.na is None and (is_large or '"NA"' in start) and _quotes_only_text(lines, separator)
    if is_large or marks_gaps:
        from bayescli.dataset.readers import large_text

        cells = large_text.read(path, source, lines, separator, as_text, marks_gaps, length)
        if not cells or any("\n" in "".join(column.value.levels) for column in cells.columns):
            # Finds a bad row or quote without holding the file.
            deque(numbered_rows(rows(), source)[1], maxlen=0)
        if cells:
            return cells
    # Without quotes, each line is a row.
    is_plain = not is_large and separator != " " and '"' not in start
    grid = csv.reader(lines, delimiter=separator, skipinitialspace=True) if is_plain else rows()
    columns, source_rows, notes = split_grid(grid, source)
    written = [Column(header, text_column(cells), "written") for header, cells in columns]
    return Cells(written, source_rows, notes, separator)


def _quotes_only_text(lines: list[str], separator: str) -> bool:
    """Then "NA" in quotes is a label, as R writes it. Some programs quote every cell, numbers too."""
    rows = list(csv.reader(lines[-ROWS_SAMPLED:], delimiter=separator, quoting=csv.QUOTE_NONE))[1:]
    cells = [cell for row in rows for cell in row if cell]
    is_all_quoted = all(cell[0] == '"' or cell[-1] == '"' for cell in cells)
    return not is_all_quoted or not any(NUMBER_LIKE.fullmatch(c.strip('"')) for row in rows for c in row[1:])


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line.strip() + "\n" if separator == " " else line)
            yield taken[-1]
        taken.append("")

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if len(taken) > 1:  # a stray quote would swallow rows, so a cell of several lines must be exact
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            taken.clear()
            yield row
    except csv.Error:
        line = reader.line_num - len(list(filter(None, taken))) + 1
        remedy = 'Close the quote. Inside a quoted cell, write a quote twice ("").'
        raise Unreadable(f"a quote on line {line} is not closed", remedy) from None


def _stated_separator(source: Source) -> str | None:
    separator = _SEPARATOR_NAMES.get(source.separator or "", source.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise Unreadable(f'"{separator}" cannot be its separator', 'Give one character, such as ";", or tab.')
    return separator


def _find_separator(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells."""
    sample = [line.strip(" \n")[:100_000] for line in lines[:ROWS_SAMPLED] if line.strip()]
    if all(parse_number(line, ",") is not None for line in sample[1:]) and "," not in "".join(sample[:1]):
        return "\t" if "\t" in "".join(sample[:1]) else ";" if "," in "".join(sample) else ","

    def rows(separator: str) -> list[list[str]]:
        return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in sample]

    def agreement(separator: str) -> int:
        widths = [len(row) for row in rows(separator) if len(row) > 1]
        return max(Counter(widths).values(), default=0) + len(widths)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) > len(sample):
        return best
    header, *body = rows(" ")
    is_even = len(header) > 1 and {len(row) - len(header) for row in body} in ({0}, {1})
    if is_even and any(NUMBER_LIKE.fullmatch(cell) for row in body for cell in row):
        return " "
    return best if agreement(best) else ","
