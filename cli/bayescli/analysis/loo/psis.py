"""Leave-one-out densities by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

import math

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.slicing import line_blocks

_SHORTEST_TAIL = 5
_ROUNDING = 1e-12
# Pareto k is a shape, and says nothing of size. Weights whose sd is under this share of their mean leave 98%
# of the draws effective, whatever that shape is.
_SLIGHT_VARIATION = 0.15
_PRIOR_DRAWS, _PRIOR_SHAPE = 10, 0.5
_PAIRS_IN_A_PRODUCT = 16
_BLOCK_VALUES = 2**16


@immutable(eq=False)
class LeftOut:
    """`weights`, shaped (rows, draws), leave each row out of the posterior. They do not sum to 1."""

    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    weights: Floats


def k_limit(draws: int) -> float:
    """The highest Pareto k at which so many draws give an estimate worth trusting."""
    return min(0.7, 1 - 1 / math.log10(draws))


def leave_one_out(log_likelihood: Floats, shares: Floats | None = None) -> LeftOut:
    """`log_likelihood` is shaped (rows, draws). Only the largest weights are sorted and smoothed.

    A row with a share under 1 entered the fit with only that power, so only that much can be left out.
    The weights have the precision of `log_likelihood`; tails are always fitted in double precision.
    """
    draws = log_likelihood.shape[1]
    body = draws - math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    with np.errstate(all="ignore"):
        least = log_likelihood.min(axis=1)
        weights = np.subtract(least[:, None], log_likelihood, order="C")
        if shares is not None:
            weights *= shares[:, None]
        np.exp(weights, out=weights)
        parted = np.partition(weights, body - 1, axis=1)
        cutoff = parted[:, body - 1].astype(float)
        tail = np.sort(parted[:, body:], axis=1).astype(float, copy=False)
        smoothed, pareto_k = _smoothed(tail, cutoff)
        if tail.shape[1] >= _SHORTEST_TAIL and len(high := np.flatnonzero(pareto_k > k_limit(draws))):
            level = high[weights[high].std(axis=1) < _SLIGHT_VARIATION * weights[high].mean(axis=1)]
            smoothed[level], pareto_k[level] = tail[level], 0
        # A raw weight times its likelihood is the same in every draw, so the body needs only counting.
        density = body + np.where(smoothed == tail, 1, smoothed / tail).sum(axis=1)
        elpd = least + np.log(density / (parted[:, :body].sum(axis=1) + smoothed.sum(axis=1)))
        within = least + np.log(np.reciprocal(parted, out=parted).mean(axis=1), dtype=float)
        np.minimum(weights, smoothed[:, -1:].astype(weights.dtype), out=weights)
        partial = np.zeros(len(elpd), dtype=bool) if shares is None else shares < 1
        if partial.any():
            log_weights = np.log(weights[partial], dtype=float)
            elpd[partial] = log_mean_exp(log_weights + log_likelihood[partial]) - log_mean_exp(log_weights)
        if (direct := partial | ~np.isfinite(within)).any():
            within[direct] = log_mean_exp(log_likelihood[direct])
        elpd[least == -np.inf] = -np.inf
        return LeftOut(elpd, within - elpd, pareto_k, weights)


def log_mean_exp(values: Floats) -> Floats:
    """Over the last axis."""
    largest = np.nan_to_num(values.max(axis=-1, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return largest[..., 0] + np.log(np.exp(values - largest).mean(axis=-1))


def _smoothed(tail: Floats, cutoff: Floats) -> tuple[Floats, Floats]:
    """The tail's weights, of which the largest is 1, and its shape. One that cannot be fitted stays raw."""
    if tail.shape[1] < _SHORTEST_TAIL:
        return tail, np.full(len(tail), np.inf)
    excess = tail - cutoff[:, None]
    shape, scale = fit_tails(excess)
    smoothed = np.minimum(cutoff[:, None] + expected_order(shape, scale, tail.shape[1]), 1)
    tied = first_quartile(excess) <= _ROUNDING * cutoff
    if (raw := tied | ~np.isfinite(smoothed.sum(axis=1))).any():
        smoothed[raw] = tail[raw]
        # Ties among weights that are all of one size mean that there is no tail at all.
        shape[raw] = np.where(cutoff[raw] > 0.5, 0, np.inf)
    return smoothed, shape


def fit_tails(excess: Floats) -> tuple[Floats, Floats]:
    """A generalised Pareto shape k and scale for each row of sorted values (Zhang and Stephens, 2009).

    The first quartile must be above 0. The shape is drawn towards 0.5, as Vehtari and others (2024) advise.
    """
    length = excess.shape[1]
    quartile = first_quartile(excess)
    scaled = excess / quartile[:, None]
    points = 30 + math.isqrt(length)
    grid = 1 / scaled[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    pairs = _paired(scaled)
    shapes = _shapes_on(grid, pairs) / length
    profile = length * (np.log(-grid / shapes) - shapes)
    weights = np.exp(profile - np.fmax.reduce(profile, axis=1, keepdims=True))
    weights[np.isnan(weights)] = 0
    rate = np.vecdot(weights, grid) / weights.sum(axis=1)
    shape = _shapes_on(rate[:, None], pairs)[:, 0] / length
    return (length * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (length + _PRIOR_DRAWS), -shape / rate * quartile


def first_quartile(excess: Floats) -> Floats:
    return excess[:, int(excess.shape[1] / 4 + 0.5) - 1]


def expected_order(shape: Floats, scale: Floats, length: int) -> Floats:
    """`length` evenly spaced quantiles of each distribution."""
    exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
    return (np.exp(shape[:, None] * exponential) - 1) * (scale / shape)[:, None]


def _paired(scaled: Floats) -> Floats:
    """Each small value with a large one: (1 + ra)(1 + rb) = 1 + r(a + b) + r²ab has these coefficients."""
    rows, length = scaled.shape
    count = math.ceil(length / 2 / _PAIRS_IN_A_PRODUCT) * _PAIRS_IN_A_PRODUCT
    padded = np.concatenate([np.zeros((rows, 2 * count - length)), scaled], axis=1)
    small, large = padded[:, :count], padded[:, : count - 1 : -1]
    return np.stack([np.ones_like(small), small + large, small * large], axis=1).mT


def _shapes_on(grid: Floats, pairs: Floats) -> Floats:
    """At each point, the sum of log(1 - point * value) over the values, many of which share a logarithm."""
    powers, sums = np.stack([np.ones_like(grid), -grid, grid**2], axis=1), np.empty(grid.shape)
    for some in line_blocks(len(grid), grid.shape[1] * pairs.shape[1], _BLOCK_VALUES):
        factors = pairs[some] @ powers[some]
        products = factors.reshape(len(factors), _PAIRS_IN_A_PRODUCT, -1, grid.shape[1]).prod(axis=1)
        sums[some] = np.log(products, out=products).sum(axis=1)
    return sums
