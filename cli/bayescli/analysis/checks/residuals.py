"""Randomised quantile residuals (Dunn and Smyth 1996) under each row's leave-one-out distribution."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.checks.significance import normal_quantiles
from bayescli.families.base import Values
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.conditioning import given_earlier
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import Distribution, censored_intervals
from bayescli.model.rows import equal_rows
from bayescli.randomness import stream
from bayescli.slicing import evenly_spaced

LEAST_ROWS, MOST_ROWS = 15, 10_000
_RUN = 50
# Rows times draws. The more rows there are, the less the draws differ in what they say of each.
_AFFORDABLE, _MOST_DRAWS = 100_000, 400
# The rows' mean share of a parameter, past which importance weights cannot leave them out.
_MOST_LEVERAGE = 0.2
_TABLE_SHARE = 0.75
_LEAST_MASS = 1e-5


@immutable(eq=False)
class Residuals:
    """`rows` repeats a row that stands for several. `zero_chance` is each one's, for uncensored counts.

    `values` are the normal quantiles of `shares`, and `means` their averages over the randomising.
    `leverage` is the parameters for each row, as far as they set the residuals against each other.
    """

    rows: Indices
    shares: Floats
    values: Floats
    means: Floats
    zero_chance: Floats | None
    leverage: float


@np.errstate(all="ignore")
def quantile_residuals(fit: Fitted, order: Indices | None = None) -> Residuals | None:
    """Of a lone outcome, unless it has too few rows. A sample of them keeps neighbours in `order` together.

    The random numbers are not the sampler's, so that another seed gives much the same residuals.
    """
    model, rng = fit.model, stream(0, "quantile residuals", fit.model.outcome.name)
    rows, powers = _cases(model, order, rng)
    if len(rows) < LEAST_ROWS:
        return None
    outcome, observed = model.outcome, model.rows.observed.take(rows)
    count = min(fit.posterior.draws, _MOST_DRAWS, _AFFORDABLE // len(rows))
    draws = evenly_spaced(count, fit.posterior.draws)
    blocks = fit.posterior.copied_at(draws)
    own = Distribution(outcome.family, observed, _values(model, rows, blocks))
    log_likelihood = np.broadcast_to(own.log_likelihood(), (count, len(rows)))
    weights, leverage = _left_out(log_likelihood * powers)

    def mean(by_draw: Floats) -> Floats:
        return np.where(weights > 0, weights * by_draw, 0).sum(axis=0)

    # An outcome that is a count, an atom, censored or tied has a range of quantiles, and takes one at random.
    since = outcome.family.since(observed.modelled, observed.known.get("lb", 0.0))
    width = np.where(outcome.is_density(observed), observed.modelled - since, 1)
    mass = np.where(width > 0, width * mean(np.exp(log_likelihood)), 0)
    top = mean(own.tail(_upper_end(outcome, observed), False))
    if period := outcome.family.period:
        top = (top - mean(own.tail(_opposite(own.mean(), period), False))) % 1
    if not outcome.transform.increasing:
        top = 1 - top + mass
    has_zeros = outcome.family.discrete and not (outcome.labels or outcome.transform.steps)
    zero = mean(own.tail(np.zeros(len(rows)), False)) if has_zeros and not observed.censored.any() else None
    kept = np.isfinite(top - mass)
    if kept.sum() < LEAST_ROWS:
        return None
    top, mass, zero = top[kept], mass[kept], None if zero is None else zero[kept]
    values = normal_quantiles(shares := top - rng.random(len(top)) * mass)
    return Residuals(rows[kept], shares, values, _averaged(values, top, mass), zero, leverage)


def _averaged(values: Floats, top: Floats, mass: Floats) -> Floats:
    """The mean of the normal quantiles from `top` less `mass` up to `top`."""
    means, wide = values.copy(), mass > _LEAST_MASS
    low, high = (np.exp(-(normal_quantiles(end[wide]) ** 2) / 2) for end in (top - mass, top))
    means[wide] = (low - high) / np.sqrt(2 * np.pi) / mass[wide]
    return means


def _values(model: Model, rows: Indices, blocks: dict[str, Floats]) -> Values:
    """Residuals given all the other rows of a series are correlated. Given the earlier ones, they are not."""
    values = model.values_on(model.rows.take(rows), blocks)
    return values if model.independent else given_earlier(model, rows, blocks)[0].of(values)


def _left_out(log_likelihood: Floats) -> tuple[Floats, float]:
    """Weights on the draws that leave each row out, and the leverage that remains.

    Where rows have nearly a parameter each, one draw takes all the weight. Residuals at a single draw from
    the posterior are distributed as those at the true parameters are (Johnson 2007).
    """
    leverage = float(np.fmin(log_likelihood.var(axis=0), 1).mean())
    if leverage > _MOST_LEVERAGE:
        return np.eye(len(log_likelihood), 1), 0.0
    weights = np.exp(log_likelihood.min(axis=0) - log_likelihood)
    return weights / weights.sum(axis=0), leverage


def _upper_end(outcome: Outcome, observed: Observed) -> Floats:
    if not observed.censored.any():
        return observed.modelled
    return np.where(observed.censored, censored_intervals(outcome.family, observed)[1], observed.modelled)


def _opposite(directions: Floats, period: float) -> Floats:
    """Where each row's circle is cut, so that its mean direction lies in the middle."""
    return np.angle(-np.exp(2j * np.pi * directions / period).mean(axis=0)) * period / (2 * np.pi)


def _cases(model: Model, order: Indices | None, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Rows in proportion to their weights, and the power of each one's likelihood to leave out."""
    observed = model.rows.observed
    weights, count = observed.row_weights * ~observed.gaps, len(observed)
    if not weights.any():
        return np.empty(0, dtype=np.intp), np.empty(0)
    if order is None:
        shuffled = rng.permutation(count)
    else:
        shuffled = order[np.argsort(rng.random(count // _RUN + 1)[np.arange(count) // _RUN], kind="stable")]
    totals = np.cumsum(weights[shuffled])
    if is_table := _is_frequency_table(model):
        step = max(1.0, totals[-1] / MOST_ROWS)
    else:  # The copies of a row would not be independent, so the lighter rows are thinned instead.
        step = float(np.quantile(weights, 0.9, weights=weights, method="inverted_cdf"))
    marks = step * (np.arange(min(MOST_ROWS, int(totals[-1] / step + 1e-9))) + 0.5)
    rows = np.sort(shuffled[np.searchsorted(totals, marks)])
    return (rows, np.ones(len(rows))) if is_table else (rows := np.unique(rows), weights[rows])


def _is_frequency_table(model: Model) -> bool:
    """Whole weights on discrete outcomes, with one row for each outcome that some predictors had."""
    rows = model.rows
    if rows.weights is None or (rows.weights % 1).any() or not model.outcome.family.discrete:
        return False
    plain = rows.weighted(None)
    kinds, of_predictors = (
        len(equal_rows(each.arrays(), len(rows))[0]) for each in (plain, replace(plain, outcomes=()))
    )
    return of_predictors <= _TABLE_SHARE * kinds and kinds > _TABLE_SHARE * len(rows)
