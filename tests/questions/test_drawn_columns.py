"""Simulated mediators, gaps and true values in tables of cases, against closed forms. Draws are made up."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayescli.errors import UserError
from bayescli.model.prediction.common_numbers import poisson_quantiles

Y = ', outcome = "y")'
ARMS = {f"at{x}": {"from": "data", "set": {"x": x}} for x in (0, 1)}
GAPS = {"derive": {"m": "ifelse(dose == 2, NA, z)"}}


def mediation(study, mediators, formula, newdata=ARMS, **keys):
    """`mediators` gives each one's formula and family. Every table simulates them all, unless it says."""
    names = [text.split()[0] for text in mediators]
    outcomes = [{"formula": text, "family": family} for text, family in mediators.items()]
    tables = {name: {"simulate": names, **table} for name, table in newdata.items()}
    return study(None, None, outcomes=[*outcomes, {"formula": formula}], newdata=tables, **keys)


def of_y(fit, table):
    return fit.draws(f"expected({table}{Y}")


def test_a_linear_total_effect_has_no_noise_and_splits_into_its_natural_parts(study):
    crossed = {"crossed": {"from": "at1", "simulate": {"z": "at0"}}}
    fit = mediation(study, {"z ~ x": "gaussian"}, "y ~ x + z", ARMS | crossed)
    direct, indirect = fit["y~x"], fit["z~x"] * fit["y~z"]
    assert_allclose(of_y(fit, "crossed") - of_y(fit, "at0"), np.tile(direct, (60, 1)), atol=1e-12)
    assert_allclose(of_y(fit, "at1") - of_y(fit, "crossed"), np.tile(indirect, (60, 1)), atol=1e-12)
    assert_allclose(fit.draws(f"slope(at1, x{Y}")[0], direct + indirect, atol=1e-7)
    residuals = (fit.draws('predicted(at1, outcome = "z")') - fit["z~Intercept"] - fit["z~x"]) / fit[
        "z~sigma"
    ]
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 0.001


@pytest.mark.parametrize(
    ("mediators", "formula", "keys"),
    [
        ({"z ~ x": "student"}, "y ~ x * z + s(z, k = 5) + (z | g) + offset(z / 2)", {}),
        ({"won ~ x": "bernoulli"}, "y ~ x * won + (1 | won)", {}),
        ({"vote ~ x": "categorical"}, "y ~ vote", {}),
        ({"dose ~ x": "cumulative"}, "y ~ mo(dose)", {}),
        ({"k ~ x": "poisson"}, ["y ~ a * exp(-k / 3) + x", "a ~ 1"], {"priors": {"a": "normal(0, 1)"}}),
        (
            {"z ~ x": "gaussian", "share ~ high": "beta"},
            "y ~ log(share) + high",
            {"dataset": {"derive": {"twice": "2 * z", "high": "twice > 0.5"}}},
        ),
    ],
)
def test_a_mean_is_that_of_a_table_which_holds_the_drawn_mediators(study, mediators, formula, keys):
    fit = mediation(study, mediators, formula, draws=3, **keys)
    rows = {"x": 1, "g": [f"g{row // 10}" for row in range(60)] * 3}
    for name in (text.split()[0] for text in mediators):
        outcome = next(each for each in fit.prepared.model.outcomes if each.name == name)
        drawn, labels = fit.draws(f'predicted(at1, outcome = "{name}")'), outcome.labels
        drawn = (drawn.reshape(60, -1, 3).argmax(axis=1) if outcome.categories else drawn).T.ravel()
        rows[name] = [labels[int(place)] for place in drawn] if labels else drawn.tolist()
    given = mediation(study, mediators, formula, {"t": {"rows": rows, "simulate": []}}, draws=3, **keys)
    assert_allclose(of_y(fit, "at1"), np.einsum("drd->rd", of_y(given, "t").reshape(3, 60, 3)), atol=1e-9)


def test_a_cdf_averages_over_a_binary_mediator(study):
    many = {"t": {"rows": {"x": 1}, "repeat": 4000}}
    fit = mediation(study, {"won ~ x": "bernoulli"}, "y ~ won", many, draws=5, fixed={"y~won[yes]": 2})
    share = special.expit(fit["won~Intercept"] + fit["won~x"])
    no, yes = (stats.norm.cdf(1, fit["y~Intercept"] + shift, fit["y~sigma"]) for shift in (0, 2))
    assert_allclose(fit.draws(f"mean(cdf(t, 1{Y})")[0], share * yes + (1 - share) * no, atol=0.03)


