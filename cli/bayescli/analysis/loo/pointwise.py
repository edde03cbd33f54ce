"""Each row's log-likelihood, mean and leave-one-out score, in one pass over blocks of rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bayescli.analysis.loo.psis import leave_one_out
from bayescli.families.base import Values
from bayescli.language.values import Floats, Indices
from bayescli.model.conditioning import conditioned, given_others, row_log_likelihood
from bayescli.model.fitted import Fitted
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.progress import UNNAMED_STAGE, report
from bayescli.slicing import line_blocks

# Past this many rows times draws, fewer draws are used. The error that adds to the total elpd is about
# sqrt(parameters / (2 * draws)) however many rows there are, so these floors keep it under a quarter.
_AFFORDABLE = 200_000_000
_LEAST_DRAWS = 250
_DRAWS_FOR_A_PARAMETER = 10
# A row with more influence than this, or a heavier tail, always gets every draw.
_SLIGHT_P_LOO, _LIGHT_K = 0.01, 0.5
Result = TypeVar("Result")

_BLOCK_VALUES = 2**18
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class PointwiseLoo:
    """The first five have an entry for each row, and the last two one for each draw that was used."""

    fitted: Floats
    predicted: Floats
    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    log_likelihood: Floats
    r_squared: Floats


def thinning(fits: Sequence[Fitted]) -> int:
    rows = sum(len(fit.model.rows.distinct.rows) for fit in fits)
    parameters = sum(len(block) for block in fits[0].posterior.blocks.values())
    kept = max(_AFFORDABLE // rows, _LEAST_DRAWS, _DRAWS_FOR_A_PARAMETER * parameters)
    return max(1, fits[0].posterior.draws // kept)


def pointwise_loo(fit: Fitted, weights: Floats, thin: int) -> PointwiseLoo:
    """`weights` say how much each row counts towards R². Equal rows are computed once."""
    model, distinct = fit.model, fit.model.rows.distinct
    shares = np.bincount(distinct.copy_of, weights) / (weights.sum() or 1)
    y = distinct.rows.outcomes[0].y
    centre = float(shares @ y)
    sums = np.stack([distinct.counts * distinct.rows.row_weights, shares, shares * (y - centre)])
    kept = {key: np.ascontiguousarray(block) for key, block in fit.posterior.at(slice(0, None, thin)).items()}
    by_row, (_, log_likelihood, first, product, second) = _pass(model, np.arange(len(y)), kept, sums, centre)
    if thin > 1:
        _redo_doubtful_rows(fit, by_row, sums, centre, thin)
    with np.errstate(all="ignore"):
        explained = np.maximum(second - first**2, 0)
        residual = shares @ (y - centre) ** 2 - 2 * product + explained
        r_squared = explained / (explained + residual)
    fitted, predicted, elpd, p_loo, pareto_k = by_row[:, distinct.copy_of]
    return PointwiseLoo(fitted, predicted, elpd, p_loo, pareto_k, log_likelihood, r_squared)


def _redo_doubtful_rows(fit: Fitted, by_row: Floats, sums: Floats, centre: float, thin: int) -> None:
    *_, elpd, p_loo, pareto_k = by_row
    doubtful = ~((p_loo <= _SLIGHT_P_LOO) & (pareto_k <= _LIGHT_K))
    if not doubtful.any():
        return
    rows, blocks = np.flatnonzero(doubtful), fit.posterior.blocks
    by_row[:, doubtful], (likelihood, *_) = _pass(fit.model, rows, blocks, sums[:, doubtful], centre)
    # The rows' errors cancel in the total. Those just mended no longer do, so the others take them over.
    error = likelihood[::thin].mean() - likelihood.mean()
    spread = np.sqrt(np.where(doubtful, 0, np.maximum(p_loo, 0)))
    if spread @ sums[0] > 0 and np.isfinite(error):
        elpd += error * spread / (spread @ sums[0])


def _pass(model: Model, rows: Indices, blocks: Blocks, sums: Floats, centre: float) -> tuple[Floats, Floats]:
    """Over some of the distinct rows. By draw come the sum of their scores, their share of the joint
    log-likelihood, and the sums for R².
    """
    draws, distinct = next(iter(blocks.values())).shape[1], model.rows.distinct.rows

    @np.errstate(invalid="ignore", over="ignore")
    def one(block: slice) -> tuple[Floats, Floats]:
        some, (counts, shares, _) = distinct.take(rows[block]), sums[:, block]
        linear = model.linear(some.designs, blocks)
        values = model.each_values(model.with_means(linear, some.covariates), blocks)
        given, joint = ([], None) if model.independent else given_others(model, rows[block], blocks)
        plain = likelihood_and_mean(model, some, conditioned(given, values) or values)
        likelihood, mean = averaged_scores(likelihood_and_mean, plain, model, some, linear, blocks)
        if (weights := some.weights) is not None:
            likelihood = np.where(weights[:, None] > 0, likelihood, 0)
        left_out = leave_one_out(likelihood, None if weights is None else np.minimum(weights, 1))
        mean = np.subtract(mean, centre, order="C")
        predicted = np.vecdot(left_out.weights, mean) / left_out.weights.sum(axis=1)
        if given:  # Fitted values are the regression's, which owe nothing to a row's neighbours.
            mean = np.subtract(_mean(model, some, values, likelihood.shape), centre, order="C")
        total = counts @ likelihood
        scores = left_out.elpd, left_out.p_loo, left_out.pareto_k
        by_row = [mean.mean(axis=1) + centre, predicted + centre, *scores]
        by_draw = [
            total,
            total if joint is None else joint,
            *(sums[1:, block] @ mean),
            shares @ np.square(mean, out=mean),
        ]
        return np.stack(by_row), np.stack(by_draw)

    parts, totals = [], np.zeros((5, draws))
    for by_row, by_draw in over_blocks(one, len(rows), draws):
        parts.append(by_row)
        totals += by_draw
        report("Scoring the rows", min(1, len(parts) * parts[0].shape[1] / len(rows)))
    report(UNNAMED_STAGE, 0)
    return np.concatenate(parts, axis=1), totals


def over_blocks(task: Callable[[slice], Result], rows: int, draws: int) -> Iterator[Result]:
    """The results come in the rows' order, and the blocks do not depend on the number of threads."""
    # Once glibc has freed a large array it reuses smaller ones, instead of faulting in new pages for each.
    # On 20,000 rows that leaves 6,000 page faults of 300,000 or more, and saves over a quarter of the time.
    np.empty(30 * 2**20, dtype=np.uint8)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        yield from threads.map(task, line_blocks(rows, draws, _BLOCK_VALUES))


def likelihood_and_mean(model: Model, rows: Rows, values: Sequence[Values]) -> tuple[Floats, Floats]:
    """Both shaped (rows, draws), and as if each weight were 1. For categories the mean is the probability of
    the row's own. Several outcomes have no one mean. Where rows hang together, give `conditioned` values.
    """
    log_likelihood = row_log_likelihood(model, rows.weighted(None).outcomes, values).T
    if len(values) == 1 and model.outcome.categories:
        return log_likelihood, np.exp(log_likelihood)
    return log_likelihood, _mean(model, rows, values, log_likelihood.shape)


def _mean(model: Model, rows: Rows, values: Sequence[Values], shape: tuple[int, ...]) -> Floats:
    has_mean = len(values) == 1 and model.outcome.has_mean
    mean = model.outcome.mean(rows.observed, values[0]).T if has_mean else np.nan
    return np.broadcast_to(mean, shape)
