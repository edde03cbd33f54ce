import numpy as np
import pytest
from scipy.signal import lfilter

from bayescli.analysis.monte_carlo import Batching, monte_carlo_errors


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_errors_match_the_spread_over_runs(correlation):
    runs = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(500, 4000)))
    errors = monte_carlo_errors(runs, Batching())
    assert errors[0].mean() == pytest.approx(runs.mean(axis=1).std(), rel=0.12)
    assert errors[1].mean() == pytest.approx(runs.std(axis=1).std(), rel=0.12)


def test_differences_between_imputations_count_only_if_they_are_drawn_again():
    rng = np.random.default_rng(0)
    runs = (rng.normal(size=(500, 10, 1)) + rng.normal(size=(500, 10, 400))).reshape(500, -1)
    assert monte_carlo_errors(runs, Batching(10, redrawn=True))[0].mean() == pytest.approx(10**-0.5, rel=0.1)
    assert monte_carlo_errors(runs, Batching(10))[0].mean() < 2 * 4000**-0.5
