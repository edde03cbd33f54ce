"""Valid models at the edge of what can be computed: fitted rightly, or refused at once by name."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from modelling import model_of


def passed(*arguments):
    fit = fit_model(model_of(*arguments), Sampling())
    assert not fit.problems
    return fit.posterior.parameters


@pytest.mark.parametrize(
    ("family", "code", "limit"),
    [
        ("gaussian", 1, 900),
        ("gaussian", -1, -900),
        ("gaussian", 2, 900),
        ("lognormal", 1, 90),
        ("hurdle_lognormal", 1, 90),
    ],
)
def test_a_row_censored_far_out(family, code, limit):
    seen = np.random.default_rng(1).normal(size=2400)

    def misfit(point):
        depth = np.sign(limit) * (point[0] - limit) / point[1]
        return -special.log_ndtr(depth) - stats.norm.logpdf(seen, *point).sum()

    best = optimize.minimize(misfit, [0, abs(limit) / 50], method="Nelder-Mead").x
    y = np.append(limit, seen) if family == "gaussian" else np.exp(np.append(limit, seen))
    data = {"y": y, "upper": y + 50, "c": np.append(code, 0 * seen)}
    assert passed(data, "y | cens(c, upper) ~ 1", family)["sigma"].mean() == pytest.approx(best[1], rel=0.005)


def test_a_limit_beyond_a_familys_reach_is_refused_with_its_row():
    y = np.append(np.random.default_rng(2).poisson(3, 999), 2000)
    with pytest.raises(UserError, match=r"row 1000 .* too far out for the poisson"):
        fit_model(model_of({"y": y, "c": 1 * (y > 99)}, "y | cens(c) ~ 1", "poisson"), Sampling())


@pytest.mark.parametrize(("link", "log_chance"), [("logit", special.log_expit), ("probit", special.log_ndtr)])
def test_a_far_row_on_the_wrong_side(link, log_chance):
    far = 900 if link == "logit" else 60
    data = {"x": [-1, 1, far], "y": [2_000, 48_000, 0], "n": [50_000, 50_000, 1]}
    best = optimize.minimize_scalar(
        lambda b: -96_000 * log_chance(b) - 4_000 * log_chance(-b) - log_chance(-far * b)
    )
    draws = passed(data, "y | trials(n) ~ 0 + x", f"binomial({link})")["x"]
    assert draws.mean() == pytest.approx(best.x, abs=0.2 * draws.std())


@pytest.mark.parametrize(
    ("link", "inverse", "ranges"),
    [("log", np.exp, [(-3, 0), (0, 3)]), ("identity", np.positive, [(-0.1, 0.5), (0.3, 1.1)])],
)
def test_risks_that_reach_the_links_limits_agree_with_a_grid(link, inverse, ranges):
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 100)
    y = 1 * (rng.random(100) < (np.exp(1.5 * x - 1.5) if link == "log" else x))
    a, b = np.meshgrid(*(np.linspace(*ends, 401)[1:] - np.ptp(ends) / 900 for ends in ranges))
    risks = inverse(a[..., None] + b[..., None] * x)
    weights = np.where(y, risks, 1 - risks).prod(axis=-1) * ((risks > 0) & (risks < 1)).all(axis=-1)
    draws = passed({"x": x, "y": y}, "y ~ x", f"bernoulli({link})", {"Intercept": "flat", "x": "flat"})["x"]
    mean = np.average(b, weights=weights)
    assert draws.mean() == pytest.approx(mean, abs=0.1 * draws.std())
    assert draws.std() == pytest.approx(np.sqrt(np.average((b - mean) ** 2, weights=weights)), rel=0.08)


def test_a_normal_model_with_an_effect_for_every_row_agrees_with_a_grid():
    y = np.random.default_rng(4).normal(size=40)
    priors = {"sd": "exponential(1)", "sigma": "exponential(2)"}
    sd, sigma = np.meshgrid(*[np.linspace(0.0025, 2.5, 500)] * 2)
    variance = sd**2 + sigma**2
    weights = np.exp(-sd - 2 * sigma - 20 * np.log(variance) - y @ y / variance / 2)
    draws = passed({"y": y, "row": np.arange(40)}, "y ~ 0 + (1 | row)", "gaussian", priors)["sigma"]
    assert draws.mean() == pytest.approx(np.average(sigma, weights=weights), abs=0.12 * draws.std())


@pytest.mark.parametrize("family", ["student", "gamma"])
def test_other_models_with_an_effect_for_every_row_are_refused_by_their_term(family):
    data = {"y": np.random.default_rng(5).gamma(3, size=40), "t": np.arange(40) % 2, "p": np.arange(40) // 2}
    with pytest.raises(UserError, match=r"\(t \| p\) has an effect for every row"):
        fit_model(model_of(data, "y ~ t + (t | p)", family), Sampling())


def test_ties_that_would_take_students_sigma_to_zero_are_refused():
    data = {"x": np.arange(40) % 2, "y": np.where(np.arange(40) < 32, np.arange(40) % 2, 3)}
    with pytest.raises(UserError, match="32 rows tie"):
        fit_model(model_of(data, "y ~ x", "student"), Sampling())
