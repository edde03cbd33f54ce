"""The defaults say the same about the outcome in any units, and at any origin."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from modelling import model_of, study


def prior_of_predictor(model):
    """The mean and covariance over the rows that the priors give, with each group sd at its prior mean."""
    own, design = model.b, model.rows.designs["mu"]
    columns = design[model.coefficients].values @ own.to_original - own.shift
    centres, spreads = np.array([prior.arguments[-2:] for prior in own.priors]).T
    covariance = (columns * spreads**2) @ columns.T
    for term in model.other_terms:
        inputs, effects = design[term], model.layout[term.effects.key("sd")]
        values = inputs.values if effects.to_original is None else inputs.values @ effects.to_original
        values = values * [prior.spread for prior in effects.priors]
        covariance += (
            values @ values.T * (1 if inputs.index is None else inputs.index[:, None] == inputs.index)
        )
    return columns @ centres, covariance


@pytest.mark.parametrize(
    "terms",
    ["x", "x * arm", "x * z", "x + I(x^2)", "x * z * arm", "0 + arm + arm:x", "x + (x | school)", "s(x)"],
)
@pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("won", "bernoulli")])
def test_a_predictors_unit_and_origin_change_nothing(terms, outcome, family):
    data = study()
    moved = data | {"x": 2000 + 12 * data["x"], "z": data["z"] / 1000 - 1}
    before, after = (
        prior_of_predictor(model_of(each, f"{outcome} ~ {terms}", family)) for each in (data, moved)
    )
    np.testing.assert_allclose(after[0], before[0], atol=1e-6)
    np.testing.assert_allclose(after[1], before[1], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("terms", ["x * arm", "0 + arm", "x + (x | school)", "s(x)"])
def test_the_outcomes_unit_and_origin_carry_through(terms):
    data = study()
    before, after = (model_of(data | {"y": y}, f"y ~ {terms}") for y in (data["y"], 500 + 1000 * data["y"]))
    np.testing.assert_allclose(prior_of_predictor(after)[0], 500 + 1000 * prior_of_predictor(before)[0])
    np.testing.assert_allclose(prior_of_predictor(after)[1], 1e6 * prior_of_predictor(before)[1], atol=1e-3)
    assert after.layout["sigma"].priors[0].spread == pytest.approx(
        1000 * before.layout["sigma"].priors[0].spread
    )


def test_a_plain_slope_has_rstanarms_prior():
    data = study()
    intercept, slope = model_of(data, "y ~ x").b.priors
    assert intercept.arguments == pytest.approx((data["y"].mean(), 2.5 * data["y"].std(ddof=1)), rel=0.01)
    assert slope.arguments == pytest.approx((0, 2.5 * data["y"].std() / data["x"].std()), rel=0.01)


def prior_sds_from(model, coefficients):
    """How many prior sds these coefficients, as reported, lie from the prior's centre."""
    own = model.b
    centres, spreads = np.array([prior.arguments[-2:] for prior in own.priors]).T
    return np.abs(np.linalg.solve(own.to_original, coefficients) - centres) / spreads


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("family", "outcome"), [("gaussian", np.positive), ("lognormal", np.exp)])
def test_heavy_censoring_leaves_the_truth_within_the_priors(family, outcome, side):
    hidden = np.random.default_rng(3).normal(size=500)
    data = {"y": outcome(side * np.minimum(hidden, -2)), "c": side * (hidden > -2)}
    model = model_of(data, "y | cens(c) ~ 1", family)
    assert prior_sds_from(model, [0]) < 1
    assert model.layout["sigma"].priors[0].spread > 1


def test_a_column_of_squared_years_may_bend_the_curve():
    year = np.arange(2000.0, 2021)
    data = {"year": year, "squared": year**2, "y": (year - 2010) ** 2}
    model = model_of(data, "y ~ year + squared")
    assert prior_sds_from(model, [2010**2, -4020, 1]).max() < 1
    written = prior_of_predictor(model_of(data, "y ~ year + I(year^2)"))
    np.testing.assert_allclose(prior_of_predictor(model)[1], written[1], rtol=1e-5, atol=1e-2)


