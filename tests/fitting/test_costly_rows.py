"""A categorical model's closed-form derivatives, and which jobs with costly rows leave NUTS."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bayescli.families.catalog.categorical import Unordered
from bayescli.fitting.exact.catalog.independence import Independence
from bayescli.fitting.exact.choice import sampler_for
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.peak import Density
from bayescli.fitting.tuning.approximation import Approximator
from bayescli.spec.records import Sampling
from modelling import model_of


def columns(rows):
    rng = np.random.default_rng(3)
    x = rng.normal(size=rows)
    kind = (np.outer(x, [0, 0.5, -0.4, 1]) + rng.gumbel(size=(rows, 4))).argmax(axis=1)
    time = rng.weibull(1.4, rows) * np.exp(-0.4 * x)
    return {"x": x, "kind": [f"k{n}" for n in kind], "w": rng.uniform(0, 2, rows), "time": time}


@pytest.fixture(scope="module")
def model():
    return model_of(columns(400), "kind | weights(w) ~ x", "categorical")


def test_the_tuners_derivatives_are_the_finite_differences(model, monkeypatch):
    point = {"b": np.linspace(-1, 1, 6)[:, None]}
    closed = Approximator(model).likelihood.derivatives(point)
    monkeypatch.setattr(Unordered, "slopes", lambda *_: None)
    differenced = Approximator(model).likelihood.derivatives(point)
    assert type(closed.hessians) is not type(differenced.hessians)
    for part, step_error in (("gradients", 1e-3), ("hessians", 5e-3)):
        found, wanted = getattr(closed, part), getattr(differenced, part)
        assert set(found) == set(wanted)
        for key in wanted:
            np.testing.assert_allclose(found[key], wanted[key], atol=step_error)


def test_the_peak_has_the_densitys_own_curvature(model):
    """In the coordinates of its root, the density falls as a standard normal's does."""
    directions = np.random.default_rng(2).normal(size=(30, 6)) / 1000
    with ThreadPoolExecutor(1) as pool:
        density = Density(MainParameters(model), RowSum.of(model, pool))
        peak = density.peak(np.random.default_rng(1))
        up, down = (density.heights(peak.position + sign * directions @ peak.root.T) for sign in (1, -1))
    np.testing.assert_allclose(2 * peak.height - up - down, (directions**2).sum(axis=1), 1e-4)
    assert (np.abs(up - down) / 2 < 0.2 * np.linalg.norm(directions, axis=1)).all()


def test_a_long_baseline_hazard_is_left_to_nuts():
    assert not Independence(model_of(columns(3000), "time ~ x", "cox")).pays
    assert Independence(model_of(columns(3000), "time ~ x", "weibull")).pays


def test_tails_with_no_closed_form_make_a_job_large():
    table = columns(300)
    assert sampler_for(model_of(table, "time | trunc(ub = 99) ~ x", "gamma"), Sampling())
    assert not sampler_for(model_of(table, "time | trunc(ub = 99) ~ x", "weibull"), Sampling())
