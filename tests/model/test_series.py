"""Correlated residuals and latent series, against dense matrices. Draws are made up: nothing samples."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from bayescli.analysis.comparison.cross_validation import held_out_scores
from bayescli.analysis.loo.pointwise import pointwise_loo
from bayescli.analysis.predictive_checks import simulate
from bayescli.analysis.questions import answer_questions
from bayescli.engines.embedded import Embedded
from bayescli.errors import Located, UserError
from bayescli.fitting.tuning.derivatives import RowLikelihood
from bayescli.model.fitted import Convergence, Fitted, Posterior
from bayescli.model.program import plain_program
from bayescli.spec.records import QuestionSpec
from bayescli.terms.series.normal import Correlated
from bayescli.terms.series.paths import Path
from bayescli.terms.series.windows import keys_of, within_reach
from modelling import model_of, prepared_of

AR = {1: [-0.7], 2: [1.1, -0.4], 3: [0.5, -0.3, 0.4]}
CORTIME = np.array([[1, 0.6, 0.2, 0.4], [0.6, 1, 0.5, -0.1], [0.2, 0.5, 1, 0.3], [0.4, -0.1, 0.3, 1]])
SIGMA, NU, SDERR = 0.8, 4.0, 0.3


def table(steps=30, series=3):
    """Shuffled, and with gaps."""
    rng = np.random.default_rng(4)
    cells = rng.permutation(steps * series)[: steps * series * 3 // 4]
    x, y = rng.normal(size=(2, len(cells)))
    return {"t": cells % steps, "g": cells // steps, "x": x, "y": 2 * y, "k": rng.poisson(3, len(cells))}


def autocovariances(coefficients, lags):
    """From the weights of the infinite moving average."""
    weights = [0.0] * len(coefficients) + [1.0]
    for _ in range(1500):
        weights.append(np.dot(coefficients, weights[: -len(coefficients) - 1 : -1]))
    return np.correlate(weights, weights, "full")[len(weights) - 1 :][lags]


def covariance(kind, t, g):
    t, g = np.asarray(t), np.asarray(g)
    within = CORTIME[np.ix_(t, t)] if kind == "unstr" else autocovariances(AR[kind], np.abs(t[:, None] - t))
    return within * (g[:, None] == g)


def made_up(kind, family="gaussian", draws=2, left="y", ahead=None, **table_keys):
    """The mean is 1 + x / 2 in every draw."""
    data = table(4, 12) if kind == "unstr" else table()
    data["positive"] = np.exp(data["y"])
    term = "unstr(t, g)" if kind == "unstr" else f"ar(t, gr = g, p = {kind})"
    keys = ahead and {"newdata": {"ahead": {"rows": ahead, **table_keys}}}
    prepared = prepared_of(data, f"{left} ~ x + {term}", family, None, keys)
    model = prepared.model
    values = {"b": [1, 0.5], "sigma": [SIGMA], "nu": [NU], "sd_1": [SDERR]}
    values |= dict.fromkeys(["ar", "ar_of_1"], AR.get(kind)) | {"cortime": CORTIME[np.triu_indices(4, 1)]}
    values["r_1"] = np.sin(np.arange(model.effect_count))
    blocks = {key: np.tile(np.array(values[key], dtype=float)[:, None], draws) for key in model.layout}
    posterior = Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, draws))})
    fit = Fitted(model, posterior, Convergence(np.ones(1), *np.full((2, 1), draws)), None, ())

    def ask(text):
        asked = [QuestionSpec(Located("asked"), Located(text))]
        return answer_questions(prepared.spec, prepared.dataset, [fit], asked)[0].draws.reshape(-1, draws)

    return data, fit, ask


def joint_density(kind, family, data, rows):
    total = 0.0
    for group in np.unique(data["g"][rows]):
        own = rows[data["g"][rows] == group]
        mean, scale = 1 + data["x"][own] / 2, SIGMA**2 * covariance(kind, data["t"][own], data["g"][own])
        law = (
            stats.multivariate_t(mean, scale, NU)
            if family == "student"
            else stats.multivariate_normal(mean, scale)
        )
        total += law.logpdf(data["y"][own])
    return total


def given(whole, known):
    """Of the rows after the known ones."""
    count = len(known)
    slopes = linalg.solve(whole[:count, :count], whole[:count, count:]).T
    return slopes @ known, whole[count:, count:] - slopes @ whole[:count, count:]


def assert_moments(draws, mean, wanted):
    sds, error = np.sqrt(np.diag(wanted)), 4.5 / np.sqrt(draws.shape[1])
    np.testing.assert_allclose((draws.mean(axis=1) - mean) / sds, 0, atol=error)
    np.testing.assert_allclose((np.cov(draws) - wanted) / np.outer(sds, sds), 0, atol=1.5 * error)


@pytest.mark.parametrize("family", ["gaussian", "student"])
@pytest.mark.parametrize("kind", [1, 3, "unstr"])
def test_joint_left_out_and_held_out_densities(kind, family, monkeypatch):
    monkeypatch.setattr("bayescli.analysis.loo.row_pass._BLOCK_VALUES", 600)
    data, fit, _ = made_up(kind, family, draws=40)
    every = np.arange(len(data["y"]))

    def density(row, others):
        own = others[data["g"][others] == data["g"][row]]
        return joint_density(kind, family, data, np.append(own, row)) - joint_density(kind, family, data, own)

    loo = pointwise_loo(fit, np.ones(len(every)))
    np.testing.assert_allclose(loo.log_likelihood, joint_density(kind, family, data, every))
    np.testing.assert_allclose(loo.elpd[::3], [density(row, every[every != row]) for row in every[::3]])
    np.testing.assert_allclose(loo.fitted, 1 + data["x"] / 2)
    is_held = (every % 5 == 0) | (data["g"] == 1)
    rest = replace(fit, model=replace(fit.model, rows=fit.model.rows.take(~is_held)))
    scores = held_out_scores(rest, fit.model.rows.take(is_held), np.random.default_rng(1))[0]
    np.testing.assert_allclose(scores[::2], [density(row, every[~is_held]) for row in every[is_held][::2]])


def test_a_series_that_is_held_out_whole_has_the_stationary_density():
    data, fit, _ = made_up(2)
    is_held = data["g"] == 1
    rest = replace(fit, model=replace(fit.model, rows=fit.model.rows.take(~is_held)))
    scores = held_out_scores(rest, fit.model.rows.take(is_held), np.random.default_rng(1))[0]
    law = stats.norm(1 + data["x"][is_held] / 2, SIGMA * np.sqrt(autocovariances(AR[2], 0)))
    np.testing.assert_allclose(scores, law.logpdf(data["y"][is_held]))


@pytest.mark.parametrize("order", AR)
def test_a_path_has_the_exact_conditional_distribution_and_any_part_can_be_had_alone(order):
    data, fit, _ = made_up(order)
    structure, keys = fit.model.likelihood.structure, np.sort(keys_of(data["g"], data["t"]))
    times = np.r_[-3:200, 203:420:3]
    targets = np.setdiff1d(np.r_[keys_of(0 * times, times), keys_of(np.full(40, 2), np.arange(40))], keys)
    # The path is linear in its noise, so a draw for each unit vector gives a root of its covariance.
    noisy = np.unique(targets[:, None] - np.arange(order))
    parameters = np.tile(np.array(AR[order])[:, None], len(noisy) + 1)
    known, path = np.random.default_rng(1).normal(size=len(keys)), Path(structure, targets)

    def draw(wanted):
        near = within_reach(keys, path.around(wanted), order)
        fitted = Correlated(structure, parameters, keys[near], np.tile(known[near, None], len(noisy) + 1))
        return path.draw(wanted, fitted, lambda own: 1.0 * (own[:, None] == np.append(0, noisy)))

    drawn, both = draw(targets), np.append(keys, targets)
    whole = covariance(order, both % 2**20 - 2**20 * (both % 2**20 > 2**19), both >> 42)
    mean, wanted = given(whole / whole[0, 0], known)
    root = drawn[:, 1:] - drawn[:, :1]
    np.testing.assert_allclose(drawn[:, 0], mean, atol=1e-8)
    np.testing.assert_allclose(root @ root.T, wanted, atol=1e-8)
    for some in ([0], [15, 255], [256, 100, 17], [len(targets) - 1]):
        np.testing.assert_allclose(draw(targets[some]), drawn[some], atol=1e-10)


@pytest.mark.parametrize("kind", [2, "unstr"])
def test_a_forecast_is_one_path_given_the_fitted_residuals(kind, monkeypatch):
    monkeypatch.setattr(
        "bayescli.model.prediction.simulation.strip", lambda across: 4 if across > 99 else 2048
    )
    data, steps = (table(4, 12), 4) if kind == "unstr" else (table(), 33)
    seen = set(zip(data["g"].tolist(), data["t"].tolist(), strict=True))
    cells = [(g, t) for t in reversed(range(steps)) for g in (0, 1, 2, 99) if (g, t) not in seen][:14]
    g, t = map(list, zip(*cells, strict=True))
    data, _, ask = made_up(kind, draws=6000, ahead={"g": g, "t": t, "x": 2})
    whole = SIGMA**2 * covariance(kind, np.r_[data["t"], t], np.r_[data["g"], g])
    mean, wanted = given(whole, data["y"] - 1 - data["x"] / 2)
    assert_moments(drawn := ask("predicted(ahead)"), 2 + mean, wanted)
    np.testing.assert_allclose(ask("sum(predicted(ahead))")[0], drawn.sum(axis=0))
    np.testing.assert_allclose(ask("expected(ahead)"), 2)
    np.testing.assert_allclose(ask("cdf(ahead, 2)")[:, 0], stats.norm.cdf(0, mean, np.sqrt(np.diag(wanted))))


def test_a_student_forecast_has_the_scale_that_its_series_showed():
    data, _, ask = made_up(1, "student", 6000, ahead={"g": [0, 0, 9], "t": [30, 33, 0], "x": 0})
    own = data["g"] == 0
    residuals, times = (data["y"] - 1 - data["x"] / 2)[own], np.r_[data["t"][own], 30, 33]
    whole = SIGMA**2 * covariance(1, times, 0 * times)
    mean, scale = given(whole, residuals)
    distance = residuals @ linalg.solve(whole[:-2, :-2], residuals)
    drawn = ask("predicted(ahead)")
    assert_moments(drawn[:2], 1 + mean, scale * (NU + distance) / (NU + own.sum() - 2))
    assert stats.kstest(drawn[2], stats.t(NU, 1, np.sqrt(whole[0, 0])).cdf).pvalue > 0.001


@pytest.mark.parametrize(("kind", "family"), [(2, "gaussian"), (1, "student"), (2, "poisson")])
def test_each_copy_of_a_forecast_is_a_path_of_its_own(kind, family, monkeypatch):
    monkeypatch.setattr("bayescli.terms.series.runs._KNOWN_VALUES", 1000)
    ahead, left = {"g": [2, 2, 7], "t": [31, 30, 0], "x": 20}, "k" if family == "poisson" else "y"
    scaled = np.log if family == "poisson" else np.asarray
    alone = scaled(made_up(kind, family, 20_000, left, ahead)[2]("predicted(ahead)"))
    copies = scaled(made_up(kind, family, 4, left, ahead, repeat=3000)[2]("predicted(ahead)"))[:, :1]
    assert_moments(copies.reshape(-1, 3).T[:2], alone[:2].mean(axis=1), np.cov(alone[:2]))
    assert stats.ks_2samp(copies[2::3, 0], alone[2]).pvalue > 0.001


@pytest.mark.parametrize(("kind", "family"), [(2, "gaussian"), ("unstr", "gaussian"), (2, "poisson")])
def test_an_averaged_series_is_a_fresh_one_in_each_row(kind, family):
    ahead, is_latent = {"g": 99, "t": [1, 1, 2], "x": 20}, family == "poisson"
    ask = made_up(kind, family, 4000, "k" if is_latent else "y", ahead, groups="average")[2]
    variance = (SDERR if is_latent else SIGMA) ** 2 * covariance(kind, np.array([1]), np.array([0]))
    drawn = ask("predicted(ahead)")
    assert_moments(np.log(drawn) if is_latent else drawn, np.full(3, 11), variance * np.eye(3))


def test_at_fitted_times_the_series_is_run_afresh():
    data, fit, ask = made_up(2, draws=3000)
    some = np.flatnonzero(data["t"] < 6)
    wanted = SIGMA**2 * covariance(2, data["t"][some], data["g"][some])
    replicates = simulate(fit.model, fit.model.rows, fit.posterior.blocks, np.random.default_rng(1)).T
    for drawn in (ask("predicted(data)"), replicates):
        assert_moments(drawn[some], 1 + data["x"][some] / 2, wanted)


def test_the_mean_of_a_logged_outcome_uses_the_stationary_sd_and_needs_no_time():
    _, _, ask = made_up(2, left="log(positive)", ahead={"x": [0]})
    np.testing.assert_allclose(ask("expected(ahead)"), np.exp(1 + SIGMA**2 * autocovariances(AR[2], 0) / 2))
    np.testing.assert_allclose(ask('parameter(ahead, "sigma")'), SIGMA)


def test_a_latent_series_is_continued_for_outcomes_and_averaged_over_for_means():
    ahead = {"g": [2, 2, 2, 7], "t": [31, 30, 10, 0], "x": 20}
    data, fit, ask = made_up(2, "poisson", 4000, "k", ahead)
    times = np.arange(data["t"][data["g"] == 2].min(), data["t"][data["g"] == 2].max() + 1)
    fitted = fit.posterior.blocks["r_1"][-len(times) :, 0]
    whole = SDERR**2 * covariance(2, np.r_[times, 31, 30, 0], np.r_[0 * times, 0, 0, 1])
    # Counts this large show their rate.
    drawn = np.log(ask("predicted(ahead)")) - 11
    assert_moments(drawn[[0, 1, 3]], *given(whole, fitted))
    np.testing.assert_allclose(drawn[2], fitted[10 - times[0]], atol=0.04)
    np.testing.assert_allclose(ask("expected(ahead)"), np.exp(11 + whole[0, 0] / 2), rtol=1e-4)


def test_the_priors_in_stan_are_on_the_coefficients_and_make_a_stationary_latent_series():
    data = table(8, 2)
    priors = {"Intercept": "constant(0)", "sderr": f"constant({SDERR})", "ar": "normal(0.1, 0.5)"}
    model = model_of(data, "k ~ ar(t, gr = g, p = 3)", "poisson", priors)
    built, gaps = Embedded(plain_program(replace(model, prior_only=True))), []
    steps = model.other_terms[0].steps

    def values(point):
        found = built.constrain(point)
        return np.append(found["ar_of_1"], found["r_1"])

    for point in np.random.default_rng(1).normal(0, 0.6, (3, len(steps) + 3)):
        ar, series = np.split(values(point), [3])
        lags = np.abs(steps[:, None] - steps)
        whole = SDERR**2 * autocovariances(ar, lags * (lags < 99)) * (lags < 99)
        jacobian = [(values(point + e) - values(point - e)) / 2e-6 for e in 1e-6 * np.eye(len(point))]
        wanted = stats.norm(0.1, 0.5).logpdf(ar).sum() + stats.multivariate_normal(cov=whole).logpdf(series)
        gaps.append(built.density(point)[0] - wanted - np.linalg.slogdet(jacobian)[1])
    np.testing.assert_allclose(gaps, gaps[0], atol=1e-5)


def test_the_tuner_sees_the_curvature_between_rows():
    data, fit, _ = made_up(2, draws=1)
    count = len(data["y"])
    found = RowLikelihood(fit.model, fit.model.rows, np.ones(count)).derivatives(fit.posterior.blocks)
    precision = linalg.inv(SIGMA**2 * covariance(2, data["t"], data["g"]))
    np.testing.assert_allclose(found.times("mu", "mu", np.eye(count)), precision, atol=1e-8)
    np.testing.assert_allclose(found.gradients["mu"], precision @ (data["y"] - 1 - data["x"] / 2), atol=1e-8)


def test_months_count_as_steps_whatever_their_length():
    months = [0, 1, 2, 4, 5, 9, 10, 11]
    y, dates = np.sin(months), [f"2024-{month + 1:02}-01" for month in months]
    by_date, by_number = (model_of({"y": y, "t": t}, "y ~ ar(t)") for t in (dates, months))
    point = by_date.start | {"ar": np.full((1, 1), 0.8)}
    np.testing.assert_allclose(*(model.log_likelihood(model.rows, point) for model in (by_date, by_number)))


@pytest.mark.parametrize(
    ("formula", "family", "priors", "message"),
    [
        ("y ~ ar(t)", "gaussian", None, "t has the same time in"),
        ("k ~ ar(t)", "poisson", None, "t has the same time in"),
        ("y ~ unstr(g, t > 3)", "gaussian", None, "g has the same time within"),
        ("y ~ ar(x, gr = g)", "gaussian", None, "x has no regular step"),
        ("y ~ unstr(x, g)", "gaussian", None, "takes 2 to 30"),
        ("y ~ ar(t, g) + unstr(g, t)", "gaussian", None, "both in one formula"),
        ("y ~ x:ar(t, g)", "gaussian", None, "Add it to the formula with"),
        ("y | weights(k) ~ ar(t, g)", "gaussian", None, r"weights\(\) treats each row by itself"),
        ("y | trunc(lb = -20) ~ unstr(g, t)", "gaussian", None, r"trunc\(\) treats each row by itself"),
        (["y ~ ar(t, g)", "nu ~ x"], "student", None, "nu cannot have a formula"),
        ("k ~ unstr(g, t)", "poisson", None, "only the mean of gaussian or student"),
        ("k ~ ar(t + 1e5 * (t > 9), g)", "poisson", None, "the limit for a latent series"),
        (["y ~ a * ar(t, g)", "a ~ 1"], "gaussian", {"a": "normal(0, 1)"}, "no part of the mean"),
        ("y ~ ar(t, g)", "gaussian", {"ar": "constant(1)"}, "not stationary"),
        ("y ~ ar(t, g, p = 2)", "gaussian", {"ar[1]": "constant(0)"}, "some coefficients"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(formula, family, priors, message):
    with pytest.raises(UserError) as caught:
        model_of(table(), formula, family, priors)
    assert caught.match(message)


def test_a_long_stretch_with_no_run_is_refused():
    times = np.flatnonzero(np.arange(450) % 3)
    with pytest.raises(UserError, match="without 3 steps in a run"):
        model_of({"y": np.sin(times), "t": times}, "y ~ ar(t, p = 3)")


@pytest.mark.parametrize(
    ("ahead", "message"),
    [({"t": [40], "x": 0}, "does not give g"), ({"t": [40.5], "g": 1, "x": 0}, "off its step")],
)
def test_a_forecast_needs_its_place_in_a_series(ahead, message):
    with pytest.raises(UserError, match=message):
        made_up(1, ahead=ahead)[2]("predicted(ahead)")
