"""Known, new, typical and average groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import expit, softmax

from bayescli.terms.random_parts import group_seeds, standard_normals

SLOPES = {"sd(Intercept|g)": 1.0, "sd(x|g)": 0.5, "cor(Intercept,x|g)": -0.6}
COVARIANCE = np.array([[1, -0.3], [-0.3, 0.25]])


def table(groups, **rows):
    return {"rows": rows, "groups": groups}


def test_a_known_group_stands_for_itself_beside_a_typical_one(study):
    fit = study("y ~ x + (x | g)", newdata={"t": table("typical", x=2, g=["g1", "stranger"])})
    typical = fit["Intercept"] + 2 * fit["x"]
    assert_allclose(
        fit.draws("expected(t)"), [typical + fit["Intercept|g[g1]"] + 2 * fit["x|g[g1]"], typical]
    )


def test_each_new_label_is_one_fresh_group_in_every_table(study):
    newdata = {
        "t": table("new", x=[0, 1, 0], g=["p", "p", "q"]),
        "u": table("new", x=0, g=["r", "q"]),
        "unnamed": table("new", x=[0, 0]),
    }
    fit = study("y ~ x + (x | g)", newdata=newdata, draws=40_000, fixed=SLOPES | {"Intercept": 0, "x": 0})
    at_zero, at_one, other = fit.draws("expected(t)")
    wanted = np.block([[COVARIANCE, np.zeros((2, 1))], [np.zeros(2), 1]])
    assert_allclose(np.cov([at_zero, at_one - at_zero, other]), wanted, atol=0.025)
    assert_array_equal(fit.draws("expected(u)")[1], other)
    assert_array_equal(*fit.draws("expected(unnamed)"))


def test_fresh_numbers_are_independent_standard_normals():
    seeds = group_seeds([(str(label),) for label in range(300)], np.random.default_rng(0))
    z = standard_normals(seeds, np.arange(1000), 2)
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.001
    for first, second in [(z[1:], z[:-1]), (z[:, 0], z[:, 1]), (z[..., 1:], z[..., :-1])]:
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 4 / np.sqrt(first.size)


def test_new_effects_are_correlated_across_predictors(study):
    formulas = ["y ~ 1 + (1 |p| g)", "sigma ~ 1 + (1 |p| g)"]
    fixed = {"Intercept": 0, "sigma~Intercept": 0, "cor(Intercept,sigma~Intercept|g)": 0.7}
    fixed |= {"sd(Intercept|g)": 1, "sigma~sd(Intercept|g)": 0.5}
    fit = study(formulas, newdata={"t": table("new", x=1)}, draws=40_000, fixed=fixed)
    pair = [fit.draws("expected(t)")[0], fit.draws('log(parameter(t, "sigma"))')[0]]
    assert_allclose(np.cov(pair), [[1, 0.35], [0.35, 0.25]], atol=0.025)


def test_the_average_count_over_two_factors_is_lognormal(study):
    newdata = {"t": table("average", x=[0, 4]), "mixed": table({"g": "typical", "h": "average"}, x=[0, 4])}
    fit = study("k ~ x + (x | g) + (1 | h)", "poisson", newdata=newdata, fixed=SLOPES)
    x = np.array([[0], [4]])
    mixed = np.exp(fit["Intercept"] + fit["x"] * x + fit["sd(Intercept|h)"] ** 2 / 2)
    truth = mixed * np.exp((1 - 0.6 * x + 0.25 * x**2) / 2)
    assert_allclose(fit.draws("expected(mixed)"), mixed, rtol=1e-6)
    assert_allclose(fit.draws("expected(t)"), truth, rtol=1e-6)
    assert_allclose(fit.draws("slope(t, x)"), truth * (fit["x"] - 0.3 + 0.25 * x), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("sd", [0.1, 2, 8])
def test_the_average_probability(study, sd):
    fixed = {"Intercept": -1.5, "sd(Intercept|g)": sd}
    fit = study("won ~ 1 + (1 | g)", "bernoulli", newdata={"t": table("average", x=1)}, fixed=fixed, draws=10)
    truth = integrate.quad(lambda z: expit(-1.5 + sd * z) * stats.norm.pdf(z), -12, 12)[0]
    assert_allclose(fit.draws("expected(t)"), truth, rtol=1e-4)


def test_the_average_over_correlated_predictors(study):
    formulas = ["k ~ 1 + (1 |p| g)", "zi ~ 1 + (1 |p| g)"]
    fit = study(formulas, "zero_inflated_poisson", newdata={"t": table("average", x=1)}, draws=3)
    one, two, cor = fit["sd(Intercept|g)"], fit["zi~sd(Intercept|g)"], fit["cor(Intercept,zi~Intercept|g)"]
    # Weighting by exp(u) shifts the other effect's mean by their covariance.
    centre = fit["zi~Intercept"] + cor * one * two
    kept = integrate.quad_vec(lambda z: expit(-centre - two * z) * stats.norm.pdf(z), -12, 12)[0]
    assert_allclose(fit.draws("expected(t)")[0], np.exp(fit["Intercept"] + one**2 / 2) * kept, rtol=1e-5)


@pytest.mark.parametrize("outcome", ["vote", "dose", "g"])
def test_the_average_over_many_categories(study, outcome):
    fit = study(f"{outcome} ~ 1 + (1 | h)", "categorical", newdata={"t": table("average", x=1)}, draws=2)
    answer, rng = fit.ask("expected(t)"), np.random.default_rng(0)
    scores = [
        fit[f"{label}~Intercept"] + fit[f"{label}~sd(Intercept|h)"] * rng.normal(size=(200_000, 1))
        for label in answer.categories[1:]
    ]
    assert_allclose(answer.draws, softmax([0 * scores[0], *scores], axis=0).mean(axis=1), atol=0.002)


def test_predictions_for_the_average_take_a_fresh_group_in_each_row(study):
    newdata = {"t": table("average", x=[0, 0]), "one": table("new", x=[0, 0])}
    fixed = {"Intercept": 0, "sd(Intercept|g)": 2, "sigma": 1}
    fit = study("y ~ 1 + (1 | g)", newdata=newdata, draws=40_000, fixed=fixed)
    assert_allclose(np.cov(fit.draws("predicted(t)")), [[5, 0], [0, 5]], atol=0.12)
    assert_allclose(np.cov(fit.draws("predicted(one)")), [[5, 4], [4, 5]], atol=0.12)
    assert_allclose(fit.draws("cdf(t, 1)"), stats.norm.cdf(1, 0, np.sqrt(5)), rtol=1e-5)


def test_a_new_group_inside_a_known_one(study):
    fixed = {"sd(Intercept|g:h)": 0.5}
    fit = study("y ~ 1 + (1 | g/h)", newdata={"t": table({"h": "new"}, g="g2")}, draws=20_000, fixed=fixed)
    rest = fit.draws("expected(t)")[0] - fit["Intercept"] - fit["Intercept|g[g2]"]
    assert rest.std() == pytest.approx(0.5, rel=0.02)