def test_stated_priors_stay_on_near_copies_as_they_are():
    data = study()
    data["twin"] = data["x"] + data["z"] / 100
    model = model_of(data, "y ~ x + twin", priors={"slopes": "normal(0, 1)"})
    np.testing.assert_allclose(model.b.to_original[1:], np.eye(3)[1:], atol=1e-12)


@pytest.mark.parametrize(("events", "centre"), [(1, -8.1), (300_000, 0), (999_999, 8.1)])
def test_the_intercept_follows_only_a_rare_event(events, centre):
    data = {"events": [events] * 20, "n": [10**6] * 20}
    [intercept] = model_of(data, "events | trials(n) ~ 1", "binomial").b.priors
    assert intercept.arguments == pytest.approx((7, centre, 2.5), rel=0.1)


def test_a_monotonic_effect_may_change_with_an_uncentred_number():
    data = study()
    year = 2000 + 3 * data["z"]
    model = model_of(data | {"year": year, "y": data["dose"] * (year - 2000)}, "y ~ year * mo(dose)")
    assert prior_sds_from(model, [0, 0, -2000, 1]).max() < 1
    np.testing.assert_array_equal(model.b.to_original[:, 2:], np.eye(4)[:, 2:])


@pytest.mark.parametrize("rare", [["common"] * 999 + ["rare"], [0] * 999 + [1]])
def test_a_rare_label_does_not_get_a_vast_prior(rare):
    model = model_of({"won": np.arange(1000) % 2, "rare": rare}, "won ~ rare", "bernoulli")
    assert model.b.priors[1].arguments == (7, 0, 10)


def posterior_and_likelihood(data, formula, family, log_likelihood, start):
    """The posterior means in units of their sds, from SciPy's maximum of the likelihood."""
    fit = fit_model(model_of(data, formula, family), Sampling())
    best = optimize.minimize(
        lambda b: -log_likelihood(b), start, method="Nelder-Mead", options={"maxiter": 9999}
    )
    draws = fit.posterior.blocks["b"]
    assert best.success
    assert not fit.problems
    return np.abs(draws.mean(axis=1) - best.x) / draws.std(axis=1)


@pytest.mark.parametrize(
    ("predictors", "truth"),
    [
        (lambda rng: rng.lognormal(0, 2.5, (900, 1)), [-2, 1.2]),
        (lambda rng: np.append(1e6, rng.normal(70, 8, 800))[:, None], [-14, 0.2]),
        (lambda rng: rng.lognormal(0, 2, (900, 1)) * (rng.random((900, 1)) < 0.3), [-1, 2]),
        (lambda rng: rng.normal(size=(6000, 1)), [0, 40]),
        (lambda rng: rng.normal(size=(900, 3)), [12, 9, -9, 9]),
    ],
    ids=["skewed", "one far row", "mostly zero", "strong", "several strong"],
)
def test_a_logistic_slope_stays_where_the_data_put_it(predictors, truth):
    rng = np.random.default_rng(4)
    x = predictors(rng)
    y = 1 * (rng.logistic(truth[0] + x @ truth[1:]) > 0)

    def log_likelihood(b):
        return special.log_expit((2 * y - 1) * (b[0] + x @ b[1:])).sum()

    data = {"y": y} | dict(zip("abc", x.T, strict=False))
    assert posterior_and_likelihood(data, "y ~ .", "bernoulli", log_likelihood, truth).max() < 0.4


def test_correlated_predictors_may_have_large_opposed_slopes():
    rng = np.random.default_rng(5)
    x = rng.normal(size=40)
    columns = np.column_stack([np.ones(40), x, x + rng.normal(0, 0.15, 40)])
    y = rng.normal(columns @ [0, 10, -10])
    data = {"x": x, "z": columns[:, 2], "y": y}
    gaps = posterior_and_likelihood(
        data, "y ~ x + z", "gaussian", lambda b: -np.sum((y - columns @ b) ** 2), [1, 9, -9]
    )
    assert gaps.max() < 0.2


