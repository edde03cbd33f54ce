"""Comparisons of weighted rows, of rows with no density, and of rows with an outsized say."""

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.comparison import cross_validation
from bayescli.analysis.comparison.standings import _decisive_row
from bayescli.analysis.scoring.records import Units
from projects import read_csv, read_json, write_data, write_spec

KNOWN_SIGMA = {"Intercept": "flat", "sigma": "constant(1)"}
TABLE = {"x": [0, 0, 1, 1, 2, 2, 2], "y": [0, 1, 0, 1, 0, 1, 1], "w": [150, 40, 90, 95, 30, 120, 0]}


def compare(bayescli, *options):
    ran = bayescli("compare", "a.yaml", "b.yaml", "--no-plots", *options)
    return ran.stdout, {row["model"]: row for row in read_csv("outputs/compare/a_vs_b/loo_compare.csv")}


def pointwise(column):
    return np.array([float(row[column] or "nan") for row in read_csv("outputs/compare/a_vs_b/pointwise.csv")])


@pytest.mark.parametrize("cv", ["loo", "kfold", "group:x"])
def test_a_frequency_table_gives_what_its_rows_give(bayescli, cv):
    found = []
    expanded = {name: np.repeat(column, TABLE["w"]) for name, column in TABLE.items()}
    for left, data in (("y | weights(w)", TABLE), ("y", expanded)):
        write_data(columns=data)
        flat = {"Intercept": "flat"}
        write_spec("a.yaml", formula=f"{left} ~ x", family="bernoulli", priors=flat | {"x": "flat"})
        write_spec("b.yaml", formula=f"{left} ~ 1", family="bernoulli", priors=flat)
        found.append(compare(bayescli, "--cv", cv)[1])
        assert pointwise("elpd[a]").sum() == pytest.approx(float(found[-1]["a"]["elpd"]))
        bayescli("fit", "a.yaml", "--no-plots")
        found[-1]["fit"] = read_json("outputs/a/results.json")["loo"]
    table, rows = found
    # A held-out group is extrapolated to, which leaves more Monte Carlo error.
    near = 1.5 if cv == "group:x" else 0.3
    for model in "ab":
        assert all(table[model][key] == rows[model][key] for key in ("verdict", "rows", "refitted_rows"))
        figures = dict.fromkeys(("elpd", "se", "se_diff", "p_loo"), near) | {"weight": 0.02, "rmse": 0.003}
        for key, allowed in figures.items():
            assert float(table[model][key]) == pytest.approx(float(rows[model][key]), abs=allowed), key
    assert table["fit"].pop("pareto_k") == rows["fit"].pop("pareto_k")
    assert table["fit"] == pytest.approx(rows["fit"], abs=0.4)


def test_any_weight_agrees_with_the_closed_form(bayescli):
    y, w = np.random.default_rng(0).normal(size=12), np.tile([0.3, 1, 2.5, 0], 3)
    write_data(columns={"y": y, "w": w})
    write_spec("a.yaml", formula="y | weights(w) ~ 1", priors=KNOWN_SIGMA)
    write_spec("b.yaml", formula="y | weights(w) ~ 1", priors=KNOWN_SIGMA | {"sigma": "constant(2)"})
    compare(bayescli)
    rest = w.sum() - np.minimum(w, 1)
    exact = stats.norm.logpdf(y, (w @ y - np.minimum(w, 1) * y) / rest, np.sqrt(1 + 1 / rest))
    assert pointwise("row").tolist() == (np.flatnonzero(w) + 1).tolist()
    assert pointwise("elpd[a]") / w[w > 0] == pytest.approx(exact[w > 0], abs=0.03)


def test_a_refit_leaves_out_one_of_the_rows_of_a_weight(bayescli):
    rng = np.random.default_rng(0)
    x, y, w = np.r_[rng.normal(size=30), 40], np.r_[rng.normal(size=30), 30], np.r_[np.ones(30), 1.05]
    write_data(columns={"x": x, "y": y, "w": w})
    write_spec("a.yaml", formula="y | weights(w) ~ x", priors=KNOWN_SIGMA | {"slopes": "flat"})
    write_spec("b.yaml", formula="y | weights(w) ~ 1")
    assert compare(bayescli)[1]["a"]["refitted_rows"] == "1"
    design, rest = np.column_stack([np.ones(31), x]), np.r_[np.ones(30), 0.05]
    covariance = np.linalg.inv(design.T * rest @ design)
    mean, variance = design[-1] @ covariance @ design.T @ (rest * y), design[-1] @ covariance @ design[-1]
    exact = stats.norm.logpdf(30, mean, np.sqrt(1 + variance))
    assert pointwise("elpd[a]")[-1] / 1.05 == pytest.approx(exact, abs=0.25)


