"""Parquet, Feather and JSON Lines."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from pyarrow import types

from bayescli.dataset.readers.arrow_arrays import as_floats, as_text_column
from bayescli.dataset.readers.cells import Cells, Column, Unreadable, plain_columns
from bayescli.dataset.readers.compression import open_text
from bayescli.language.values import Value
from bayescli.spec.tables import Source

_PANDAS_ROW_NAMES = "__index_level_0__"
_TICKS_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_parquet(path: Path, source: Source) -> Cells:
    import pyarrow.parquet

    return _cells(pyarrow.parquet.ParquetFile(path, pre_buffer=False).read())


def read_feather(path: Path, source: Source) -> Cells:
    import pyarrow.feather

    return _cells(pyarrow.feather.read_table(str(path)))


def read_json_lines(path: Path, source: Source) -> Cells:
    import pyarrow.json

    with open_text(path, source.encoding) as file:
        content = file.read().encode()
    try:
        return _cells(pyarrow.json.read_json(pa.BufferReader(content)))
    except pa.ArrowInvalid as error:
        remedy = (
            "Write one JSON object on each line, with one type for each key and null for a missing value."
        )
        raise Unreadable(str(error), remedy) from None


def _cells(table: pa.Table) -> Cells:
    names = ["" if name == _PANDAS_ROW_NAMES else name for name in table.column_names]
    found = [(name, _column(name, chunks)) for name, chunks in zip(names, table.columns, strict=True)]
    return plain_columns(sorted(found, key=lambda pair: pair[0] != ""))  # row names come first


def _column(name: str, chunks: pa.ChunkedArray) -> Column | None:
    kind = chunks.type
    if (
        types.is_string(kind)
        or types.is_large_string(kind)
        or types.is_string_view(kind)
        or types.is_time(kind)
    ):
        return Column(name, as_text_column(chunks), "string")
    array = chunks.combine_chunks()
    if types.is_dictionary(kind):
        levels = tuple(map(str, array.dictionary.to_pylist()))
        return Column(name, Value(as_floats(array.indices), "label", levels, "file"))
    if types.is_date(kind):
        return Column(name, Value(as_floats(array.cast(pa.date32()).cast(pa.int32())), "date"))
    if types.is_timestamp(kind) or types.is_duration(kind):
        seconds = as_floats(array.cast(pa.int64())) / _TICKS_IN_A_SECOND[kind.unit]
        return Column(name, Value(seconds / 86_400, "date") if types.is_timestamp(kind) else Value(seconds))
    if types.is_boolean(kind):
        return Column(name, Value(as_floats(array), "logical"))
    if types.is_decimal(kind) or types.is_float32(kind):
        # By way of text, so that 0.1 is the same 0.1 as in a filter.
        array = array.cast(pa.string())
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind)):
        return None
    column = Column(name, Value(as_floats(array)))
    if not types.is_floating(kind) and (abs(column.value.numbers) >= 2**53).any():
        return replace(column, value=as_text_column(chunks), form="written")
    return column
