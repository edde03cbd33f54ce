"""Each row's scores, to totals, differences and a verdict."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.comparison.records import Candidate, Standing
from bayescli.analysis.comparison.stacking import stacking_weights
from bayescli.analysis.loo_totals import total
from bayescli.errors import UserError, listing
from bayescli.language.values import Indices

LEAST_DIFFERENCE, LEAST_ERRORS = 4, 2


def standings(candidates: Sequence[Candidate], rows: Indices, groups: Indices | None) -> tuple[Standing, ...]:
    """With `groups` the errors are taken over them, as the rows of one new group are not independent."""
    for candidate in candidates:
        _refuse_impossible_rows(candidate, rows)
    ordered = sorted(candidates, key=lambda candidate: -candidate.elpd.sum())
    pointwise = np.stack([candidate.elpd for candidate in ordered])
    units = pointwise if groups is None else np.stack([np.bincount(groups, each) for each in pointwise])
    found = []
    for candidate, own, weight in zip(ordered, units, stacking_weights(pointwise).tolist(), strict=True):
        (elpd, se), (difference, se_diff) = total(own), total(own - units[0])
        p_loo = float(candidate.within.sum()) - elpd
        figures = candidate, elpd, se, difference, se_diff, p_loo, weight
        if candidate is ordered[0]:
            found.append(Standing(*figures, "best"))
        else:
            found.append(
                Standing(*figures, "worse" if is_clear(difference, se_diff) else "no clear difference")
            )
    return tuple(found)


def is_clear(difference: float, se: float) -> bool:
    return abs(difference) >= max(LEAST_DIFFERENCE, LEAST_ERRORS * se)


def _refuse_impossible_rows(candidate: Candidate, rows: Indices) -> None:
    if impossible := rows[~np.isfinite(candidate.elpd)].tolist():
        problem = f"this model gives no chance at all to these held-out rows: {listing(impossible, quote='')}"
        remedy = "Check those rows, use a family with heavier tails, or leave this model out."
        raise UserError(candidate.spec.formulas[0].place, problem, remedy)
