"""JSON: an array of records, or one record on each line."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from bayescli.dataset.readers.cells import Cells, Column, Unreadable, column_of, plain_columns
from bayescli.dataset.readers.streams import open_text
from bayescli.dataset.texts import text_column
from bayescli.spec.tables import Source

_BATCH = 500
_VALUE_START = re.compile(r"[^\s\ufeff]")
_REMEDY = 'Write an array of objects, as in [{"x": 1}, {"x": 2}], or one object on each line.'


def read(path: Path, source: Source) -> Cells:
    with open_text(path, source.encoding) as file:
        text = file.read()
    columns: dict[str, list[Any]] = {}
    records, count = _records(text), 0
    while batch := list(islice(records, _BATCH)):
        if odd := [number for number, record in enumerate(batch, count + 1) if not isinstance(record, dict)]:
            raise Unreadable(f"record {odd[0]} is not an object with named values", _REMEDY)
        names = dict.fromkeys(chain.from_iterable(batch))
        columns |= {name: [None] * count for name in names if name not in columns}
        for name, cells in columns.items():
            cells.extend(map(dict.get, batch, repeat(name)))
        count += len(batch)
    return plain_columns([(name, _column(name, cells, source)) for name, cells in columns.items()])


def _records(text: str) -> Iterator[Any]:
    decode, end = json.JSONDecoder().raw_decode, 0
    while start := _VALUE_START.search(text, end):
        is_first = not end
        try:
            value, end = decode(text, start.start())
        except json.JSONDecodeError as error:
            raise Unreadable(
                f"it is not JSON at line {error.lineno}, column {error.colno}", _REMEDY
            ) from None
        if is_first and isinstance(value, dict) and not _VALUE_START.search(text, end):
            # Web services wrap the array, as in {"count": 2, "data": [...]}.
            arrays = [item for item in value.values() if item and isinstance(item, list)]
            value = arrays[0] if len(arrays) == 1 and isinstance(arrays[0][0], dict) else value
        yield from value if isinstance(value, list) else [value]


def _column(name: str, cells: list[Any], source: Source) -> Column | None:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        return None
    if kinds == {str}:
        return Column(name, text_column(cells), "string")
    return replace(column_of(name, cells, source.decimal), marks_gaps=True)
