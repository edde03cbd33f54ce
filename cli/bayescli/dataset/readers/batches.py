"""A long CSV or Parquet file, a batch of rows at a time.

This serves only plain files. Whatever needs a second look raises `NotPlain`, and the file is then read whole.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescli.dataset.readers.arrow import as_floats, as_text_column, as_truths, cells_of, string_array
from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.formats import read_cells
from bayescli.dataset.readers.streams import open_bytes
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value
from bayescli.spec.tables import Source

_SAMPLE_BYTES, _BLOCK_BYTES = 2**15, 2**20
_PLAIN_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_MAY_BE_THOUSANDS, _DECIMALS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$", r"^-?0\.|\.([0-9]{1,2}|[0-9]{4,})$"
_PLAIN_DATE = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+)?)?$"


class NotPlain(Exception):
    pass


@immutable(eq=False)
class Batch:
    """Rows as the file has them. Those of a text file, which has a `separator`, are all text."""

    table: pa.Table
    source_rows: Indices
    separator: str | None = None

    def cells(self, source: Source, like: Mapping[str, Value]) -> Cells:
        """Only the columns in `like` are read. The others keep their names."""
        columns, names = [], [" ".join(name.split()) for name in self.table.column_names]
        for place, name in enumerate(names):
            if name not in like:
                columns.append(Column(name, Value(np.full(len(self.table), np.nan))))
            elif self.separator:
                columns.append(
                    _text_column(name, self.table.column(place), like[name], source, self.separator)
                )
            elif own := cells_of(self.table.select([place]).replace_schema_metadata()).columns:
                columns += own
            else:
                raise NotPlain
        return Cells(columns, self.source_rows, separator=self.separator)


def batches(source: Source, is_parquet: bool, rows: int) -> Iterator[Batch]:
    """All but the last have just so many rows."""
    assert source.path
    waiting: list[Batch] = []
    with _failing_as_not_plain():
        for batch in _of_parquet(source.path, rows) if is_parquet else _of_text(source.path, source):
            waiting.append(batch)
            while sum(len(each.table) for each in waiting) >= rows:
                whole = _joined(waiting)
                yield replace(whole, table=whole.table[:rows], source_rows=whole.source_rows[:rows])
                waiting = [replace(whole, table=whole.table[rows:], source_rows=whole.source_rows[rows:])]
        if any(len(each.table) for each in waiting):
            yield _joined(waiting)


@contextmanager
def _failing_as_not_plain() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, ValueError, Unreadable, UserError):
        raise NotPlain from None


def _joined(parts: list[Batch]) -> Batch:
    table = pa.concat_tables(each.table for each in parts)
    return Batch(table, np.concatenate([each.source_rows for each in parts]), parts[0].separator)


def _of_parquet(path: Path, rows: int) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        if file.metadata.num_rows <= rows or any(isinstance(each, dict) and each["name"] for each in indexes):
            raise NotPlain  # pandas keeps an evenly spaced index in the metadata alone
        done = 0
        for batch in file.iter_batches(rows, use_threads=False):
            yield Batch(pa.Table.from_batches([batch]), np.arange(done, done := done + len(batch)) + 1)


def _of_text(path: Path, source: Source) -> Iterator[Batch]:
    import pyarrow.csv

    names, separator = _layout(path, source)
    keys, done = [str(place) for place in range(len(names))], 0
    with open_bytes(path) as file:
        blocks = pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=keys, skip_rows=1, block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
        for block in blocks:
            filled = None
            for texts in block.columns:
                # A stray quote swallows rows, and pyarrow cannot pass over padding before a quote.
                if _has(texts, '\n|^ +"'):
                    raise NotPlain
                own = pc.match_substring_regex(texts, r"\S")
                filled = own if filled is None else pc.or_(filled, own)
            numbers = np.arange(done, done := done + len(block))[as_truths(filled)] + 1
            yield Batch(
                pa.Table.from_batches([block.filter(filled)]).rename_columns(names), numbers, separator
            )


def _layout(path: Path, source: Source) -> tuple[list[str], str]:
    """The names and the separator, as the usual reader finds them in the first lines."""
    with open_bytes(path) as file:
        start = file.read(_SAMPLE_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        (sample := Path(folder, "sample.csv")).write_bytes(start[: start.rfind(b"\n") + 1])
        cells = read_cells(replace(source, path=sample, sha256=None), lambda header: True)[1]
    names, separator = [column.header for column in cells.columns], cells.separator
    first = start.partition(b"\n")[0].decode("utf-8-sig").rstrip("\r")
    if cells.notes or separator in (None, " ") or first.replace('"', "") != str(separator).join(names):
        raise NotPlain
    return names, str(separator)


def _has(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count)


def _text_column(name: str, texts: pa.ChunkedArray, like: Value, source: Source, separator: str) -> Column:
    """Nothing is taken from a batch that could be read otherwise in the light of the rest."""
    texts = pc.ascii_trim_whitespace(texts.combine_chunks())
    absent = pc.is_in(texts, value_set=string_array(["", *source.missing_words]))
    present = texts.filter(pc.invert(absent))
    mark = source.decimal or ("." if separator == "," else None)
    if like.kind == "number":
        if mark == "," and not pc.match_substring(present, ".").true_count:
            present = pc.replace_substring(present, ",", ".")
        elif mark == "," or (not mark and _has(present, _MAY_BE_THOUSANDS) and not _has(present, _DECIMALS)):
            raise NotPlain
        if pc.match_substring_regex(present, _PLAIN_NUMBER).false_count:
            raise NotPlain
        values = np.full(len(texts), np.nan)
        with _failing_as_not_plain():
            values[~as_truths(absent)] = as_floats(present)
        if (np.abs(values) >= 2**53).any():
            raise NotPlain
        return Column(name, Value(values))
    if "NA" in like.levels or (
        like.kind == "date" and pc.match_substring_regex(present, _PLAIN_DATE).false_count
    ):
        raise NotPlain
    return Column(name, as_text_column(pa.chunked_array([texts])), "written")
