"""Bins, densities and binned means, for drawing."""

import math
from collections.abc import Sequence

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats

_GRID_POINTS = 256
_MOST_BINS = 120
_SINGLE_COUNTS = 15
_NORMAL_95 = 1.959964
_ENOUGH_TO_SHOW_PEAKS = 50
_ENOUGH_TO_SHOW_BOUNDS = 300


def visible_range(samples: Sequence[Floats]) -> tuple[float, float]:
    """All finite values, unless a few lie so far out that they would squeeze the rest into a spike."""
    lows, highs = [], []
    for sample in samples:
        if len(finite := sample[np.isfinite(sample)]):
            least, low, high, most = np.quantile(finite, [0, 0.05, 0.95, 1])
            reach = 2 * (high - low) or math.inf
            lows.append(max(least, low - reach))
            highs.append(min(most, high + reach))
    low, high = float(min(lows, default=0)), float(max(highs, default=0))
    if high - low > 1e-9 * abs(high):
        return low, high
    return low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2


def is_skewed(values: Floats, factor: float) -> bool:
    """Whether none is negative, and the highest twentieth lie above this multiple of the median."""
    if not len(values) or not values.min() >= 0:
        return False
    middle, high = np.quantile(values, [0.5, 0.95], method="lower")
    return bool(high > factor * middle)


def share_outside(samples: Sequence[Floats], low: float, high: float) -> float:
    inside = sum(np.count_nonzero((sample >= low) & (sample <= high)) for sample in samples)
    return 1 - inside / max(1, sum(map(len, samples)))


def round_step(least: float) -> float:
    """The first of 1, 2, 2.5 and 5, times a power of ten, that is at least this large."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(step * unit for step in (1, 2, 2.5, 5, 10) if step * unit >= least * (1 - 1e-9))


def bin_edges(
    samples: Sequence[Floats], bins: int | None = None, through: float | None = None, given: float = 0
) -> Floats:
    """`bins` equal bins, or those of a `given` or chosen width, where no whole number sits on an edge."""
    low, high = visible_range(samples)
    whole = all((sample == np.round(sample)).all() for sample in samples) and high - low < 1e9
    if bins and through is None:
        return np.linspace(low, high, bins + 1)
    width = given
    if bins:
        width = (high - low) / bins
    elif (high - low) / _MOST_BINS > width:
        width = round_step(max(_bin_width(samples), (high - low) / _MOST_BINS))
    origin = through or 0.0
    if whole and not bins and not 0 < given < 1:
        width = max(1.0, math.floor(width))
        origin = -0.5 if through is None else math.floor(through) + 0.5
    first, last = math.floor((low - origin) / width), math.ceil((high - origin) / width)
    return origin + width * np.arange(first, max(last, first + 1) + 1)


def _bin_width(samples: Sequence[Floats]) -> float:
    """Suits the narrowest sample: a little finer than Rice's rule, as the width is then rounded up."""
    ranges = [(visible_range([sample]), len(sample)) for sample in samples if len(sample)]
    return min((high - low) / min(55, 3.5 * count ** (1 / 3)) for (low, high), count in ranges)


def bandwidth(sample: Floats) -> float:
    """Silverman's rule of thumb, narrowed where the sample has peaks far narrower than its whole spread."""
    low, high = np.quantile(sample, [0.25, 0.75])
    spread = min(sample.std(), (high - low) / 1.34) or sample.std()
    if len(sample) >= _ENOUGH_TO_SHOW_PEAKS:
        ordered, quarter = np.sort(sample), len(sample) // 4
        densest = (ordered[quarter:] - ordered[:-quarter]).min()  # of a normal sample, 0.64 of its sd
        spread = min(spread, 3 * densest) if densest else spread  # tied values are no peak
    return float(0.9 * spread * len(sample) ** -0.2)


def density(
    sample: Floats, low: float, high: float, weights: Floats | None = None, may_be_negative: bool = False
) -> tuple[Floats, Floats]:
    """A Gaussian kernel estimate between `low` and `high`, reflected where the sample seems to be bounded."""
    finite = np.isfinite(sample)
    total = len(sample) if weights is None else weights.sum()
    sample, weights = sample[finite], None if weights is None else weights[finite]
    if not len(sample) or sample.max() < low or sample.min() > high:
        return np.array([low, high]), np.zeros(2)
    width = max(bandwidth(sample) * 1.15, (high - low) / 2000)
    reach = 0 if len(sample) >= _ENOUGH_TO_SHOW_BOUNDS and np.ptp(sample) else 3 * width
    start = max(
        sample.min() - reach, low - 3 * width, -math.inf if may_be_negative or sample.min() < 0 else 0
    )
    end = min(sample.max() + reach, high + 3 * width)
    counts, edges = np.histogram(sample, _GRID_POINTS, (start, end), weights=weights)
    step = edges[1] - edges[0]
    arm = min(_GRID_POINTS, math.ceil(4 * width / step))
    kernel = np.exp(-0.5 * (np.arange(-arm, arm + 1) * step / width) ** 2)
    heights = np.convolve(np.pad(counts, arm, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + step / 2, heights / (total * step)


@immutable(eq=False)
class BinnedMeans:
    """`lower` and `upper` are a 95% interval for each mean; NaN for a bin of one row."""

    x: Floats
    y: Floats
    lower: Floats
    upper: Floats


def equal_count_bins(x: Floats, bins: int) -> np.ndarray:
    """Each row's bin, from 0 with none empty. Equal values share a bin, and few values get one each."""
    distinct, place = np.unique(x, return_inverse=True)
    if len(distinct) <= bins:
        return place
    cuts = np.quantile(x, np.arange(1, bins) / bins)
    return np.unique(np.searchsorted(cuts, distinct), return_inverse=True)[1][place]


def binned_means(x: Floats, y: Floats, bins: int) -> BinnedMeans:
    bin_of = equal_count_bins(x, bins)
    n = np.bincount(bin_of)
    centre, mean = np.bincount(bin_of, x) / n, np.bincount(bin_of, y) / n
    if ((y == 0) | (y == 1)).all():  # Wilson's interval stays between 0 and 1
        pull = _NORMAL_95**2 / n
        middle = (mean + pull / 2) / (1 + pull)
        half = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
        return BinnedMeans(centre, mean, middle - half, middle + half)
    variance = np.bincount(bin_of, (y - mean[bin_of]) ** 2) / np.where(n > 1, n - 1, np.nan)
    half = _NORMAL_95 * np.sqrt(variance / n)
    return BinnedMeans(centre, mean, mean - half, mean + half)


def count_classes(counts: Floats) -> Floats:
    """The least count of each class, the last being open: single counts, or doubling or equal ranges."""
    least, middle, high = counts.min(), np.median(counts), math.ceil(np.quantile(counts, 0.99))
    if high - least <= _SINGLE_COUNTS:
        return np.arange(0 if high <= _SINGLE_COUNTS else least, high + 2)
    if middle < high / 5:
        return np.append(0, 2.0 ** np.arange(math.log2(high) + 1e-9))
    width = math.ceil(round_step((high - least) / 10))
    return np.arange(least // width, high // width + 2) * width


def class_shares(values: Floats, starts: Floats, weights: Floats) -> Floats:
    """The first class also takes what lies below it."""
    place = np.searchsorted(starts[1:], values, "right")
    return np.bincount(place, weights, len(starts)) / weights.sum()
