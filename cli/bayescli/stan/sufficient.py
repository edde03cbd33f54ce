"""A few rows that give the same residual sum of squares as all the rows, whatever the parameters are."""

from dataclasses import replace

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Part, PartDesign
from bayescli.model.predictor import Design
from bayescli.model.rows import equal_rows

_ROWS_AT_ONCE = 4096
# In a gradient, a row that looks its groups up costs about as much as this many entries of a matrix.
_PRODUCTS_FOR_A_ROW = 20
_MOST_DENSE_NUMBERS = 20_000_000


def with_dense_crossings(design: Design, parts: tuple[Part, ...]) -> Design:
    """Terms that cross the largest make a cell of nearly every row. Small ones cost less as columns."""
    pairs = [
        (part.effects, inputs.index)
        for part, inputs in zip(parts, design.parts, strict=True)
        if inputs.index is not None
    ]
    if len(pairs) < 2:
        return design
    (largest, finest), rows = max(pairs, key=lambda pair: pair[0].size), len(design.matrix)
    crossing = [
        effects for effects, index in pairs if len(equal_rows([finest, index], rows)[0]) > largest.levels
    ]
    width, cells = (
        sum(effects.size for effects in crossing),
        len(equal_rows([index for _, index in pairs], rows)[0]),
    )
    if (largest.size + width) * width > _PRODUCTS_FOR_A_ROW * cells or rows * width > _MOST_DENSE_NUMBERS:
        return design
    spread = (
        _dense(inputs, part.effects.levels) if part.effects in crossing else inputs
        for part, inputs in zip(parts, design.parts, strict=True)
    )
    return replace(design, parts=tuple(spread))


def _dense(design: PartDesign, levels: int) -> PartDesign:
    values = np.zeros((*design.values.shape, levels))
    values[np.arange(len(values)), :, design.index] = design.values
    return PartDesign(None, values.reshape(len(values), -1))


def sufficient_rows(design: Design, y: Floats, weights: Floats | None) -> tuple[Design, Floats] | None:
    """None if they would not be fewer.

    Rotating rows keeps sums of squares. Rows that share all their groups and monotonic levels, a cell, are
    rotated so that only a few still read those; what is left of all cells becomes one QR factor.
    """
    grouped = [part for part in design.parts if part.index is not None]
    indices = [*design.positions, *(part.index for part in grouped if part.index is not None)]
    first, cell = (
        equal_rows(indices, len(y)) if indices else (np.zeros(1, np.intp), np.zeros(len(y), np.intp))
    )
    indexed = [*design.multipliers, *(column for part in grouped for column in part.values.T)]
    dense = [design.matrix, *(part.values for part in design.parts if part.index is None)]
    different = len({column.tobytes() for column in indexed})
    if len(first) * different + sum(block.shape[1] for block in dense) + 1 >= len(y):
        return None
    columns = np.column_stack([*indexed, *dense, y if design.offset is None else y - design.offset])
    if weights is not None:
        columns *= np.sqrt(weights)[:, None]
    sources, rotated = _rotated(columns, len(indexed), first, cell)
    return _as_design(design, sources, rotated[:, : len(indexed)], rotated[:, len(indexed) : -1]), rotated[
        :, -1
    ]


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


def _as_design(design: Design, sources: Indices, indexed: Floats, dense: Floats) -> Design:
    multipliers, indexed = np.hsplit(indexed, [len(design.multipliers)])
    matrix, dense = np.hsplit(dense, [design.matrix.shape[1]])
    parts = []
    for part in design.parts:
        if part.index is None:
            values, dense = np.hsplit(dense, [part.values.shape[1]])
        else:
            values, indexed = np.hsplit(indexed, [part.values.shape[1]])
        parts.append(PartDesign(None if part.index is None else part.index[sources], values))
    positions = tuple(each[sources] for each in design.positions)
    return Design(matrix, None, positions, tuple(multipliers.T), tuple(parts))
