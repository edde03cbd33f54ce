"""Columns as Arrow arrays, for Parquet files. pyarrow's own conversions import pandas, which is slow."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bayescli.dataset.readers.arrow import string_array
from bayescli.language.values import Value, labels
from bayescli.outputs.csv_table import CsvColumn

# What text may be, from the narrowest. A leading zero or a very long number marks an identifier.
_WHOLE = r"-?(0|[1-9][0-9]{0,17})"
_PATTERNS = {
    pa.int64(): _WHOLE,
    pa.float64(): r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    pa.bool_(): "TRUE|FALSE|True|False|true|false",
    pa.date32(): "[0-9]{4}-[0-9]{2}-[0-9]{2}",
    pa.timestamp("us"): "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+)?",
}
TEXT_MEANINGS = tuple(_PATTERNS)
_SAFE_IN_CSV = r"^([-+]?[0-9][0-9.]*([eE][-+]?[0-9]+)?|[A-Za-z0-9][A-Za-z0-9 _.:/-]*|)$"


def write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table)


def arrow_table(columns: Sequence[tuple[str, CsvColumn | pa.ChunkedArray]]) -> pa.Table:
    arrays = [own if isinstance(own, pa.Array | pa.ChunkedArray) else arrow_array(own) for _, own in columns]
    return pa.Table.from_arrays(arrays, [name.encode(errors="replace").decode() for name, _ in columns])


def arrow_array(column: CsvColumn) -> pa.Array:
    """NaN and None become null."""
    if isinstance(column, np.ndarray):
        valid = pa.py_buffer(np.packbits(~np.isnan(column), bitorder="little"))
        values = pa.py_buffer(np.ascontiguousarray(column))
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [valid, values])
    if not isinstance(column, Value):
        column = labels(column)
    if column.kind == "label":
        levels = string_array([level.encode(errors="replace").decode() for level in column.levels])
        return levels.take(arrow_array(column.numbers).cast(pa.int64()))
    if column.kind == "date":
        return arrow_array(np.rint(column.numbers * 864e5)).cast(pa.int64()).cast(pa.timestamp("ms"))
    return arrow_array(column.numbers).cast(pa.bool_() if column.kind == "logical" else pa.float64())


def possible_meanings(
    texts: pa.ChunkedArray, so_far: Sequence[pa.DataType], na: Sequence[str]
) -> list[pa.DataType]:
    """Those types that all these cells can have too."""
    present, found = _without_gaps(texts, na).drop_null(), []
    for kind in so_far:
        if not pc.match_substring_regex(present, f"^({_PATTERNS[kind]})$").false_count:
            with suppress(pa.ArrowInvalid):
                present.cast(kind)
                found.append(kind)
    return found


def as_meant(texts: pa.ChunkedArray, meanings: Sequence[pa.DataType], na: Sequence[str]) -> pa.Array:
    """Among labels, NA may be one."""
    return _without_gaps(texts, na).cast(meanings[0]) if meanings else _without_gaps(texts, ())


def _without_gaps(texts: pa.ChunkedArray, na: Sequence[str]) -> pa.Array:
    whole = texts.combine_chunks()
    is_gap = pc.is_in(whole, value_set=string_array(["", *na]))
    return pc.if_else(is_gap, pa.nulls(len(whole), whole.type), whole)


def csv_column(texts: pa.ChunkedArray) -> CsvColumn:
    """Most columns need no cell to be looked at by itself."""
    if pc.match_substring_regex(whole := texts.combine_chunks(), _SAFE_IN_CSV).false_count:
        return whole.to_pylist()
    return np.array(whole.cast(pa.binary()).to_pylist(), dtype=object)
