"""Feather, and Arrow to NumPy: pyarrow's own conversions import pandas, which is slow."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import types

from bayescli.dataset.readers.cells import Cells, Column, moments, plain_columns
from bayescli.dataset.readers.sizes import check_shape
from bayescli.dataset.texts import looked_up, renamed
from bayescli.language.values import Floats, Mask, Value
from bayescli.spec.tables import Source

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_PANDAS_ROW_NAMES = "__index_level_0__"
_TICKS_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read(path: Path, source: Source) -> Cells:
    import pyarrow.feather

    # One column tells the length. The format's first version is not opened so, but is never compressed.
    with suppress(pa.ArrowInvalid), pa.OSFile(str(path)) as file:
        rows, columns = 0, len(pa.ipc.open_file(file).schema)
        first = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
        for number in range(first.num_record_batches):
            check_shape(rows := rows + first.get_batch(number).num_rows, columns)
    return cells_of(pyarrow.feather.read_table(str(path)))


def json_lines(content: bytes) -> Cells | None:
    """None unless these are records whose every value pyarrow reads as it is written."""
    import pyarrow.json

    try:
        # Dates stay text, as pyarrow would move them to UTC. The first lines show which columns have them.
        start = pyarrow.json.read_json(pa.BufferReader(content[: content.find(b"\n", 100_000) + 1])).schema
        check_shape(content.count(b"\n"), len(start), is_loose=True)
        schema = pa.schema([(each.name, _widest(each.type)) for each in start])
        # Names that only come later could be any number, so they are left to the general reader.
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(content), parse_options=options)
    except pa.ArrowException:
        return None
    cells = cells_of(table)
    is_changed = (c.value.kind == "date" or (abs(c.value.numbers) >= 2**53).any() for c in cells.columns)
    return None if len(table) < 2 or any(is_changed) else cells


def _widest(kind: pa.DataType) -> pa.DataType:
    return pa.string() if types.is_timestamp(kind) else pa.float64() if types.is_integer(kind) else kind


def cells_of(table: pa.Table, texts: Collection[str] = ()) -> Cells:
    """The columns named in `texts` hold plain text, even if they come coded as a factor does."""
    names = ["" if name == _PANDAS_ROW_NAMES else name for name in table.column_names]
    found = [
        (name, arrow_column(name, chunks, stored in texts))
        for name, stored, chunks in zip(names, table.column_names, table.columns, strict=True)
    ]
    # pandas keeps an index of evenly spaced numbers in the metadata alone.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None:
            name, steps = str(index["name"]), range(index["start"], index["stop"], index["step"])
            if name not in names and len(steps) == len(table):
                found.insert(0, (name, Column(name, Value(np.array(steps, dtype=float)))))
    return plain_columns(sorted(found, key=lambda pair: pair[0] != ""))  # row names come first


def arrow_column(name: str, chunks: pa.ChunkedArray, is_text: bool = False) -> Column | None:
    kind = chunks.type
    if kind in TEXT_TYPES or types.is_time(kind):
        return Column(name, as_text_column(chunks), "string")
    if types.is_dictionary(kind):
        # Chunk by chunk, as Arrow cannot combine dictionaries that hold a null.
        parts = [
            renamed(
                Value(as_floats(chunk.indices), "label", order="file"),
                [None if level is None else str(level) for level in chunk.dictionary.to_pylist()],
            )
            for chunk in chunks.chunks
        ]
        levels = tuple(dict.fromkeys(level for part in parts for level in part.levels))
        places = {level: place for place, level in enumerate(levels)}
        recoded = (looked_up(part, [places[level] for level in part.levels]).numbers for part in parts)
        codes = np.concatenate([np.zeros(0), *recoded])
        if is_text:
            return Column(name, Value(codes, "label", levels).without_empty_levels(), "string")
        return Column(name, Value(codes, "label", levels, "file"))
    array = chunks.combine_chunks()
    if types.is_date(kind):
        return Column(name, Value(as_floats(array.cast(pa.date32()).cast(pa.int32())), "date"))
    if types.is_timestamp(kind) or types.is_duration(kind):
        seconds = as_floats(array.cast(pa.int64())) / _TICKS_IN_A_SECOND[kind.unit]
        return moments(name, seconds, kind.tz) if types.is_timestamp(kind) else Column(name, Value(seconds))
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


def as_truths(array: pa.Array) -> Mask:
    return np.from_dlpack(array.cast(pa.uint8())).astype(bool)


def as_floats(array: pa.Array) -> Floats:
    """Nulls become NaN."""
    present = np.from_dlpack(array.drop_null().cast(pa.float64(), safe=False))
    if not array.null_count:
        return present.astype(np.float64)
    floats = np.full(len(array), np.nan)
    floats[as_truths(array.is_valid())] = present
    return floats


def as_text_column(texts: pa.ChunkedArray) -> Value:
    encoded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return Value(as_floats(encoded.indices), "label", tuple(encoded.dictionary.to_pylist()))


def string_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)
