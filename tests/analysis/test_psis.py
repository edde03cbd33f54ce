import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.loo.psis import fit_tails, leave_one_out


def normal_mean(y, draws, seed=1):
    """The log-likelihood in exact draws of a normal mean, with a flat prior and a known sd of 1."""
    means = np.random.default_rng(seed).normal(y.mean(), 1 / np.sqrt(len(y)), draws)
    return stats.norm.logpdf(y[:, None], means)


def test_elpd_agrees_with_the_closed_form():
    y = np.random.default_rng(0).normal(size=30)
    others = (y.sum() - y) / 29
    found = leave_one_out(normal_mean(y, 40_000))
    assert found.elpd == pytest.approx(stats.norm.logpdf(y, others, np.sqrt(1 + 1 / 29)), abs=0.01)
    assert found.p_loo.sum() == pytest.approx(y.var(ddof=1), abs=0.05)


# The tail has a whole length at these sizes. We round it up, as R's loo does; arviz-stats rounds it down.
@pytest.mark.parametrize("draws", [100, 3600])
def test_elpd_and_k_agree_with_arviz(draws):
    from arviz_stats.base import array_stats

    log_likelihood = normal_mean(np.array([-1, 0, 0.3, 0.5, 1, 4, 12.0]), draws)
    log_weights, pareto_k = array_stats.psislw(log_likelihood)
    found = leave_one_out(log_likelihood)
    assert found.pareto_k.max() > 1
    assert found.pareto_k == pytest.approx(pareto_k, abs=1e-4)
    assert found.elpd == pytest.approx(np.logaddexp.reduce(log_weights + log_likelihood, axis=1), abs=1e-4)


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_a_known_tail_is_recovered(shape):
    excess = stats.genpareto.ppf((np.arange(5000) + 0.5) / 5000, shape, scale=3)
    assert np.concatenate(fit_tails(excess[None])) == pytest.approx([shape, 3], abs=0.02)


def test_a_likelihood_that_is_constant_or_nearly_so_has_no_tail():
    noise = np.random.default_rng(0).normal(size=4000)
    found = leave_one_out(np.stack([np.full(4000, -2.0), -2 + 1e-15 * noise, -2 + 1e-9 * noise]))
    assert found.elpd == pytest.approx([-2, -2, -2])
    assert found.p_loo == pytest.approx([0, 0, 0], abs=1e-12)
    assert (found.pareto_k < 0.3).all()


def test_a_row_that_one_draw_cannot_explain_is_marked():
    log_likelihood = np.random.default_rng(0).normal(size=(3, 1000))
    log_likelihood[0, 0], log_likelihood[1, 0] = -5000, -np.inf
    found = leave_one_out(log_likelihood)
    assert (found.pareto_k > 0.7).tolist() == [True, True, False]
    assert found.elpd[:2] == pytest.approx([-5000 + np.log(1000), -np.inf])
    assert np.isfinite(found.p_loo[0])


def test_too_few_draws_are_not_trusted():
    assert np.isinf(leave_one_out(normal_mean(np.arange(3.0), 10)).pareto_k).all()


def test_weights_that_barely_vary_raise_no_alarm_whatever_their_shape():
    """A row that is all but certain, with log odds of normal(14, 3), and a doubtful one of normal(4, 3)."""
    log_odds = np.array([[14], [4]]) + 3 * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    found = leave_one_out(-np.logaddexp(0, -log_odds))
    assert found.pareto_k[0] == 0 and found.pareto_k[1] > 0.7
    assert found.elpd[0] == pytest.approx(-np.log1p(np.exp(-14 + 3**2 / 2)), abs=1e-4)
