"""Imputations, pooled by Rubin's rules, held against the values that the data were simulated from."""

import numpy as np
import pytest
from scipy.special import expit, stdtrit

from bayescli.dataset.table import Table
from bayescli.imputation.chained import impute
from bayescli.language.values import Value

STUDIES = 120
# Intervals that cover 95% of the time fall below this in fewer than 1 run in 1,000.
LEAST_COVERAGE = 0.875


def completed(columns, count, rng, **kinds):
    """`columns` are plain arrays; labels are their own codes."""
    values = {}
    for name, numbers in columns.items():
        kind = kinds.get(name, "number")
        levels = tuple(map(str, range(int(np.nanmax(numbers)) + 1))) if kind == "label" else ()
        values[name] = Value(numbers.astype(float), kind, levels)
    table = Table("simulated", values, np.arange(len(numbers)) + 1)
    copies = impute(table, list(columns), count, rng)
    return [{name: value.numbers for name, value in copy.columns.items()} for copy in copies]


def hidden(numbers, chance, rng):
    return np.where(rng.random(len(numbers)) < chance, np.nan, numbers)


def least_squares(outcome, *predictors):
    design = np.column_stack([np.ones(len(outcome)), *predictors])
    coefficients, squares, *_ = np.linalg.lstsq(design, outcome)
    variances = np.diag(np.linalg.inv(design.T @ design)) * squares / (len(design) - design.shape[1])
    return coefficients, variances


def pooled(fits):
    """The estimate and the half-width of its 95% interval."""
    estimates, variances = map(np.array, zip(*fits, strict=True))
    between = (1 + 1 / len(fits)) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    freedom = (len(fits) - 1) * (total / between) ** 2
    return estimates.mean(axis=0), stdtrit(freedom, 0.975) * np.sqrt(total)


def numeric_predictor(rng):
    z = rng.normal(size=300)
    x = 0.5 * z + rng.normal(size=300)
    return {"x": x, "z": z, "y": 1 + x + 0.5 * z + rng.normal(size=300)}, lambda d: (d["x"], d["z"])


def logical_predictor(rng):
    x = rng.integers(2, size=300)
    return {"x": x, "y": 1 + 1.5 * x + rng.normal(size=300)}, lambda d: (d["x"],)


def label_predictor(rng):
    x = rng.integers(3, size=300)
    y = 1 + np.array([0, 1, -1.5])[x] + rng.normal(size=300)
    return {"x": x, "y": y}, lambda d: (d["x"] == 1, d["x"] == 2)


@pytest.mark.parametrize(
    ("simulate", "kind", "truth"),
    [
        (numeric_predictor, "number", [1, 1, 0.5]),
        (logical_predictor, "logical", [1, 1.5]),
        (label_predictor, "label", [1, 1, -1.5]),
    ],
)
def test_intervals_cover_where_dropping_rows_does_not(simulate, kind, truth):
    rng = np.random.default_rng(1)
    errors, widths, covered_by_dropping = [], [], []
    for _ in range(STUDIES):
        data, predictors = simulate(rng)
        data["x"] = hidden(data["x"], 0.8 * expit(1.5 * (data["y"] - 1.5)), rng)
        copies = completed(data, 10, rng, x=kind)
        estimate, width = pooled([least_squares(copy["y"], *predictors(copy)) for copy in copies])
        errors.append(estimate - truth)
        widths.append(width)
        kept = {name: numbers[~np.isnan(data["x"])] for name, numbers in data.items()}
        estimate, variance = least_squares(kept["y"], *predictors(kept))
        covered_by_dropping.append(np.abs(estimate - truth) < 1.96 * np.sqrt(variance))
    assert (np.abs(errors) < widths).mean(axis=0).min() >= LEAST_COVERAGE
    assert np.mean(widths, axis=0) == pytest.approx(2 * np.std(errors, axis=0), rel=0.25)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.06
    assert np.mean(covered_by_dropping, axis=0).min() < 0.6


@pytest.mark.parametrize("kind", ["number", "logical"])
@pytest.mark.parametrize("predictor", ["constant", "noise"])
def test_useless_predictors_leave_the_uncertainty_of_the_observed_rows(kind, predictor):
    rng = np.random.default_rng(2)
    y = np.append(rng.normal(size=200) if kind == "number" else rng.integers(2, size=200), [np.nan] * 400)
    z = rng.normal(size=600) if predictor == "noise" else np.ones(600)
    _, width = pooled([least_squares(c["y"]) for c in completed({"y": y, "z": z}, 300, rng, y=kind)])
    assert width == pytest.approx(1.96 * np.nanstd(y) / np.sqrt(200), rel=0.12)


def test_columns_that_are_all_incomplete_keep_their_correlations():
    rng = np.random.default_rng(3)
    truth = np.array([[1, 0.7, -0.4], [0.7, 1, -0.2], [-0.4, -0.2, 1]])
    whole = rng.multivariate_normal(np.zeros(3), truth, 4000).T
    copies = completed({name: hidden(x, 0.35, rng) for name, x in zip("abc", whole, strict=True)}, 5, rng)
    assert np.mean([np.cov(list(c.values())) for c in copies], axis=0) == pytest.approx(truth, abs=0.07)


def test_two_copies_of_a_column_missing_together_still_follow_the_others():
    rng = np.random.default_rng(4)
    x = rng.normal(size=2000)
    y = x + rng.normal(size=2000)
    x = hidden(x, 0.5, rng)
    copies = completed({"metres": x, "feet": 3.28 * x, "y": y}, 5, rng)
    for name, truth in ("metres", 1), ("feet", 1 / 3.28):
        assert pooled([least_squares(y, c[name]) for c in copies])[0][1] == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("kind", ["number", "logical"])
def test_many_small_groups_keep_their_spread_and_the_slope_within_them(kind):
    rng = np.random.default_rng(5)
    group = np.repeat(np.arange(1000), 5)
    x = rng.normal(size=1000)[group] + rng.normal(size=5000)
    x = 1.0 * (x > 0) if kind == "logical" else x
    y = x + 2 * rng.normal(size=1000)[group] + rng.normal(size=5000)

    def figures(x, y):
        within_x, within_y = (a - a.reshape(-1, 5).mean(axis=1)[group] for a in (x, y))
        return [least_squares(within_y, within_x)[0][1], within_x.var(), within_y.var(), y.var()]

    data = {"x": hidden(x, 0.3, rng), "y": hidden(y, 0.3, rng), "group": group}
    found = [figures(copy["x"], copy["y"]) for copy in completed(data, 5, rng, x=kind, group="label")]
    assert np.mean(found, axis=0) == pytest.approx(figures(x, y), rel=0.1)


def test_a_missing_label_among_many_is_one_that_suits_its_row():
    rng = np.random.default_rng(6)
    town = rng.integers(200, size=3000)
    altitudes = rng.normal(size=200)
    data = {"town": hidden(town, 0.2, rng), "y": altitudes[town] + 0.3 * rng.normal(size=3000)}
    gaps = np.isnan(data["town"])
    (copy,) = completed(data, 1, rng, town="label")
    correlation = np.corrcoef(altitudes[copy["town"][gaps].astype(int)], data["y"][gaps])[0, 1]
    assert correlation == pytest.approx(1 / np.sqrt(1 + 0.3**2), abs=0.03)
