"""Each row's scores, to totals, differences, stacking weights and a verdict."""

from collections.abc import Sequence

import numpy as np
import scipy

from bayescli.analysis.comparison.records import LEAST_DIFFERENCE, Candidate, DecisiveRow, Standing, is_clear
from bayescli.analysis.loo.metrics import total
from bayescli.errors import UserError, listing
from bayescli.language.values import Floats, Indices

# The share of the differences' variance from which one row is far from the others.
_OUTSIZED = 0.2


def standings(
    candidates: Sequence[Candidate], rows: Indices, weights: Floats, groups: Indices | None
) -> tuple[Standing, ...]:
    for candidate in candidates:
        _refuse_impossible_rows(candidate, rows)
    ordered = sorted(candidates, key=lambda candidate: -(weights @ candidate.elpd))
    best, mixture = ordered[0], stacking_weights(np.stack([each.elpd for each in ordered]), weights)
    found = []
    for candidate, share in zip(ordered, mixture.tolist(), strict=True):
        gaps = candidate.elpd - best.elpd
        (elpd, se), (difference, se_diff) = (_total(x, weights, groups) for x in (candidate.elpd, gaps))
        p_loo = float(weights @ candidate.within) - elpd
        figures = candidate, elpd, se, difference, se_diff, p_loo, share
        if candidate is best:
            found.append(Standing(*figures, "best", None))
        else:
            decisive = _decisive_row(gaps, rows, weights, groups)
            clear = is_clear(difference, se_diff)
            found.append(Standing(*figures, "worse" if clear else "no clear difference", decisive))
    return tuple(found)


def _total(pointwise: Floats, weights: Floats, groups: Indices | None) -> tuple[float, float]:
    """With `groups` the error is taken over them, as the rows of one new group are not independent."""
    if groups is None:
        return total(pointwise, weights)
    sums = np.bincount(groups, weights * pointwise).astype(float)
    return total(sums, np.ones(len(sums)))


def _decisive_row(gaps: Floats, rows: Indices, weights: Floats, groups: Indices | None) -> DecisiveRow | None:
    """The row that stands out most, if the verdict turns on it or most of the difference is its own.

    Near the bar any row can tip a verdict, so only one that is far from the others is named.
    """
    shares = np.minimum(weights, 1)
    squares = (gaps - np.average(gaps, weights=weights)) ** 2
    row = int(np.argmax(shares * squares))
    if not shares[row] * squares[row] > _OUTSIZED * (weights @ squares):
        return None
    rest = weights - shares * (np.arange(len(weights)) == row)
    (difference, se), (without, se_without) = (_total(gaps, each, groups) for each in (weights, rest))
    turns = np.sign(difference) * is_clear(difference, se) != np.sign(without) * is_clear(without, se_without)
    dominates = abs(difference - without) >= max(LEAST_DIFFERENCE, abs(difference) / 2)
    return DecisiveRow(int(rows[row]), without, se_without) if turns or dominates else None


def _refuse_impossible_rows(candidate: Candidate, rows: Indices) -> None:
    if impossible := rows[~np.isfinite(candidate.elpd)].tolist():
        problem = f"this model gives no chance at all to these held-out rows: {listing(impossible, quote='')}"
        remedy = "Check those rows, use a family with heavier tails, or leave this model out."
        raise UserError(candidate.spec.formulas[0].place, problem, remedy)


def stacking_weights(elpd: Floats, counts: Floats | None = None) -> Floats:
    """`elpd` is shaped (models, rows), and a row stands `counts` times. Models that predict alike share."""
    # The floor keeps the score finite where the only model that explains a row has no weight.
    densities = np.exp(elpd - elpd.max(axis=0)) + 1e-30

    def loss(weights: Floats) -> tuple[float, Floats]:
        # Its least over all positive weights lies where they sum to 1, so it needs no constraint.
        mixture = weights @ densities
        score, slopes = (np.average(x, -1, counts) for x in (np.log(mixture), densities / mixture))
        return weights.sum() - score, 1 - slopes

    found = scipy.optimize.minimize(
        loss,
        np.full(len(elpd), 1 / len(elpd)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-10, 1)] * len(elpd),
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    return np.round(found.x / found.x.sum(), 8)
