"""The modes, orders and memberships of mixtures, and the summaries of angles."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.loo.metrics import fit_metrics
from bayescli.analysis.questions import answer_questions
from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.fitting.tuning.tuner import tune
from modelling import model_of, prepared_of

TWO = "mixture(gaussian, gaussian)"
_rng = np.random.default_rng(1)
X, NOISE = _rng.normal(size=(2, 150))
UPPER = np.arange(150) % 5 < 3


def modes(columns, *example):
    tuned = tune(model := model_of(columns, *example), np.random.default_rng(1))
    points = (tuned.target.point(mode.position) for mode in tuned.found)
    return [
        dict(zip(model.names, np.vstack([p[key] for key in model.layout])[:, 0], strict=True)) for p in points
    ]


def fitted(columns, formula, family, priors=None, **keys):
    prepared = prepared_of(columns, formula, family, priors, keys)
    return prepared, fit_model(prepared.model, prepared.spec.sampling)


def test_three_components_with_a_small_one_are_found_in_order():
    [mode] = modes({"y": np.repeat([30, 0, 8], [5, 95, 50]) + NOISE}, "y ~ 1", "mixture(gaussian, nmix = 3)")
    np.testing.assert_allclose([mode[f"mu{n}~Intercept"] for n in (1, 2, 3)], [0, 8, 30], atol=1)
    np.testing.assert_allclose(
        [mode[f"theta{n}"] for n in (1, 2, 3)], np.array([97, 52, 7]) / 156, atol=0.002
    )


def test_lines_that_cross_have_two_modes_unless_their_slopes_order_them():
    x = np.tile(np.append(X[:75], -X[:75]), 2)
    columns = {"x": x, "y": np.repeat([2, -1], 150) * x + np.tile(NOISE, 2) / 2}
    assert sorted(round(mode["mu1~x"]) for mode in modes(columns, "y ~ x", TWO)) == [-1, 2]
    [mode] = modes(columns, "y ~ x", 'mixture(gaussian, gaussian, order = "x")')
    np.testing.assert_allclose([mode["mu1~x"], mode["mu2~x"]], [-1, 2], atol=0.15)


@pytest.mark.parametrize("formula", ["y ~ 1", ["y ~ 1", "sigma1 + sigma2 ~ 1"]])
def test_rounding_gives_no_spike(formula):
    y = np.round(4 * UPPER + NOISE)
    [mode] = modes({"y": y}, formula, TWO, {"sigma": "exponential(1)"} if formula == "y ~ 1" else None)
    sigmas = [mode.get(f"sigma{n}") or np.exp(mode[f"sigma{n}~Intercept"]) for n in (1, 2)]
    np.testing.assert_allclose(sigmas, [y[~UPPER].std(), y[UPPER].std()], rtol=0.2)


def test_the_order_is_a_change_of_variable_that_sorts_the_prior():
    prepared = prepared_of({"y": NOISE}, "y ~ 1", TWO, {"Intercept": "normal(0, 1)"})
    draws = fit_model(replace(prepared.model, prior_only=True), prepared.spec.sampling).posterior.parameters
    assert (draws["mu1~Intercept"] < draws["mu2~Intercept"]).all()
    # The larger of two standard normals has the mean 1 / sqrt(pi).
    np.testing.assert_allclose(draws["mu2~Intercept"].mean(), np.pi**-0.5, atol=0.07)


@pytest.mark.parametrize(
    ("family", "priors"),
    [
        ("mixture(gaussian, student)", None),
        ('mixture(gaussian, gaussian, order = "none")', None),
        (TWO, {"mu1~Intercept": "normal(5, 1)", "mu2~Intercept": "normal(0, 1)"}),
        (TWO, {"mu1~Intercept": "constant(0)"}),
    ],
)
def test_no_order_is_imposed(family, priors):
    assert not model_of({"y": NOISE}, "y ~ 1", family, priors).b.rising


@pytest.mark.parametrize(
    ("y", "formula", "family", "priors", "finding"),
    [
        (np.where(UPPER, 8, 2 * X) + NOISE / 2, ["y ~ 1", "mu2 ~ x"], TWO, None, "fit far better"),
        (
            np.where(UPPER, 1, 8) * NOISE,
            "y ~ 1",
            TWO,
            {"sigma1": "lognormal(0, 0.2)", "sigma2": "lognormal(2, 0.2)"},
            "only their order",
        ),
        (np.where(UPPER, 5 + NOISE, 0), "y ~ 1", TWO, None, "narrowed onto tied values"),
        ((NOISE / 2) % (2 * np.pi) - np.pi, "y ~ 1", "von_mises", None, "near pi or -pi"),
    ],
)
def test_a_fit_that_its_form_distorts_fails_its_checks(y, formula, family, priors, finding):
    assert finding in fitted({"y": y, "x": X}, formula, family, priors)[1].problems[0].finding


def test_membership_is_bayes_rule_and_sound_fits_with_unlike_formulas_pass():
    y = np.where(UPPER, 5 + X, 0) + NOISE
    keys = {"newdata": {"t": {"rows": {"x": [0, 0, 1], "y": [2, 3, 3], "c": [0, 0, -1]}}}}
    keys["questions"] = {
        "both": "membership(t)",
        "second": "membership(t, 2)",
        "share": 'parameter(t, "theta1")',
    }
    prepared, fit = fitted({"y": y, "x": X, "c": 0 * X}, ["y | cens(c) ~ 1", "mu2 ~ x"], TWO, **keys)
    assert not fit.problems
    p = {name: draws[:, None] for name, draws in fit.posterior.parameters.items()}
    parts = (
        stats.norm(p["mu1~Intercept"], p["sigma1"]),
        stats.norm(p["mu2~Intercept"] + p["mu2~x"] * [0, 0, 1], p["sigma2"]),
    )
    low, high = (np.where([1, 1, 0], part.pdf([2, 3, 3]), part.cdf(3)) for part in parts)
    second = (p["theta2"] * high / (p["theta1"] * low + p["theta2"] * high)).mean(axis=0)
    both, one, share = answer_questions(prepared.spec, prepared.dataset, [fit])
    np.testing.assert_allclose(one.summary.mean, second)
    np.testing.assert_allclose(both.summary.mean, np.column_stack([1 - second, second]).ravel())
    np.testing.assert_allclose(share.summary.mean, p["theta1"].mean())


@pytest.mark.parametrize(
    ("formula", "family", "priors", "ask", "problem"),
    [
        (["y ~ 1", "theta2 ~ x"], "mixture(gaussian, nmix = 3)", None, "1", "all shares but one"),
        (["y ~ 1", "sigma ~ x"], TWO, None, "1", '"sigma" is not a parameter'),
        ("y ~ 1", TWO, {"theta": "dirichlet(1, 2, 3)"}, "1", "has 2 components"),
        ("y ~ 1", 'mixture(gaussian, student, order = "nu")', None, "1", 'no "nu" in common'),
        (
            "y ~ 1",
            'mixture(gaussian, gaussian, order = "sigma")',
            {"sigma1": "constant(1)"},
            "1",
            "cannot be ordered",
        ),
        ("y ~ 1", "gaussian", None, "membership(data)", "has no components"),
        ("y ~ 1", TWO, None, "membership(data, 3)", "is no component"),
        ("y ~ x", TWO, None, "membership(t)", "needs y in every row"),
    ],
)
def test_refusals(formula, family, priors, ask, problem):
    keys = {"newdata": {"t": {"x": 1}}, "questions": {"q": ask}}
    with pytest.raises(UserError, match=problem):
        prepared_of({"y": NOISE, "x": X}, formula, family, priors, keys)


def test_residuals_of_angles_go_the_short_way_round():
    degrees = (20 * NOISE) % 360 - 180
    prepared, fit = fitted({"y": degrees}, "I(y * pi / 180) ~ 1", "von_mises(identity)")
    metrics = fit_metrics([fit], None, prepared.spec.report)
    assert not fit.problems
    assert metrics.r_squared is None
    np.testing.assert_allclose(metrics.rmse, 20 * NOISE.std(), rtol=0.01)
