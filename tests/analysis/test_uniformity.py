import numpy as np
import pytest

from bayescli.analysis.calibration.verdict import BINS, Uniformity


@pytest.mark.parametrize(("trials", "level"), [(20, 0.05), (100, 0.002), (1000, 0.01)])
def test_uniform_ranks_leave_the_band_as_rarely_as_stated(trials, level):
    running = np.random.default_rng(0).multinomial(trials, np.full(BINS, 1 / BINS), 200_000).cumsum(axis=1)
    uniformity = Uniformity(trials)
    low, high = uniformity.band(level)
    outside = ((running / trials < low) | (running / trials > high)).any(axis=1)
    assert 0.7 * level < outside.mean() < level + 3 * np.sqrt(level / len(running))
    some = np.r_[np.flatnonzero(outside)[:50], np.flatnonzero(~outside)[:200]]
    assert [uniformity.p_value(running[row]) < level for row in some] == outside[some].tolist()


def test_ranks_that_are_all_alike_fail():
    assert Uniformity(20).p_value(np.full(BINS, 20)) < 1e-9
