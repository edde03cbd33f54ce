"""The one pass over a fit's own rows: what is needed of each row, and of each draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.analysis.pointwise import likelihood_and_mean, over_blocks
from bayescli.analysis.psis import leave_one_out
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.progress import UNNAMED_STAGE, report

# Past this many rows times draws, fewer draws are used. The error that adds to the total elpd is about
# sqrt(parameters / (2 * draws)) however many rows there are, so these floors keep it under a quarter.
_AFFORDABLE = 200_000_000
_LEAST_DRAWS = 250
_DRAWS_FOR_A_PARAMETER = 10
# A row with more influence than this, or a heavier tail, always gets every draw.
_SLIGHT_P_LOO, _LIGHT_K = 0.01, 0.5


@dataclass(frozen=True, eq=False)
class Sweep:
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


def sweep(fit: Fitted, weights: Floats, thin: int) -> Sweep:
    """`weights` say how much each row counts towards R². Equal rows are computed once."""
    model, distinct = fit.model, fit.model.rows.distinct
    shares = np.bincount(distinct.copy_of, weights) / (weights.sum() or 1)
    y = distinct.rows.observed.y
    centre = float(shares @ y)
    sums = np.stack([distinct.counts * distinct.rows.observed.row_weights, shares, shares * (y - centre)])
    kept = {key: np.ascontiguousarray(block) for key, block in fit.posterior.at(slice(0, None, thin)).items()}
    by_row, (log_likelihood, first, product, second) = _pass(model, distinct.rows, kept, sums, centre)
    if thin > 1:
        _redo_doubtful_rows(fit, by_row, sums, centre, thin)
    with np.errstate(invalid="ignore", divide="ignore"):
        explained = np.maximum(second - first**2, 0)
        residual = shares @ (y - centre) ** 2 - 2 * product + explained
        r_squared = explained / (explained + residual)
    fitted, predicted, elpd, p_loo, pareto_k = by_row[:, distinct.copy_of]
    return Sweep(fitted, predicted, elpd, p_loo, pareto_k, log_likelihood, r_squared)


def _redo_doubtful_rows(fit: Fitted, by_row: Floats, sums: Floats, centre: float, thin: int) -> None:
    *_, elpd, p_loo, pareto_k = by_row
    doubtful = ~((p_loo <= _SLIGHT_P_LOO) & (pareto_k <= _LIGHT_K))
    if not doubtful.any():
        return
    rows = fit.model.rows.distinct.rows.take(doubtful)
    by_row[:, doubtful], (likelihood, *_) = _pass(
        fit.model, rows, fit.posterior.blocks, sums[:, doubtful], centre
    )
    # The rows' errors cancel in the total. Those just mended no longer do, so the others take them over.
    error = likelihood[::thin].mean() - likelihood.mean()
    spread = np.sqrt(np.where(doubtful, 0, np.maximum(p_loo, 0)))
    if spread @ sums[0] > 0 and np.isfinite(error):
        elpd += error * spread / (spread @ sums[0])


def _pass(model: Model, rows: Rows, blocks: Blocks, sums: Floats, centre: float) -> tuple[Floats, Floats]:
    draws = blocks["b"].shape[1]

    @np.errstate(invalid="ignore", over="ignore")
    def one(block: slice) -> tuple[Floats, Floats]:
        some, (counts, shares, _) = rows.take(block), sums[:, block]
        likelihood, mean = likelihood_and_mean(model.likelihood, some.observed, model.values_on(some, blocks))
        if (weights := some.observed.weights) is not None:
            likelihood = np.where(weights[:, None] > 0, likelihood, 0)
        left_out = leave_one_out(likelihood, None if weights is None else np.minimum(weights, 1))
        mean = np.subtract(mean, centre, order="C")
        predicted = np.vecdot(left_out.weights, mean) / left_out.weights.sum(axis=1)
        by_row = [
            mean.mean(axis=1) + centre,
            predicted + centre,
            left_out.elpd,
            left_out.p_loo,
            left_out.pareto_k,
        ]
        by_draw = [counts @ likelihood, *(sums[1:, block] @ mean), shares @ np.square(mean, out=mean)]
        return np.stack(by_row), np.stack(by_draw)

    parts, totals = [], np.zeros((4, draws))
    for by_row, by_draw in over_blocks(one, len(rows), draws):
        parts.append(by_row)
        totals += by_draw
        report("Scoring the rows", min(1, len(parts) * parts[0].shape[1] / len(rows)))
    report(UNNAMED_STAGE, 0)
    return np.concatenate(parts, axis=1), totals
