"""Columns of text, held as labels so that each distinct cell is looked at only once."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.language.values import Kind, Value

_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\ufeff\u200b")


def text_column(cells: Iterable[str | None]) -> Value:
    """Labels exactly as written, in order of appearance."""
    cells = list(cells)
    levels = tuple(cell for cell in dict.fromkeys(cells) if cell is not None)
    places: dict[str | None, float] = {level: place for place, level in enumerate(levels)}
    places[None] = np.nan
    return Value(np.fromiter(map(places.__getitem__, cells), float, len(cells)), "label", levels)


def tidy(text: str) -> str:
    """Without what cannot be seen: padding, no-break spaces, and the two ways to store an accent."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_UNSEEN))
    return text.strip()


def tidied(column: Value, na: Collection[str]) -> Value:
    """Without padding, and missing where the cell is empty or one of `na`."""
    return renamed(column, [text if text and text not in na else None for text in map(tidy, column.levels)])


def renamed(column: Value, names: Sequence[str | None]) -> Value:
    """Each level under its new name. Equal names merge, and None is missing."""
    if column.order != "sorted" and tuple(names) == column.levels:
        return column
    places: dict[Any, float] = dict.fromkeys(names, np.nan)
    places.pop(None, None)
    levels = tuple(sorted(places) if column.order == "sorted" else places)
    places.update(zip(levels, range(len(levels)), strict=True))
    return replace(column, numbers=looked_up(column, [*map(places.get, names)]).numbers, levels=levels)


def looked_up(column: Value, meanings: Sequence[float | None], kind: Kind = "number") -> Value:
    """Each row replaced by what its level means."""
    return Value(np.array([*meanings, None], dtype=float)[column.codes], kind)
