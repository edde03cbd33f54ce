"""What an expression evaluates to, and what a table's column holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescli.immutable import immutable

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Kind = Literal["number", "logical", "label", "date"]


@immutable(eq=False)
class Value:
    """An array with a meaning. Rows run along the last axis, and NaN is missing.

    `numbers` holds 0 or 1 for a logical, the position in `levels` for a label, and days since 1970 for a
    date. `order` says where the order of the levels came from: "declared" levels stay even with no rows.
    `coding` pairs a file's value labels with the numbers that they stand for.
    """

    numbers: Floats
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    order: Literal["sorted", "file", "declared"] = "sorted"
    coding: tuple[tuple[str, float], ...] = ()

    @property
    def missing(self) -> Mask:
        return np.isnan(self.numbers)

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("label", "logical")

    @property
    def codes(self) -> Indices:
        """Each row's position in `levels`, or -1 where it is missing."""
        return np.where(self.missing, -1, self.numbers).astype(np.intp)

    def canonical_bytes(self) -> memoryview:
        """Of its numbers, for a hash. Zero and NaN each have several bit patterns, and here only one."""
        return np.where(self.missing, np.nan, self.numbers + 0.0).astype("<f8", copy=False).data

    def take(self, rows: Any) -> "Value":
        return replace(self, numbers=self.numbers[..., rows])

    def as_labels(self) -> "Value":
        """As R's factor(): one level for each distinct value, in order."""
        if self.kind == "label":
            return self
        distinct = np.unique(self.numbers[~self.missing])
        # Numbers that print alike are one level.
        names = [self._name_of(number) for number in distinct]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        lookup = np.array([places[name] for name in names] + [np.nan])
        return Value(lookup[np.searchsorted(distinct, self.numbers)], "label", tuple(places), "file")

    def relevelled(self, levels: Sequence[str]) -> "Value":
        """The same labels, coded by other levels. A label that is not among them becomes missing."""
        labelled = self.as_labels()
        places = {level: place for place, level in enumerate(levels)}
        lookup = np.array([places.get(level, np.nan) for level in labelled.levels] + [np.nan])
        return Value(lookup[labelled.codes], "label", tuple(levels), labelled.order, self.coding)

    def in_listing_order(self) -> "Value":
        """Labels that the fit never saw are coded after the others. An order of A to Z takes them in."""
        is_alphabetical = self.kind == "label" and self.order == "sorted"
        return self.relevelled(sorted(self.levels)) if is_alphabetical else self

    def without_empty_levels(self) -> "Value":
        if self.kind != "label" or self.order == "declared":
            return self
        counts = np.bincount(self.codes.ravel() + 1, minlength=len(self.levels) + 1)[1:]
        if counts.all():
            return self
        levels = tuple(self.levels[place] for place in np.flatnonzero(counts).tolist())
        return replace(self, numbers=np.append(np.cumsum(counts > 0) - 1, np.nan)[self.codes], levels=levels)

    def texts(self) -> list[str | None]:
        """Each row as a person would write it; None where it is missing."""
        labelled = self.as_labels()
        names = [*labelled.levels, None]
        return [names[code] for code in labelled.codes.ravel().tolist()]

    def _name_of(self, number: float) -> str:
        if self.kind == "logical":
            return "TRUE" if number else "FALSE"
        if self.kind == "date":
            moment = np.datetime64(round(number * 86_400), "s")
            return str(moment).removesuffix("T00:00:00").replace("T", " ")
        return number_text(number)


def number_text(number: float) -> str:
    return str(int(number)) if abs(number) < 2**53 and number == int(number) else f"{number:.15g}"


def numbers(values: ArrayLike) -> Value:
    return Value(np.asarray(values, dtype=np.float64))


def logical(truths: ArrayLike, missing: ArrayLike = False) -> Value:
    return Value(np.where(missing, np.nan, np.asarray(truths, dtype=np.float64)), "logical")


def labels(texts: Sequence[str | None]) -> Value:
    """Labels whose levels are in code point order."""
    levels = sorted({text for text in texts if text is not None})
    places: dict[str | None, float] = {level: place for place, level in enumerate(levels)}
    return Value(np.array([places.get(text, np.nan) for text in texts], dtype=float), "label", tuple(levels))
