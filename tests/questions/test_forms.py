"""Each form of question against its closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

TWO = {"t": {"x": [1, 3]}}
X = np.array([[1.0], [3.0]])


def line(fit, x=X, prefix=""):
    return fit[f"{prefix}Intercept"] + fit[f"{prefix}x"] * x


def test_mean_predictor_parameter_and_cdf(study):
    fit = study(["y ~ x", "sigma ~ x"], "lognormal", newdata=TWO)
    sigma = np.exp(line(fit, prefix="sigma~"))
    assert_allclose(fit.draws("linear(t)"), line(fit))
    assert_allclose(fit.draws('parameter(t, "sigma")'), sigma)
    assert_allclose(fit.draws("expected(t)"), np.exp(line(fit) + sigma**2 / 2))
    assert_allclose(fit.draws("cdf(t, 2)"), stats.norm.cdf(np.log(2), line(fit), sigma))
    assert_allclose(fit.draws("cdf(t, t$x)"), stats.norm.cdf(np.log(X), line(fit), sigma))


def test_cdf_of_one_case_at_several_values(study):
    fit = study("y ~ x", newdata={"one": {"x": 2}, "times": {"grid": {"day": [1, 3]}}})
    truth = stats.norm.cdf(X, line(fit, 2), fit["sigma"])
    assert_allclose(fit.draws("cdf(one, c(1, 3))"), truth)
    curve = fit.ask("1 - cdf(one, times$day)")
    assert_allclose(curve.draws, 1 - truth)
    assert curve.over_grid and curve.labels["day"].texts() == ["1", "3"]


def test_a_logged_outcome_has_its_mean_on_the_raw_scale(study):
    fit = study("log(y) ~ x", newdata=TWO)
    assert_allclose(fit.draws("expected(t)"), np.exp(line(fit) + fit["sigma"] ** 2 / 2))


def test_a_binomial_mean_is_a_count_and_mu_needs_no_trials(study):
    fit = study("k | trials(n) ~ x", "binomial", newdata={**TWO, "ten": {"x": [1, 3], "n": 10}})
    assert_allclose(fit.draws("expected(ten)"), 10 * expit(line(fit)))
    assert_allclose(fit.draws('parameter(t, "mu")'), expit(line(fit)))


def test_categories(study):
    fit = study("vote ~ x", "categorical", newdata=TWO)
    scores = [0 * line(fit, prefix="mid~"), line(fit, prefix="mid~"), line(fit, prefix="right~")]
    shares = softmax(np.stack(scores, axis=1), axis=1)
    whole = fit.ask("expected(t)")
    assert whole.categories == ("left", "mid", "right")
    assert_allclose(whole.draws, shares.reshape(6, -1))
    assert_allclose(fit.draws('expected(t, "mid")'), shares[:, 1])
    assert_allclose(fit.draws('expected(t, c("left", "right"))'), 1 - shares[:, 1])
    assert_allclose(fit.draws("expected(t, scores = c(-1, 0, 1))"), shares[:, 2] - shares[:, 0])
    assert_allclose(fit.draws("mean(expected(t))"), shares.mean(axis=0))
    assert_allclose(fit.draws("linear(t)[2]"), [scores[1][1], scores[2][1]])


def test_simulated_categories_compare_by_label(study):
    fit = study("k ~ x", "cumulative", newdata=TWO, draws=20_000)
    shares = fit.ask("expected(t)").summary.mean
    simulated = fit.ask("predicted(t)")
    assert simulated.kind == "category"
    assert_allclose(simulated.summary.mean, shares, atol=0.015)
    indicators = simulated.draws.reshape(2, 5, -1)
    assert_allclose(fit.draws("predicted(t) >= 3"), indicators[:, 3:].sum(axis=1))
    assert_allclose(fit.draws('predicted(t) %in% c("0", 4)'), indicators[:, [0, 4]].sum(axis=1))
    assert_allclose(fit.draws("cdf(t, 1)"), expit(fit["threshold[2]"] - fit["x"] * X))


def test_two_labels_count_as_events_and_compare_as_labels(study):
    fit = study("won ~ x", "bernoulli", newdata=TWO)
    events = fit.draws("predicted(t)")
    assert_allclose(fit.draws('predicted(t) == "no"'), 1 - events)
    assert_allclose(fit.draws("sum(predicted(t))")[0], events.sum(axis=0))
    assert_allclose(fit.draws('expected(t, "no")'), expit(-line(fit)))


def test_nonlinear_formulas(study):
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)"}
    fit = study(["y ~ a * exp(b * x)", "a ~ 1", "b ~ 1"], priors=priors, newdata=TWO)
    a, b = fit["a~Intercept"], fit["b~Intercept"]
    assert_allclose(fit.draws("expected(t)"), a * np.exp(b * X))
    assert_allclose(fit.draws("slope(t, x)"), a * b * np.exp(b * X), rtol=1e-6, atol=1e-9)
    assert_allclose(fit.draws('parameter(t, "a")'), [a, a])


def test_slopes_run_through_derived_columns(study):
    fit = study("won ~ x + x2 + log(x)", "bernoulli", dataset={"derive": {"x2": "x^2"}}, newdata=TWO)
    p = expit(line(fit) + fit["x2"] * X**2 + fit["log(x)"] * np.log(X))
    truth = p * (1 - p) * (fit["x"] + 2 * fit["x2"] * X + fit["log(x)"] / X)
    assert_allclose(fit.draws("slope(t, x)"), truth, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 3)", "s(x)", "ns(x, df = 3)", "mo(dose)"])
def test_terms_are_frozen_at_the_fit(study, term):
    fit = study(f"y ~ {term}", newdata={"some": {"from": "data", "filter": "x > 4 & dose > 2"}})
    chosen = (fit.column("x") > 4) & (fit.column("dose") > 2)
    assert_allclose(fit.draws("expected(some)"), fit.draws("expected(data)")[chosen])


def test_parameters_earlier_questions_and_rows(study):
    questions = {"mean": "expected(t)", "gap": "mean[2] - mean[1]", "sigma": "sigma", "d": "gap / sigma"}
    fit = study("y ~ x + arm", newdata={"t": {"x": [1, 3], "arm": "a"}}, questions=questions)
    assert_allclose(fit.answers()["d"].draws[0], 2 * fit["x"] / fit["sigma"])
    assert_allclose(fit.draws("gap + `arm[b]` + arm[b]")[0], 2 * fit["x"] + 2 * fit["arm[b]"])
    assert_allclose(fit.draws("mean[t$x > 2]"), fit.draws("mean[2]"))
    assert_allclose(fit.draws("mean[c(2, 1)]"), fit.draws("mean")[::-1])


def test_answers_describe_themselves(study):
    grids = {arm: {"grid": {"x": [1, 2, 3], "arm": [arm]}} for arm in "ab"}
    fit = study("k ~ x + arm", "poisson", newdata=grids)
    gap, mean = fit.ask("expected(a) - expected(b)"), fit.ask("expected(a)")
    assert (list(gap.labels), gap.over_grid, gap.on_outcome_scale) == (["x"], True, False)
    assert (list(mean.labels), mean.kind, mean.on_outcome_scale) == (["x", "arm"], "number", True)
    assert fit.ask("sum(predicted(a))").kind == "count"
    assert fit.ask("predicted(a) > 1").kind == "logical"


def test_a_question_needs_only_the_columns_it_reads(study):
    fit = study(["y ~ x", "sigma ~ z + (1 | g)"], newdata=TWO)
    assert_allclose(fit.draws("expected(t)"), line(fit))


def test_imputations_are_pooled_each_with_its_own_rows(study):
    data = {"imp": [1] * 4 + [2] * 4, "y": [1, 2, 4, 3] * 2, "x": [1, 2, 3, 4, 1, 2, 3, 8]}
    fit = study("y ~ x", data=data, dataset={"imputations": "imp"}, draws=50)
    assert_allclose(fit.draws("mean(expected(data))")[0], line(fit, np.repeat([2.5, 3.5], 50)))
    assert_allclose(fit.draws("expected(data)")[3], line(fit, np.repeat([4, 8], 50)))
