"""The likelihood in Stan: a family's density, with its weights, censoring and truncation."""

from collections.abc import Mapping

import numpy as np

from bayescli.families.base import Family, StanRows
from bayescli.families.known_error import stan_with_known_error
from bayescli.families.stan_sheet import StanSheet
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import censored_intervals, truncation
from bayescli.stan.fragment import Fragment, family_functions, render
from bayescli.stan.intervals import add_censored, add_truncation


def likelihood(
    outcome: Outcome,
    observed: Observed,
    counts: Floats | None,
    linear: Mapping[str, Code],
    constant: Mapping[str, Code],
    safe: bool = True,
) -> Fragment:
    """`counts` multiplies each row's log-likelihood. `linear` is on the links' scales."""
    family, sheet, weights = outcome.family, StanSheet(safe), _weights(observed, counts)
    rows = StanRows(sheet, observed.modelled, weights, observed.known, outcome.links, linear, constant)
    _keep_mu_in_range(family, rows)
    counted = np.ones(len(observed), dtype=bool) if weights is None else weights > 0
    exact = counted & ~observed.censored
    if exact.any():
        family.stan_density(stan_with_known_error(rows.where(exact, "exact")))
    if observed.censoring is not None:
        add_censored(family, rows, counted & ~exact, *censored_intervals(family, observed))
    add_truncation(family, rows, counted, *truncation(family, observed.known))
    functions = filter(sheet.calls, family_functions())
    return render("likelihood", sheet.data, sheet=sheet, outcome=outcome, functions=functions)


def merging_pays(outcome: Outcome, observed: Observed, rows: int, distinct: int) -> bool:
    """The weighted forms cost the same for each row, but for the normal's, which is up to a quarter more."""
    is_normal = outcome.family.name in ("gaussian", "lognormal", "hurdle_lognormal")
    return distinct <= rows * (0.8 if is_normal and observed.weights is None else 0.95)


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
