"""The defaults say the same about the outcome in any units, and at any origin."""

import numpy as np
import pytest

from modelling import model_of, study


def prior_of_predictor(model):
    """The mean and covariance over the rows that the priors give, with each group sd at its prior mean."""
    own, design = model.priors.coefficients, model.rows.designs["mu"]
    columns = design.matrix @ own.to_original - own.threshold_shift
    centres, spreads = np.array([prior.arguments for prior in own.priors]).T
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