@pytest.mark.parametrize("scale", [1, 1e9])
def test_folds_split_every_weight_at_random_and_lose_none(scale):
    weights = np.r_[0, 0.4, 2.5, np.full(200, 100.0)] * scale
    held = np.zeros((10, len(weights)))
    for own, fold in zip(held, cross_validation.deal_rows(weights, np.random.default_rng(0)), strict=True):
        own[fold.rows] = fold.shares * weights[fold.rows]
    assert held.sum(axis=0) == pytest.approx(weights)
    assert held[:, 3:].var() == pytest.approx(100 * scale * 0.1 * 0.9, rel=0.15)


def with_zeros():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    return {"x": x, "y": np.maximum(1 + x + rng.normal(size=80), 0) ** 2}


@pytest.mark.parametrize(
    "lefts", [("sqrt(y)", "y"), ("y", "I(y^2)"), ("sqrt(y)", "I(y^0.25)"), ("sqrt(y)", "sqrt(y / 10)")]
)
def test_a_transform_with_no_finite_slope_is_refused_against_another(bayescli, sampled, lefts):
    write_data(columns=with_zeros())
    specs = [
        write_spec(f"{name}.yaml", formula=f"{left} ~ x") for name, left in zip("ab", lefts, strict=True)
    ]
    said = bayescli("compare", *specs, status=2).stderr
    first = np.flatnonzero(with_zeros()["y"] == 0)[0] + 1
    assert "depend on the unit of y" in said and f"where y is 0 (rows {first}, " in said and not sampled


def test_under_one_transform_the_scores_are_those_of_the_transformed_column(bayescli):
    data, found = with_zeros(), []
    write_data(columns=data | {"root": np.sqrt(data["y"])})
    for left in ("root", "sqrt(y)"):
        write_spec("a.yaml", formula=f"{left} ~ x")
        write_spec("b.yaml", formula=f"{left} ~ 1")
        text, table = compare(bayescli)
        found.append([float(table[model]["elpd"]) for model in "ab"])
    assert found[1] == pytest.approx(found[0], abs=0.3) and "on the scale of sqrt(y)" in text


def test_fit_gives_no_elpd_where_the_outcome_has_no_density(bayescli):
    write_data(columns=with_zeros())
    said = bayescli("fit", write_spec(formula="sqrt(y) ~ x"), "--no-plots").stdout
    assert "no elpd is given" in said and "where y is 0" in said
    assert read_json("outputs/line/results.json")["loo"]["elpd"] is None
    assert all((row["elpd"] == "") == (row["outcome"] == "0") for row in read_csv("outputs/line/fitted.csv"))
    bayescli("verify", "line.yaml", "--seed", 2)


@pytest.mark.parametrize(("outlier", "words"), [(0, None), (40, "Row 8 hides a difference")])
def test_a_row_that_hides_a_verdict_is_named(bayescli, outlier, words):
    y = np.random.default_rng(0).normal(size=400)
    y[7] += outlier
    write_data(columns={"y": y})
    write_spec("a.yaml", formula="y ~ 1", priors=KNOWN_SIGMA)
    write_spec("b.yaml", formula="y ~ 1", priors=KNOWN_SIGMA | {"sigma": "constant(2)"})
    text, table = compare(bayescli)
    assert [row["decisive_row"] for row in table.values()] == ["", "8" if words else ""]
    if words:
        rest = np.delete(pointwise("elpd[a]") - pointwise("elpd[b]"), 7).sum()
        assert words in text and f"a predicts better than b, by {rest:.1f}" in text


