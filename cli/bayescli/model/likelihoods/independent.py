"""Rows that are independent: each has the family's density, with its weight, censoring and truncation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayescli.families.base import Family, Shape, StanRows, Values
from bayescli.families.links import negated
from bayescli.families.location import stan_with_known_error
from bayescli.families.slopes import Slopes
from bayescli.families.stan_distribution import StanInputs
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Indices
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting, exported_rows
from bayescli.model.likelihoods.least_squares import is_sum_of_squares, sufficient_rows
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import Distribution, censored_intervals, limited_sides, truncation
from bayescli.model.rows import Rows, equal_rows
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.base import Learning


@immutable(eq=False)
class IndependentRows(Likelihood):
    merges_rows = True

    @classmethod
    def learn(cls, outcome: Outcome, learning: Learning) -> "IndependentRows":
        return cls(outcome)

    @np.errstate(all="ignore")
    def log_likelihood(self, observed: Observed, values: Values) -> Floats:
        total = Distribution(self.outcome.family, observed, values).log_likelihood()
        if self.outcome.transform.steps and not self.outcome.family.discrete:
            total = total + self.outcome.log_jacobian(observed)
        return weighted(total, observed)

    def slopes(self, observed: Observed, values: Values, counts: Floats) -> Slopes | None:
        if observed.known.keys() - {"weights"}:
            return None
        return self.outcome.family.slopes(observed.modelled, values, counts * observed.row_weights)

    @np.errstate(all="ignore")
    def draw(self, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return self.outcome.transform.inverse(self.outcome.distribution(observed, values).draw(rng, shape))

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        outcome, observed, counts = self.outcome, rows.observed, None
        suffix = outcome.namespace.suffix
        if quick and is_sum_of_squares([outcome], rows) and (fewer := sufficient_rows(rows)):
            fragments, linear = predictors(fewer, suffix)
            data = {
                f"y{suffix}": fewer.observed.modelled,
                f"observations{suffix}": float(rows.row_weights.sum()),
            }
            mean = linear[outcome.key("mu")]
            return [*fragments, render("sufficient", data, mean=mean, label=outcome.text, suffix=suffix)]
        worthwhile = (
            outcome.family.merging_pays_below if observed.weights is None else Family.merging_pays_below
        )
        if quick and len(rows.distinct.rows) <= worthwhile * len(rows):
            rows, counts = rows.distinct.rows, rows.distinct.counts
        fragments, linear = predictors(rows, suffix)
        inputs, alike = stan_inputs(outcome, linear), _truncated_alike(rows) if quick else None
        return [*fragments, stan_density(outcome, rows.observed, counts, *inputs, safe, alike)]

    def exported(self, observed: Observed, export: Exporting) -> Exported:
        found = exported_rows(self.outcome, observed, export)
        checks = _mu_in_range(self.outcome.family, export.inputs(self.outcome, observed, one_row=False))
        return replace(found, model=[*checks, *found.model])


def weighted(log_likelihood: Floats, observed: Observed) -> Floats:
    """A row with no weight adds 0, even if it is impossible."""
    if observed.weights is None:
        return log_likelihood
    total = log_likelihood * observed.weights
    total[:, observed.weights == 0] = 0
    return total


def stan_inputs(outcome: Outcome, predictors: Mapping[str, Code]) -> tuple[dict[str, Code], dict[str, Code]]:
    """By the family's own names: the predictors of the parameters that have one, and the other parameters."""
    keys = {name: outcome.key(name) for name in [*outcome.links, outcome.family.intercept_block] if name}
    linear = {name: predictors[key] for name, key in keys.items() if key in predictors}
    return linear, {name: Code(key) for name, key in keys.items() if name not in linear}


def stan_density(
    outcome: Outcome,
    observed: Observed,
    counts: Floats | None,
    linear: Mapping[str, Code],
    constant: Mapping[str, Code],
    safe: bool = True,
    alike: Indices | None = None,
) -> Fragment:
    """`counts` multiplies each row's log-likelihood. `linear` is on the links' scales.

    `alike` gives for each row one that has the same chance of lying within its truncation.
    """
    family, weights = outcome.family, _weights(observed, counts)
    builder = CodeBuilder(safe, outcome.namespace.suffix, outcome.key("N"))
    rows = StanRows(builder, observed.modelled, weights, observed.known, outcome.links, linear, constant)
    builder.statements.extend(_mu_in_range(family, rows))
    counted = np.ones(len(observed), dtype=bool) if weights is None else weights > 0
    exact = counted & ~observed.censored
    if exact.any():
        family.stan_density(stan_with_known_error(rows.where(exact, "exact")))
    if observed.censoring is not None:
        _add_censored(family, rows, counted & ~exact, *censored_intervals(family, observed))
    if alike is not None:
        pooled = np.bincount(alike, weights, len(observed)).astype(float)
        rows, counted = replace(rows, weights=pooled), pooled > 0
    _add_truncation(family, rows, counted, *truncation(family, observed.known))
    return builder.fragment(f"{outcome.text} ~ {family.name}, with the {family.link.name} link")


