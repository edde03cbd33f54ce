"""A few rows that give the same residual sum of squares as all the rows, whatever the parameters are."""

from dataclasses import replace

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Observed
from bayescli.model.rows import Rows, equal_rows
from bayescli.terms.base import Design, TermDesign

_ROWS_AT_ONCE = 4096
# In a gradient, a row that looks its groups up costs about as much as this many entries of a matrix.
_PRODUCTS_FOR_A_ROW = 20
_MOST_DENSE_NUMBERS = 20_000_000


def sufficient_rows(rows: Rows) -> Rows | None:
    """None if they would not be fewer.

    Rotating rows keeps sums of squares. Rows that share every index, a cell, are rotated so that only a few
    still look anything up; what is left of all cells becomes one QR factor.
    """
    [(key, design)], count, observed = rows.designs.items(), len(rows), rows.observed
    design = _with_dense_crossings(design, count)
    indices = [own.index for own in design.values() if own.index is not None]
    first, cell = equal_rows(indices, count) if indices else (np.zeros(1, np.intp), np.zeros(count, np.intp))
    terms = sorted(design, key=lambda term: design[term].index is None)
    stops = np.cumsum([design[term].values.shape[1] for term in terms])
    indexed = [column for term in terms[: len(indices)] for column in design[term].values.T]
    if len(first) * len({column.tobytes() for column in indexed}) + stops[-1] - len(indexed) + 1 >= count:
        return None
    columns = np.column_stack([*(design[term].values for term in terms), observed.modelled])
    if observed.weights is not None:
        columns *= np.sqrt(observed.weights)[:, None]
    sources, rotated = _rotated(columns, len(indexed), first, cell)
    values, y = dict(zip(terms, np.hsplit(rotated, stops), strict=False)), rotated[:, -1]
    fewer = Design({term: replace(own.take(sources), values=values[term]) for term, own in design.items()})
    return Rows({key: fewer}, {}, (Observed(y, y),), False)


def _with_dense_crossings(design: Design, rows: int) -> Design:
    """Terms that cross the largest make a cell of nearly every row. Small ones cost less as columns."""
    found = [(t, e, d.index) for t, d in design.items() if (e := t.gaussian_block()) and d.index is not None]
    if len(found) < 2:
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
