"""Quantile residuals are standard normal and independent under the model that made the data."""

import numpy as np
import pytest
from scipy import signal, stats

from bayescli.analysis.checks.residuals import MOST_ROWS, quantile_residuals
from bayescli.analysis.checks.significance import f_deviate, one_sided
from bayescli.analysis.checks.timeline import Timeline
from bayescli.fitting.sampling import fit_model
from bayescli.language.values import numbers
from checks.studies import QUICK, at_point
from components.examples import build
from families.outcomes import FAMILIES
from modelling import model_of, prepared_of


def is_standard_normal(values):
    return stats.kstest(values, "norm").pvalue > 1e-4


@pytest.mark.parametrize("name", [*FAMILIES, "transformed", "autoregression with gaps", "unstructured"])
def test_outcomes_drawn_from_a_model_have_normal_residuals(name):
    model, rng, found = build(name), np.random.default_rng(1), []
    observed, values = model.rows.observed, model.values_on(model.rows, model.start)
    for _ in range(8):
        y = model.joint.draw(0, observed, values, rng, (1, len(observed)))[0]
        fit = at_point(model.observing([model.outcome.with_outcome(observed, y)]))
        residuals = quantile_residuals(fit, rng.permutation(len(y)))
        found.append(residuals.means)
        assert len(residuals.rows) == len(y)
    # One stream randomises every set, so it is the averages over it that are independent.
    means = np.concatenate(found)
    assert abs(means.mean()) < 4 * means.std() / len(means) ** 0.5
    assert is_standard_normal(means if model.outcome.is_density(observed).all() else residuals.values)


def test_each_row_is_left_out():
    """Under a flat prior and a known sigma, the prediction from the other rows has a closed form."""
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 20))
    priors = {"sigma": "constant(1)", "Intercept": "normal(0, 100)", "x": "normal(0, 100)"}
    fit = fit_model(*prepared_of({"x": x, "y": y}, "y ~ x", priors=priors, keys=QUICK).jobs[0])
    hat = (design := np.column_stack([np.ones(20), x])) @ np.linalg.pinv(design)
    exact, within = ((y - hat @ y) / np.sqrt(1 + sign * hat.diagonal()) for sign in (-1, 1))
    found = quantile_residuals(fit).values
    assert np.abs(found - exact).mean() < 0.03 < np.abs(within - exact).mean()


def test_a_count_takes_a_quantile_within_its_step():
    y = np.random.default_rng(3).poisson(3, 2000)
    residuals = quantile_residuals(at_point(model_of({"y": y}, "y ~ 1", "poisson"), b=np.log(3)))
    low, high = stats.poisson.cdf([y - 1, y], 3)
    assert ((low <= residuals.shares) & (residuals.shares <= high)).all()
    assert is_standard_normal(residuals.values)
    assert residuals.zero_chance == pytest.approx(np.exp(-3))
    assert residuals.means[0] == pytest.approx(stats.truncnorm.mean(*stats.norm.ppf([low[0], high[0]])))


def test_censored_and_truncated_rows():
    rng = np.random.default_rng(4)
    y, kind = stats.truncnorm.rvs(-1, np.inf, size=3000, random_state=rng), rng.integers(3, size=3000)
    left, right, between = (kind == 0) & (y < 0), (kind == 1) & (y > 0.5), kind == 2
    columns = {
        "y": np.select([left, right, between], [0, 0.5, np.floor(y)], y),
        "c": np.select([left, right, between], ["left", "right", "interval"], "none"),
        "top": np.floor(y) + 1,
    }
    model = model_of(columns, "y | cens(c, top) + trunc(lb = -1) ~ 1")
    assert is_standard_normal(quantile_residuals(at_point(model, b=0, sigma=1)).values)
    assert not is_standard_normal(quantile_residuals(at_point(model, b=0, sigma=1.4)).values)


def test_an_angle_is_measured_from_its_own_mean_direction():
    turn = np.random.default_rng(5).vonmises(0, 2, 200)
    model = model_of({"y": (3 + turn + np.pi) % (2 * np.pi) - np.pi}, "y ~ 1", "von_mises(identity)")
    shares = quantile_residuals(at_point(model, b=3, kappa=2)).shares
    assert shares == pytest.approx(stats.vonmises.cdf(turn, 2), abs=1e-4)


def test_a_series_gives_its_innovations():
    shocks = np.random.default_rng(6).normal(size=200)
    y, order = signal.lfilter([1], [1, -0.8], shocks), np.random.default_rng(6).permutation(200)
    model = model_of({"y": y[order], "t": order}, "y ~ 1 + ar(t)")
    found = quantile_residuals(at_point(model, b=0, sigma=1, ar=0.8)).values
    assert found[order > 0] == pytest.approx(shocks[order][order > 0], abs=1e-6)


def test_a_frequency_table_counts_as_its_rows_and_other_weights_repeat_none():
    table = {"y": np.arange(5), "w": [109, 65, 22, 3, 1]}
    rows = quantile_residuals(at_point(model_of(table, "y | weights(w) ~ 1", "poisson"))).rows
    assert np.bincount(rows).tolist() == table["w"]
    weights = np.tile([1, 4], 500)
    survey = {"y": np.arange(1000) % 3, "w": weights}
    rows = quantile_residuals(at_point(model_of(survey, "y | weights(w) ~ 1", "poisson"))).rows
    assert len(set(rows)) == len(rows) == 625
    assert (weights[rows] == 4).sum() == 500


def test_a_sample_of_a_long_series_keeps_its_neighbours():
    rng, count = np.random.default_rng(7), 3 * MOST_ROWS
    steps = rng.permutation(count)
    y = signal.lfilter([0.8], [1, -0.6], rng.normal(size=count))[steps]
    timeline = Timeline("t", numbers(steps), steps)
    residuals = quantile_residuals(at_point(model_of({"y": y}, "y ~ 1"), b=0, sigma=1), timeline.order)
    found = timeline.take(residuals.rows).dependences(residuals.values, 0)
    assert len(residuals.rows) == MOST_ROWS
    assert [each.correlation for each in found] == pytest.approx([0.6, 0.36], abs=0.04)


@pytest.mark.parametrize(("freedom", "other"), [(1, 30), (2, 100), (10, 90), (99, 10**6)])
def test_p_values_are_near_the_f_distributions(freedom, other):
    found = one_sided(f_deviate(stats.f.isf(0.002, freedom, other), freedom, other))
    assert found == pytest.approx(0.002, rel=0.2)
