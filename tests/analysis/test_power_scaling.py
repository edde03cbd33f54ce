import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.sensitivity import shifts


@pytest.mark.parametrize(("centre", "width"), [(0, 10), (0, 0.2), (3, 0.5)])
def test_shifts_agree_with_arviz(centre, width):
    from arviz_stats.base import array_stats

    precision = 1 / width**2 + 4
    mean = np.random.default_rng(1).normal((centre / width**2 + 2) / precision, precision**-0.5, (4, 1000))
    for density in (stats.norm.logpdf(mean, centre, width), stats.norm.logpdf(0.5, mean, 0.5)):
        lower, upper = (
            np.exp(array_stats.power_scale_lw(density, power, axis=(0, 1))) for power in (0.99, 1.01)
        )
        for draws in (mean, np.exp(mean)):
            expected = array_stats.power_scale_sense(draws, lower, upper, 0.99, 1.01)
            found = shifts(draws.ravel(), (density - density.mean()).reshape(1, -1))
            assert found[0] == pytest.approx(expected, rel=0.05)


def test_a_near_certainty_that_hardly_moves_is_not_sensitive():
    effect = np.random.default_rng(1).normal(3, 1, 4000)
    density = 0.2 * (effect - effect.mean())[None]
    assert shifts((effect > 0) * 1.0, density, logical=True)[0] < 0.001
    assert shifts((effect > 3) * 1.0, density, logical=True)[0] > 0.04
