"""Surfaces and cycles, held against SciPy's interpolators."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline, RBFInterpolator

from bayescli.errors import UserError
from bayescli.terms.smooth_bases import Cycle, ThinPlate
from modelling import model_of, study


def smoothest_through(values, free, penalised):
    """The coefficients that meet every value with the least sum of squares among the penalised ones."""
    count, size = free.shape
    system = np.block([[penalised @ penalised.T, free], [free.T, np.zeros((size, size))]])
    solved = np.linalg.solve(system, np.append(values, np.zeros(size)))
    return solved[count:], penalised.T @ solved[:count]


def test_a_full_surface_is_the_thin_plate_spline():
    rng = np.random.default_rng(1)
    points, values, new = rng.normal(size=(25, 2)), rng.normal(size=25), rng.normal(size=(40, 2))
    basis = ThinPlate.learn(points, 25).decorrelated(points, np.ones(25))
    plane, bends = smoothest_through(values, np.column_stack([np.ones(25), points]), basis.columns(points))
    found = plane[0] + new @ plane[1:] + basis.columns(new) @ bends
    np.testing.assert_allclose(
        found, RBFInterpolator(points, values, kernel="thin_plate_spline")(new), atol=2e-3
    )


def test_a_full_cycle_is_the_periodic_cubic_spline():
    points, values = np.array([0, 0.1, 0.35, 0.5, 0.8]), np.array([1, -1, 0.5, 2, 0])
    basis, new = Cycle.learn(points[:, None], 300), np.linspace(-1, 2, 61)
    level, waves = smoothest_through(values, np.ones((5, 1)), basis.columns(points[:, None]))
    truth = CubicSpline(np.append(points, 1), np.append(values, 1), bc_type="periodic")
    np.testing.assert_allclose(level + basis.columns(new[:, None]) @ waves, truth(new), atol=1e-4)


@pytest.mark.parametrize("kind", ["uniform", "normal", "lognormal"])
def test_a_curves_knots_give_only_the_range_away_and_leave_its_prior_nearly_as_it_was(kind):
    points = getattr(np.random.default_rng(2), kind)(size=(150, 1))
    own, plain = (
        learn(points, 10).decorrelated(points, np.ones(150))
        for learn in (ThinPlate.learn, ThinPlate.at_points)
    )
    assert np.intersect1d(own.knots, points).tolist() == [points.min(), points.max()]
    found, wanted = (each.columns(points) @ each.columns(points).T for each in (own, plain))
    assert np.linalg.norm(found - wanted) < 0.02 * np.linalg.norm(wanted)


def columns_of(columns, formula):
    model = model_of(columns, formula)
    return np.hstack([design.values for design in model.rows.designs["mu"].values()])


@pytest.mark.parametrize("term", ["s(x, z)", "t2(x, z)"])
def test_on_a_square_grid_rounding_errors_do_not_change_the_columns(term):
    x, z = (axis.ravel() for axis in np.meshgrid(np.arange(12.0), np.arange(12.0)))
    grid, noise = {"x": x, "z": z, "y": np.sin(x * z)}, 1 + 1e-15 * np.random.default_rng(1).normal(size=12)
    nudged = grid | {"x": x * noise[x.astype(int)]}
    np.testing.assert_allclose(columns_of(nudged, f"y ~ {term}"), columns_of(grid, f"y ~ {term}"), atol=1e-6)


def test_a_tensor_spans_every_product_of_its_margins_and_has_a_scale_for_each_axis():
    columns = study()
    whole, margins = (
        columns_of(columns, "y ~ t2(x, z)"),
        [columns_of(columns, f"y ~ s({x}, k = 5)") for x in "xz"],
    )
    products = (margins[0][:, :, None] * margins[1][:, None, :]).reshape(96, 25)
    assert whole.shape == (96, 25)
    np.testing.assert_allclose(whole @ np.linalg.lstsq(whole, products)[0], products, atol=1e-7)
    scales = [name for name in model_of(columns, "y ~ t2(x, z)").names if name.startswith("sds")]
    assert scales == ["sds(t2(x,z)[x])", "sds(t2(x,z)[z])", "sds(t2(x,z)[x:z])"]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("s(x, I(1000 * z))", "different units"),
        ("s(x, I(2 * x))", "lie on one line"),
        ("s(x, x)", "same variable twice"),
        ("s(x, z, w)", "one or two variables"),
        ("s(x, 20)", "one or two variables"),
        ("t2(x)", "two or three variables"),
        ("t2(x, z, k = c(4, 4, 4))", "no size"),
        ('s(x, bs = "cc")', "needs a period"),
        ('s(x, bs = "re")', "no basis"),
        ('s(x, bs = "cc", period = 0)', "no period"),
        ('s(dose, bs = "cc", period = 2)', "2 points of its cycle"),
    ],
)
def test_a_smooth_that_makes_no_sense_is_refused(term, words):
    with pytest.raises(UserError) as refusal:
        model_of(study(), f"y ~ {term}")
    assert words in str(refusal.value)
