import os
from dataclasses import replace

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from components.examples import build
from modelling import model_of, study


def assert_moments(draws, mean, sd):
    np.testing.assert_array_less(np.abs(draws.mean(axis=1) - mean), 0.1 * sd)
    np.testing.assert_allclose(draws.std(axis=1), sd, rtol=0.08)


def test_a_linear_mixed_model_with_known_scales_has_its_closed_form():
    data = study()
    priors = {"Intercept": "normal(0, 2)", "x": "normal(0, 2)", "sd": "constant(2)", "sigma": "constant(1.5)"}
    fit = fit_model(
        model_of(data, "y ~ 0 + Intercept + x + (1 | school) + (1 | pupil)", priors=priors), Sampling()
    )
    columns = np.column_stack([np.ones(96), data["x"], np.eye(4)[data["school"]], np.eye(8)[data["pupil"]]])
    covariance = np.linalg.inv(columns.T @ columns / 1.5**2 + np.eye(14) / 2**2)
    draws = np.vstack([fit.posterior.blocks[key] for key in ("b", "r_1", "r_2")])
    assert_moments(draws, covariance @ columns.T @ data["y"] / 1.5**2, np.sqrt(np.diag(covariance)))
    assert not fit.problems


@pytest.mark.parametrize("spread", [0.1, 1, 3])
def test_a_groups_sd_agrees_with_quadrature(spread):
    y = np.random.default_rng(3).normal(size=12) * spread
    priors = {"sd": "exponential(0.5)"}
    model = model_of({"y": y, "s": np.ones(12), "g": np.arange(12)}, "y | se(s) ~ 0 + (1 | g)", priors=priors)
    sd = np.linspace(0, 30, 30_001)
    density = np.exp(-0.5 * sd - 6 * np.log1p(sd**2) - y @ y / (1 + sd**2) / 2)
    mean = np.average(sd, weights=density)
    truth = mean, np.sqrt(np.average((sd - mean) ** 2, weights=density))
    assert_moments(fit_model(model, Sampling(draws=2000)).posterior.blocks["sd_1"], *truth)


def test_default_priors_tame_separation():
    x = np.linspace(-1, 1, 20)
    fit = fit_model(model_of({"x": x, "y": 1 * (x > 0)}, "y ~ x", "bernoulli"), Sampling())
    assert not fit.problems
    assert 2 < np.median(fit.posterior.parameters["x"]) < 15


def test_two_equally_good_fits_are_not_passed_off_as_one():
    data = study() | {"y": 4 * study()["x"] + study()["z"]}
    fit = fit_model(model_of(data, ["y ~ a^2 * x", "a ~ 1"], priors={"a": "normal(0.5, 3)"}), Sampling())
    assert "more than one way" in fit.problems[0].advice


def test_divergences_bring_stricter_settings_but_stated_ones_stay():
    model = model_of({"x": [1, 2, 3], "y": [1, 2.5, 2.9]}, "y ~ x")
    attempts = fit_model(model, Sampling()).attempts
    assert "diverged" in attempts[0].problems[0].finding
    assert attempts[-1].adapt_delta > attempts[0].adapt_delta
    assert not attempts[-1].problems
    stated = fit_model(model, Sampling(adapt_delta=0.3, warmup=60))
    assert {(attempt.adapt_delta, attempt.warmup) for attempt in stated.attempts} == {(0.3, 60)}
    assert stated.problems


def test_threads_and_progress_do_not_change_the_draws(capsys):
    model, shares = build("slopes"), []
    alone = fit_model(model, Sampling(), threads=1)
    watched = fit_model(model, Sampling(), lambda _, share: shares.append(share), threads=2)
    np.testing.assert_array_equal(alone.posterior.blocks["r_1"], watched.posterior.blocks["r_1"])
    assert shares[-1] == 1
    assert not capsys.readouterr().out


def test_a_flat_prior_cannot_be_drawn_from():
    with pytest.raises(UserError, match="flat prior"):
        fit_model(replace(model_of(study(), "y ~ x", priors={"x": "flat"}), prior_only=True), Sampling())


@pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan: set CMDSTAN")
@pytest.mark.parametrize("name", ["nested", "ordinal", "horseshoe", "hinge"])
def test_cmdstan_agrees_with_the_embedded_engine(name):
    fits = [fit_model(build(name), Sampling(engine=engine, draws=2000)) for engine in ("embedded", "cmdstan")]
    first, second = (np.vstack(list(fit.posterior.blocks.values())) for fit in fits)
    error = np.sqrt(sum(1 / np.nan_to_num(fit.convergence.ess_bulk, nan=1) for fit in fits)) * first.std(
        axis=1
    )
    np.testing.assert_array_less(np.abs(first.mean(axis=1) - second.mean(axis=1)), 4.5 * error + 1e-9)


def test_a_missing_cmdstan_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(UserError, match="conda-forge"):
        fit_model(build("cell means"), Sampling(engine="cmdstan"))
