"""Leave-one-out scores, summed over the rows."""

from dataclasses import dataclass

import numpy as np

from bayescli.analysis.results import Scores
from bayescli.language.values import Floats, Mask


@dataclass(frozen=True)
class ParetoCounts:
    """Rows with a Pareto k up to `limit`, from there to 1, and above 1."""

    limit: float
    good: int
    high: int
    very_high: int


@dataclass(frozen=True)
class LooTotals:
    """If `withheld` gives a reason, then `elpd`, `se` and `looic` are NaN."""

    elpd: float
    se: float
    p_loo: float
    looic: float
    rows: int
    pareto_k: ParetoCounts
    withheld: str | None


def loo_totals(scores: Scores) -> LooTotals:
    k, weights = scores.pareto_k, scores.weights
    rows, above, far_above = (rows_counted(weights, x) for x in (weights > 0, k > scores.k_limit, k > 1))
    counts = ParetoCounts(scores.k_limit, rows - above, above - far_above, far_above)
    elpd, se = (np.nan, np.nan) if scores.withheld else total(scores.elpd, weights)
    return LooTotals(elpd, se, total(scores.p_loo, weights)[0], -2 * elpd, rows, counts, scores.withheld)


def rows_counted(weights: Floats, chosen: Mask) -> int:
    """A frequency table is counted as the rows that it stands for. Rows with other weights count once."""
    return int(chosen.sum() if (weights % 1).any() else weights[chosen].sum())


def total(pointwise: Floats, weights: Floats) -> tuple[float, float]:
    """The sum and its standard error, if each value stood `weights` times. One value alone has no error."""
    values, weights = pointwise[weights > 0], weights[weights > 0]
    with np.errstate(invalid="ignore"):
        count, found = weights.sum(), weights @ values
        squares = weights @ (values - found / count) ** 2
        return float(found), float(np.sqrt(squares * count / (count - 1))) if count > 1 else np.nan
