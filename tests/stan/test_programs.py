"""The plain program against NumPy, and the tuned program against the plain one."""

from dataclasses import replace

import numpy as np
import pytest

from bayescli.engine_records import Draws
from bayescli.engines.embedded import Embedded
from bayescli.fitting.modes import tune
from bayescli.stan.program import plain_program
from bayescli.stan.variables import posterior_of
from stan.every_term import MODELS, build


def points_near(centre, count=3, spread=0.4):
    return centre + spread * np.random.default_rng(1).standard_normal((count, len(centre)))


def numpy_log_likelihood(model, built, point):
    """From the parameters as they are reported, and the columns as users gave them."""
    variables = {name: value[None, None] for name, value in built.constrain(point).items()}
    posterior = posterior_of(model, built.program, Draws(variables, {"lp__": np.zeros((1, 1))}))
    values = model.values_on(model.rows, posterior.blocks)
    return model.outcome.log_likelihood(model.rows.observed, values).sum()


def in_plain_terms(plain, variables):
    values = dict(variables)
    for name in plain.program.start:
        kind, _, number = name.rpartition("_")
        if kind == "z_b":
            values[name] = values[f"shrunk_{number}"] / values[f"scales_{number}"]
        elif kind == "z":
            root = values.get(f"root_{number}", np.diag(values[f"sd_{number}"]))
            effects = values[f"r_{number}"]
            values[name] = np.linalg.solve(root, effects.reshape(len(effects), -1).T).T.reshape(effects.shape)
    for piece, positions in _pieces(plain.program.code):
        values[piece] = values[piece.split("_part_")[0]][positions]
    return plain.unconstrain({name: values[name] for name in plain.program.start})


def _pieces(code):
    """Reads lines such as `b[{1, 3}] = b_part_1;`."""
    for line in code.splitlines():
        if "] = " in line and "_part_" in line:
            index = line[line.index("[") + 1 : line.index("]")].strip("{}")
            ends = [int(end) for end in index.replace(":", ",").split(",")]
            yield (
                line.split(" = ")[1].rstrip(";"),
                np.array(range(ends[0], ends[1] + 1) if ":" in index else ends) - 1,
            )


def derivatives(function, point, step=1e-6):
    return np.array(
        [(function(point + e) - function(point - e)) / (2 * step) for e in step * np.eye(len(point))]
    )


def assert_one_finite_value(gaps, tolerance):
    assert np.isfinite(gaps).all()
    np.testing.assert_allclose(gaps, gaps[0], atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_stan_and_numpy_have_one_likelihood(name):
    model = build(name)
    plain, priors = (Embedded(plain_program(replace(model, prior_only=only))) for only in (False, True))
    spread = 0.02 if model.outcome.family.link_overreaches else 0.4  # to keep the mean within its range
    gaps = [
        plain.density(point)[0] - priors.density(point)[0] - numpy_log_likelihood(model, plain, point)
        for point in points_near(plain.unconstrain(plain.program.start), spread=spread)
    ]
    assert_one_finite_value(gaps, 1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_speed_ups_leave_the_posterior_as_it_was(name):
    model = build(name)
    plain, tuned = Embedded(plain_program(model)), tune(model, np.random.default_rng(1))

    def to_plain(point):
        return in_plain_terms(plain, tuned.built.constrain(point))

    gaps = []
    for point in points_near(tuned.modes[0]):
        value, gradient = tuned.built.density(point)
        gaps.append(
            value - plain.density(to_plain(point))[0] - np.linalg.slogdet(derivatives(to_plain, point))[1]
        )
        slopes = derivatives(lambda moved: tuned.built.density(moved)[0], point)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-4, equal_nan=False)
    assert_one_finite_value(gaps, 1e-5)


@pytest.mark.parametrize("name", ["interactions", "slopes", "nested", "smooth", "monotonic", "merged rows"])
def test_the_tuned_program_reads_fewer_rows(name):
    model = build(name)
    assert tune(model, np.random.default_rng(1)).built.program.data["N"] < len(model.rows)


@pytest.mark.parametrize("name", ["crossed", "crossed slopes"])
def test_crossed_terms_are_stretched_and_the_smaller_made_dense(name):
    data = tune(build(name), np.random.default_rng(1)).built.program.data
    assert "stretch" in data
    assert "group_2" not in data
