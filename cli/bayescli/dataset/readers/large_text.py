"""Large delimited files, through pyarrow. Plain numbers are converted block by block, to save memory."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayescli.dataset.numerals import marks_shown
from bayescli.dataset.readers.arrow_arrays import as_floats, as_text_column, as_truths, string_array
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.readers.compression import compression_of
from bayescli.dataset.readers.delimited import open_text
from bayescli.language.values import Floats, Value
from bayescli.spec.tables import Source

_BLOCK_BYTES = 1 << 20
_CELLS_POLLED = 200


@dataclass(frozen=True)
class Layout:
    separator: str
    lines_skipped: int
    headers: Sequence[str]
    notes: tuple[str, ...]


@dataclass
class _Numbers:
    """A column for as long as it holds nothing but plain numbers with one decimal mark."""

    mark: str | None
    blocks: list[Floats] = field(default_factory=list)
    polled: list[str] = field(default_factory=list)

    def add(self, texts: pa.Array, na: pa.Array) -> bool:
        absent = pc.is_in(texts, value_set=na)
        present = texts.filter(pc.invert(absent)) if absent.true_count else texts
        numbers = self._convert(present)
        if numbers is None or not (np.abs(numbers) < 2**53).all():
            return False
        is_whole = (numbers == np.floor(numbers)).all()
        if is_whole and (as_truths(pc.starts_with(present, "0")) & (numbers != 0)).any():
            return False
        if not is_whole and not self.polled:
            self.polled = present.unique()[:_CELLS_POLLED].to_pylist()
        self.blocks.append(np.full(len(texts), np.nan))
        self.blocks[-1][~as_truths(absent)] = numbers
        return True

    def _convert(self, texts: pa.Array) -> Floats | None:
        if self.mark != "." and pc.match_substring(texts, ",").true_count:
            self.mark = ","
        if self.mark != "." and pc.match_substring(texts, ".").true_count:
            if self.mark:
                return None
            self.mark = "."
        try:
            pointed = pc.replace_substring(texts, ",", ".") if self.mark == "," else texts
            return as_floats(
                pc.ascii_trim_whitespace(pointed) if texts[:1].to_pylist()[0][0] == " " else pointed
            )
        except (pa.ArrowInvalid, IndexError):
            return None if len(texts) else np.empty(0)


def read(path: Path, source: Source, layout: Layout, verbatim: bool) -> Cells | None:
    """None if the rows are uneven or the file ends oddly: the general reader then mends or explains it."""
    try:
        with _as_plain_utf8(path, source) as plain:
            return _read(plain, source, layout, verbatim)
    except pa.ArrowInvalid:
        return None


def _read(path: Path, source: Source, layout: Layout, verbatim: bool) -> Cells | None:
    keys = [str(place) for place in range(len(layout.headers))]
    first_mark = source.decimal or ("." if layout.separator == "," else None)
    numeric = {} if verbatim else {key: _Numbers(first_mark) for key in keys}
    na = string_array(["", *(("NA",) if source.na is None else source.na)])
    counts = []
    for block in _blocks(path, layout, keys):
        counts.append(sum(as_floats(pc.binary_length(texts)) > 0 for texts in block.columns))
        numeric = {key: column for key, column in numeric.items() if column.add(block[key], na)}
    filled = np.concatenate([np.zeros(0), *counts])
    kept = np.flatnonzero(filled)
    if not kept.size or filled[kept[-1]] == 1:
        return None
    marks = marks_shown(column.polled for column in numeric.values())
    in_doubt = [key for key, c in numeric.items() if c.polled and not marks_shown([c.polled])]
    for key in in_doubt:
        if not source.decimal and marks != {numeric[key].mark}:
            del numeric[key]
    texts = _read_texts(path, layout, [key for key in keys if key not in numeric])
    if texts is None:
        return None
    columns = [
        Column(header, texts.pop(key).take(kept), "written")
        if key in texts
        else Column(header, Value(np.concatenate(numeric.pop(key).blocks)[kept]))
        for key, header in zip(keys, layout.headers, strict=True)
    ]
    pa.default_memory_pool().release_unused()
    return Cells(columns, kept + 1, layout.notes, layout.separator, marks)


def _read_texts(path: Path, layout: Layout, keys: list[str]) -> dict[str, Value] | None:
    if not keys:
        return {}
    table = pa.Table.from_batches(list(_blocks(path, layout, keys)))
    texts = {key: as_text_column(table[key]) for key in keys}
    # pyarrow lets a quote that is never closed swallow the rest of the file.
    return None if any("\n" in table[key][-1].as_py() for key in keys) else texts


def _blocks(path: Path, layout: Layout, keys: list[str]) -> Any:
    names = [str(place) for place in range(len(layout.headers))]
    return pyarrow.csv.open_csv(
        pa.OSFile(str(path)),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.lines_skipped, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), include_columns=keys),
    )


@contextmanager
def _as_plain_utf8(path: Path, source: Source) -> Iterator[Path]:
    if not source.encoding and not compression_of(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "table.csv")
        with open_text(path, source) as text, plain.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy)
        yield plain
