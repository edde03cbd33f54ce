"""Large delimited files, through pyarrow. Plain numbers are never held as text, which saves memory."""

import csv
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayescli.dataset.numerals import ITEM_CODE, marks_shown
from bayescli.dataset.readers.arrow import as_floats, as_text_column, as_truths, string_array
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.readers.layout import Header, find_header, has_content, rows_sampled, without_footnotes
from bayescli.dataset.readers.streams import compression_of, open_text
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.spec.tables import Source

_BLOCK_BYTES = 1 << 21
_BYTES_FOR_A_COLUMN = 1 << 14
_TAIL_BYTES = 1 << 16
_CELLS_POLLED = 200


@immutable
class _Body:
    """The part of a UTF-8 file between its header and its footnotes. Columns go by their position."""

    path: Path
    separator: str
    lines_above: int
    end: int
    keys: list[str]
    length: int  # about how many rows it has, at most
    blank_rows: set[int] = field(default_factory=set)  # those without all their separators, once read

    def blocks(self, keys: list[str], bare_na_is_null: bool = False) -> Iterator[pa.RecordBatch]:
        # A block costs something for each column, so a wide file needs larger ones.
        size = max(_BLOCK_BYTES, _BYTES_FOR_A_COLUMN * len(self.keys))
        return pyarrow.csv.open_csv(
            pa.OSFile(str(self.path)).get_stream(0, self.end),
            pyarrow.csv.ReadOptions(
                column_names=self.keys, skip_rows=self.lines_above, block_size=size, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                include_columns=keys,
                null_values=["NA"],
                strings_can_be_null=bare_na_is_null,
                quoted_strings_can_be_null=False,
            ),
        )

    def row_numbers(self, rows_read: int) -> Indices:
        skipped = np.array([*self.blank_rows], dtype=np.intp)
        return np.delete(np.arange(rows_read + len(skipped)) + 1, skipped - 1)

    def _skip_if_blank(self, row: pyarrow.csv.InvalidRow) -> str:
        if has_content(row.text.split(self.separator)):
            return "error"
        self.blank_rows.add(row.number - self.lines_above)
        return "skip"


def read(
    path: Path,
    source: Source,
    lines: list[str],
    separator: str,
    as_text: Callable[[str], bool],
    marks_gaps: bool,
    length: int,
) -> Cells | None:
    """From its first `lines`. None if the file is uneven or odd: the general reader mends or explains it."""
    # pyarrow cannot pass over padding before a quote, nor take a run of spaces as one separator.
    if ("  " if separator == " " else f'{separator} "') in "".join(lines) or not separator.isascii():
        return None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    sample, ends = zip(*((row, reader.line_num) for row in islice(reader, rows_sampled(source))), strict=True)
    header = find_header(sample, source)
    lines_above = ends[header.position]
    with _as_plain_utf8(path, source) as plain:
        end, notes = _end_of_table(plain, separator, header)
        keys = [str(place) for place in range(len(header.names))]
        body = _Body(plain, separator, lines_above, end, keys, length)
        try:
            cells = _read(body, source, dict(zip(body.keys, header.names, strict=True)), as_text, marks_gaps)
        except pa.ArrowInvalid:
            return None
        finally:
            pa.default_memory_pool().release_unused()
    return cells and replace(cells, notes=header.notes + notes)


def _read(
    body: _Body, source: Source, names: dict[str, str], as_text: Callable[[str], bool], marks_gaps: bool
) -> Cells | None:
    mark = source.decimal or ("." if body.separator == "," else None)
    numeric = {
        key: _PlainNumbers(mark, np.empty(body.length)) for key, name in names.items() if not as_text(name)
    }
    na = string_array(["", *source.missing_words])
    filled = []
    for block in body.blocks(body.keys):
        filled.append(_rows_with_content(block))
        numeric = {key: column for key, column in numeric.items() if column.add(block[key], na)}
    kept = np.concatenate([np.zeros(0, dtype=bool), *filled])
    if not kept.any():
        return None
    shown = {key: marks_shown([column.polled]) for key, column in numeric.items()}
    marks = frozenset[str]().union(*shown.values())
    # A column such as 1.234 stands only if its neighbours vouch for it.
    values = {
        key: Value(column.numbers())
        for key, column in numeric.items()
        if source.decimal or shown[key] or marks == {column.mark} or not column.polled
    }
    if keys := [key for key in body.keys if key not in values]:
        texts = pa.Table.from_batches(list(body.blocks(keys, marks_gaps)))
        last_cells = (texts[key][-1].as_py() or "" for key in keys)
        if "\n" in "".join(last_cells):  # perhaps a quote that is never closed
            return None
        values |= {key: as_text_column(texts[key]) for key in keys}
    rows = slice(None) if kept.all() else kept
    columns = [
        Column(name, values.pop(key).take(rows), "written" if key in keys else "typed", marks_gaps=marks_gaps)
        for key, name in names.items()
    ]
    return Cells(columns, body.row_numbers(len(kept))[kept], separator=body.separator, marks_seen=marks)


