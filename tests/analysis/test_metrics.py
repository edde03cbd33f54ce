import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.loo import pointwise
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
    monkeypatch.setattr(pointwise, "_BLOCK_VALUES", 20_000)
    found = []
    for threads in (1, 5):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        one = fit_metrics(fits, None, Report())
        found.append([array.tobytes() for array in (one.scores.elpd, one.log_likelihood, one.r_squared.mean)])
    assert found[0] == found[1]


def test_thinning_keeps_the_total_and_spares_influential_rows(fit_of, monkeypatch):
    data = line_data(3000)
    data["x"][0], data["y"][0] = 80, 162
    _, fits = fit_of(data)
    whole = fit_metrics(fits, None, Report())
    monkeypatch.setattr(pointwise, "_AFFORDABLE", 1)
    thinned = fit_metrics(fits, None, Report())
    assert (whole.thin, thinned.thin) == (1, 16)
    assert thinned.scores.elpd[0] == pytest.approx(whole.scores.elpd[0])
    assert thinned.scores.elpd.sum() == pytest.approx(whole.scores.elpd.sum(), abs=4 * np.sqrt(4 / (2 * 250)))
    assert (thinned.scores.pareto_k > 0.7).tolist() == (whole.scores.pareto_k > 0.7).tolist()


def test_thinning_keeps_the_total_when_the_influential_rows_all_pull_one_way(fit_of):
    data = {"x": np.random.default_rng(0).normal(size=3000), "y": (np.arange(3000) < 60) * 1}
    _, (fit,) = fit_of(data, formula="y ~ x", family="bernoulli")
    whole, errors = pointwise.pointwise_loo(fit, np.ones(3000), 1).elpd.sum(), []
    for first in range(16):
        blocks = {key: np.roll(block, -first, axis=1) for key, block in fit.posterior.blocks.items()}
        rolled = replace(fit, posterior=replace(fit.posterior, blocks=blocks))
        errors.append(pointwise.pointwise_loo(rolled, np.ones(3000), 16).elpd.sum() - whole)
    assert np.sqrt(np.mean(np.square(errors))) < 0.25


_COUNT_PAGE_FAULTS = """
import resource
import numpy as np
from bayescli.analysis.loo.pointwise import over_blocks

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
