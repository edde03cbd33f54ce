"""Each row's scores, to totals, differences and a verdict."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.comparison.records import Candidate, Standing
from bayescli.analysis.comparison.stacking import stacking_weights
from bayescli.analysis.totals import total
from bayescli.language.values import Indices

LEAST_DIFFERENCE, LEAST_ERRORS = 4, 2


@np.errstate(invalid="ignore")  # two models may both find a row impossible
def standings(candidates: Sequence[Candidate], groups: Indices | None = None) -> tuple[Standing, ...]:
    """With `groups` the errors are taken over them, as the rows of one new group are not independent."""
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
    return difference == -np.inf or abs(difference) >= max(LEAST_DIFFERENCE, LEAST_ERRORS * se)
