"""Several outcomes through the commands."""

from pathlib import Path

import numpy as np
import pytest

from projects import line_data, read_csv, read_json, write_data, write_spec

QUICK = {"chains": 2, "draws": 500}


@pytest.fixture
def data(bayescli):
    columns = line_data()
    won = np.random.default_rng(2).random(60) < 1 / (1 + np.exp(3 - columns["y"] / 4))
    write_data(columns=(columns := columns | {"won": np.where(won, "yes", "no"), "twice": 2 * columns["y"]}))
    return columns


def write_outcomes(path, *outcomes, **keys):
    listed = [{"formula": formula, "family": family} for formula, family in outcomes]
    return write_spec(path, formula=None, outcomes=listed, sampling=QUICK, **keys)


def test_each_outcome_has_its_own_figures_columns_and_pictures(bayescli, data):
    question = {"ask": 'expected(along, outcome = "y")', "plot": {"points": True}}
    keys = {"newdata": {"along": {"grid": {"x": [2, 3, 4, 5, 6]}}}, "questions": {"line": question}}
    write_outcomes("both.yaml", ("won ~ y", "bernoulli"), ("y ~ x", "gaussian"), **keys)
    assert "family: bernoulli (won), gaussian (y)" in bayescli("fit", "both.yaml").stdout
    results, fitted = read_json("outputs/both/results.json"), read_csv("outputs/both/fitted.csv")
    residuals = data["y"] - np.polyval(np.polyfit(data["x"], data["y"], 1), data["x"])
    assert results["outcomes"]["y"]["rmse"] == pytest.approx(residuals.std(), rel=0.005)
    np.testing.assert_allclose([float(row["y~residual"]) for row in fitted], residuals, atol=0.1)
    assert [row["won~outcome"] for row in fitted] == data["won"].tolist()
    pictures = {path.stem for path in Path("outputs/both/plots").iterdir()}
    assert {"effect-y-won", "effect-x-y", "check-predictive-won", "check-predictive-y"} <= pictures
    bayescli("predict", "both.yaml", "data.csv", "-o", "predicted.csv")
    for name in ("won", "y"):
        expected = [float(row[f"{name}~expected"]) for row in read_csv("predicted.csv")]
        np.testing.assert_allclose(expected, [float(row[f"{name}~fitted"]) for row in fitted])

    # Without y, the chance of winning is averaged over the y that the case might have.
    write_data("new.csv", {"x": [4]})
    assert "new.csv has no y" in bayescli("predict", "both.yaml", "new.csv", "-o", "predicted.csv").stderr
    means = {name: cell["mean"] for name, cell in results["parameters"].items()}
    y = np.random.default_rng(1).normal(means["y~Intercept"] + 4 * means["y~x"], means["y~sigma"], 10_000)
    chance = np.mean(1 / (1 + np.exp(-means["won~Intercept"] - means["won~y"] * y)))
    assert float(read_csv("predicted.csv")[0]["won~expected"]) == pytest.approx(chance, abs=0.02)


def test_compare_scores_a_rows_outcomes_together_in_any_order(bayescli, data):
    first, second = ("won ~ x", "bernoulli"), ("y ~ x + arm", "gaussian")
    write_outcomes("one.yaml", first, second)
    write_outcomes("other.yaml", second, first)
    bayescli("compare", "one.yaml", "other.yaml", "--no-plots")
    rows = read_csv("outputs/compare/one_vs_other/pointwise.csv")
    one, other = ([float(row[f"elpd[{name}]"]) for row in rows] for name in ("one", "other"))
    np.testing.assert_allclose(one, other, atol=0.15)
    refusal = bayescli("compare", "one.yaml", write_spec(), status=2).stderr
    assert 'predicts "y", but one predicts "won", "y"' in " ".join(refusal.split())


def test_outcomes_that_follow_from_each_other_are_refused_before_sampling(bayescli, data):
    refusal = bayescli("fit", write_spec(formula="mvbind(y, twice) ~ x"), status=2).stderr
    assert "follows exactly from the rest" in " ".join(refusal.split())
