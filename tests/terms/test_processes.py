"""gp() against the exact Gaussian process."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from bayescli import limits
from bayescli.errors import UserError
from bayescli.fitting.refinement import sized
from bayescli.fitting.sampling import fit_model
from bayescli.model.fitted import Fitted
from bayescli.model.resolution import at_resolutions, resolutions_of
from bayescli.spec.records import Sampling
from bayescli.terms.catalog.process import ProcessTerm
from bayescli.workflow.pooled_fits import start_pooled_fits
from modelling import model_of, study
from projects import read_json, write_data, write_spec


def correlations(cov, first, second, lengths):
    distances = np.linalg.norm((first[:, None] - second) / lengths, axis=2)
    if cov == "exp_quad":
        return np.exp(-(distances**2) / 2)
    nu = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5}[cov]
    scaled = np.sqrt(2 * nu) * np.maximum(distances, 1e-12)
    return 2 ** (1 - nu) / special.gamma(nu) * scaled**nu * special.kv(nu, scaled)


def simulated(cov, lengths, noise, rows):
    rng = np.random.default_rng(3)
    points = rng.uniform(0, 100, (rows, len(lengths)))
    covariance = correlations(cov, points, points, lengths) + noise**2 * np.eye(rows)
    return points, np.linalg.cholesky(covariance) @ rng.normal(size=rows)


def conditioned(covariance, y, noise):
    """The mean and sd at the points after the rows' own, and the log of the marginal likelihood."""
    rows = len(y)
    seen, across = covariance[:rows, :rows] + noise**2 * np.eye(rows), covariance[rows:, :rows]
    gain = np.linalg.solve(seen, across.T).T
    height = -(np.linalg.slogdet(seen)[1] + y @ np.linalg.solve(seen, y)) / 2
    return gain @ y, np.sqrt(np.diag(covariance)[rows:] - (gain * across).sum(axis=1)), height


@pytest.mark.parametrize(
    ("cov", "lengths", "noise"),
    [
        ("exp_quad", [1.5], 0.2),
        ("exp_quad", [30], 0.01),
        ("exp_quad", [500], 0.01),
        ("matern52", [10], 0.1),
        ("matern32", [3], 0.3),
        ("matern32", [200], 0.05),
        ("exponential", [20], 0.4),
        ("exp_quad", [15, 60], 0.2),
        ("matern52", [40, 40], 0.3),
        ("exp_quad", [60, 90, 200], 0.3),
    ],
)
def test_sized_waves_give_the_exact_process_within_the_data_and_past_them(cov, lengths, noise):
    points, y = simulated(cov, lengths, noise, 80)
    inputs = "xzw"[: len(lengths)]
    term = f'gp({",".join(inputs)},cov="{cov}",iso=FALSE,beyond=25)'
    suffixes = [f"[{name}]" for name in inputs] if len(inputs) > 1 else [""]
    priors = {f"lscale({term}){end}": f"constant({x})" for end, x in zip(suffixes, lengths, strict=True)}
    priors |= {"sdgp": "constant(1)", "sigma": f"constant({noise})"}
    model = sized(
        model_of(dict(zip(inputs, points.T, strict=True)) | {"y": y}, f"y ~ 0 + {term}", priors=priors)
    )
    along = [-20, -2, 17, 50, 103, 120] if len(inputs) == 1 else [-5, 17, 50, 105]
    every = np.vstack([points, points[:3], np.outer(along, np.ones(len(inputs)))])
    table = model.table.take(np.zeros(len(every), int))
    table = table.with_columns(
        {name: replace(table.columns[name], numbers=x) for name, x in zip(inputs, every.T, strict=True)}
    )
    [process] = model.other_terms
    scaled = process.design("mu", model.scope(table)).values * process.effects.level_scales(model.start).T
    mean, sd, height = conditioned(scaled @ scaled.T, y, noise)
    true_mean, true_sd, true_height = conditioned(correlations(cov, every, every, lengths), y, noise)
    np.testing.assert_allclose((mean - true_mean) / true_sd, 0, atol=0.04)
    np.testing.assert_allclose(sd, true_sd, rtol=0.02)
    assert height == pytest.approx(true_height, abs=0.15)


def test_a_fine_pattern_that_coarse_waves_would_take_for_noise_is_foreseen():
    x = np.linspace(0, 1, 700)
    y = np.sin(3 * x) / 3 + np.sin(400 * x) + np.random.default_rng(1).normal(0, 0.2, len(x))
    [(highest, _)] = resolutions_of(sized(model_of({"x": x, "y": y}, "y ~ gp(x)")))
    assert highest > 400


