import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.scoring.measures import covers_too_few
from bayescli.analysis.scoring.records import Units
from projects import line_data, read_csv, read_json, write_data, write_spec

DATA = line_data(100)
FITTED, LATER = ({name: own[rows] for name, own in DATA.items()} for rows in (slice(60), slice(60, None)))


def score(bayescli, columns, *options, spec="line.yaml"):
    write_data("new.csv", columns)
    return json.loads(bayescli("score", spec, "new.csv", "--json", "--no-plots", *options).stdout)


def test_a_line_has_its_closed_form_and_compare_agrees(bayescli):
    write_data(columns=FITTED)
    write_spec(formula="y ~ x", priors={"Intercept": "flat", "x": "flat", "sigma": "constant(2)"})
    bayescli("fit", "line.yaml", "--no-plots")
    found = score(bayescli, LATER)
    old, new = (np.c_[np.ones(len(own["x"])), own["x"]] for own in (FITTED, LATER))
    leverage = np.einsum("ij,jk,ik->i", new, np.linalg.inv(old.T @ old), new)
    truth = stats.norm(new @ np.linalg.lstsq(old, FITTED["y"])[0], 2 * np.sqrt(1 + leverage))
    elpd, errors = truth.logpdf(LATER["y"]), LATER["y"] - truth.mean()
    assert (found["elpd"], found["se"]) == pytest.approx((elpd.sum(), 40**0.5 * elpd.std(ddof=1)), abs=0.1)
    own = found["outcomes"]["y"]
    assert (own["rmse"], own["mae"]) == pytest.approx(
        (np.mean(errors**2) ** 0.5, np.abs(errors).mean()), rel=0.01
    )
    assert own["coverage"] == np.mean(np.abs(errors) < 1.96 * truth.std())
    assert found == read_json("outputs/score/line_on_new/scores.json")
    assert not found["notes"]

    text = bayescli("compare", "line.yaml", write_spec("b.yaml"), "--test", "new.csv", "--no-plots").stdout
    best, line = read_csv("outputs/compare/line_vs_b/loo_compare.csv")
    assert (float(line["elpd"]), float(line["mae"])) == pytest.approx((found["elpd"], own["mae"]))
    assert (best["model"], best["cv"]) == ("b", "test:new.csv")
    assert "b predicts better than line" in text

    mixed = score(bayescli, {name: own[55:] for name, own in DATA.items()})
    assert mixed["rows"]["in_training_data"] == 5
    assert "flatter" in mixed["notes"][0]
    write_data("new.csv", {"x": [1]})
    assert 'no column "y" in new.csv' in bayescli("score", "line.yaml", "new.csv", status=2).stderr


def test_the_file_goes_through_the_steps_of_the_dataset(bayescli):
    def raw(columns, year):
        return {"x": 10 * columns["x"], "arm": np.char.upper(columns["arm"]), "y": columns["y"], "year": year}

    write_data(columns=raw(FITTED, [1] * 60))
    write_data("arms.csv", {"arm": ["A", "B"], "dose": [0, 1]})
    steps = {"join": {"path": "arms.csv", "by": "arm"}, "filter": ["year < 2", "x > 30"]}
    steps |= {"recode": {"arm": {"A": "a", "B": "b"}}, "derive": {"x": "x / 10", "z": "x * (arm == 'b')"}}
    write_spec(dataset={"path": "data.csv", **steps}, formula="y ~ x + dose + z")
    bayescli("fit", "line.yaml", "--no-plots")
    kept = LATER["x"] > 3
    gappy = LATER | {"y": np.where(np.arange(40) == np.argmax(kept), np.nan, LATER["y"])}
    found = score(bayescli, raw(gappy, [2] * 40))
    assert found["outcomes"]["y"]["rmse"] == pytest.approx(1, abs=0.3)  # the noise that was simulated
    counts = [found["rows"][name] for name in ("filtered_out", "dropped", "scored")]
    assert counts == [40 - kept.sum(), 1, kept.sum() - 1]
    assert "year < 2 is not applied" in found["notes"][0]
    assert score(bayescli, raw(gappy, [2] * 40), "--no-filter")["rows"]["scored"] == 39


def test_new_groups_need_a_policy_and_an_event_gets_a_calibration_plot(bayescli):
    columns = DATA | {"won": 1 * (DATA["y"] + 8 * np.sin(np.arange(100)) > 12), "g": np.arange(100) // 10}
    write_data(columns={name: own[:60] for name, own in columns.items()})
    write_data("new.csv", {name: own[60:] for name, own in columns.items()})
    bayescli("fit", write_spec(formula="won ~ x + (1 | g)", family="bernoulli"), "--no-plots")
    assert "which the fit never saw" in bayescli("score", "line.yaml", "new.csv", status=2).stderr
    text = bayescli("score", "line.yaml", "new.csv", "--groups", "new").stdout
    assert "AUC" in text
    assert "taken over 4 groups of g" in text
    assert Path("outputs/score/line_on_new/plots/calibration.png").exists()


def test_too_little_coverage_is_a_binomial_test_that_allows_for_rows_that_miss_together():
    rows, ones = np.arange(60), np.ones(60)
    for misses in range(61):
        is_rare = stats.binom.sf(misses - 1, 60, 0.05) < 0.025
        assert covers_too_few(1.0 * (rows >= misses), ones, 0.95, None) == is_rare
    assert covers_too_few(1.0 * (rows >= 10), ones, 0.95, Units(rows % 6, "groups"))
    assert not covers_too_few(1.0 * (rows >= 10), ones, 0.95, Units(rows // 10, "groups"))
