"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

from bayescli.dataset.numerals import NUMBER_LIKE, parse_number
from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.compression import open_bytes
from bayescli.dataset.readers.layout import ROWS_SAMPLED, find_header, split_grid
from bayescli.dataset.texts import text_column
from bayescli.spec.tables import Source

# A smaller file is read in less time than pyarrow takes to import.
SMALL_FILE_CHARACTERS = 400_000
_SEPARATORS = ("\t", ";", "|", ",")  # on a tie, a comma is the likeliest to be part of a cell
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_ENCODING_REMEDY = (
    "Save it as UTF-8, or name its encoding beside its path: encoding: windows-1252 for most files "
    'from Windows, or encoding: utf-16 for "Unicode Text".'
)


def read(path: Path, source: Source, verbatim: bool = False) -> Cells:
    """With `verbatim`, every column stays text."""
    try:
        return _read(path, source, verbatim)
    except UnicodeError:
        raise Unreadable(f"it is not {source.encoding or 'UTF-8'} text", _ENCODING_REMEDY) from None


def open_text(path: Path, source: Source) -> IO[str]:
    try:
        return io.TextIOWrapper(open_bytes(path), encoding=source.encoding or "utf-8", newline=None)
    except LookupError:
        raise Unreadable(f'there is no encoding "{source.encoding}"', _ENCODING_REMEDY) from None


def _read(path: Path, source: Source, verbatim: bool) -> Cells:
    with open_text(path, source) as file:
        start = file.read(SMALL_FILE_CHARACTERS).removeprefix("\ufeff") + file.readline()
        if "\0" in start:
            raise UnicodeError
        lines = list(io.StringIO(start))
        declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n', lines[0] if lines else "", re.IGNORECASE)
        if declared:
            lines[0] = "\n"
        separator = _stated_separator(source) or (declared[1] if declared else _find_separator(lines))
        rest = file.readline()
        if rest and (cells := _read_large(path, source, lines, separator, verbatim)):
            return cells
        columns, source_rows, notes = split_grid(_rows(chain(lines, [rest], file), separator))
    written = [Column(header, text_column(cells), "written") for header, cells in columns]
    return Cells(written, source_rows, notes, separator)


def _read_large(path: Path, source: Source, lines: list[str], separator: str, verbatim: bool) -> Cells | None:
    from bayescli.dataset.readers import large_text

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    sample, ends = zip(*((row, reader.line_num) for row in islice(reader, ROWS_SAMPLED)), strict=True)
    position, names, notes = find_header(sample)
    if separator == " " or len(names) < 2 or not separator.isascii() or f'{separator} "' in "".join(lines):
        return None
    return large_text.read(path, source, large_text.Layout(separator, ends[position], names, notes), verbatim)


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    ended: list[bool] = []

    def marking_the_end() -> Iterator[str]:
        yield from (line.strip() + "\n" for line in lines) if separator == " " else lines
        ended.append(True)

    reader = csv.reader(marking_the_end(), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            if ended:  # the reader ran past the last line, looking for a closing quote
                raise csv.Error
            yield row
            line = reader.line_num
    except csv.Error:
        remedy = 'Close the quote. Inside a quoted cell, write a quote twice ("").'
        raise Unreadable(
            f"a quote on line {line + 1} is not closed, or a cell there is huge", remedy
        ) from None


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
