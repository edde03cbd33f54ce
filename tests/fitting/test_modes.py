"""Posteriors with more than one peak, against grids and closed forms."""

import re

import numpy as np
import pytest
from scipy import stats

from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from modelling import model_of

WAVE = ["y ~ a * sin(2 * pi * t / p) + b * cos(2 * pi * t / p)", "a + b + p ~ 1"]
WAVE_PRIORS = {"a": "normal(0, 3)", "b": "normal(0, 3)", "p": "uniform(2, 60)"}


def passed(model):
    fit = fit_model(model, Sampling())
    assert not fit.problems
    return fit.posterior.parameters


def assert_grid_mean(draws, grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    assert draws.mean() == pytest.approx(
        mean, abs=0.2 * np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    )


def test_a_smooth_follows_fast_cycles_that_could_pass_for_noise():
    x = np.linspace(0, 16, 190)
    y = np.random.default_rng(1).normal(6 * np.sin(2 * np.pi * x))
    model = model_of({"x": x, "y": y}, "y ~ s(x, k = 50)", priors={"Intercept": "flat", "slopes": "flat"})
    (straight, curved), scales = model.rows.designs["mu"].values(), model.layout["sd_1"].priors[0].arguments
    rest = np.linalg.qr(straight.values, mode="complete").Q[:, 2:].T
    values, vectors = np.linalg.eigh((basis := rest @ curved.values) @ basis.T)
    sds, sigma = np.meshgrid(np.geomspace(0.01, 1e5, 150), np.geomspace(0.5, 8, 150))
    variances = sds[..., None] ** 2 * np.maximum(values, 0) + sigma[..., None] ** 2
    log_density = -(np.log(variances) + (vectors.T @ rest @ y) ** 2 / variances).sum(axis=-1) / 2
    log_density += stats.t.logpdf(sds, *scales) - sigma / y.std(ddof=1) + np.log(sds * sigma)
    assert_grid_mean(passed(model)["sigma"], sigma, log_density)


def test_each_of_two_smooths_finds_its_own_cycles():
    rng = np.random.default_rng(2)
    x, z = rng.uniform(0, 10, (2, 250))
    y = rng.normal(8 * np.sin(2 * np.pi * x) + 5 * np.cos(2 * np.pi * z))
    assert passed(model_of({"x": x, "z": z, "y": y}, "y ~ s(x, k = 35) + s(z, k = 35)"))["sigma"].mean() < 1.2


def test_student_has_a_mode_for_each_of_a_rare_labels_two_far_rows():
    rng = np.random.default_rng(301)
    x, rare = rng.normal(size=300), np.arange(300) < 2
    y = 10 * x + np.append([-20, 20], rng.standard_t(10, 300)[2:])
    fit = fit_model(model_of({"x": x, "y": y, "rare": 1 * rare}, "y ~ x + rare", "student"), Sampling())
    assert "2 separate modes" in fit.problems[0].finding


def test_a_bounded_narrow_prior_gives_way_where_its_tail_allows():
    rng = np.random.default_rng(2)
    x, slope = rng.normal(size=2500), np.linspace(1e-6, 0.6, 1000)
    y, priors = rng.poisson(np.exp(0.4 * x)), {"x": {"prior": "student_t(10, 0, 0.0001)", "lower": 0}}
    log_density = slope * (x @ y) - np.exp(np.outer(slope, x)).sum(axis=1) + stats.t.logpdf(slope / 1e-4, 10)
    assert_grid_mean(
        passed(model_of({"x": x, "y": y}, "y ~ 0 + x", "poisson", priors))["x"], slope, log_density
    )


def test_student_follows_the_many_and_not_the_far_few():
    rng = np.random.default_rng(3)
    x = np.append(rng.normal(size=70), rng.normal(15, 1, 8))
    y = np.append(rng.normal(-3 * x[:70], 0.4), rng.normal(size=8))
    priors = {"x": "flat", "nu": "constant(2)", "sigma": "flat"}
    slope, sigma = np.meshgrid(np.linspace(-3.5, 0.5, 800), np.geomspace(0.1, 10, 60))
    log_density = stats.t.logpdf(y, 2, slope[..., None] * x, sigma[..., None]).sum(axis=-1) + np.log(sigma)
    assert_grid_mean(
        passed(model_of({"x": x, "y": y}, "y ~ 0 + x", "student", priors))["x"], slope, log_density
    )


def test_a_short_period_is_found_beside_a_weaker_long_one():
    t = np.arange(200.0)
    y = np.random.default_rng(4).normal(np.sin(2 * np.pi * t / 4.4) + 0.7 * np.sin(2 * np.pi * t / 33))
    periods = np.linspace(2.001, 60, 30_000)
    angles = 2 * np.pi * t / periods[:, None]
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    precision, scores = waves @ waves.mT + np.eye(2) / 9, waves @ y
    explained = (scores * np.linalg.solve(precision, scores[..., None])[..., 0]).sum(axis=1)
    draws = passed(model_of({"t": t, "y": y}, WAVE, priors=WAVE_PRIORS | {"sigma": "constant(1)"}))
    assert_grid_mean(draws["p~Intercept"], periods, (explained - np.linalg.slogdet(precision)[1]) / 2)


@pytest.mark.parametrize("width", [1.5, 4])
def test_a_prior_at_odds_with_the_data_loses_or_wins_by_mass(width):
    y = np.random.default_rng(5).normal(40, 1, 30)
    priors = {"Intercept": f"normal(0, {width})", "sigma": "flat"}
    mean = np.linspace(-20, 45, 20_000)
    log_density = -((mean / width) ** 2) / 2 - 29 / 2 * np.log(y.var() + (y.mean() - mean) ** 2)
    assert_grid_mean(passed(model_of({"y": y}, "y ~ 1", priors=priors))["Intercept"], mean, log_density)


def test_the_data_overrule_a_spike_with_heavy_tails_however_narrow():
    rng = np.random.default_rng(2)
    x = rng.normal(size=200)
    model = model_of({"x": x, "y": rng.normal(2 * x)}, "y ~ x", priors={"x": "cauchy(0, 1e-12)"})
    assert passed(model)["x"].mean() == pytest.approx(2, abs=0.25)


def test_a_monotonic_term_takes_the_direction_that_fits_better():
    dose = np.arange(300) % 5
    y = np.random.default_rng(6).normal(np.array([3, 0, 1, 2, 2.5])[dose], 0.5)
    # The line through these means rises, but one step down leaves less unexplained than any rise.
    assert passed(model_of({"dose": dose, "y": y}, "y ~ mo(dose)"))["mo(dose)"].max() < 0


def test_a_wide_mode_outweighs_a_higher_narrow_one():
    formula = ["y ~ a * ifelse(a > 0, 5000, -1)", "a ~ 1"]
    priors = {"a": "normal(1, 3)", "sigma": "constant(0.5)"}
    draws = passed(model_of({"y": [3.1, 2.9, 3.3, 2.7]}, formula, priors=priors))["a~Intercept"]
    assert draws.mean() == pytest.approx((1 / 9 - 3 * 16) / (1 / 9 + 16), abs=0.03)


@pytest.mark.parametrize("chains", [1, 4])
def test_two_modes_that_both_matter_fail_by_name(chains):
    x = np.linspace(0, 3, 50)
    data = {"x": x, "y": np.random.default_rng(7).normal(4 * x)}
    model = model_of(data, ["y ~ a^2 * x", "a ~ 1"], priors={"a": "normal(2, 3)"})
    [problem] = fit_model(model, Sampling(chains=chains)).problems
    assert "2 separate modes, with about 71%, 29%" in problem.finding  # the prior's odds: exp(16 / 18)
    assert "a~Intercept" in problem.finding


def test_each_label_finds_its_own_period():
    t, label, periods = (
        np.tile(np.arange(50.0), 5),
        np.repeat(np.arange(5), 50),
        np.array([6, 8.2, 5.1, 9, 7]),
    )
    y = np.random.default_rng(8).normal(2 * np.sin(2 * np.pi * t / periods[label]), 0.5)
    formula, priors = ["y ~ a * sin(2 * pi * t / p)", "a ~ 1", "p ~ 0 + factor(g)"], {"p": "normal(7, 1.5)"}
    draws = passed(model_of({"t": t, "g": label, "y": y}, formula, priors=priors | {"a": "lognormal(0, 1)"}))
    np.testing.assert_allclose([draws[f"p~factor(g)[{n}]"].mean() for n in range(5)], periods, atol=0.05)


def test_a_group_whose_peak_lies_far_from_the_others_is_found():
    t, group, peaks = (
        np.tile(np.arange(40.0), 6),
        np.repeat(np.arange(6), 40),
        np.array([12, 14, 11, 34, 13, 12]),
    )
    y = np.random.default_rng(9).normal(3 * np.exp(-((t - peaks[group]) ** 2) / 3), 0.3)
    formula = ["y ~ 3 * exp(-(t - c)^2 / 3)", "c ~ 1 + (1 | g)"]
    draws = passed(model_of({"t": t, "g": group, "y": y}, formula, priors={"c": "normal(15, 8)"}))
    found = [(draws["c~Intercept"] + draws[f"c~Intercept|g[{n}]"]).mean() for n in range(6)]
    np.testing.assert_allclose(found, peaks, atol=0.4)


def test_a_group_torn_between_two_clusters_of_its_rows_fails_by_name():
    rng, group = np.random.default_rng(10), np.repeat(np.arange(8), 12)
    y = rng.normal(np.array([0, 6, -6, 3, -3, 8, -8, 1])[group], 0.15)
    y[:12] = np.concatenate([half := rng.normal(7, 0.15, 6), -half])
    [problem] = fit_model(model_of({"g": group, "y": y}, "y ~ 0 + (1 | g)", "student"), Sampling()).problems
    shares = re.search(r"about (\d+)%, (\d+)% .* in the effects of Intercept\|g", problem.finding).groups()
    assert int(shares[0]) < 2 * int(shares[1])  # They are equal, and Laplace's approximation is rough here.
