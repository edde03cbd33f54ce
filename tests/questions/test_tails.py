"""Which answers have no mean and sd, in posteriors whose tails are known, and whatever the seed."""

import numpy as np
import pytest

from bayescli.analysis.heavy_tails import USUAL_LIMIT
from bayescli.analysis.summaries import summarise

DRAWS = 4000
SEEDS = range(8)


@pytest.mark.parametrize(
    ("draw", "is_heavy"),
    [
        (lambda rng, shape: rng.standard_cauchy(shape), True),
        (lambda rng, shape: 1e-9 * rng.pareto(1, shape) - 5, True),
        (lambda rng, shape: np.rint(rng.lognormal(2, 3, shape)), True),
        (lambda rng, shape: rng.standard_t(5, shape), False),
        (lambda rng, shape: rng.lognormal(0, 1, shape), False),
        (lambda rng, shape: rng.gamma(0.1, 1, shape), False),
        (lambda rng, shape: rng.negative_binomial(0.1, 0.3, shape), False),
        (lambda rng, shape: rng.poisson(0.001, shape), False),
    ],
)
def test_known_distributions_are_told_apart_in_every_sample(draw, is_heavy):
    draws = draw(np.random.default_rng(0), (100, DRAWS)).astype(float)
    summary = summarise(draws, 0.9, tail_limits=USUAL_LIMIT)
    assert np.isnan(summary.mean).tolist() == np.isnan(summary.sd).tolist() == [is_heavy] * 100
    assert summary.median == pytest.approx(np.median(draws, axis=1))


def withheld(study, *questions):
    return [study.ask(text).summary.heavy_tails.tolist() for text in questions]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ratio_has_no_mean_where_its_denominator_nears_zero(study, seed):
    rng = np.random.default_rng(seed)
    fixed = {"Intercept": rng.normal(3, 1, DRAWS), "x": rng.normal(0, 1, DRAWS)}
    table = {"t": {"grid": {"shift": [1, 3.6, 6], "x": 0}}}
    data = {"y": rng.normal(size=9), "x": rng.normal(size=9), "shift": np.arange(9)}
    fit = study("y ~ x", draws=DRAWS, fixed=fixed, newdata=table, data=data)
    ratio = "(Intercept / (x + t$shift))"
    assert withheld(fit, ratio, f"2 * {ratio}[c(3, 2)]", f"mean({ratio})") == [
        [True, True, False],
        [False, True],
        [True],
    ]
    assert withheld(fit, "Intercept / exp(x / 2)", f"mean({ratio} > 9)", "x / abs(x)") == [[False]] * 3


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("nu", "is_heavy"), [(2, True), (6, False)])
def test_student_outcomes_have_no_sd_under_a_small_nu(study, seed, nu, is_heavy):
    fit = study("y ~ x", "student", draws=DRAWS, fixed={"nu": nu}, sampling={"seed": seed})
    assert withheld(fit, "predicted(data)[1] - predicted(data)[2]", "predicted(data)") == [
        [is_heavy],
        [is_heavy] * 60,
    ]
    light = "expected(data)[1]", "mean(predicted(data) > 5)", "median(predicted(data))"
    assert withheld(fit, *light) == [[False]] * 3


@pytest.mark.parametrize("seed", SEEDS)
def test_few_groups_under_a_log_link_leave_no_mean_over_groups(study, seed):
    rng = np.random.default_rng(seed)
    sd = np.minimum(0.3 * np.sqrt(3 / rng.chisquare(3, DRAWS)), 5)
    tables = {
        meaning: {"grid": {"x": [1, 2]}, "groups": meaning} for meaning in ("average", "new", "typical")
    }
    fit = study("k ~ x + (1 | h)", "poisson", draws=DRAWS, fixed={"sd(Intercept|h)": sd}, newdata=tables)
    assert withheld(fit, "expected(average)", "expected(new)", "predicted(new)") == [[True, True]] * 3
    assert (
        withheld(fit, "expected(typical)[1]", "expected(average)[2] / expected(average)[1]") == [[False]] * 2
    )


def test_a_probability_keeps_its_mean_however_skewed(study):
    fixed = {"Intercept": np.random.default_rng(0).normal(-15, 3, DRAWS)}
    fit = study("won ~ 1", "bernoulli", draws=DRAWS, fixed=fixed)
    assert withheld(fit, "100 * expected(data)[1]", "exp(Intercept)") == [[False], [True]]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("exp(x) * exp(-x)", 1),
        ("(Intercept + x) / 3 - x / 3 - Intercept / 3 + 0.1", 0.1),
        ("(1e4 + x) - x - 9999", 1),
        ("(Intercept + x) - Intercept - x", 0),
    ],
)
def test_a_constant_to_rounding_is_a_constant(study, text, value):
    answer = study("y ~ x", draws=DRAWS).ask(text)
    assert (answer.summary.mean[0], answer.summary.sd[0], answer.summary.upper[0]) == (value, 0, value)
    assert (answer.draws == value).all()


@pytest.mark.parametrize(("text", "scale"), [("x * 1e-20", 1e-20), ("1e9 + x", 1), ("1 + x / 1e9", 1e-9)])
def test_a_small_spread_is_no_constant(study, text, scale):
    fit = study("y ~ x", draws=DRAWS)
    assert fit.ask(text).summary.sd[0] / scale == pytest.approx(fit["x"].std(ddof=1), rel=1e-4)


@pytest.mark.parametrize("left", ["y", "log10(y)"])
def test_a_few_draws_too_wide_to_average_over_do_not_cost_the_answer(study, left):
    family, rate = ("gamma", 1) if left == "y" else ("gaussian", np.log(10))
    sd = np.r_[np.random.default_rng(0).uniform(0.2, 1, DRAWS - 3), 15, 40, 300]
    tables = {meaning: {"grid": {"x": [1, 2]}, "groups": meaning} for meaning in ("average", "typical")}
    fit = study(f"{left} ~ x + (1 | h)", family, draws=DRAWS, fixed={"sd(Intercept|h)": sd}, newdata=tables)
    log_means = np.log(fit.draws("expected(typical)[1]")[0]) + (rate * sd) ** 2 / 2
    summary = fit.ask("expected(average)[1]").summary
    assert summary.heavy_tails[0]
    assert np.log(summary.upper[0]) == pytest.approx(np.quantile(log_means, 0.975), abs=1e-4)
    assert fit.draws("expected(average)[2] / expected(average)[1]")[0] == pytest.approx(
        np.exp(rate * fit["x"])
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("freedom", "is_heavy"), [(9, True), (60, False)])
def test_an_uncertain_sigma_leaves_a_logged_outcome_no_mean(study, seed, freedom, is_heavy):
    sigma = 0.8 * np.sqrt(freedom / np.random.default_rng(seed).chisquare(freedom, DRAWS))
    fit = study("log(y) ~ x", draws=DRAWS, fixed={"sigma": sigma, "x": 0}, sampling={"seed": seed})
    assert withheld(fit, "expected(data)[1]", "predicted(data)[1]") == [[is_heavy]] * 2