def test_a_few_failures_decide_a_weibull_shape():
    times = np.exp(12) * np.random.default_rng(6).weibull(0.4, 3000)
    fit = fit_model(
        model_of({"t": np.minimum(times, 1), "c": 1 * (times > 1)}, "t | cens(c) ~ 1", "weibull"), Sampling()
    )
    # Failures this rare have logarithms that are exponential below the limit, with the shape as their rate.
    exact = stats.gamma((times < 1).sum(), scale=-1 / np.log(times[times < 1]).sum())
    assert fit.posterior.parameters["shape"].mean() == pytest.approx(exact.mean(), abs=0.4 * exact.std())


def test_separation_widens_no_prior():
    x = np.linspace(-1, 1, 30)
    slope = model_of({"x": x, "y": 1 * (x > 0)}, "y ~ x", "bernoulli").b.priors[1]
    assert slope.arguments == pytest.approx((7, 0, 2.5 / x.std()))


def test_a_widened_prior_follows_a_change_of_unit():
    rng = np.random.default_rng(7)
    x = np.append(500, rng.normal(size=500))
    y = 1 * (rng.logistic(15 * x) > 0)
    before, after = (model_of({"x": each, "y": y}, "y ~ x", "bernoulli") for each in (x, 7 - x / 1000))
    slopes = [model.b.priors[1].spread for model in (before, after)]
    assert slopes[0] > 7
    assert slopes[1] == pytest.approx(1000 * slopes[0], rel=1e-3)


@pytest.mark.parametrize(("family", "key"), [("bernoulli", "Intercept"), ("cumulative", "threshold")])
def test_a_stated_intercept_is_at_the_means_even_beside_a_far_row(family, key):
    x = np.append(1000, np.linspace(-1, 1, 99))
    own = model_of({"x": x, "y": np.arange(100) % 2}, "y ~ x", family, {key: "normal(0, 1)"}).b
    shift = own.shift[0] if family == "cumulative" else -own.to_original[0, 1]
    assert shift == pytest.approx(10)


@pytest.mark.parametrize("priors", [None, {"Intercept": "normal(0, 0.05)"}])
def test_a_frequency_table_gets_the_priors_of_its_rows(priors):
    table = {
        "x": np.array([0, 1, 2, 3, 9.0]),
        "y": np.array([0, 1, 0, 1, 1]),
        "n": np.array([40, 9, 30, 5, 1]),
    }
    rows = {name: np.repeat(column, table["n"]) for name, column in table.items()}
    weighted, expanded = (
        model_of(table, "y | weights(n) ~ x", "bernoulli", priors),
        model_of(rows, "y ~ x", "bernoulli", priors),
    )
    spreads = [[prior.spread for prior in model.b.priors] for model in (weighted, expanded)]
    np.testing.assert_allclose(*spreads)
    np.testing.assert_allclose(weighted.b.to_original, expanded.b.to_original)


def test_groups_many_decades_apart_do_not_drag_a_log_links_intercept():
    rng, group = np.random.default_rng(8), np.arange(100) % 10
    y = rng.gamma(20, np.exp(np.linspace(-9, 9, 10))[group] / 20)
    draws = fit_model(
        model_of({"g": group, "y": y}, "y ~ 1 + (1 | g)", "gamma"), Sampling()
    ).posterior.parameters
    assert draws["Intercept"].mean() == pytest.approx(np.log(y).mean(), abs=0.2 * draws["Intercept"].std())


def sd_spreads(terms):
    model = model_of(study(), f"y ~ x + {terms}")
    return [p.spread for term in model.groups for p in model.layout[term.effects.key("sd")].priors]


def test_group_terms_that_share_a_tag_have_the_priors_of_one_term():
    assert sd_spreads("(1 |p| school) + (0 + x |p| school)") == pytest.approx(sd_spreads("(x | school)"))


def test_tagged_terms_that_repeat_a_column_have_the_priors_of_separate_terms():
    tied, apart = (sd_spreads(f"(1 {bar} school) + (0 + arm {bar} school)") for bar in ("|p|", "|"))
    assert tied == pytest.approx(apart)
