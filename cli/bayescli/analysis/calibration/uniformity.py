"""An exact test that ranks are uniform, by their distribution function (Säilynoja and others, 2022)."""

from bisect import bisect_left

import numpy as np
import scipy

from bayescli.language.values import Floats

BINS = 20


class Uniformity:
    """The statistic is the least tail probability of the running count, over the bins' upper edges."""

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
