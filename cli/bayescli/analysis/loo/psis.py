"""Leave-one-out densities by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

import math
from dataclasses import dataclass

import numpy as np

from bayescli.language.values import Floats
from bayescli.slicing import line_blocks

_SHORTEST_TAIL = 5
_ROUNDING = 1e-12
# Pareto k is a shape, and says nothing of size. Weights whose sd is under this share of their mean leave 98%
# of the draws effective, whatever that shape is.
_SLIGHT_VARIATION = 0.15
_PRIOR_DRAWS, _PRIOR_SHAPE = 10, 0.5
_BLOCK_VALUES = 2**17


@dataclass(frozen=True, eq=False)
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
        tail = np.sort(parted[:, body:], axis=1)
        smoothed, pareto_k = _smoothed(tail, parted[:, body - 1])
        if tail.shape[1] >= _SHORTEST_TAIL:
            high = np.flatnonzero(pareto_k > k_limit(draws))
            level = high[weights[high].std(axis=1) < _SLIGHT_VARIATION * weights[high].mean(axis=1)]
            smoothed[level], pareto_k[level] = tail[level], 0
        # A raw weight times its likelihood is the same in every draw, so the body needs only counting.
        density = body + np.where(smoothed == tail, 1, smoothed / tail).sum(axis=1)
        elpd = least + np.log(density / (parted[:, :body].sum(axis=1) + smoothed.sum(axis=1)))
        within = least + np.log(np.reciprocal(parted, out=parted).mean(axis=1))
        np.minimum(weights, smoothed[:, -1:], out=weights)
        partial = np.zeros(len(elpd), dtype=bool) if shares is None else shares < 1
        if partial.any():
            log_weights = np.log(weights[partial])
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
    shapes = _shapes_on(grid, scaled)
    profile = length * (np.log(-grid / shapes) - shapes)
    weights = np.exp(profile - np.fmax.reduce(profile, axis=1, keepdims=True))
    weights[np.isnan(weights)] = 0
    rate = np.vecdot(weights, grid) / weights.sum(axis=1)
    shape = np.log1p(scaled * -rate[:, None]).mean(axis=1)
    return (length * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (length + _PRIOR_DRAWS), -shape / rate * quartile


def first_quartile(excess: Floats) -> Floats:
    return excess[:, int(excess.shape[1] / 4 + 0.5) - 1]


def expected_order(shape: Floats, scale: Floats, length: int) -> Floats:
    """`length` evenly spaced quantiles of each distribution."""
    exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
    return np.expm1(shape[:, None] * exponential) * (scale / shape)[:, None]


def _shapes_on(grid: Floats, scaled: Floats) -> Floats:
    """The likeliest shape at each point: the mean of log(1 - point * value) over the values.

    These only weigh the points, so single precision will do. Each small value shares a logarithm with a large
    one, as (1 + ra)(1 + rb) = 1 + r(a + b) + r²ab.
    """
    length = scaled.shape[1]
    even = np.concatenate([np.zeros((len(scaled), length % 2)), scaled], axis=1, dtype=np.float32)
    small, large = np.split(even, 2, axis=1)
    pairs = np.stack([small + large[:, ::-1], small * large[:, ::-1]], axis=1)
    rates = np.stack([-grid, grid**2], axis=2, dtype=np.float32)
    shapes, ones = np.empty(grid.shape), np.ones(small.shape[1], dtype=np.float32)
    for some in line_blocks(len(grid), grid.shape[1] * len(ones), _BLOCK_VALUES):
        terms = rates[some] @ pairs[some]
        shapes[some] = np.log1p(terms, out=terms) @ ones
    return shapes / length
