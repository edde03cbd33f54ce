"""Each row's scores, to totals, differences, stacking weights and a verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from bayescli.analysis.comparison.records import (
    LEAST_DIFFERENCE,
    LEAST_ERRORS,
    Candidate,
    DecisiveRow,
    Reason,
    Standing,
    is_clear,
)
from bayescli.analysis.scoring.measures import total_over
from bayescli.analysis.scoring.records import Units
from bayescli.errors import UserError, listing
from bayescli.language.values import Floats, Indices

# The share of the differences' variance from which one row is far from the others.
_OUTSIZED = 0.2
_SLIGHT_P_LOO = 0.5


def standings(
    candidates: Sequence[Candidate], rows: Indices, weights: Floats, units: Units | None
) -> tuple[Standing, ...]:
    """With `units` the errors are taken over them, as the rows of one are not independent."""
    for candidate in candidates:
        _refuse_impossible_rows(candidate, rows)
    ordered = sorted(candidates, key=lambda candidate: -(weights @ candidate.elpd))
    best, mixture = ordered[0], stacking_weights(np.stack([each.elpd for each in ordered]), weights)
    found, errors = [], least_errors(units)
    for candidate, share in zip(ordered, mixture.tolist(), strict=True):
        gaps = candidate.elpd - best.elpd
        (elpd, se), (difference, se_diff) = (total_over(x, weights, units) for x in (candidate.elpd, gaps))
        figures = candidate, elpd, se, difference, se_diff, candidate.p_loo, share
        if any(each.problems for each in candidates):
            found.append(Standing(*figures, "unreliable", None, errors))
        elif candidate is best:
            found.append(Standing(*figures, "best", None, errors))
        else:
            decisive = _decisive_row(gaps, rows, weights, units)
            clear = is_clear(difference, se_diff, errors)
            found.append(Standing(*figures, "worse" if clear else "no clear difference", decisive, errors))
    tied = [each for each in found if each.verdict in ("best", "no clear difference")]
    if len(tied) > 1:
        chosen, reason = _preferred(tied)
        found[found.index(chosen)] = replace(chosen, preferred_for=reason)
    return tuple(found)


def least_errors(units: Units | None) -> float:
    """An error from a few units is itself uncertain, so the bar is Student's, if that is higher."""
    if units is None:
        return LEAST_ERRORS
    return max(LEAST_ERRORS, round(float(scipy.special.stdtrit(units.count - 1, 0.975)), 1))


def _preferred(tied: Sequence[Standing]) -> tuple[Standing, Reason]:
    """The simplest of those that are near the best, which comes first; and what sets it apart.

    One that trails by over a standard error is probably worse, though not clearly, and so is passed over.
    """
    if len(tied := [each for each in tied if not is_clear(each.elpd_diff, each.se_diff, errors=1)]) == 1:
        return tied[0], "lead"
    least = min(each.p_loo for each in tied)
    lean = [each for each in tied if each.p_loo < least + _SLIGHT_P_LOO]
    fewest = min(each.candidate.parameters for each in lean)
    small = [each for each in lean if each.candidate.parameters == fewest]
    return small[0], "p_loo" if len(lean) == 1 else "parameters" if len(small) == 1 else "elpd"


def _decisive_row(gaps: Floats, rows: Indices, weights: Floats, units: Units | None) -> DecisiveRow | None:
    """The row that stands out most, if the verdict turns on it or most of the difference is its own.

    Near the bar any row can tip a verdict, so only one that is far from the others is named.
    """
    shares = np.minimum(weights, 1)
    squares = (gaps - np.average(gaps, weights=weights)) ** 2
    row = int(np.argmax(shares * squares))
    if not shares[row] * squares[row] > _OUTSIZED * (weights @ squares):
        return None
    rest = weights - shares * (np.arange(len(weights)) == row)
    (difference, se), (without, se_without) = (total_over(gaps, each, units) for each in (weights, rest))
    before = np.sign(difference) * is_clear(difference, se, errors := least_errors(units))
    # If the error grows without it, the row was offsetting others of its unit, and did not make the lead.
    after = np.sign(without) * is_clear(without, min(se, se_without) if before else se_without, errors)
    dominates = abs(difference - without) >= max(LEAST_DIFFERENCE, abs(difference) / 2)
    return DecisiveRow(int(rows[row]), without, se_without) if before != after or dominates else None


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
