"""hazard() and rmst(), against closed forms, and against the slope of cdf() and the area above it."""

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import ndtr

from bayescli.errors import UserError

CASE = {"t": {"rows": {"x": 2}}}


def test_an_exponential_time(study):
    fit = study("y ~ x", "exponential", newdata=CASE)
    mean, times = np.exp(fit["Intercept"] + 2 * fit["x"]), np.array([[0.5], [3], [5000]])
    np.testing.assert_allclose(fit.draws("hazard(t, c(0.5, 3, 5000))"), np.tile(1 / mean, (3, 1)))
    np.testing.assert_allclose(fit.draws("rmst(t, c(0.5, 3, 5000))"), -mean * np.expm1(-times / mean))


def test_a_fall_that_is_narrow_and_early_is_not_missed(study):
    fit = study("log(y) ~ x", newdata=CASE, draws=20, fixed={"sigma": 0.01})
    mu = fit["Intercept"] + 2 * fit["x"]
    for time in (2, 1e7):
        z = (np.log(time) - mu) / 0.01
        wanted = np.exp(mu + 0.01**2 / 2) * ndtr(z - 0.01) + time * ndtr(-z)
        np.testing.assert_allclose(fit.draws(f"rmst(t, {time})")[0], wanted, rtol=2e-5)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        *(("y ~ x", name) for name in ("weibull", "gamma", "lognormal", "inverse_gaussian", "cox")),
        *(("y ~ x", name) for name in ("shifted_lognormal", "hurdle_gamma", "mixture(lognormal, lognormal)")),
        ("share ~ x", "beta"),
        ("sqrt(y) ~ x", "gaussian"),
        ("I(1 / y) ~ x", "gamma"),
        ("y | trunc(lb = 0.05, ub = 40) ~ x", "weibull"),
        ("y ~ x + (1 | g)", "weibull"),
        ("y ~ x + (1 | g)", "cox"),
    ],
)
def test_they_follow_from_the_survival_curve(study, formula, family):
    groups = {"groups": "average"} if "| g" in formula else {}
    times = 0.9 * np.linspace(0, 1, 401) ** 3
    newdata = {"t": {"rows": {"x": 2}, **groups}, "times": {"rows": {"z": times.tolist()}}}
    fit = study(formula, family, newdata=newdata, draws=6, fixed={"theta1": 0.3, "theta2": 0.7})
    area = simpson(1 - fit.draws("cdf(t, times$z)"), x=times, axis=0)
    np.testing.assert_allclose(fit.draws("rmst(t, 0.9)")[0], area, rtol=3e-4)
    before, after = np.log1p(-fit.draws("cdf(t, c(0.8999, 0.9001))"))
    np.testing.assert_allclose(fit.draws("hazard(t, 0.9)")[0], (before - after) / 0.0002, rtol=3e-4)


def test_the_frail_die_first_so_a_populations_hazard_falls(study):
    fit = study("y ~ x + (1 | g)", "exponential", newdata={"t": {"rows": {"x": 2}, "groups": "average"}})
    assert (np.diff(fit.draws("hazard(t, c(0.1, 1, 5))"), axis=0) < 0).all()


@pytest.mark.parametrize(
    ("formula", "family", "question", "message"),
    [
        ("y ~ x", "gaussian", "hazard(t, 1)", "not a time"),
        ("k ~ x", "poisson", "rmst(t, 1)", "not a time"),
        ("y ~ x", "weibull", "rmst(t, 0)", "will not do as a time"),
        ("y ~ x", "weibull", "hazard(t, shape)", "varies from draw to draw"),
        ("y ~ x", "cox", "rmst(t, 500)", "past the last follow-up"),
        ("x | trunc(lb = share) ~ 1", "cox", "rmst(t, 2)", "before the earliest entry"),
    ],
)
def test_mistakes_are_refused_before_sampling(study, formula, family, question, message):
    with pytest.raises(UserError, match=message):
        study(formula, family, newdata={"t": {"rows": {"x": 2, "share": 0}}}, questions={"q": question})
