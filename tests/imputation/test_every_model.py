"""For each kind of model, the fit to imputed data against the fit to the data before their gaps."""

import numpy as np
import pytest
from scipy.special import expit

from bayescli.fitting.sampling import fit_model
from bayescli.spec.records import Sampling
from imputation.studies import hidden, imputed, rising_with
from modelling import model_of

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

ROWS = 400


def table():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, ROWS))
    g, exposure, n = np.arange(ROWS) % 25, rng.lognormal(2, 1, ROWS), rng.integers(5, 30, ROWS)
    time, se, dose = np.exp(x) * rng.weibull(3, ROWS), rng.uniform(0.1, 1, ROWS), rng.integers(4, size=ROWS)
    return {
        "x": x, "g": g, "exposure": exposure, "n": n, "se": se, "dose": dose,
        "w": rng.integers(1, 4, ROWS),
        "y": x + noise / 2,
        "measured": x + se * noise,
        "count": rng.poisson(exposure * np.exp(x / 2)),
        "won": rng.binomial(n, expit(x)),
        "time": np.minimum(time, 1.5), "censored": 1 * (time > 1.5),
        "grade": 1 + np.searchsorted([-1, 1], 2 * x + rng.logistic(size=ROWS)),
        "wave": np.sin(2 * x) + noise / 5,
        "stepped": np.array([0, 0.2, 2, 2.2])[dose] + noise / 2,
        "growth": 2 * np.exp(x / 2) + noise / 4,
        "sloped": (1 + rng.normal(size=25))[g] * x + rng.normal(size=25)[g] + noise / 2,
        "spread": np.exp(x) * noise,
    }  # fmt: skip


MODELS = {
    "offset": ("count ~ x + offset(log(exposure))", "poisson", "x"),
    "gap in an offset": ("count ~ x + offset(log(exposure))", "poisson", "exposure"),
    "trials": ("won | trials(n) ~ x", "binomial", "x"),
    "gap in the trials": ("won | trials(n) ~ x", "binomial", "n"),
    "censoring": ("time | cens(censored) ~ x", "weibull", "x"),
    "weights": ("y | weights(w) ~ x", "gaussian", "x"),
    "known errors": ("measured | se(se) ~ x", "gaussian", "x"),
    "ordinal": ("grade ~ x", "cumulative", "x"),
    "categorical": ("grade ~ x", "categorical", "x"),
    "smooth": ("wave ~ s(x)", "gaussian", "x"),
    "monotonic": ("stepped ~ mo(dose)", "gaussian", "dose"),
    "nonlinear": (["growth ~ a * exp(b * x)", "a + b ~ 1"], "gaussian", "x"),
    "varying slopes": ("sloped ~ x + (x | g)", "gaussian", "x"),
    "a formula for sigma": (["spread ~ 1", "sigma ~ x"], "gaussian", "x"),
}


def main_draws(model):
    parameters = fit_model(model, Sampling(chains=2, draws=150)).posterior.parameters
    return np.array(list(parameters.values()))[model.is_main]


@pytest.mark.parametrize("name", MODELS)
def test_the_fit_agrees_with_that_of_the_whole_data(name):
    formula, family, gappy = MODELS[name]
    whole = table()
    priors = {"a": "normal(0, 5)", "b": "normal(0, 2)"} if name == "nonlinear" else None
    full = model_of(whole, formula, family, priors)
    chance = 0.7 * rising_with(np.argsort(np.argsort(full.rows.observed.y, kind="stable")), 1)
    columns = whole | {gappy: hidden(whole[gappy], chance, np.random.default_rng(1))}
    prepared = imputed(columns, formula, family, count=6, priors=priors)
    draws = np.hstack([main_draws(model) for model in prepared.models])
    assert not prepared.completion.problems
    # The same terms, so that a smooth's parameters mean the same.
    wanted = main_draws(prepared.model.on(full.table)).mean(axis=1)
    assert (np.abs(draws.mean(axis=1) - wanted) < 2.5 * draws.std(axis=1)).all()
    ignorant = main_draws(prepared.model).mean(axis=1)
    assert (np.abs(ignorant - wanted) > 2.5 * draws.std(axis=1)).any()
