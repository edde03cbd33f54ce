"""How many waves a process needs: for some draws of its scales, and by a pilot fit before there are any.

Each input is measured in its own range, and `lengths` are shaped (inputs, draws).
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.terms.processes.kernels import Kernel
from bayescli.terms.processes.waves import Waves

# The variance that is left out, as a share of what the rows leave unknown: so half of that in an sd.
_MOST_LEFT_OUT = 0.03
# At the first frequency that is left out, the process's power as a share of the noise's.
_MOST_SIGNAL = 0.01
_LOG_STEP = 0.04
_RADII = np.exp(np.arange(-7, 14, _LOG_STEP))
_LENGTH_STEP, _LONGEST_TRIED = 1.35, 30.0
_MOST_EXACT_POINTS = 600
_NEGLIGIBLE = 1e-3
_PILOT_DRAWS = 1000


@immutable(eq=False)
class Sightings:
    """What the rows say of a process at each distinct one of its `points`.

    The log-likelihood of its values f there is about `scores @ f - precisions @ f**2 / 2`.
    """

    points: Floats
    precisions: Floats
    scores: Floats

    def density(self, lengths: Floats) -> float:
        """The precision in a unit of volume, around a typical point. Points may lie in clusters."""
        if not (total := self.precisions.sum()):
            return 0.0
        cells = np.clip(np.floor(0.5 / lengths), 1, 10_000)
        places = np.minimum(np.floor((self.points + 0.5) * cells), cells - 1) @ 1e4 ** np.arange(len(cells))
        sums = np.bincount(np.unique(places, return_inverse=True)[1], self.precisions)
        return float(sums @ sums / total * cells.prod())


def frequencies_needed(kernel: Kernel, seen: Sightings, lengths: Floats, strengths: Floats) -> Floats:
    """For each draw, the highest along each input. `strengths` are the process's variances.

    At each frequency the rows explain the share signal / (1 + signal) of the variance, as in Wiener's filter.
    """
    spectrum, inputs = kernel.peak * kernel.decay(_RADII**2) ** 2, kernel.inputs
    shells = spectrum * _RADII**inputs
    reach = strengths * math.tau**inputs * lengths.prod(axis=0) * seen.density(np.median(lengths, axis=1))
    signal = reach[:, None] * spectrum
    unknown, left_out = (shells / (1 + signal)).sum(axis=1), shells[::-1].cumsum()[::-1]
    too_low = (left_out > _MOST_LEFT_OUT * unknown[:, None]) | (signal > _MOST_SIGNAL)
    return _RADII[np.minimum(too_low.sum(axis=1), len(_RADII) - 1)] / lengths


@immutable(eq=False)
class Pilot:
    """The posterior of a process's scales on a grid, as if the rows' likelihood were normal.

    It tries every length from far beyond the range to the shortest that the `finest` waves can show, so a
    fine pattern is found even where a fit on coarser waves would take it for noise. The lengths keep the
    proportions of `shape`. `noises` are the multiples of the rows' variance to try, and `log_noise` is the
    log-likelihood of each with no process.
    """

    kernel: Kernel
    seen: Sightings
    finest: Waves
    shape: Floats
    sds: Floats
    noises: Floats
    log_noise: Floats
    log_prior: Callable[[Floats, Floats], Floats]

    def draws(self) -> tuple[Floats, Floats]:
        """Evenly spaced ones, of the lengths and of the variance as a multiple of the typical noise's."""
        tried, heights = zip(*self._scan(), strict=True)
        masses = np.exp(np.array(heights) - np.max(heights))
        shares = (np.arange(_PILOT_DRAWS) + 0.5) / _PILOT_DRAWS
        chosen = np.searchsorted(masses.cumsum() / masses.sum(), shares)
        length, sd, noise = np.unravel_index(chosen, masses.shape)
        within_a_step = _LENGTH_STEP ** (np.arange(_PILOT_DRAWS) * 0.618 % 1 - 0.5)
        return np.array(tried).T[:, length] * within_a_step, self.sds[sd] ** 2 / np.median(self.noises[noise])

    def _scan(self) -> Iterator[tuple[Floats, Floats]]:
        """Some lengths, and the log posterior there for each sd and noise."""
        lengths = self.shape * max(1, _LONGEST_TRIED / self.shape.min())
        while True:
            values, squares = self._spectrum(lengths)
            ratios = (self.sds[:, None] ** 2 / self.noises)[..., None]
            explained = (ratios * squares / (1 + ratios * values)).sum(axis=2) / self.noises
            fit = self.log_noise + (explained - np.log1p(ratios * values).sum(axis=2)) / 2
            yield lengths, fit + self.log_prior(lengths, self.sds)[:, None]
            if (lengths * self.finest.highest).max() < 2:
                return
            lengths = lengths / _LENGTH_STEP

    def _spectrum(self, lengths: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues of the rows' information on standardised weights, and their squared scores."""
        points, roots = self.seen.points / lengths, np.sqrt(self.seen.precisions)
        if len(points) <= _MOST_EXACT_POINTS:
            correlations = self.kernel.correlation(np.linalg.norm(points[:, None] - points, axis=2))
            values, vectors = np.linalg.eigh(roots[:, None] * correlations * roots)
            return values.clip(0), values.clip(0) * ((self.seen.scores / roots) @ vectors) ** 2
        information, scores = self._on_waves
        scales = self.finest.scales(self.kernel, lengths[:, None])[:, 0]
        signal = scales**2 * np.diag(information) * np.median(self.sds) ** 2 / self.noises.min()
        kept = signal >= min(_NEGLIGIBLE, signal.max())
        values, vectors = np.linalg.eigh(
            information[np.ix_(kept, kept)] * np.outer(scales[kept], scales[kept])
        )
        return values.clip(0), ((scales * scores)[kept] @ vectors) ** 2

    @cached_property
    def _on_waves(self) -> tuple[Floats, Floats]:
        matrix = self.finest.matrix(self.seen.points)
        scores = self.seen.scores @ matrix
        matrix *= np.sqrt(self.seen.precisions)[:, None]
        return matrix.T @ matrix, scores
