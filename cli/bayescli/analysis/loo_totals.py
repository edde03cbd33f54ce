"""Leave-one-out scores, summed over the rows."""

from dataclasses import dataclass

import numpy as np

from bayescli.analysis.results import Scores
from bayescli.language.values import Floats


@dataclass(frozen=True)
class ParetoCounts:
    """Rows with a Pareto k up to `limit`, from there to 1, and above 1."""

    limit: float
    good: int
    high: int
    very_high: int


@dataclass(frozen=True)
class LooTotals:
    elpd: float
    se: float
    p_loo: float
    looic: float
    rows: int
    pareto_k: ParetoCounts


def loo_totals(scores: Scores) -> LooTotals:
    k = scores.pareto_k[~np.isnan(scores.elpd)]
    above, far_above = int((k > scores.k_limit).sum()), int((k > 1).sum())
    counts = ParetoCounts(scores.k_limit, len(k) - above, above - far_above, far_above)
    elpd, se = total(scores.elpd)
    return LooTotals(elpd, se, total(scores.p_loo)[0], -2 * elpd, len(k), counts)


def total(pointwise: Floats) -> tuple[float, float]:
    """Rows with NaN are not scored. One row alone has no standard error."""
    scored = pointwise[~np.isnan(pointwise)]
    with np.errstate(invalid="ignore"):
        se = np.sqrt(len(scored) * scored.var(ddof=1)) if len(scored) > 1 else np.nan
    return float(scored.sum()), float(se)