def test_waves_that_are_too_coarse_are_enlarged_and_saved(bayescli, monkeypatch, sampled):
    points, y = simulated("exp_quad", [8], 0.3, 50)
    new = np.array([[20.0], [55.0], [104.0], [120.0]])
    write_data(columns={"x": points[:, 0], "y": y})
    priors = {"sdgp": "constant(1)", "lscale": "lognormal(2.5, 0.5)", "sigma": "constant(0.3)"}
    spec = write_spec(formula="y ~ 0 + gp(x)", priors=priors, newdata={"new": {"x": new[:, 0].tolist()}})
    monkeypatch.setattr(ProcessTerm, "foreseen", lambda *_: (15.0, 0.03))
    bayescli("fit", spec, "--no-plots")
    answer = json.loads(bayescli("ask", spec, "expected(new)", "--json").stdout)
    assert len(sampled) == 1

    lengths, every = np.linspace(2, 25, 200), np.vstack([points, new])
    means, sds, heights = map(
        np.array,
        zip(*(conditioned(correlations("exp_quad", every, every, x), y, 0.3) for x in lengths), strict=True),
    )
    weights = special.softmax(heights + stats.lognorm.logpdf(lengths, 0.5, scale=np.exp(2.5)))
    cells = [
        read_json("outputs/line/results.json")["parameters"]["lscale(gp(x))"],
        *answer,
    ]
    centres = weights @ np.column_stack([lengths, means])
    spreads = np.sqrt(weights @ np.column_stack([lengths**2, means**2 + sds**2]) - centres**2)
    for cell, centre, spread in zip(cells, centres, spreads, strict=True):
        assert cell["mean"] == pytest.approx(centre, abs=4 * cell["mcse_mean"])
        assert cell["sd"] == pytest.approx(spread, abs=4 * cell["mcse_sd"])


def test_a_fit_fails_by_name_if_the_waves_cannot_be_fine_enough(monkeypatch):
    monkeypatch.setattr(limits, "GP_WAVES", 30)
    points, y = simulated("exponential", [20], 0.2, 60)
    model = model_of({"x": points[:, 0], "y": y}, 'y ~ gp(x, cov = "exponential")')
    [problem, *_] = fit_model(model, Sampling(chains=1, draws=100)).problems
    assert problem.finding.startswith('gp(x,cov="exponential") has finer detail')


def test_fits_that_are_pooled_end_at_one_resolution():
    class Enlarging:
        """Makes the second fit finer than any was asked to be."""

        def start_fits(self, jobs):
            models = [at_resolutions(m, [(900.0, 90.0)]) if sampling.seed == 2 else m for m, sampling in jobs]
            return partial(list, [Fitted(model, *[None] * 4) for model in models])

    model = model_of(study(), "y ~ gp(x)")
    fits = start_pooled_fits([(model, Sampling(seed=seed)) for seed in (1, 2, 3)], Enlarging())()
    assert [resolutions_of(fit.model) for fit in fits] == [[(900.0, 90.0)]] * 3


def test_the_default_length_lies_between_the_spacing_and_the_range_in_days():
    days = np.datetime64("2020-01-06") + 7 * np.arange(30)
    model = model_of({"day": days.astype(str), "y": study(30)["y"]}, "y ~ gp(day)")
    shape, scale = model.layout["lscale_1"].priors[0].arguments
    np.testing.assert_allclose(
        stats.invgamma.cdf([203 / 30, 203], shape, scale=scale), [0.01, 0.98], atol=0.003
    )


def test_rows_past_its_reach_are_refused_with_the_argument_that_reaches_them():
    def design_at(x, formula):
        model = model_of({"x": np.arange(41.0), "y": study(41)["y"]}, formula)
        table = model.table.take([0])
        return model.design(
            "mu", model.scope(table.with_columns({"x": replace(table.columns["x"], numbers=x)}))
        )

    with pytest.raises(UserError, match="reaches only 10 past them") as refused:
        design_at(np.array([64.5]), "y ~ gp(x)")
    assert "beyond = 25 " in refused.value.remedy
    assert design_at(np.array([64.5]), "y ~ gp(x, beyond = 25)")


@pytest.mark.parametrize(
    ("term", "priors", "problem"),
    [
        ("gp()", None, "1 to 3 inputs"),
        ("gp(x, z, w, dose)", None, "1 to 3 inputs"),
        ("gp(x, x)", None, "an input twice"),
        ("gp(arm)", None, "holds labels"),
        ("gp(0 * x)", None, "1 distinct"),
        ("gp(x, k = 10)", None, 'no argument "k"'),
        ('gp(x, cov = "matern")', None, 'no kernel "matern"'),
        ("gp(x, beyond = -1)", None, "will not do"),
        ("gp(x, by = 0 * z)", None, "multiplied by 0"),
        ("gp(x)", {"lscale": "constant(0)"}, "must be above 0"),
        ("gp(x)", {"lscale": "flat"}, "run off to infinity"),
    ],
)
def test_mistakes_are_refused(term, priors, problem):
    with pytest.raises(UserError, match=problem):
        model_of(study(), f"y ~ {term}", priors=priors)
