"""What pictures compute, against SciPy and hand-worked figures."""

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.observed import kaplan_meier, turnbull
from bayescli.outputs.plots.binning import (
    bin_edges,
    binned_means,
    class_shares,
    count_classes,
    density,
    visible_range,
)

rng = np.random.default_rng(1)


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.uniform(1, 4), stats.expon()])
def test_a_density_follows_the_true_one_up_to_its_bounds(law):
    sample = law.rvs(200_000, random_state=rng)
    grid, heights = density(sample, *visible_range([sample]))
    assert np.abs(heights - law.pdf(grid)).max() < 0.08 * heights.max()
    assert heights.sum() * (grid[1] - grid[0]) == pytest.approx(1, abs=0.01)


def test_bins_cover_the_values_and_meet_at_the_split():
    samples = [rng.normal(0, 1, 500), rng.normal(4, 0.5, 500)]
    edges = bin_edges(samples, through=0.37)
    assert all(np.histogram(sample, edges)[0].sum() == 500 for sample in samples)
    assert np.isclose(edges, 0.37).any()
    assert len(bin_edges(samples, bins=7)) == 8


def test_every_bin_of_whole_numbers_holds_equally_many_values():
    counts = np.histogram(np.arange(1000.0), bin_edges([np.arange(1000.0)]))[0]
    assert len(set(counts[:-1])) == 1


def test_a_heavy_tail_does_not_set_the_range():
    low, high = visible_range([np.append(rng.standard_cauchy(4000), [np.inf, np.nan])])
    assert -50 < low < -6 and 6 < high < 50


def test_binned_shares_have_wilsons_interval():
    x, y = np.repeat([1.0, 2.0], 20), np.r_[np.zeros(20), np.arange(20) < 7]
    means = binned_means(x, y, 5)
    for place, events in enumerate((0, 7)):
        truth = stats.binomtest(events, 20).proportion_ci(method="wilson")
        assert (means.lower[place], means.upper[place]) == pytest.approx(tuple(truth), abs=1e-6)


def test_binned_means_have_equal_counts():
    means = binned_means(np.arange(100.0), np.arange(100.0) * 2, 4)
    assert means.y == pytest.approx([24, 74, 124, 174])


@pytest.mark.parametrize(
    "counts", [rng.poisson(2, 500), rng.poisson(300, 500), rng.negative_binomial(0.3, 0.01, 500)]
)
def test_counts_fall_into_a_few_classes(counts):
    starts = count_classes(counts.astype(float))
    assert 2 < len(starts) < 20
    shares = class_shares(counts, starts, np.ones(500))
    assert shares[1] == pytest.approx(np.mean((counts >= starts[1]) & (counts < starts[2])))
    assert shares.sum() == pytest.approx(1)


def test_kaplan_meier_agrees_with_scipy():
    times, ended, at = rng.integers(1, 30, 200).astype(float), rng.random(200) < 0.7, np.linspace(0, 30, 61)
    truth = stats.ecdf(stats.CensoredData.right_censored(times, ~ended)).sf.evaluate(at)
    assert kaplan_meier(times, ended, np.ones(200), at) == pytest.approx(truth)


def test_turnbull_is_kaplan_meier_under_right_censoring():
    times, ended, at = rng.integers(1, 30, 200).astype(float), rng.random(200) < 0.7, np.arange(30.0)
    found = turnbull(times, np.where(ended, times, np.inf), np.ones(200), at)
    assert found == pytest.approx(kaplan_meier(times, ended, np.ones(200), at), abs=1e-3)


def test_turnbull_recovers_a_curve_from_intervals():
    times, at = rng.exponential(5, 20_000), np.arange(1.0, 15)
    upper = np.ceil(times)
    found = turnbull(np.where(upper == 1, -np.inf, upper - 1), upper, np.ones(len(times)), at)
    assert found == pytest.approx(np.exp(-at / 5), abs=0.015)