def _rows_with_content(block: pa.RecordBatch) -> np.ndarray:
    filled = np.zeros(len(block), dtype=bool)
    for texts in block.columns:
        filled |= as_floats(pc.binary_length(pc.utf8_trim_whitespace(texts))) > 0
        if filled.all():
            break
    return filled


def _end_of_table(path: Path, separator: str, header: Header) -> tuple[int, tuple[str, ...]]:
    """The byte at which the last row ends, and a note on any footnotes below it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        lines = file.read().splitlines(keepends=True)[1:]
    rows = (next(csv.reader([line.decode(errors="replace")], delimiter=separator), []) for line in lines)
    body, notes = without_footnotes([(n, row) for n, row in enumerate(rows, 1) if has_content(row)], header)
    return size - (sum(map(len, lines[body[-1][0] :])) if body else 0), notes


@contextmanager
def _as_plain_utf8(path: Path, source: Source) -> Iterator[Path]:
    if not source.encoding and not compression_of(path):
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        plain = Path(folder, "table.csv")
        with open_text(path, source.encoding) as text, plain.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy)
        yield plain


@dataclass
class _PlainNumbers:
    """A column converted block by block. `polled` has some cells that show its decimal `mark`."""

    mark: str | None
    room: Floats  # takes no memory until it is filled
    polled: list[str] = field(default_factory=list)
    _filled: int = 0

    def add(self, texts: pa.Array, na: pa.Array) -> bool:
        """False if the block needs a closer look, which the whole column then gets as text."""
        if not self._filled:  # pyarrow takes long to fail on a whole block of words
            first = pc.ascii_trim_whitespace(texts[:_CELLS_POLLED])
            if replace(self)._convert(first.filter(pc.invert(pc.is_in(first, value_set=na)))) is None:
                return False
        block = self._numbers(texts, na)
        block = self._numbers(pc.ascii_trim_whitespace(texts), na) if block is None else block
        if block is None:
            return False
        if (end := self._filled + len(block)) > len(self.room):
            self.room = np.resize(self.room, 2 * end)
        self.room[self._filled : end], self._filled = block, end
        return True

    def numbers(self) -> Floats:
        return self.room[: self._filled]

    def _numbers(self, texts: pa.Array, na: pa.Array) -> Floats | None:
        absent = pc.is_in(texts, value_set=na)
        present = texts.filter(pc.invert(absent)) if absent.true_count else texts
        numbers = self._convert(present)
        if numbers is None or not (np.abs(numbers) < 2**53).all():
            return None
        if not self.polled:
            if self.mark and pc.match_substring(present, self.mark).true_count:
                self.polled = present.unique()[:_CELLS_POLLED].to_pylist()
            elif _has_leading_zeros(present):
                return None
        if self.polled and all(map(ITEM_CODE.fullmatch, self.polled)):  # 1.10 may be another item than 1.1
            ends_in_zero = present.filter(pc.ends_with(present, "0"))
            if pc.match_substring_regex(ends_in_zero, r"\.\d\d").true_count:
                return None
        if present is texts:
            return numbers
        block = np.full(len(texts), np.nan)
        block[~as_truths(absent)] = numbers
        return block

    def _convert(self, texts: pa.Array) -> Floats | None:
        characters = texts.buffers()[2].to_pybytes() if len(texts) and self.mark != "." else b""
        self.mark = self.mark or next((mark for mark in ".," if mark.encode() in characters), None)
        if self.mark == ",":
            if b"." in characters:
                return None
            texts = pc.replace_substring(texts, ",", ".")
        try:
            return as_floats(texts)
        except pa.ArrowInvalid:
            return None


def _has_leading_zeros(texts: pa.Array) -> bool:
    """007 and 7 may be two identifiers."""
    return bool((as_truths(pc.starts_with(texts, "0")) & (as_floats(pc.binary_length(texts)) > 1)).any())
