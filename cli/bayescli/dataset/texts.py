"""Columns of text, held as labels so that each distinct cell is looked at only once."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayescli.language.values import Kind, Value


def text_column(cells: Iterable[str | None]) -> Value:
    """Labels exactly as written, in order of appearance."""
    places: dict[str, int] = {}
    codes = [np.nan if cell is None else places.setdefault(cell, len(places)) for cell in cells]
    return Value(np.array(codes, dtype=float), "label", tuple(places))


def tidy(text: str) -> str:
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())


def tidied(column: Value, na: Collection[str]) -> Value:
    """Without padding, and missing where the cell is empty or one of `na`."""
    return renamed(column, [text if text and text not in na else None for text in map(tidy, column.levels)])


def renamed(column: Value, names: Sequence[str | None]) -> Value:
    """Each level under its new name. Equal names merge, and None is missing."""
    if column.order != "sorted" and tuple(names) == column.levels:
        return column
    distinct = dict.fromkeys(name for name in names if name is not None)
    levels = tuple(sorted(distinct) if column.order == "sorted" else distinct)
    places: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
    return replace(column, numbers=looked_up(column, [places.get(n) for n in names]).numbers, levels=levels)


def looked_up(column: Value, meanings: Sequence[float | None], kind: Kind = "number") -> Value:
    """Each row replaced by what its level means."""
    return Value(np.array([*meanings, None], dtype=float)[column.codes], kind)