@pytest.mark.parametrize("family", ["poisson", "negbinomial"])
def test_counts_rise_in_every_row_when_their_mean_does(study, family):
    fit = mediation(study, {"k ~ x": family}, "y ~ k", fixed={"k~x": 0.3, "k~Intercept": 2})
    rise = fit.draws('predicted(at1, outcome = "k") - predicted(at0, outcome = "k")')
    assert rise.min() >= 0
    assert rise.mean() == pytest.approx(np.exp(2.3) - np.exp(2), rel=0.1)


def test_poisson_quantiles_are_scipys():
    rng = np.random.default_rng(1)
    shares, rates = rng.random(20_000), np.exp(rng.uniform(-8, 12, 20_000))
    assert_array_equal(poisson_quantiles(shares, rates), stats.poisson.ppf(shares, rates))


def test_an_averaged_group_is_one_group_for_the_mediator_and_the_outcome(study):
    fixed = {
        "z~sd(Intercept|g)": 1,
        "y~sd(z|g)": 1,
        "cor(z~Intercept,y~z|g)": 0.8,
        "y~z": 0,
        "y~Intercept": 0,
    }
    many = {"t": {"rows": {"x": 1}, "repeat": 500, "groups": "average"}}
    fit = mediation(study, {"z ~ (1 |p| g)": "gaussian"}, "y ~ z + (0 + z |p| g)", many, fixed=fixed)
    assert of_y(fit, "t").mean() == pytest.approx(0.8, abs=0.02)


def test_a_measurement_is_shrunk_and_a_value_that_is_set_is_true(study):
    fixed = {"meanme(z)": 1, "sdme(z)": 2, "me(z,share)": 1, "Intercept": 0}
    newdata = {
        "measured": {"rows": {"z": 6, "share": [1, 0]}},
        "true": {"z": 6},
        "set": {"from": "data", "set": {"z": 6}},
    }
    fit = study("y ~ me(z, share)", newdata=newdata, fixed=fixed, draws=4000)
    noisy, exact = fit.draws("expected(measured)")
    assert stats.kstest(noisy, "norm", (5, 0.8**0.5)).pvalue > 0.001
    assert_allclose(np.vstack([exact, fit.draws("expected(true)"), fit.draws("expected(set)")]), 6)
    assert_allclose(fit.draws("slope(data, z)"), 1, atol=1e-7)


def test_a_gap_is_drawn_from_its_own_model_and_a_given_value_stays(study):
    outcomes = [{"formula": "y ~ mi(m):x"}, {"formula": "m | mi() ~ x"}]
    newdata = {"t": {"x": 2, "m": [3, None]}, "u": {"x": 2}}
    fit = study(None, None, outcomes=outcomes, newdata=newdata, dataset=GAPS)
    given, gap = ((of_y(fit, "t") - fit["y~Intercept"]) / (2 * fit["y~mi(m):x"])).tolist()
    assert_allclose(given, 3)
    assert_allclose(gap, fit.draws('predicted(t, outcome = "m")')[1])
    assert_allclose(
        of_y(fit, "u"), fit["y~Intercept"] + 2 * fit["y~mi(m):x"] * fit.draws('predicted(u, outcome = "m")')
    )


@pytest.mark.parametrize(
    ("table", "question", "message"),
    [
        ({"simulate": ["x"]}, "expected(t", 'no outcome "x"'),
        ({"simulate": {"k": "nowhere"}}, "expected(t", 'no table "nowhere"'),
        ({"simulate": {"k": "at0"}, "filter": "x > 3"}, "expected(t", "does not have the same rows"),
        ({}, "slope(t, x", "the draws of k from the poisson family may jump"),
        ({}, "slope(t, k", "k is drawn anew"),
    ],
)
def test_a_simulation_that_makes_no_sense_is_refused_before_sampling(study, table, question, message):
    newdata = ARMS | {"t": {"from": "data", **table}}
    with pytest.raises(UserError, match=message):
        mediation(study, {"k ~ x": "poisson"}, "y ~ k + x", newdata, questions={"q": question + Y})