def _truncated_alike(rows: Rows) -> Indices | None:
    """The first row with each row's predictors and limits. None if few rows share theirs."""
    observed = rows.observed
    if not (rows.mergeable and observed.is_truncated):
        return None
    known = [array for name, array in observed.known.items() if name not in ("weights", "censoring", "y2")]
    first, kind = equal_rows([*replace(rows, outcomes=()).arrays(), *known], len(rows))
    return first[kind] if len(first) <= Family.merging_pays_below * len(rows) else None


def _weights(observed: Observed, counts: Floats | None) -> Floats | None:
    factors = [factor for factor in (observed.weights, counts) if factor is not None and (factor != 1).any()]
    return np.prod(factors, axis=0) if factors else None


def _mu_in_range(family: Family, rows: StanRows | StanInputs) -> list[str]:
    if not family.link_overreaches:
        return []
    mu, (lower, upper) = rows["mu"], family.mu_range
    least, most = (f"min({mu})", f"max({mu})") if mu.per_row else (mu, mu)
    tests = [f"{least} <= {lower:g}", *[f"{most} >= {upper:g}"] * (upper < np.inf)]
    return [f'if ({" || ".join(tests)}) reject("mu is out of range");']


def _add_censored(family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats) -> None:
    for side, some in _by_side(family, rows, chosen, low, high):
        rows.builder.comment(f"Censored rows, known only to lie {side} their limits")
        some.add(_log_mass(family, stan_with_known_error(some), side))


def _add_truncation(family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats) -> None:
    for side, some in _by_side(family, rows, chosen, low, high):
        rows.builder.comment(f"Truncation: rows are seen only if they lie {side} their limits")
        some.add(negated(_log_mass(family, stan_with_known_error(some), side)))


def _by_side(
    family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats
) -> Iterator[tuple[str, StanRows]]:
    low, high = np.broadcast_to(low, chosen.shape), np.broadcast_to(high, chosen.shape)
    rows = replace(rows, known={**rows.known, "low": low, "high": high})
    for side, own in limited_sides(family, rows.known, low, high).items():
        if (chosen & own).any():
            yield side, rows.where(chosen & own, side)


def _log_mass(family: Family, rows: StanRows, side: str) -> Code:
    if side == "within" and family.far_tails and rows.builder.safe:
        return _log_within(family, rows)
    if side == "within":
        return apply("log", _within(family, rows))
    end, upper = ("low", True) if side == "above" else ("high", False)
    if family.closed_zero and not rows.known[end].any():  # far quicker than a distribution function
        return apply("log1m_exp", family.stan_log_zero(rows)) if upper else family.stan_log_zero(rows)
    return family.stan_log_tail(rows, _limit(rows, end), upper)


def _within(family: Family, rows: StanRows) -> Code:
    """F(high) - F(low), in forms that keep their digits when both are near 1."""
    low, high = _limit(rows, "low"), _limit(rows, "high")
    past_low = rows.local("past_low", family.stan_tail(rows, low, True))
    up_to_high = rows.local("up_to_high", family.stan_tail(rows, high, False))
    if family.closed_tails:
        return past_low * up_to_high - family.stan_tail(rows, low, False) * family.stan_tail(rows, high, True)
    return apply("fmin", past_low, up_to_high) - (1 - apply("fmax", past_low, up_to_high))


def _log_within(family: Family, rows: StanRows) -> Code:
    """The same two products, in logarithms."""
    low, high, log_tail = _limit(rows, "low"), _limit(rows, "high"), family.stan_log_tail
    larger = rows.local("log_larger", log_tail(rows, low, True) + log_tail(rows, high, False))
    return larger + apply("log1m_exp", log_tail(rows, low, False) + log_tail(rows, high, True) - larger)


def _limit(rows: StanRows, end: str) -> Code:
    return rows.data(f"{end}_limit", rows.known[end])


LIKELIHOOD = IndependentRows
