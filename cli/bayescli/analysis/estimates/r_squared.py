"""The marginal form of the Bayesian R² of Gelman, Goodrich, Gabry and Vehtari (2019)."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.estimates.records import Interval
from bayescli.analysis.summaries import pooled, summarise
from bayescli.errors import UserError
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.slicing import line_blocks
from bayescli.spec.records import Report
from bayescli.terms.base import Design

# Past this many rows times draws, fewer draws are used.
_AFFORDABLE, _LEAST_DRAWS = 4_000_000, 400
_BLOCK_VALUES = 2**18


def marginal_r_squared(fits: Sequence[Fitted], weights: Floats, report: Report) -> Interval | None:
    """In each draw, the variance of the means with no group's effect, over that plus their residuals'."""
    try:
        draws = pooled([_draws(fit, weights, len(fits)) for fit in fits])
    except UserError:  # without its group's effect, a row's mean may leave the family's range
        return None
    if not np.isfinite(draws).all():
        return None
    return Interval.of(summarise(draws[None], report.interval, report.kind))


@np.errstate(all="ignore")
def _draws(fit: Fitted, weights: Floats, imputations: int) -> Floats:
    model, distinct = fit.model, fit.model.rows.distinct
    wanted = max(_LEAST_DRAWS, _AFFORDABLE // len(distinct.rows)) // imputations
    blocks = fit.posterior.copied_at(slice(0, None, max(1, fit.posterior.draws // wanted)))
    shares, draws = np.bincount(distinct.copy_of, weights) / weights.sum(), blocks["b"].shape[1]
    counted = np.flatnonzero(shares)
    centre = shares[counted] @ distinct.rows.observed.y[counted]
    first, second = np.zeros((2, 2, draws))
    for block in line_blocks(len(counted), draws, _BLOCK_VALUES):
        rows, own = distinct.rows.take(counted[block]), shares[counted[block]]
        designs = {
            key: Design({t: x for t, x in design.items() if not (t.new_levels() or t.is_noise)})
            for key, design in rows.designs.items()
        }
        values = model.values(model.linear(designs, blocks), rows.covariates, blocks)
        mean = np.broadcast_to(model.outcome.mean(rows.observed, values), (draws, len(own)))
        for place, part in enumerate((mean - centre, rows.observed.y - mean)):
            first[place] += part @ own
            second[place] += np.square(part) @ own
    explained, residual = np.maximum(second - first**2, 0)
    # What rounding leaves of a mean that is the same in every row.
    explained[explained < 1e-12 * second[0]] = 0
    return explained / (explained + residual)