def test_a_row_that_offsets_others_of_its_origin_does_not_decide():
    gaps, rows, ones = np.full(100, -0.2), np.arange(100), np.ones(100)
    gaps[:5] = -8, 2, 2, 2, 1
    assert _decisive_row(gaps, rows, ones, Units(rows // 25, "origins")) is None


def test_a_row_that_decides_a_verdict_is_named(bayescli):
    y = np.r_[np.tile([1.5, -1.5], 8), 3]
    write_data(columns={"y": y})
    write_spec("a.yaml", formula="y ~ 1", priors={"Intercept": "normal(0, 0.01)", "sigma": "constant(1)"})
    write_spec("b.yaml", formula="y ~ 1", priors={"Intercept": "normal(0, 0.01)", "sigma": "constant(1.5)"})
    gaps = stats.norm.logpdf(y, 0, 1.5) - stats.norm.logpdf(y)
    text, _ = compare(bayescli)
    assert "rests on one row" in text and "Row 17 decides this" in text and "predicts better" not in text
    assert f"No clear difference between b and a: {gaps[:-1].sum():.1f}" in text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"formula": "log(y + 0.000001) ~ 1"}, {"formula": "log(y + 1) ~ x"}),
        ({"formula": "y ~ x"}, {"formula": "sqrt(y + 0.001) ~ x"}),
        ({"formula": "y ~ x"}, {"formula": "I(y + 0.001) ~ x", "family": "gamma"}),
        ({"formula": "floored ~ x"}, {"formula": "log(floored) ~ x"}),
        ({"formula": "capped ~ x"}, {"formula": "log(100.001 - capped) ~ x"}),
    ],
)
def test_a_spike_of_density_on_tied_rows_is_refused(bayescli, sampled, first, second):
    data = with_zeros()
    write_data(columns=data | {"floored": np.maximum(data["y"], 1e-6), "capped": 100 - data["y"]})
    said = bayescli("compare", write_spec("a.yaml", **first), write_spec("b.yaml", **second), status=2).stderr
    assert "would pick the winner" in said and f"in rows {np.flatnonzero(data['y'] == 0)[0] + 1}, " in said
    assert not sampled


@pytest.mark.parametrize(
    ("one", "two"),
    [("log(y + 0.001)", "log(y + 0.001)"), ("rounded", "log(rounded + 1)"), ("ones", "log(ones)")],
)
def test_ties_that_favour_no_transform_are_compared(bayescli, one, two):
    write_data(columns=with_zeros() | {"rounded": 20 + np.arange(80) % 8, "ones": 1 + np.arange(80) % 4})
    write_spec("a.yaml", formula=f"{one} ~ x")
    write_spec("b.yaml", formula=f"{two} ~ 1")
    assert len(compare(bayescli)[1]) == 2


def test_an_imputed_predictor_flatters_no_score(bayescli):
    rng = np.random.default_rng(2)
    x, known = rng.normal(size=200), np.arange(200) % 2 == 0
    y = x + rng.normal(size=200)
    write_data(columns={"x": x, "half": np.where(known, x, np.nan), "y": y})
    write_spec("a.yaml", formula="y ~ half", dataset={"path": "data.csv", "missing": {"impute": 5}})
    write_spec("b.yaml", formula="y ~ x")
    text, table = compare(bayescli)
    noise = np.sqrt(np.mean((y - x)[known] ** 2))
    assert "imputed in 100 rows" in text and pointwise("row").tolist() == list(range(1, 201, 2))
    assert [float(table[name]["rmse"]) for name in "ab"] == pytest.approx([noise, noise], rel=0.04)
    assert "of the other 100" in bayescli("fit", "a.yaml", "--no-plots").stdout
    results, rows = read_json("outputs/a/results.json"), read_csv("outputs/a/fitted.csv")
    assert results["loo"]["rows"] == 100 and results["rmse"] == pytest.approx(noise, rel=0.04)
    assert all(row["outcome"] for row in rows) and [bool(row["residual"]) for row in rows] == known.tolist()


def test_nothing_is_scored_if_every_row_has_an_imputed_value(bayescli):
    data = with_zeros()
    x = np.r_[data["x"], data["x"] + 0.1]
    write_data(columns={"x": x, "y": np.tile(data["y"], 2), "set": np.repeat([1, 2], 80)})
    spec = write_spec(formula="y ~ x", dataset={"path": "data.csv", "imputations": "set"})
    assert "because every row has an imputed value" in bayescli("fit", spec).stdout
    assert read_json("outputs/line/results.json")["rmse"] is None
