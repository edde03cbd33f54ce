"""A column with gaps that follows the formula's other terms, against least squares before the gaps."""

import numpy as np
import pytest

from imputation.studies import copies, hidden, least_squares, pooled

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 400
z, w, noise, error = np.random.default_rng(0).normal(size=(4, ROWS))
g, person, t = np.arange(ROWS) % 2, np.arange(ROWS) // 20, np.arange(ROWS) % 20 - 9.5
people, wave = np.eye(20)[person].T, np.sin(4 * z)

# The formula, the column, and the columns of least squares that follow it.
CASES = {
    "spread by label": ("x * g", noise * np.where(g, 3, 0.3), lambda x: [g, x * g]),
    "spread by number": ("x * z", noise * np.exp(z), lambda x: [z, x * z]),
    "shape by label": ("x * g", np.where(g, np.exp(noise), noise / 3), lambda x: [g, x * g]),
    "interaction": ("x + z * w", z * w + 0.3 * noise, lambda x: [z, w, z * w]),
    "unstated interaction": ("x * g + z", (2 * g - 1) * z + 0.3 * noise, lambda x: [g, z, x * g]),
    "transform": ("x + sin(4 * z)", wave + 0.3 * noise, lambda x: [wave]),
    "smooth": ("x + s(t)", np.sin(t / 2) + 0.3 * noise, lambda x: [np.sin(t / 2)]),
    "trend by group": ("x + t + (t || person)", w[person] * t / 3 + noise / 2, lambda x: people * t),
}


@pytest.mark.parametrize("name", CASES)
def test_imputing_is_no_worse_than_dropping_rows(name):
    formula, x, others = CASES[name]
    y, seen = x + error, hidden(x, 0.35, np.random.default_rng(1))
    kept = ~np.isnan(seen)
    filled = copies({"x": seen, "y": y, "z": z, "w": w, "g": g, "t": t, "person": person}, f"y ~ {formula}")
    estimate, width = pooled([least_squares(y, d["x"], *others(d["x"])) for d in filled])
    dropped, variances = least_squares(y[kept], x[kept], *(each[kept] for each in others(x)))
    sd = np.sqrt(variances[1])
    assert abs(estimate[1] - dropped[1]) < sd and width[1] < 3 * sd


def test_a_columns_spread_follows_its_group():
    sds = np.where(person % 2, 2, 0.3)
    gaps = np.random.default_rng(2).random(ROWS) < 0.3
    columns = {"x": np.where(gaps, np.nan, sds * noise), "y": error, "person": person}
    drawn = np.array([d["x"] for d in copies(columns, "y ~ x + (1 | person)", count=5)])
    for sd in (0.3, 2):
        assert drawn[:, gaps & (sds == sd)].std() == pytest.approx(sd, rel=0.3)


def test_a_label_follows_an_interaction():
    x, gaps = 1.0 * (z * w > 0), np.arange(ROWS) < 120
    filled = copies({"x": np.where(gaps, np.nan, x), "y": error, "z": z, "w": w}, "y ~ x + z * w", count=5)
    assert np.mean([d["x"][gaps] == x[gaps] for d in filled]) > 0.8


def test_what_is_derived_from_a_column_does_not_predict_it():
    gaps = np.arange(ROWS) < 160
    columns = {"x": np.where(gaps, np.nan, z), "y": error}
    drawn = np.array([d["x"][gaps] for d in copies(columns, "y ~ cube", count=5, derive={"cube": "x^3"})])
    assert [drawn.mean(), drawn.std()] == pytest.approx([0, 1], abs=0.2)
