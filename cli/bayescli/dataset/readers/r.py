"""Data frames in .rds and .rda files."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from bayescli.dataset.readers import r_objects
from bayescli.dataset.readers.cells import (
    Cells,
    Column,
    Unreadable,
    moments,
    plain_columns,
    with_value_labels,
)
from bayescli.dataset.readers.sizes import check_shape
from bayescli.dataset.readers.streams import blocks_of, open_bytes
from bayescli.dataset.texts import renamed, text_column
from bayescli.errors import listing, nearest
from bayescli.language.values import Value
from bayescli.spec.tables import Source

_LATIN1_FLAG, _UTF8_FLAG = 1 << 2, 1 << 3
_STORAGES = ("STR", "LGL", "INT", "REAL")


def read(path: Path, source: Source) -> Cells:
    deque(blocks_of(path, is_whole=True), maxlen=0)  # measured before any of it is held
    with open_bytes(path) as file:
        frame = _choose_frame(r_objects.parse(file.read()), source)
    plain = [vector for vector in frame.value if vector.info.type.name in _STORAGES]
    check_shape(min((len(vector.value) for vector in plain), default=0), len(frame.value))
    attributes = _pairs(frame.attributes)
    row_names = attributes.get("row.names")
    names = [name or "" for name in _strings(attributes["names"], source)]
    found = [(name, _column(name, vector, source)) for name, vector in zip(names, frame.value, strict=True)]
    if row_names is not None and row_names.info.type.name == "STR":
        found.insert(0, ("", Column("", text_column(_strings(row_names, source)))))
    return plain_columns(found)


def _choose_frame(top: Any, source: Source) -> Any:
    objects = _pairs(top) if top.info.type.name == "LIST" else {source.object or "": top}
    frames = {name: item for name, item in objects.items() if "data.frame" in _classes(item, source)}
    if not frames:
        raise Unreadable("it holds no data frame", "In R, save the result of as.data.frame().")
    if source.object is None and len(frames) > 1:
        raise Unreadable(f"it holds several data frames: {listing(list(frames))}", "Choose one with object.")
    if source.object is not None and source.object not in frames:
        raise Unreadable(f'it holds no data frame "{source.object}"', nearest(source.object, frames))
    return frames[source.object or next(iter(frames))]


def _pairs(node: Any) -> dict[str, Any]:
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        pairs[symbol.value.value.decode(errors="replace")], node = node.value
    return pairs


def _classes(item: Any, source: Source) -> list[str | None]:
    classes = _pairs(item.attributes).get("class")
    return [] if classes is None else _strings(classes, source)


def _strings(vector: Any, source: Source) -> list[str | None]:
    def decode(string: Any) -> str | None:
        flags = string.info.gp
        marked = "latin-1" if flags & _LATIN1_FLAG else "utf-8" if flags & _UTF8_FLAG else None
        return None if string.value is None else string.value.decode(marked or source.encoding or "utf-8")

    keys = list(map(id, vector.value))  # equal strings are mostly one object
    decoded = {key: decode(string) for key, string in dict(zip(keys, vector.value, strict=True)).items()}
    return list(map(decoded.__getitem__, keys))


def _column(name: str, vector: Any, source: Source) -> Column | None:
    storage, attributes, classes = vector.info.type.name, _pairs(vector.attributes), _classes(vector, source)
    is_wide = "dim" in attributes and attributes["dim"].value[0] != len(vector.value)
    if is_wide or storage not in _STORAGES:
        return None
    if storage == "STR":
        declared = set(_strings(attributes["na_values"], source)) if "na_values" in attributes else ()
        strings = (None if string in declared else string for string in _strings(vector, source))
        texts = Column(name, text_column(strings), "string")
        return with_value_labels(texts, _haven_labels(attributes, source))
    if "integer64" in classes:
        integers = vector.value.view(np.int64).tolist()
        return Column(name, text_column(None if n == -(2**63) else str(n) for n in integers), "written")
    numbers = np.ma.getdata(vector.value).astype(float)
    numbers[np.ma.getmaskarray(vector.value) | np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN
    if "factor" in classes:
        levels = _strings(attributes["levels"], source)
        return Column(name, renamed(Value(numbers - 1, "label", order="file"), levels))
    if "Date" in classes:
        return Column(name, Value(numbers, "date"))
    if "POSIXct" in classes:
        zones = _strings(attributes["tzone"], source) if "tzone" in attributes else []
        return moments(name, numbers, next(iter(zones), None))
    # haven keeps the codes that SPSS declares missing, and lists them beside the column.
    if "na_values" in attributes:
        numbers[np.isin(numbers, attributes["na_values"].value)] = np.nan
    if "na_range" in attributes:
        low, high = attributes["na_range"].value
        numbers[(low <= numbers) & (numbers <= high)] = np.nan
    column = Column(name, Value(numbers, "logical" if storage == "LGL" else "number"))
    return with_value_labels(column, _haven_labels(attributes, source))


def _haven_labels(attributes: dict[str, Any], source: Source) -> dict[Any, str]:
    """The value labels that a column keeps when R has read it from Stata, SPSS or SAS."""
    codes = attributes.get("labels")
    names = codes and _pairs(codes.attributes).get("names")
    if not codes or not names:
        return {}
    values = _strings(codes, source) if codes.info.type.name == "STR" else codes.value.tolist()
    return {code: name or "" for code, name in zip(values, _strings(names, source), strict=True)}
