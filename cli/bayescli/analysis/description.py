"""What each column of a table holds."""

import numpy as np

from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.language.values import Kind, Value

QUANTILES = {"min": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1.0}
_BINS = 10


@immutable
class ColumnSummary:
    """`figures` has the mean, sd and `QUANTILES` of all but labels, and `counts` the rows of each label.

    `histogram` counts equal bins, or each of a few whole numbers. `fault` says why a model cannot use it.
    """

    name: str
    kind: Kind
    missing: int
    distinct: int
    figures: dict[str, float]
    counts: dict[str, int]
    histogram: tuple[int, ...]
    fault: str


def describe_table(table: Table) -> list[ColumnSummary]:
    return [_summary(name, value, table.faults.get(name)) for name, value in table.columns.items()]


@np.errstate(all="ignore")
def _summary(name: str, value: Value, fault: tuple[str, str] | None) -> ColumnSummary:
    missing, present = int(value.missing.sum()), np.sort(value.numbers[np.isfinite(value.numbers)])
    distinct = int(np.count_nonzero(np.diff(present))) + bool(present.size)
    figures, counts = {}, {}
    histogram: tuple[int, ...] = ()
    if value.kind == "label":
        rows = np.bincount(present.astype(int), minlength=len(value.levels))
        counts = dict(zip(value.levels, rows.tolist(), strict=True))
        histogram = tuple(counts.values()) if len(counts) <= _BINS else ()
    elif present.size:
        sd = float(present.std(ddof=1)) if present.size > 1 else np.nan
        figures = {"mean": float(present.mean()), "sd": sd}
        figures |= dict(zip(QUANTILES, np.quantile(present, list(QUANTILES.values())).tolist(), strict=True))
        histogram = _histogram(present)
    in_words = f"{fault[0][0].upper()}{fault[0][1:]}. {fault[1]}" if fault else ""
    return ColumnSummary(name, value.kind, missing, distinct, figures, counts, histogram, in_words)


def _histogram(ordered: np.ndarray) -> tuple[int, ...]:
    steps = ordered / 2 - ordered[0] / 2  # halved, so that no range overflows
    is_whole = steps[-1] < _BINS / 2 and (ordered == np.rint(ordered)).all()
    bins = 2 * steps if is_whole else np.minimum(steps / (steps[-1] or 1) * _BINS, _BINS - 1)
    return tuple(np.bincount(bins.astype(int)).tolist())
