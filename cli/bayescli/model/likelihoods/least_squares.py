"""A few rows that give the same residual sum of squares as all the rows, whatever the parameters are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.factored_matrix import FactoredMatrix
from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows, equal_rows
from bayescli.terms.base import Design, TermDesign

_ROWS_AT_ONCE = 4096
# In a gradient, a row that looks its groups up costs about as much as this many entries of a matrix.
_PRODUCTS_FOR_A_ROW = 20
_MOST_DENSE_NUMBERS = 20_000_000


def is_sum_of_squares(outcomes: Sequence[Outcome], rows: Rows) -> bool:
    """Whether the log-likelihood reads the rows only through the squares and products of their residuals."""
    if any(seen.is_censored_or_truncated or "se" in seen.known for seen in rows.outcomes):
        return False
    means = [key for outcome in outcomes for key in outcome.mean_keys]
    return all(outcome.family.least_squares for outcome in outcomes) and list(rows.designs) == means


def sufficient_rows(rows: Rows) -> Rows | None:
    """None if they would not be fewer.

    Rotating rows keeps sums of squares and products. Rows that share every index, a cell, are rotated so that
    only a few still look anything up; what is left of all cells becomes one QR factor.
    """
    count, designs = len(rows), rows.designs
    if any(isinstance(own.values, FactoredMatrix) for design in designs.values() for own in design.values()):
        return None  # rotating would fill it
    if len(designs) == 1:
        designs = {key: _with_dense_crossings(design, count) for key, design in designs.items()}
    parts = sorted(
        (own for design in designs.values() for own in design.values()), key=lambda own: own.index is None
    )
    indices = [index for own in parts for index in own.indices()]
    first, cell = equal_rows(indices, count) if indices else (np.zeros(1, np.intp), np.zeros(count, np.intp))
    # Outcomes with the same predictors need their columns only once.
    kept = [own for own in parts if own.index is not None]
    for own in parts[len(kept) :]:
        kept += [own] * (_twin(own, kept) is None)
    stops = np.cumsum([own.values.shape[1] for own in kept])
    indexed = [column for own in kept if own.indices() for column in own.values.T]
    rest = stops[-1] - len(indexed) + len(rows.outcomes)
    if len(first) * len({column.tobytes() for column in indexed}) + rest >= count:
        return None
    columns = np.column_stack([*(own.values for own in kept), *(seen.modelled for seen in rows.outcomes)])
    if rows.weights is not None:
        columns *= np.sqrt(rows.weights)[:, None]
    sources, rotated = _rotated(columns, len(indexed), first, cell)
    *values, outcomes = np.hsplit(rotated, stops)
    fewer = {
        key: Design(
            {t: replace(own.take(sources), values=values[_twin(own, kept)]) for t, own in design.items()}
        )
        for key, design in designs.items()
    }
    return Rows(fewer, {}, tuple(Observed(y, y) for y in outcomes.T), False)


def _twin(own: TermDesign, kept: list[TermDesign]) -> Any:
    """Its place among `kept`, or that of one with the same columns and no index either; or else None."""
    same = (
        n
        for n, other in enumerate(kept)
        if other is own or (own.index is other.index is None and np.array_equal(own.values, other.values))
    )
    return next(same, None)


def _with_dense_crossings(design: Design, rows: int) -> Design:
    """Terms that cross the largest make a cell of nearly every row. Small ones cost less as columns."""
    found = [(t, e, d.index) for t, d in design.items() if (e := t.gaussian_block()) and d.index is not None]
    if len(found) < 2 or any(index.ndim > 1 or effects.basis is not None for _, effects, index in found):
        return design
    _, largest, finest = max(found, key=lambda each: each[1].size)
    crossing = [each for each in found if len(equal_rows([finest, each[2]], rows)[0]) > largest.levels]
    width = sum(effects.size for _, effects, _ in crossing)
    cells = len(equal_rows([index for _, _, index in found], rows)[0])
    if (largest.size + width) * width > _PRODUCTS_FOR_A_ROW * cells or rows * width > _MOST_DENSE_NUMBERS:
        return design
    dense = Design(design)
    for term, effects, index in crossing:
        values = np.zeros((*design[term].values.shape, effects.levels))
        values[np.arange(rows), :, index] = design[term].values
        dense[term] = TermDesign(values.reshape(rows, -1))
    return dense


def _rotated(columns: Floats, indexed: int, first: Indices, cell: Indices) -> tuple[Indices, Floats]:
    """For each new row, an old row of its cell; and the new rows. Gram-Schmidt, in all cells at once."""
    sources, rows = [], []
    sizes = [np.sqrt(np.bincount(cell, column**2)) for column in columns.T[:indexed]]
    for place, size in enumerate(sizes):
        norms = np.sqrt(np.bincount(cell, columns[:, place] ** 2))
        kept = norms > 1e-13 * size
        direction = columns[:, place] / np.where(kept, norms, np.inf)[cell]
        along = np.column_stack([np.bincount(cell, direction * column) for column in columns.T])
        columns -= direction[:, None] * along[cell]
        sources.append(first[kept])
        rows.append(along[kept])
    rest = columns[:, indexed:]
    step = max(_ROWS_AT_ONCE, 4 * rest.shape[1])
    factors = [np.linalg.qr(rest[start : start + step], mode="r") for start in range(0, len(rest), step)]
    triangle = np.linalg.qr(np.vstack(factors), mode="r")
    sources.append(np.zeros(len(triangle), np.intp))
    return np.concatenate(sources), np.vstack([*rows, np.pad(triangle, ((0, 0), (indexed, 0)))])
