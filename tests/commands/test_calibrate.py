from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayescli.workflow import calibrate
from projects import contents, read_csv, write_data, write_spec

ROW = np.arange(24)
COLUMNS = {
    "x": np.linspace(-1, 1, 24).round(3),
    "g": ROW % 6,
    "y": (ROW % 7 + 1.5),
    "grade": ROW % 4 + 1,
    "spent": (ROW % 3) * (ROW % 5 + 0.5),
}


def run(bayescli, *options, status=0, **keys):
    write_data(columns=COLUMNS)
    keys = {"sampling": {"chains": 2, "draws": 500}, **keys}
    ran = bayescli("calibrate", write_spec("m.yaml", **keys), *options, status=status)
    if status == 2:
        return ran.stderr
    return ran.stdout, {row["quantity"]: row for row in read_csv("outputs/calibrate/m/calibration.csv")}


@pytest.mark.parametrize(
    ("formula", "family", "quantities"),
    [
        ("y ~ x", "gaussian", 4),
        ("sqrt(y) ~ x", "gaussian", 4),
        ("y ~ x + (1 | g)", "gaussian", 5),
        ("grade ~ x", "cumulative", 5),
        ("spent ~ x", "hurdle_lognormal", 5),
    ],
)
@pytest.mark.slow
def test_a_right_model_passes(bayescli, formula, family, quantities):
    """One set of draws in a hundred fails by chance. More simulations tell that from a fault."""
    text, table = run(bayescli, "--simulations", 40, "--no-plots", formula=formula, family=family)
    assert [row["verdict"] for row in table.values()] == ["calibrated"] * quantities
    assert table["x"]["simulations"] == "40"
    assert float(table["x"]["coverage_0.95"]) > 0.8
    assert "Passed" in text


def spoil_fits(monkeypatch, spoil):
    """Every simulated data set is fitted by `spoil(model)`, though the truths come from the model itself."""
    fit_model = calibrate.fit_model
    monkeypatch.setattr(
        calibrate, "fit_model", lambda model, *a, **k: replace(fit_model(spoil(model), *a, **k), model=model)
    )


def test_a_model_that_counts_each_row_nine_times_fails(bayescli, monkeypatch):
    spoil_fits(monkeypatch, lambda model: replace(model, rows=model.rows.take(np.tile(ROW, 9))))
    text, table = run(bayescli, "--simulations", 60, formula="y ~ x", status=3)
    assert table["x"]["verdict"] == "too narrow"
    assert table["log-likelihood"]["verdict"] == "too high"
    assert float(table["x"]["coverage_0.95"]) < 0.7
    assert "FAILED" in text
    assert {path.stem for path in Path("outputs/calibrate/m/plots").iterdir()} == {
        "ranks",
        "coverage",
        "recovery",
    }


def test_a_fit_that_ignores_its_data_fails_on_the_log_likelihood(bayescli, monkeypatch):
    spoil_fits(monkeypatch, lambda model: replace(model, prior_only=True))
    _, table = run(bayescli, "--simulations", 30, "--no-plots", formula="y ~ x", status=3)
    assert [name for name, row in table.items() if row["verdict"] != "calibrated"] == ["log-likelihood"]


def test_processes_give_the_same_tables(bayescli):
    options = "--simulations", 20, "--no-plots"
    run(bayescli, *options, formula="y ~ x", status=None)
    bayescli("calibrate", "m.yaml", *options, "--jobs", 2, "--out", "other", status=None)
    assert contents("outputs") == contents("other")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"formula": "y ~ x", "priors": {"x": "flat"}}, 'the flat prior of "x" cannot be drawn from'),
        ({"formula": "y | weights(grade) ~ x"}, "without weights()"),
        (
            {"formula": "grade ~ x", "family": "poisson", "priors": {"x": "normal(0, 1000)"}},
            "narrower priors",
        ),
    ],
)
def test_a_model_that_cannot_be_simulated_is_refused(bayescli, keys, message):
    assert message in run(bayescli, status=2, **keys)
    assert not Path("outputs").exists()
