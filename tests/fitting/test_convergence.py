import numpy as np
import pytest
from arviz_stats.base import array_stats

from bayescli.fitting.convergence import measures


def autoregressive(rng, correlation, shape):
    draws = rng.standard_normal(shape)
    for step in range(1, shape[-1]):
        draws[..., step] += correlation * draws[..., step - 1]
    return draws


@pytest.mark.parametrize("correlation", [-0.4, 0, 0.5, 0.95])
@pytest.mark.parametrize("shape", [(5, 4, 1000), (5, 2, 301)])
def test_agrees_with_arviz(correlation, shape):
    draws = autoregressive(np.random.default_rng(1), correlation, shape)
    draws[1] = np.exp(draws[1])
    draws[2, 0] += 1
    draws[3, 0] *= 3
    draws[4, :, 1::2] = draws[4, :, :-1:2]
    rhat, bulk, tail = measures(draws)
    np.testing.assert_allclose(rhat, array_stats.rhat(draws), rtol=1e-3)
    np.testing.assert_allclose(bulk, array_stats.ess(draws, method="bulk"), rtol=0.01)
    if shape[-1] % 2 == 0:  # otherwise the middle draw, which is left out, moves the quantiles
        np.testing.assert_allclose(tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=0.01)


def test_a_constant_has_no_measures_and_stuck_chains_fail():
    constant, stuck = np.ones((4, 100)), np.arange(4.0)[:, None] + np.zeros(100)
    rhat, bulk, _ = measures(np.array([constant, stuck]))
    assert np.isnan([rhat[0], bulk[0]]).all()
    assert rhat[1] > 10
    assert bulk[1] < 10


@pytest.mark.parametrize(
    "kind", ["single precision", "far from zero", "heavy tails", "whole numbers", "sticky"]
)
def test_agrees_with_arviz_where_rounded_ranks_might_not(kind):
    draws = autoregressive(np.random.default_rng(2), 0.3, (3, 4, 1000))
    draws = {
        "single precision": draws.astype(np.float32),
        "far from zero": 1e9 + draws,
        "heavy tails": np.exp(8 * draws),
        "whole numbers": np.round(2 * draws),
        "sticky": np.repeat(draws[:, :, ::5], 5, axis=2),
    }[kind]
    rhat, bulk, _ = measures(draws)
    np.testing.assert_allclose(rhat, array_stats.rhat(draws), atol=2e-4)
    np.testing.assert_allclose(bulk, array_stats.ess(draws, method="bulk"), rtol=0.01)
