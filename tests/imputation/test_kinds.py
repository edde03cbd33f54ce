"""Several outcomes, series and approximate terms: which rows are kept, and what the imputations follow."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bayescli.model.resolution import resolutions_of
from components.examples import MODELS, columns_for
from imputation.studies import chain_of, copies, hidden, least_squares, outcomes, pooled, rising_with
from modelling import prepared_of

pytestmark = pytest.mark.filterwarnings("error")


def completion_of(name, **gaps):
    columns = columns_for(name)
    for column, rows in gaps.items():
        columns[column] = np.where(np.isin(np.arange(96), rows), np.nan, columns[column])
    return prepared_of(columns, *MODELS[name], missing="impute").completion


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("autoregression", "day"),
        ("unstructured", "patient"),
        ("latent series", "week"),
        ("measured beside counts", "z"),
        ("measured beside counts", "some"),
        ("continuation by item", "item"),
    ],
)
def test_a_column_that_decides_the_parameters_is_dropped_and_counted(name, column):
    found = completion_of(name, x=[5, 6], **{column: [20, 21]})
    assert (found.dropped, found.imputed, len(found.model.table)) == ({column: 2}, {"x": 2}, 94)
    assert f"{column} is never imputed" in found.notes[0]


def test_a_row_with_one_of_its_outcomes_is_fitted_but_not_scored():
    found = completion_of("mediation", y=[0, 1, 2], won=[2, 3])
    assert (found.imputed, found.dropped) == ({"y": 2, "won": 1}, {"y": 1, "won": 1})
    assert found.model.table.source_rows[~found.scored].tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("name", "column"), [("ratings and times", "time"), ("two wholes and an outcome", "clay")]
)
def test_an_outcome_that_cannot_be_drawn_costs_its_row_and_says_so(name, column):
    found = completion_of(name, x=[5], **{column: [20, 21]})
    assert (found.dropped, found.imputed) == ({column: 2}, {"x": 1})
    assert f"A gap in {column} cannot be imputed" in found.notes[0].replace('"', "")


def test_a_whole_that_lacks_a_part_is_no_outcome():
    found = completion_of("multinomial", x=[5], won=[20])
    assert (found.imputed, len(found.model.table), len(found.model.population)) == ({"x": 1}, 95, 96)


def test_a_mediators_short_formula_does_not_bias_the_slopes_beside_it():
    rng = np.random.default_rng(0)
    x, age, first, second = rng.normal(size=(4, 1000))
    m = x + age + first / 2
    y = m + x + age + second / 2
    columns = {"x": hidden(x, 0.3, rng), "age": age, "m": hidden(m, rising_with(y) / 2, rng), "y": y}
    filled = copies(columns, count=5, **outcomes("y ~ m + x + age", "m ~ x"))
    estimate, _ = pooled([least_squares(y, d["m"], d["x"], age) for d in filled])
    assert estimate == pytest.approx(least_squares(y, m, x, age)[0], abs=0.1)


def test_a_smooth_predictor_follows_its_neighbours_in_the_series():
    rng = np.random.default_rng(1)
    x, day = lfilter([1], [1, -0.95], rng.normal(size=200)), rng.permutation(200)
    columns = {"x": hidden(x[day], 0.2, rng), "day": day, "y": rng.normal(size=200)}
    gaps = np.isnan(columns["x"])
    errors = [(d["x"] - x[day])[gaps] for d in copies(columns, "y ~ x + ar(day)", count=3)]
    # Between two neighbours, a draw and the truth each have a variance of about a half.
    assert np.std(errors) == pytest.approx(1.1, abs=0.3)
    assert np.std((x[day] - rng.permutation(x))[gaps]) > 1.8  # what ignoring them would give


def test_a_process_is_made_fine_enough_to_impute_by():
    rng = np.random.default_rng(2)
    t, x = rng.uniform(size=200), rng.normal(size=200)
    columns = {"t": t, "x": hidden(x, 0.2, rng), "y": x + 2 * np.sin(50 * t) + rng.normal(size=200) / 10}
    chain, model = chain_of(columns, "y ~ x + gp(t)")
    for _ in range(2):
        chain.sweep(retune=False)
    assert resolutions_of(chain.evidence.model)[0][0] > 50 > resolutions_of(model)[0][0]
    assert np.std(chain.cells()["x"] - x[np.isnan(columns["x"])]) < 0.4


@pytest.mark.parametrize(
    "name", ["gaps", "two mixtures", "dirichlet", "frailty", "memberships", "latent series"]
)
def test_a_sweep_moves_the_gaps_off_their_stand_ins(name):
    columns = columns_for(name)
    gappy = "z" if name == "two mixtures" else "x"
    columns[gappy] = hidden(columns[gappy], 0.1, np.random.default_rng(3))
    chain, _ = chain_of(columns, *MODELS[name])
    drawn = chain.cells()[gappy]  # by chance, a few keep the value that they had
    assert np.isfinite(drawn).all() and np.isin(drawn, columns[gappy]).mean() < 0.25
