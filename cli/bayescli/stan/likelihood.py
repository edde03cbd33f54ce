"""The likelihood in Stan: a family's density, with its weights, censoring and truncation."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.families.base import Family, StanRows
from bayescli.families.counts import Counts
from bayescli.families.known_error import stan_with_known_error
from bayescli.families.links import negated
from bayescli.families.stan_sheet import Sheet
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import censored_intervals, truncation
from bayescli.model.outcome.observed import EXACT
from bayescli.stan.fragment import Fragment, render


def likelihood(
    outcome: Outcome,
    observed: Observed,
    counts: Floats | None,
    linear: Mapping[str, Code],
    constant: Mapping[str, Code],
) -> Fragment:
    """`counts` multiplies each row's log-likelihood. `linear` holds the predictors, on their links' scales."""
    family, sheet, weights = outcome.family, Sheet(), _weights(observed, counts)
    rows = StanRows(sheet, observed.modelled, weights, observed.known, outcome.links, linear, constant)
    _keep_mu_in_range(family, rows)
    counted = np.ones(len(observed), dtype=bool) if weights is None else weights > 0
    exact = counted & (observed.known.get("censoring", EXACT) == EXACT)
    if exact.any():
        family.stan_density(stan_with_known_error(rows.where(exact, "exact")))
    if observed.censoring is not None:
        _add_intervals(family, rows, counted & ~exact, *censored_intervals(family, observed), "censored")
    if "lb" in observed.known or "ub" in observed.known:
        lb, ub = (
            observed.known.get(k, np.full(len(observed), x)) for k, x in (("lb", -np.inf), ("ub", np.inf))
        )
        _add_intervals(family, rows, counted, *truncation(family, lb, ub), "truncated")
    return render("likelihood", sheet.data, sheet=sheet, outcome=outcome)


def merging_pays(outcome: Outcome, observed: Observed, rows: int, distinct: int) -> bool:
    """Weights cost little, but for the normal density, whose unweighted form is a single call."""
    has_quicker_form = outcome.family.noise and "normal" in outcome.family.name + "normal" * (
        outcome.family.name == "gaussian"
    )
    return distinct <= rows * (0.6 if has_quicker_form and observed.weights is None else 0.95)


def _weights(observed: Observed, counts: Floats | None) -> Floats | None:
    factors = [factor for factor in (observed.weights, counts) if factor is not None and (factor != 1).any()]
    return np.prod(factors, axis=0) if factors else None


def _keep_mu_in_range(family: Family, rows: StanRows) -> None:
    if not family.link_overreaches:
        return
    mu, (lower, upper) = rows["mu"], family.mu_range
    least, most = (f"min({mu})", f"max({mu})") if mu.per_row else (mu, mu)
    tests = [f"{least} <= {lower:g}", *[f"{most} >= {upper:g}"] * (upper < np.inf)]
    rows.sheet.statements.append(f'if ({" || ".join(tests)}) reject("mu is out of range");')


def _add_intervals(
    family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats, why: str
) -> None:
    """Adds log P(low < Y <= high) for censored rows, and takes it away for truncated ones."""
    rows = replace(rows, known={**rows.known, "low": low, "high": high})
    has_low = ~family.support.wholly_above(low)
    has_high = high < rows.known.get("trials", family.support.upper)
    for side, own in (
        ("above", has_low & ~has_high),
        ("below", has_high & ~has_low),
        ("within", has_low & has_high),
    ):
        if (chosen & own).any():
            rows.sheet.statements.append(f"// {why.capitalize()}: the probability of lying {side} the limits")
            some = stan_with_known_error(rows.where(chosen & own, side))
            log_mass = (
                _log_within(family, some)
                if side == "within"
                else _log_tail(family, some, "low" if side == "above" else "high", side == "above")
            )
            some.add(log_mass if why == "censored" else negated(log_mass))


def _log_tail(family: Family, rows: StanRows, end: str, upper: bool) -> Code:
    if isinstance(family, Counts) and not rows.known[end].any():  # far quicker than a distribution function
        return apply("log1m_exp", family.stan_log_zero(rows)) if upper else family.stan_log_zero(rows)
    limit = (rows.integers if family.discrete else rows.data)(f"{end}_limit", rows.known[end])
    return family.stan_log_tail(rows, limit, upper)


def _log_within(family: Family, rows: StanRows) -> Code:
    """F(high) - F(low) = F(high) S(low) - F(low) S(high), which keeps its digits in both tails."""
    inner = rows.local(
        "log_inner", _log_tail(family, rows, "high", False) + _log_tail(family, rows, "low", True)
    )
    outer = _log_tail(family, rows, "low", False) + _log_tail(family, rows, "high", True)
    return inner + apply("log1m_exp", outer - inner)
