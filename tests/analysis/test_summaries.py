import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.summaries import summarise


@pytest.mark.parametrize("count", [10, 11, 4000])
def test_figures_agree_with_numpy_and_scipy(count):
    rng = np.random.default_rng(count)
    draws = np.concatenate([rng.gamma(2, size=(40, count)), rng.poisson(3, size=(5, count))])
    summary = summarise(draws, 0.9, "central", (0.0, 0.25, 0.999, 1.0))
    assert summary.mean == pytest.approx(draws.mean(axis=1))
    assert summary.sd == pytest.approx(draws.std(axis=1, ddof=1))
    assert summary.median == pytest.approx(np.median(draws, axis=1))
    assert summary.mad_sd == pytest.approx(stats.median_abs_deviation(draws, axis=1, scale="normal"))
    for p, found in {0.05: summary.lower, 0.95: summary.upper, **summary.quantiles}.items():
        assert found == pytest.approx(np.quantile(draws, p, axis=1))


def test_the_highest_density_interval_of_an_exponential_starts_at_zero():
    draws = stats.expon.ppf(np.linspace(0, 1, 20_001)[:-1])
    summary = summarise(draws[None], 0.9, "hdi")
    assert (summary.lower[0], summary.upper[0]) == pytest.approx((0, np.log(10)), abs=1e-3)


def test_a_constant_has_no_spread():
    summary = summarise(np.full((1, 1000), 0.1), 0.95)
    assert (summary.mean[0], summary.sd[0], summary.mad_sd[0], summary.lower[0]) == (0.1, 0, 0, 0.1)


def test_logical_draws_give_a_probability_and_are_left_as_they_were():
    draws = np.array([[True, False, True, True]])
    assert summarise(draws, 0.95).mean[0] == 0.75
    assert draws.tolist() == [[True, False, True, True]]
