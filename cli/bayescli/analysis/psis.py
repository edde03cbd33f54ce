"""Leave-one-out densities by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

import math
from dataclasses import dataclass

import numpy as np

from bayescli.analysis.pareto import expected_order, first_quartile, fit_tails
from bayescli.language.values import Floats

_SHORTEST_TAIL = 5
_ROUNDING = 1e-12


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


def leave_one_out(log_likelihood: Floats) -> LeftOut:
    """`log_likelihood` is shaped (rows, draws). Only the largest weights are sorted and smoothed."""
    draws = log_likelihood.shape[1]
    body = draws - math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    with np.errstate(all="ignore"):
        least = log_likelihood.min(axis=1)
        weights = np.subtract(least[:, None], log_likelihood, order="C")
        np.exp(weights, out=weights)
        parted = np.partition(weights, body - 1, axis=1)
        tail = np.sort(parted[:, body:], axis=1)
        smoothed, pareto_k = _smoothed(tail, parted[:, body - 1])
        # A raw weight times its likelihood is the same in every draw, so the body needs only counting.
        density = body + np.where(smoothed == tail, 1, smoothed / tail).sum(axis=1)
        elpd = least + np.log(density / (parted[:, :body].sum(axis=1) + smoothed.sum(axis=1)))
        elpd[least == -np.inf] = -np.inf
        within = least + np.log(np.reciprocal(parted, out=parted).mean(axis=1))
        if (overflowed := ~np.isfinite(within)).any():
            within[overflowed] = log_mean_exp(log_likelihood[overflowed])
        return LeftOut(elpd, within - elpd, pareto_k, np.minimum(weights, smoothed[:, -1:], out=weights))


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
