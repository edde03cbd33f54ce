"""JSON: an array of records, one record on each line, or an object of columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from bayescli.dataset.readers.cells import Cells, Unreadable, plain_columns, record_column
from bayescli.dataset.readers.delimited import SMALL_FILE_CHARACTERS
from bayescli.dataset.readers.sizes import check_shape
from bayescli.dataset.readers.streams import open_text
from bayescli.spec.tables import Source

_BATCH = 500
_VALUE_START = re.compile(r"[^\s\ufeff]")
_REMEDY = 'Write an array of objects, as in [{"x": 1}, {"x": 2}], or one object on each line.'


def read(path: Path, source: Source) -> Cells:
    with open_text(path, source.encoding) as file:
        text = file.read()
    if len(text) > SMALL_FILE_CHARACTERS and text.startswith("{"):
        from bayescli.dataset.readers.arrow import json_lines

        if quickly_read := json_lines(text.encode()):
            return quickly_read
    columns: dict[str, list[Any]] = {}
    records, count = _records(text), 0
    while batch := list(islice(records, _BATCH)):
        if odd := [number for number, record in enumerate(batch, count + 1) if not isinstance(record, dict)]:
            raise Unreadable(f"record {odd[0]} is not an object with named values", _REMEDY)
        names = dict.fromkeys(chain.from_iterable(batch))
        check_shape(count + len(batch), len(columns.keys() | names), is_loose=True)
        columns |= {name: [None] * count for name in names if name not in columns}
        for name, cells in columns.items():
            cells.extend(map(dict.get, batch, repeat(name)))
        count += len(batch)
    return plain_columns(
        [(name, record_column(name, cells, source.decimal)) for name, cells in columns.items()]
    )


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
            value = _unwrapped(value)
        yield from value if isinstance(value, list) else [value]


def _unwrapped(whole: dict[str, Any]) -> Any:
    """The records in a file that is one object, as web services and pandas write it."""
    parts = list(whole.values())
    arrays = [part for part in parts if part and isinstance(part, list)]
    if len(arrays) == 1 and isinstance(arrays[0][0], dict):  # {"count": 2, "data": [{...}, {...}]}
        return arrays[0]
    if not parts or not all(isinstance(part, list | dict) for part in parts):
        return whole
    if all(isinstance(part, dict) for part in parts):
        # Row numbers tell whether the outer keys or the inner ones name the columns.
        rows = dict.fromkeys(chain.from_iterable(parts))
        if all(map(str.isdigit, rows)) != all(map(str.isdigit, whole)):
            by_row = ({name: cells.get(row) for name, cells in whole.items()} for row in rows)
            return parts if all(map(str.isdigit, whole)) else list(by_row)
    elif len(arrays) == len(parts):
        is_split = {"columns", "data"} <= whole.keys() and all(type(row) is list for row in whole["data"])
        names, lines = (whole["columns"], whole["data"]) if is_split else (whole, zip(*parts, strict=True))
        with suppress(ValueError):  # their lengths differ
            if len(set(map(str, names))) == len(names):
                return [dict(zip(map(str, names), line, strict=True)) for line in lines]
    raise Unreadable("it does not show which are its rows and which its columns", _REMEDY)
