"""Tails in Stan as a series, summed for all the rows at once.

Stan's distribution functions take one row at a time, and cost several times what a whole series does. So
they are called only for the rows where the series has not kept its digits.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from bayescli.families.stan_rows import StanRows
from bayescli.language.stan import Code, Operand, apply, code

Ratio = Callable[[Code], Code]  # of term k to term k - 1, from k = 1

_TERMS = 56
_FEWEST_ROWS = 16  # fewer do not repay the time that its steps take to compile
# Every step is kept for the gradient, so past this many the memory outweighs the gain.
_MOST_STEPS = 500_000
_CONVERGED, _LEAST_DIFFERENCE, _LEAST_LOG = 1e-11, 1e-4, -650


def series_tail(
    rows: StanRows, log_first: Code, ratio: Ratio, base: Operand, factor: Operand, by_row: str
) -> Code:
    """`base` plus `factor` times an endless series of positive terms. `by_row` gives the tail in row `n`."""
    if not _FEWEST_ROWS <= len(rows.y) <= _MOST_STEPS // _TERMS:
        return rows.each("chance", by_row)
    log_first = rows.local("log_first", log_first)
    total, last = _summed(rows, log_first, ratio, _TERMS)
    tail = rows.local("by_series", code(base) + code(factor) * total)
    unfinished = apply("abs", code(factor)) * last - _CONVERGED * tail, last - _CONVERGED * total
    return mended(rows, tail, base, by_row, *unfinished, _LEAST_LOG - log_first)


def count_tail(rows: StanRows, y: Code, upper: bool, log_zero: Code, ratio: Ratio, by_row: str) -> Code:
    """From the probabilities of the counts up to `y`, which is data."""
    limits = rows.builder.data[y.text]
    reached = limits[limits <= min(_TERMS, _MOST_STEPS // len(limits))]
    if 2 * len(reached) < len(limits):
        return rows.each("chance", by_row)
    log_zero, terms = rows.local("log_zero", log_zero), int(reached.max())

    def up_to_limit(k: Code) -> Code:
        return ratio(k) if (limits >= terms).all() else ratio(k) * apply("fmin", apply("fdim", y, k - 1), 1)

    total, _ = _summed(rows, log_zero, up_to_limit, terms)
    beyond = [y - terms] * bool(np.any(limits > terms))
    return mended(rows, 1 - total if upper else total, int(upper), by_row, *beyond, _LEAST_LOG - log_zero)


def mended(rows: StanRows, tail: Code, base: Operand, by_row: str, *doubts: Code) -> Code:
    """`by_row` where a doubt is positive, or where `tail` is a small difference from `base`."""
    tail = rows.local("quick_chance", tail)
    doubt = reduce(partial(apply, "fmax"), doubts, _LEAST_DIFFERENCE * code(base) - tail)
    return rows.builder.mend(rows.size, "chance" + rows.label, tail, rows.local("doubt", doubt), by_row)


def _summed(rows: StanRows, log_first: Code, ratio: Ratio, terms: int) -> tuple[Code, Code]:
    first = apply("exp", log_first)
    first = first if first.per_row else Code(f"rep_vector({first}, {rows.size})", per_row=True)
    return rows.builder.series(rows.size, rows.label, first, ratio(Code("k")), terms)
