"""The defaults say the same about the outcome in any units, and at any origin."""

import numpy as np
import pytest

from modelling import model_of, study


def prior_of_predictor(model):
    """The mean and covariance over the rows that the priors give, with each group sd at its prior mean."""
    own, design = model.priors.coefficients, model.rows.designs["mu"]
    columns = design.matrix @ own.to_original - own.threshold_shift
    centres, spreads = np.array([prior.arguments[-2:] for prior in own.priors]).T
    covariance = (columns * spreads**2) @ columns.T
    for part, inputs in zip(model.predictors[0].parts, design.parts, strict=True):
        effects = model.priors.effects[part.effects.number]
        values = inputs.values if effects.to_original is None else inputs.values @ effects.to_original
        values = values * [prior.spread for prior in effects.sd]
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
    assert after.priors.family["sigma"][0].spread == pytest.approx(
        1000 * before.priors.family["sigma"][0].spread
    )


def test_a_plain_slope_has_rstanarms_prior():
    data = study()
    intercept, slope = model_of(data, "y ~ x").priors.coefficients.priors
    assert intercept.arguments == pytest.approx((data["y"].mean(), 2.5 * data["y"].std(ddof=1)), rel=0.01)
    assert slope.arguments == pytest.approx((0, 2.5 * data["y"].std() / data["x"].std()), rel=0.01)


def prior_sds_from(model, coefficients):
    """How many prior sds these coefficients, as reported, lie from the prior's centre."""
    own = model.priors.coefficients
    centres, spreads = np.array([prior.arguments[-2:] for prior in own.priors]).T
    return np.abs(np.linalg.solve(own.to_original, coefficients) - centres) / spreads


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("family", "outcome"), [("gaussian", np.positive), ("lognormal", np.exp)])
def test_heavy_censoring_leaves_the_truth_within_the_priors(family, outcome, side):
    hidden = np.random.default_rng(3).normal(size=500)
    data = {"y": outcome(side * np.minimum(hidden, -2)), "c": side * (hidden > -2)}
    model = model_of(data, "y | cens(c) ~ 1", family)
    assert prior_sds_from(model, [0]) < 1
    assert model.priors.family["sigma"][0].spread > 1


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
    np.testing.assert_allclose(model.priors.coefficients.to_original[1:], np.eye(3)[1:], atol=1e-12)


@pytest.mark.parametrize(("events", "centre"), [(1, -8.1), (300_000, 0), (999_999, 8.1)])
def test_the_intercept_follows_only_a_rare_event(events, centre):
    data = {"events": [events] * 20, "n": [10**6] * 20}
    [intercept] = model_of(data, "events | trials(n) ~ 1", "binomial").priors.coefficients.priors
    assert intercept.arguments == pytest.approx((3, centre, 2.5), rel=0.1)


def test_a_monotonic_effect_may_change_with_an_uncentred_number():
    data = study()
    year = 2000 + 3 * data["z"]
    model = model_of(data | {"year": year, "y": data["dose"] * (year - 2000)}, "y ~ year * mo(dose)")
    assert prior_sds_from(model, [0, 0, -2000, 1]).max() < 1
    np.testing.assert_array_equal(model.priors.coefficients.to_original[:, 2:], np.eye(4)[:, 2:])


@pytest.mark.parametrize("rare", [["common"] * 999 + ["rare"], [0] * 999 + [1]])
def test_a_rare_label_does_not_get_a_vast_prior(rare):
    model = model_of({"won": np.arange(1000) % 2, "rare": rare}, "won ~ rare", "bernoulli")
    assert model.priors.coefficients.priors[1].arguments == (3, 0, 10)
