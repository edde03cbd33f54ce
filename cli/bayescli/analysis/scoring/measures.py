"""Held-out rows' scores to RMSE, MAE, coverage, AUC, Brier score and calibration, and to a total."""

from collections.abc import Sequence

import numpy as np
import scipy

from bayescli.analysis.loo.metrics import total
from bayescli.analysis.scoring.records import CalibrationBin, Measures, RowScores, Units
from bayescli.language.values import Floats
from bayescli.model.outcome import Outcome

_MOST_BINS, _LEAST_BINS, _CASES_FOR_A_BIN = 10, 2, 20
_RARE = 0.025
_NORMAL_95 = 1.959964
# Equal rows may differ by the rounding of a matrix product, and must still tie.
_DIGITS = 12


def measures_of(outcomes: Sequence[Outcome], scores: RowScores) -> tuple[Measures, ...]:
    return tuple(
        _measures(outcome, scores.take((scores.weights > 0) & ~np.isnan(scores.y[number])), number)
        for number, outcome in enumerate(outcomes)
    )


def _measures(outcome: Outcome, scores: RowScores, number: int) -> Measures:
    def average(values: Floats, weights: Floats = scores.weights) -> float | None:
        """None unless every row has a value: the uncensored rows alone are not a fair sample."""
        values, weights = values[weights > 0], weights[weights > 0]
        return (
            float(np.average(values, weights=weights)) if len(values) and np.isfinite(values).all() else None
        )

    error, trials, y = scores.error[number], scores.trials[number], scores.y[number]
    squares, area, bins, cases = average(error**2), None, list[CalibrationBin](), scores.weights
    if np.isfinite(trials).all() and (tried := trials > 0).any():
        chances, cases = (
            np.round(scores.mean[number][tried] / trials[tried], _DIGITS),
            scores.weights * trials,
        )
        events = (scores.weights * y)[tried]
        area, bins = auc(chances, events, cases[tried]), calibration(chances, events, cases[tried])
    return Measures(
        outcome.name,
        outcome.subject,
        None if squares is None else squares**0.5,
        average(np.abs(error)),
        average(scores.covered[number]),
        area,
        average(scores.brier[number], cases),
        average(scores.correct[number]),
        tuple(bins),
    )


def covers_too_few(covered: Floats, weights: Floats, interval: float, units: Units | None) -> bool:
    """Whether a right model would miss so often in under one file in forty.

    Rows of one unit miss together, so they count as fewer, by how much the units' misses vary.
    """
    if not (known := np.isfinite(covered) & (weights > 0)).any():
        return False
    weights, missed = weights * known, np.where(known, 1 - covered, 0)
    count, share = weights.sum(), np.average(missed, weights=weights)
    if units and 0 < share < 1:
        variance = total_over(missed - share, weights, units)[1] ** 2
        count /= max(1, variance / (count * share * (1 - share)))
    elif units:
        count = min(count, units.count)
    misses = share * count
    return bool(misses and scipy.special.betainc(misses, count - misses + 1, 1 - interval) < _RARE)


def auc(chances: Floats, events: Floats, cases: Floats) -> float | None:
    """How often an event had a higher chance than a case without one. A tie counts a half."""
    _, place = np.unique(chances, return_inverse=True)
    with_event, without = np.bincount(place, events), np.bincount(place, cases - events)
    pairs = with_event.sum() * without.sum()
    return float(with_event @ (without.cumsum() - without / 2) / pairs) if pairs > 0 else None


def calibration(chances: Floats, events: Floats, cases: Floats) -> list[CalibrationBin]:
    """In bins with about as many cases each. Equal chances share a bin. The intervals are Wilson's."""
    _, place = np.unique(chances, return_inverse=True)
    sizes = np.bincount(place, cases)
    bins = int(np.clip(cases.sum() // _CASES_FOR_A_BIN, _LEAST_BINS, _MOST_BINS))
    if len(sizes) > bins:
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        place = np.unique((bins * middles).astype(int), return_inverse=True)[1][place]
    count = np.bincount(place, cases)
    predicted, observed = np.bincount(place, cases * chances) / count, np.bincount(place, events) / count
    pull = _NORMAL_95**2 / count
    half = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4)
    ends = ((observed + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return [CalibrationBin(*each) for each in np.stack([count, predicted, observed, *ends], axis=1).tolist()]


def total_over(pointwise: Floats, weights: Floats, units: Units | None) -> tuple[float, float]:
    """The sum and its standard error. With `units` the error is taken over them, and not over the rows."""
    if units is None:
        return total(pointwise, weights)
    sums = np.bincount(units.codes, weights * pointwise)
    return total(sums.astype(float), np.ones(len(sums)))
