"""A column that the model leaves out, and that its far-out residuals line up with."""

from collections.abc import Iterator

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.model import Model

_FAR, _SD_FOR_A_MAD = 3.0, 1.4826
_MOST_VALUES = 30
# The chance of naming any column, if none has to do with the residuals.
_RISK = 0.01
_LEAST_EXPLAINED = 1 / 3  # of the far-out residuals' squares


@immutable
class Omitted:
    """It `needs_factor` if a formula would take its values for amounts."""

    name: str
    needs_factor: bool


def omitted_column(model: Model, dataset: Dataset, rows: Indices, residuals: Floats) -> Omitted | None:
    """The one that explains most. Far-out rows are counted, since their tails would upset a test of means."""
    centred = residuals - np.median(residuals)
    sides = np.sign(centred) * (np.abs(centred) > _FAR * _SD_FOR_A_MAD * np.median(np.abs(centred)))
    if not (far := sides != 0).any():
        return None
    candidates, found = list(_unused(model, dataset, rows)), []
    for name, column, codes in candidates:
        counts = np.bincount(codes)
        rest = centred - (np.bincount(codes, centred) / counts)[codes]
        explained = 1 - (rest[far] ** 2).sum() / (centred[far] ** 2).sum()
        p = 2 * min(_crowding(codes, sides == side) for side in (-1, 1))
        if p * len(candidates) <= _RISK and explained >= _LEAST_EXPLAINED:
            found.append((explained, Omitted(name, not column.is_categorical and len(counts) > 2)))
    return max(found, key=lambda each: each[0])[1] if found else None


def _unused(model: Model, dataset: Dataset, rows: Indices) -> Iterator[tuple[str, Value, Indices]]:
    """Complete columns of few values. One that is derived from an outcome would explain it for nothing."""
    whole = model.whole or model
    outcomes = {*with_sources((name.name for each in whole.outcomes for name in each.raw.names()), dataset)}
    used = {*with_sources(whole.columns, dataset), *dataset.bookkeeping}
    for name, column in model.table.sound_columns.items():
        if name in used or column.kind == "date" or outcomes.intersection(with_sources([name], dataset)):
            continue
        values, codes = np.unique(column.numbers[rows], return_inverse=True)
        if 2 <= len(values) <= _MOST_VALUES and not column.missing.any():
            yield name, column, codes


def _crowding(codes: Indices, marked: np.ndarray) -> float:
    """A bound on the chance that any label, or all but the commonest together, holds so many marked rows.

    It is Chernoff's, which holds for draws without replacement too (Hoeffding 1963).
    """
    if not (total := int(marked.sum())):
        return 1.0
    rows, held = np.bincount(codes), np.bincount(codes, marked)
    usual = rows.argmax()
    rows, held = np.append(rows, len(codes) - rows[usual]), np.append(held, total - held[usual])
    expected = rows * total / len(codes)
    surprise = sum(
        seen * np.log(np.maximum(seen, 1) / due)
        for seen, due in ((held, expected), (rows - held, rows - expected))
    )
    return float(np.exp(-np.max(surprise * (held > expected)))) * len(rows)
