import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.loo import pointwise, row_pass
from bayescli.analysis.loo.few_draws import few_draws
from bayescli.analysis.loo.metrics import fit_metrics
from bayescli.spec.records import Report
from projects import line_data

KNOWN_SIGMA = {"Intercept": "flat", "slopes": "flat", "sigma": "constant(1)"}


def test_loo_leaves_out_one_copy_of_equal_rows(fit_of):
    rng = np.random.default_rng(0)
    x = np.arange(60) % 4
    y = (x + rng.normal(size=60)).round()
    _, fits = fit_of({"x": x, "y": y}, formula="y ~ x", priors=KNOWN_SIGMA)
    assert len(fits[0].model.rows.distinct.rows) < 30
    design = np.column_stack([np.ones(60), x])
    hat = design @ np.linalg.pinv(design)
    kept = 1 - np.diag(hat)
    left_out = (y - hat @ y) / kept
    found = fit_metrics(fits, None, Report())
    assert found.fitted == pytest.approx(hat @ y, abs=0.02)
    assert found.scores.predicted == pytest.approx(y - left_out, abs=0.02)
    assert found.scores.elpd == pytest.approx(stats.norm.logpdf(left_out, 0, kept**-0.5), abs=0.04)


def test_weighted_figures_agree_with_brute_force(fit_of):
    data = line_data() | {"w": np.arange(60) % 3}
    _, fits = fit_of(data, formula="y | weights(w) ~ x")
    draws, found = fits[0].posterior.parameters, fit_metrics(fits, None, Report())
    x, y = (np.repeat(data[name], data["w"]) for name in "xy")
    means = draws["Intercept"][:, None] + draws["x"][:, None] * x
    r_squared = means.var(axis=1) / (means.var(axis=1) + (y - means).var(axis=1))
    assert (found.r_squared.mean[0], found.r_squared.sd[0]) == pytest.approx(
        (r_squared.mean(), r_squared.std(ddof=1))
    )
    assert found.rmse == pytest.approx(np.sqrt(np.mean((y - means.mean(axis=0)) ** 2)))
    assert found.log_likelihood[0] == pytest.approx(
        stats.norm.logpdf(y, means, draws["sigma"][:, None]).sum(axis=1)
    )
    assert np.isnan(found.scores.elpd).tolist() == np.isnan(found.scores.pareto_k).tolist()
    assert np.isnan(found.scores.elpd).tolist() == (data["w"] == 0).tolist()


def test_a_category_has_its_own_probability_and_no_residual(fit_of):
    votes = np.repeat(["left", "mid", "right"], [200, 500, 300])
    found = fit_metrics(fit_of({"y": votes}, formula="y ~ 1", family="categorical")[1], None, Report())
    assert found.outcome.texts() == votes.tolist()
    assert found.fitted == pytest.approx(np.repeat([0.2, 0.5, 0.3], [200, 500, 300]), abs=0.003)
    assert np.isnan(found.residual).all()
    assert (found.rmse, found.r_squared) == (None, None)


def test_a_censored_row_is_scored_but_has_no_residual(fit_of):
    data = line_data() | {"c": (np.arange(60) < 5) * 1}
    found = fit_metrics(fit_of(data, formula="y | cens(c) ~ x")[1], None, Report())
    assert np.isnan(found.residual).tolist() == (data["c"] == 1).tolist()
    assert np.isfinite(found.scores.elpd).all()
    assert (found.rmse, found.r_squared) == (None, None)


def test_each_imputation_is_scored_and_imputed_outcomes_are_not(fit_of):
    data = line_data()
    data["proxy"] = data["y"] + np.random.default_rng(0).normal(size=60)
    data["y"][:6], data["x"][6:12] = np.nan, np.nan
    prepared, fits = fit_of(data, dataset={"path": "data.csv", "missing": {"impute": 3, "using": ["proxy"]}})
    found = fit_metrics(fits, prepared.scored, Report())
    each = [fit_metrics([fit], prepared.scored, Report()).scores for fit in fits]
    assert np.isnan(found.scores.elpd).tolist() == [True] * 6 + [False] * 54
    assert found.scores.elpd[6:] == pytest.approx(np.mean([one.elpd[6:] for one in each], axis=0))
    assert found.scores.pareto_k[6:] == pytest.approx(np.max([one.pareto_k[6:] for one in each], axis=0))
    assert found.rmse == pytest.approx(np.sqrt(np.mean((data["y"] - found.fitted)[6:] ** 2)))


def test_the_number_of_threads_changes_no_bit(fit_of, monkeypatch):
    _, fits = fit_of(line_data())
    monkeypatch.setattr(row_pass, "_BLOCK_VALUES", 20_000)
    found = []
    for threads in (1, 5):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        one = fit_metrics(fits, None, Report())
        found.append([array.tobytes() for array in (one.scores.elpd, one.log_likelihood, one.r_squared.mean)])
    assert found[0] == found[1]


