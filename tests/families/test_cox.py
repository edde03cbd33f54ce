"""The cox family against the partial likelihood, and its own density, tails and draws against each other."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from bayescli.errors import UserError
from bayescli.fitting.tuning.tuner import tune
from families.outcomes import learned
from families.partial_likelihood import partial_fit, survival_data
from families.test_stan_against_numpy import Twins
from modelling import model_of

LEFT = "time | cens(censored) + trunc(lb = entry)"


def data_of(kind, rows=400):
    return survival_data(kind, rows, np.random.default_rng(1))


def at_the_mode(data):
    model = model_of(data, f"{LEFT} ~ x + z", "cox")
    return (model.b.to_original @ tune(model, np.random.default_rng(1)).point["b"])[1:, 0]


@pytest.mark.parametrize(
    "kind", ["plain", "two spikes", "eight orders of magnitude", "mostly censored", "cured", "late entry"]
)
def test_hazard_ratios_are_those_of_the_partial_likelihood(kind):
    estimates, errors = partial_fit(data := data_of(kind))
    np.testing.assert_array_less(np.abs(at_the_mode(data) - estimates), 0.75 * errors)


def test_coarse_times_give_the_grouped_likelihood():
    """Prentice and Gloeckler's. Efron's rule shrinks the estimates of these data by over a standard error."""
    data = data_of("five distinct times")
    row, period = np.nonzero(data["time"][:, None] > np.arange(5))
    ended = (data["time"][row] == period + 1) & (data["censored"][row] == 0)

    def cost(b):
        hazard = np.exp(b[0] * data["x"][row] + b[1] * data["z"][row] + b[2:][period])
        return np.where(ended, -np.log(-np.expm1(-hazard)), hazard).sum()

    np.testing.assert_allclose(at_the_mode(data), optimize.minimize(cost, np.zeros(7)).x[:2], atol=0.025)


def test_visits_that_all_rows_share_give_steps_between_them():
    visit = np.floor(2 * data_of("plain")["time"])
    baseline = learned("seen | cens(2, seen + 1)", "cox", seen=visit)[0].family.baseline
    assert baseline.degree == 0 and not (baseline.edges % 1).any()


def test_stan_and_numpy_agree_on_tied_times_with_late_entry():
    data = data_of("heavy ties", 60)
    outcome, observed = learned(LEFT, "cox", **data | {"entry": data["time"] * np.resize([0, 0.9, 1], 60)})
    assert len(outcome.family.tied)
    twins = Twins(outcome, observed, None, "mu", 0.7)
    twins.check(twins.near_centre())


@pytest.mark.parametrize("kind", ["plain", "two spikes"])
def test_the_density_the_tails_and_the_draws_are_of_one_distribution(kind):
    outcome, rng = learned(LEFT, "cox", **data_of(kind))[0], np.random.default_rng(1)
    family, end = outcome.family, outcome.last_follow_up
    weights = family.constants({"sbhaz": rng.dirichlet(np.ones(len(family.baseline)), 1).T})
    values = outcome.values({"mu": np.full((1, 1), -1.0)}, weights)
    edges = np.append(family.baseline.edges, 2 * end)
    pieces = [
        integrate.fixed_quad(lambda t: np.exp(family.log_density(t, values))[0], *edges[n : n + 2], n=30)[0]
        for n in range(len(edges) - 1)
    ]
    np.testing.assert_allclose(np.cumsum(pieces), family.tail(edges[1:], values, False)[0], 1e-6)
    draws = family.draw(values, rng, (1, 20_000))[0]
    assert stats.kstest(draws, lambda t: family.tail(t, values, False)[0]).pvalue > 1e-6


def test_the_unit_of_time_changes_only_the_density():
    data = data_of("plain")
    hours = data | {"time": 1e6 * data["time"]}
    first, second = (model_of(each, f"{LEFT} ~ x", "cox") for each in (data, hours))
    gaps = first.log_likelihood(first.rows, first.start) - second.log_likelihood(second.rows, second.start)
    np.testing.assert_allclose(gaps[0], np.log(1e6) * (data["censored"] == 0), atol=1e-8)


def test_a_simulated_time_is_censored_at_the_last_follow_up():
    outcome, observed = learned("y", "cox", y=[1, 2, 5])
    simulated = outcome.with_outcome(observed, np.array([0.5, 9, 5]))
    assert (simulated.y.tolist(), simulated.censored.tolist()) == ([0.5, 5, 5], [False, True, False])


@pytest.mark.parametrize(
    ("formula", "problem"), [("time | cens(1) ~ x", "no row has an event"), ("time ~ 0 + x", "its intercept")]
)
def test_refusals(formula, problem):
    with pytest.raises(UserError, match=problem):
        model_of(data_of("plain", 20), formula, "cox")
