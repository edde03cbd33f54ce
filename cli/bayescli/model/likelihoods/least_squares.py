"""A few rows that give the same residual sum of squares as all the rows, whatever the parameters are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.factored_matrix import FactoredMatrix
from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows, equal_rows
from bayescli.terms.base import Design, TermDesign

_ROWS_AT_ONCE, _ROWS_IN_A_PIECE = 4096, 8192
_MOST_FILLED = 500  # columns of a factored design. The work of rotating grows with their square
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
    is_factored = any(_is_factored(own) for design in designs.values() for own in design.values())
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
    if (left := len(first) * len({column.tobytes() for column in indexed}) + rest) >= count:
        return None

    def columns(some: Indices | slice) -> Floats:
        found = [*(own.values[some] for own in kept), *(seen.modelled[some] for seen in rows.outcomes)]
        whole = np.column_stack(found)
        if rows.weights is not None:
            whole *= np.sqrt(rows.weights[some])[:, None]
        return whole

    if not is_factored:
        sources, rotated = _rotated(columns(slice(None)), len(indexed), first, cell)
    elif rest <= _MOST_FILLED and left * stops[-1] <= min(_PRODUCTS_FOR_A_ROW * count, _MOST_DENSE_NUMBERS):
        sources, rotated = _rotated_in_pieces(columns, len(indexed), cell)
    else:
        return None  # the rotated rows are full, and would cost more than looking labels up does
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

    def is_plain(design: TermDesign) -> bool:
        return design.index is None and not _is_factored(design)

    same = (
        n
        for n, other in enumerate(kept)
        if other is own or (is_plain(own) and is_plain(other) and np.array_equal(own.values, other.values))
    )
    return next(same, None)


def _is_factored(design: TermDesign) -> bool:
    return isinstance(design.values, FactoredMatrix)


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


def _rotated_in_pieces(
    columns: Callable[[Indices], Floats], indexed: int, cell: Indices
) -> tuple[Indices, Floats]:
    """As `_rotated`, with only some rows in full at a time. What is left of them joins the next."""
    order, done = np.argsort(cell, kind="stable"), []
    sources, rotated = order[:0], None
    for start in range(0, len(order), _ROWS_IN_A_PIECE):
        some = order[start : start + _ROWS_IN_A_PIECE]
        sources, new = np.concatenate([sources, some]), columns(some)
        new = new if rotated is None else np.vstack([rotated, new])
        places, rotated = _rotated(new, indexed, *equal_rows([cell[sources]], len(sources)))
        sources = sources[places]
        # A row that looks up an earlier cell than this piece's last can take in no more.
        is_final = rotated[:, :indexed].any(axis=1) & (cell[sources] < cell[some[-1]])
        done.append((sources[is_final], rotated[is_final]))
        sources, rotated = sources[~is_final], rotated[~is_final]
    all_sources, all_rotated = zip(*done, (sources, rotated), strict=True)
    return np.concatenate(all_sources), np.vstack(all_rotated)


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