def in_every_draw(fit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pointwise, "_SMALL", np.inf)
        return pointwise.pointwise_loo(fit, np.ones(len(fit.model.rows)))


def test_few_draws_keep_the_figures_and_spare_influential_rows(fit_of, monkeypatch):
    data = line_data(3000)
    data["x"][0], data["y"][0] = 80, 162
    data["w"] = np.where(np.arange(3000) % 2, 0.4, 1)
    _, (fit,) = fit_of(data, formula="y | weights(w) ~ x")
    whole, few = in_every_draw(fit, monkeypatch), pointwise.pointwise_loo(fit, np.ones(3000))
    has_k = ~np.isnan(few.pareto_k)
    assert has_k[whole.p_loo > 0.02].all() and has_k[0] and 100 <= has_k.sum() < 200
    assert few.pareto_k[has_k] == pytest.approx(whole.pareto_k[has_k])
    assert few.elpd[0] == pytest.approx(whole.elpd[0])
    assert few.elpd == pytest.approx(whole.elpd, abs=0.003)
    assert few.elpd @ data["w"] == pytest.approx(whole.elpd @ data["w"], abs=0.15)
    assert few.fitted == pytest.approx(whole.fitted, abs=1e-9)
    assert few.predicted == pytest.approx(whole.predicted, abs=0.002)
    assert few.log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)
    assert few.r_squared == pytest.approx(whole.r_squared, abs=0.5 * whole.r_squared.std())


def test_few_draws_keep_the_total_when_the_influential_rows_all_pull_one_way(fit_of, monkeypatch):
    data = {"x": np.random.default_rng(0).normal(size=3000), "y": (np.arange(3000) < 60) * 1}
    _, (fit,) = fit_of(data, formula="y ~ x", family="bernoulli")
    whole, errors, posterior = in_every_draw(fit, monkeypatch).elpd.sum(), [], fit.posterior
    for first in range(12):
        parts = {
            part: {
                key: np.roll(draws, -first, axis=None if part == "sampler" else -1)
                for key, draws in getattr(posterior, part).items()
            }
            for part in ("blocks", "log_priors", "sampler")
        }
        rolled = replace(fit, posterior=replace(posterior, **parts))
        errors.append(pointwise.pointwise_loo(rolled, np.ones(3000)).elpd.sum() - whole)
    assert np.sqrt(np.mean(np.square(errors))) < 0.1


def test_a_figure_that_few_draws_do_not_settle_is_not_guessed(fit_of):
    posterior = fit_of(line_data())[1][0].posterior
    few = next(few_draws(posterior, 10**6))
    slope = posterior.parameters["x"]
    assert few.in_every_draw(slope[few.places]) == pytest.approx(slope)
    noise = np.random.default_rng(0).normal(size=len(few.places))
    found = few.in_every_draw(noise)
    assert found[few.places].tolist() == noise.tolist()
    assert np.isnan(found).sum() == posterior.draws - len(noise)


@pytest.mark.parametrize(("shift", "unit", "is_single"), [(0, 1, True), (1e6, 1, False), (0, 1e-25, False)])
def test_single_precision_is_used_only_where_it_changes_nothing(fit_of, monkeypatch, shift, unit, is_single):
    data = line_data()
    data["y"][0] += 12
    _, (fit,) = fit_of(data | {"y": shift + unit * data["y"]})
    whole = in_every_draw(fit, monkeypatch)
    monkeypatch.setattr(pointwise, "_SMALL", 0)
    found = pointwise.pointwise_loo(fit, np.ones(60))
    assert (found.elpd.tolist() != whole.elpd.tolist()) == is_single
    assert found.elpd[0] == pytest.approx(whole.elpd[0], abs=1e-12) and whole.pareto_k[0] > 0.5
    assert found.elpd == pytest.approx(whole.elpd, abs=1e-5)
    assert found.pareto_k == pytest.approx(whole.pareto_k, abs=1e-3)
    assert found.fitted == pytest.approx(whole.fitted, abs=1e-5 * unit)
    assert found.r_squared == pytest.approx(whole.r_squared, abs=1e-5)


_COUNT_PAGE_FAULTS = """
import resource
import numpy as np
from bayescli.analysis.loo.row_pass import over_blocks

def faults(run):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    list(run(lambda block: len([np.ones(2**18) for _ in range(6)])))
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(faults(lambda task: map(task, range(200))), faults(lambda task: over_blocks(task, 200, 2**18)))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_blocks_reuse_their_memory():
    """In a new process, as any large array that was freed earlier has the same effect."""
    ran = subprocess.run([sys.executable, "-c", _COUNT_PAGE_FAULTS], capture_output=True, check=True)
    plain, in_blocks = map(int, ran.stdout.split())
    assert in_blocks < plain / 10
