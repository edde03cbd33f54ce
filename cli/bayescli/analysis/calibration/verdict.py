"""Trials to a verdict on each quantity."""

from collections.abc import Sequence

import numpy as np
import scipy

from bayescli.analysis.calibration.records import Calibration, Recovery, Trial
from bayescli.analysis.calibration.simulation import LOG_LIKELIHOOD, RANKS
from bayescli.analysis.calibration.uniformity import BINS, Uniformity
from bayescli.language.values import Indices
from bayescli.spec.records import Spec

FALSE_ALARMS = 0.01


def judge(
    spec: Spec,
    names: Sequence[str],
    intervals: tuple[float, ...],
    trials: Sequence[Trial],
    notes: Sequence[str],
) -> Calibration:
    """The chance of a false alarm is shared out among the quantities, as Bonferroni's rule does."""
    count, level = len(trials), FALSE_ALARMS / (len(names) + 1)
    uniformity = Uniformity(count)
    truth, median, ranks = (
        np.array([getattr(t, field) for t in trials]).T for field in ("truth", "median", "rank")
    )
    coverage = np.mean([(t.lower <= t.truth) & (t.truth <= t.upper) for t in trials], axis=0).T.tolist()
    nothing, uncovered = np.full(count, np.nan), [np.nan] * len(intervals)
    quantities = [
        *zip(names, truth, median, coverage, strict=True),
        (LOG_LIKELIHOOD, nothing, nothing, uncovered),
    ]
    recoveries = []
    for (name, true, found, covered), own in zip(quantities, ranks, strict=True):
        running = np.bincount(own * BINS // RANKS, minlength=BINS).cumsum()
        p_value = uniformity.p_value(running)
        shape = _shape(own) if p_value < level else ""
        recoveries.append(Recovery(name, true, found, own, running / count, tuple(covered), p_value, shape))
    usual = [np.divide(scipy.stats.binom.interval(0.95, count, interval), count) for interval in intervals]
    ranges = tuple((float(low), float(high)) for low, high in usual)
    return Calibration(
        spec, count, intervals, tuple(recoveries), level, uniformity.band(level), ranges, (*notes,)
    )


def _shape(ranks: Indices) -> str:
    """The larger of two departures, each in standard errors: of the ranks' mean, and of their spread."""
    centred = (ranks + 0.5) / RANKS - 0.5
    shift, spread = centred.mean() * np.sqrt(12), (centred.var() - 1 / 12) * np.sqrt(180)
    if abs(shift) > abs(spread):
        return "too low" if shift > 0 else "too high"
    return "too narrow" if spread > 0 else "too wide"
