"""Each row's mean and leave-one-out score, with no more draws and digits than it needs."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.analysis.loo.few_draws import FewDraws, few_draws, slight_scores
from bayescli.analysis.loo.psis import leave_one_out
from bayescli.analysis.loo.row_pass import RowPass, Scored, Scorer
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.latent.variables import variables_of
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import evenly_spaced

# Up to this many distinct rows times draws, every row is scored in every draw and in double precision.
_SMALL = 4_000_000
# A row gets every draw if its p_loo is higher, or if its log-likelihood strays further from its mean.
_SLIGHT_P_LOO, _SLIGHT_REACH = 0.01, 0.5
_LEAST_IN_FULL = 100
# Single precision is tried on a few draws. It may move a row's log-likelihood so far, and R² a tenth as far.
_TRIAL_DRAWS, _MOST_ROUNDING = 4, 1e-4
# A row with a heavier tail or a higher p_loo is scored again in double precision.
_LIGHT_K, _MODEST_P_LOO = 0.5, 2


@immutable(eq=False)
class PointwiseLoo:
    """The first five have an entry for each row. `pareto_k` is NaN for one too slight to need a tail's fit.

    `log_likelihood` has one for each draw, NaN where it is not known, and `r_squared` one for each used.
    """

    fitted: Floats
    predicted: Floats
    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    log_likelihood: Floats
    r_squared: Floats


def pointwise_loo(fit: Fitted, weights: Floats, imputations: int = 1) -> PointwiseLoo:
    """`weights` say how much each row counts towards R². Equal rows are computed once."""
    distinct = fit.model.rows.distinct
    scoring = RowPass(fit.model, np.bincount(distinct.copy_of, weights) / (weights.sum() or 1))
    found = _scored(scoring, fit.posterior, imputations)
    fitted, predicted, elpd, p_loo, pareto_k = found.by_row[:, distinct.copy_of]
    return PointwiseLoo(fitted, predicted, elpd, p_loo, pareto_k, found.log_likelihood, found.r_squared)


def _scored(scoring: RowPass, posterior: Posterior, imputations: int) -> Scored:
    rows, parameters = len(scoring.shares), sum(map(len, posterior.blocks.values()))
    # The rows' p_loo add up to about the number of parameters, so with more of those few rows are slight.
    if rows * posterior.draws > _SMALL and parameters < 2 * _SLIGHT_P_LOO * rows:
        for few in few_draws(posterior, imputations * rows):
            if found := _screened(scoring, posterior, few):
                return found
    return _in_full(scoring, posterior, np.arange(rows))


def _screened(scoring: RowPass, posterior: Posterior, few: FewDraws) -> Scored | None:
    """Only the influential rows get every draw. None if the others need more draws than these."""
    every, blocks = np.arange(len(scoring.shares)), posterior.copied_at(few.places)
    found, _ = _quickly(scoring, posterior, every, blocks, partial(slight_scores, few.weights), few.weights)
    likelihood = few.in_every_draw(found.log_likelihood)
    if np.isnan(likelihood).any() and not few.is_enough:
        return None
    *_, elpd, p_loo, reach = found.by_row
    doubtful = ~((p_loo <= _SLIGHT_P_LOO) & (reach <= _SLIGHT_REACH))
    doubtful[np.argpartition(-reach, min(_LEAST_IN_FULL, len(every) - 1))[:_LEAST_IN_FULL]] = True
    spread = np.sqrt(np.where(doubtful, 0, np.maximum(p_loo, 0)))
    reach[:] = np.nan  # its place is the Pareto k's
    mended = _in_full(scoring, posterior, every[doubtful])
    found.by_row[:, doubtful] = mended.by_row
    # The rows' errors cancel in the total. Those just mended no longer do, so the others take them over.
    with np.errstate(invalid="ignore"):
        error = few.weights @ mended.log_likelihood[few.places] - mended.log_likelihood.mean()
    if scoring.model.independent and spread @ scoring.counts > 0 and np.isfinite(error):
        elpd += error * spread / (spread @ scoring.counts)
    r_squared = few.in_every_draw(found.r_squared)
    return Scored(found.by_row, likelihood, found.r_squared if np.isnan(r_squared).any() else r_squared)


def _in_full(scoring: RowPass, posterior: Posterior, rows: Indices) -> Scored:
    found, is_single = _quickly(scoring, posterior, rows, posterior.blocks, _smoothed_scores)
    *_, p_loo, pareto_k = found.by_row
    if is_single and (doubtful := ~((pareto_k <= _LIGHT_K) & (p_loo <= _MODEST_P_LOO))).any():
        found.by_row[:, doubtful] = scoring.run(rows[doubtful], posterior.blocks, _smoothed_scores).by_row
    return found


def _quickly(
    scoring: RowPass,
    posterior: Posterior,
    rows: Indices,
    blocks: Blocks,
    scorer: Scorer,
    averaging: Floats | None = None,
) -> tuple[Scored, bool]:
    """Also whether it is in single precision, which is twice as quick or more."""
    model, single = scoring.model, replace(scoring, single=True)
    is_plain = model.independent and not variables_of(model.whole or model)
    if is_plain and len(rows) * blocks["b"].shape[1] > _SMALL:
        trial = posterior.copied_at(evenly_spaced(_TRIAL_DRAWS, posterior.draws))
        fine = scoring.run(rows, trial, _first_draws)
        with suppress(UserError):  # a parameter may round to the end of its range
            if _agree(single.run(rows, trial, _first_draws), fine):
                found = single.run(rows, blocks, scorer, averaging)
                has_r_squared = np.isfinite(found.r_squared).all() or not np.isfinite(fine.r_squared).all()
                if has_r_squared and np.isfinite(found.log_likelihood).all():
                    return found, True
    return scoring.run(rows, blocks, scorer, averaging), False


def _agree(coarse: Scored, fine: Scored) -> bool:
    close, fitted = partial(np.allclose, rtol=0, equal_nan=True), fine.by_row[0]
    return (
        close(coarse.by_row[1:], fine.by_row[1:], atol=_MOST_ROUNDING)
        and close(coarse.by_row[0], fitted, atol=_MOST_ROUNDING * np.nan_to_num(fitted.std()))
        and close(coarse.r_squared, fine.r_squared, atol=_MOST_ROUNDING / 10)
    )


def _first_draws(likelihood: Floats, mean: Floats, shares: Floats | None) -> list[Floats]:
    """In a scorer's place, the log-likelihoods themselves."""
    return list(likelihood.T[:_TRIAL_DRAWS])


def _smoothed_scores(likelihood: Floats, mean: Floats, shares: Floats | None) -> list[Floats]:
    left_out = leave_one_out(likelihood, shares)
    predicted = np.vecdot(left_out.weights, mean) / left_out.weights.sum(axis=1)
    return [predicted, left_out.elpd, left_out.p_loo, left_out.pareto_k]
