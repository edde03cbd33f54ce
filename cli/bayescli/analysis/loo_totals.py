"""Leave-one-out scores, summed over the rows."""

from dataclasses import dataclass

import numpy as np

from bayescli.analysis.results import Scores
from bayescli.analysis.totals import total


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
