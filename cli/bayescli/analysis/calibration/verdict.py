"""Trials to a verdict on each quantity, by an exact test that its ranks are uniform."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import scipy

from bayescli.analysis.calibration.records import FALSE_ALARMS, Calibration, Recovery, Trial
from bayescli.analysis.calibration.simulation import LOG_LIKELIHOOD, RANKS
from bayescli.language.values import Floats, Indices
from bayescli.spec.records import Spec

BINS = 20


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


class Uniformity:
    """The statistic is the least tail probability of the running count, over the bins' upper edges
    (Säilynoja and others, 2022).
    """

    def __init__(self, trials: int) -> None:
        self.trials, counts = trials, np.arange(trials + 1)
        edges = np.arange(1, BINS)[:, None] / BINS
        at_most = scipy.stats.binom.cdf(counts, trials, edges)
        self._tails = np.minimum(at_most, scipy.stats.binom.sf(counts - 1, trials, edges))
        self._step = scipy.stats.poisson.pmf(counts, trials / BINS)

    def p_value(self, running: np.ndarray) -> float:
        """`running` has the number of ranks in each bin or an earlier one."""
        return self._chance_of(self._tails[np.arange(BINS - 1), running[:-1]].min())

    def band(self, level: float) -> Floats:
        """The least and greatest running shares that pass at this level, shaped (2, bins)."""
        candidates = np.unique(self._tails)
        least = candidates[bisect_left(candidates, level, key=self._chance_of)]
        passing = self._tails >= least
        ends = [passing.argmax(axis=1), self.trials - passing[:, ::-1].argmax(axis=1)]
        return np.column_stack([np.array(ends) / self.trials, np.ones(2)])

    def _chance_of(self, statistic: float) -> float:
        """Of one this small or smaller. Bin counts are independent Poisson counts, given their total."""
        paths = np.eye(1, self.trials + 1)[0]
        for tails in self._tails:
            # Mirrored tails are equal but for rounding.
            paths = np.convolve(paths, self._step)[: self.trials + 1] * (tails > statistic * (1 + 1e-9))
        inside = paths @ self._step[::-1] / scipy.stats.poisson.pmf(self.trials, self.trials)
        return float(np.clip(1 - inside, statistic, 1))
