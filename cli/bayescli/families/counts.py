"""What the families of counts share."""

import math
from functools import partial

import numpy as np
import scipy

from bayescli.families.base import Family, Sample, Shape, StanRows, Values
from bayescli.families.links import FOR_POSITIVES, FOR_PROBABILITIES, Link
from bayescli.families.support import COUNTS
from bayescli.families.values import looked_up
from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats, Indices

_SMALL_COUNT = 500


class Counts(Family):
    """The probability of zero has a closed form, which hurdles and zero inflation need."""

    links: tuple[Link, ...] = FOR_POSITIVES
    support, mu_range = COUNTS, (0, math.inf)
    closed_zero = mixes = True


class Successes(Counts):
    """Counts out of a known number of trials. mu is the probability of success."""

    links, mu_range = FOR_PROBABILITIES, (0, 1)
    wrappers = (*Counts.wrappers, "trials")
    counts_successes = True

    def scale(self, sample: Sample) -> tuple[float, float]:
        trials = sample.known.get("trials", np.ones_like(sample.y))
        half = 0.5 / (sample.weights.sum() or 1)
        share = (sample.average(sample.y) + half) / (sample.average(trials) + 2 * half)
        return sample.of(np.full_like(sample.y, share)).on_link_scale(self.link)

    def mean(self, values: Values) -> Floats:
        return values["trials"] * values["mu"]


def log_factorial(counts: Floats) -> Floats:
    distinct, place = _distinct(counts)
    return np.array([math.lgamma(count + 1) for count in distinct.tolist()], np.result_type(counts, 1.0))[
        place
    ]


def log_choose(trials: Floats, counts: Floats) -> Floats:
    return log_factorial(trials) - log_factorial(counts) - log_factorial(trials - counts)


def log_rising(start: Floats, counts: Floats) -> Floats:
    """lgamma(start + counts) - lgamma(start); once for each distinct count if the rows share `start`."""
    if start.shape[1:] != (1,) or counts.ndim != 1:
        return _log_rising(start, counts)
    distinct, place = _distinct(counts)
    return looked_up(_log_rising(start.T, distinct[:, None]), place)


def _distinct(counts: Floats) -> tuple[Floats, Indices]:
    """Values that include all of them, and the place of each. Small counts need no sorting."""
    is_small = counts.size > _SMALL_COUNT and counts.min() >= 0 and counts.max() < _SMALL_COUNT
    if is_small and ((place := counts.astype(np.intp)) == counts).all():
        return np.arange(place.max() + 1, dtype=counts.dtype), place
    return np.unique(counts, return_inverse=True)


def _log_rising(start: Floats, counts: Floats) -> Floats:
    """The difference of two lgammas would have no digits left once `start` is huge."""
    some = np.maximum(counts, 1)
    return np.where(counts > 0, scipy.special.gammaln(some) - scipy.special.betaln(start, some), 0)


def times_log(counts: Floats, logs: Floats) -> Floats:
    """No count times the log of no chance is 0."""
    product = counts * logs
    return np.where((counts == 0) & (logs == -np.inf), 0, product) if np.isnan(product).any() else product


def poisson_draws(rate: Floats, rng: np.random.Generator, shape: Shape) -> Floats:
    """Draws from a prior can pass NumPy's limit on the rate. Out there the noise is a billionth of it."""
    return np.where(rate > 1e18, rate, rng.poisson(np.minimum(rate, 1e18), shape))


def stan_log_rising(start: Code, name: str, counts: Floats, rows: StanRows, sign: int = 1) -> None:
    """Adds `sign` times log_rising(start, counts) of every row."""
    rows.leave_out(partial(_rising_constant, counts, sign))
    tallies = np.ones_like(counts)
    if not start.per_row:
        rows, tallies = rows.distinct(counts)
        counts = rows.y
    if counts.any():
        rising = -apply("lbeta", start, rows.data(name, np.maximum(counts, 1)))
        rows.add(rising, None if sign == 1 else code(sign), **{f"{name}_tally": tallies * (counts > 0)})


def _rising_constant(counts: Floats, sign: int) -> Floats:
    return sign * log_factorial(np.maximum(counts, 1) - 1)
