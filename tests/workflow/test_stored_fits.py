"""Fits as releases stored them. Never make them again: a failure means that users' fits would not open."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bayescli.imputation import chained
from projects import read_csv, read_json, write_data

# The chains are short, to keep the files small, and a stored fit keeps its failed checks.
TOO_SHORT = 3
FITS = [("format_1", "curve"), ("format_1", "curve_prior"), ("format_1", "imputed"), ("format_2", "imputed")]


@pytest.fixture(autouse=True)
def stored(bayescli, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored"), ".", dirs_exist_ok=True)
    monkeypatch.delattr(chained, "impute")


def arguments(out, name):
    return [f"{name.removesuffix('_prior')}.yaml", "--out", out, *["--prior-only"] * name.endswith("_prior")]


def edit(name, old, new):
    path = Path(name if "." in name else f"{name.removesuffix('_prior')}.yaml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def assert_recorded_answers(bayescli, out, name):
    for question, (recorded,) in read_json(f"{out}/{name}/results.json")["questions"].items():
        printed = json.loads(
            bayescli("ask", *arguments(out, name), question, "--json", status=TOO_SHORT).stdout
        )
        (found,) = printed
        # Format 2 rounds its record.
        allowed = 1e-9 if out == "format_1" else recorded["mcse_mean"] / 3
        assert (found["mean"], found["sd"]) == pytest.approx((recorded["mean"], recorded["sd"]), abs=allowed)


@pytest.mark.parametrize(("out", "name"), FITS)
def test_a_stored_fit_gives_its_recorded_answers_also_with_more_questions(bayescli, out, name):
    assert_recorded_answers(bayescli, out, name)
    edit(name, "questions:\n", "  more:\n    grid: {x: [1, 2]}\nquestions:\n  twice: 2 * sigma\n")
    assert_recorded_answers(bayescli, out, name)


@pytest.mark.parametrize(("out", "name"), [FITS[0], *FITS[2:]])
def test_a_title_or_a_column_that_is_not_read_changes_nothing(bayescli, out, name):
    edit(name, "formula:", "title: New\nformula:")
    rows = read_csv("data.csv")
    write_data(columns={key: [row[key] for row in rows] for key in rows[0]} | {"extra": np.arange(len(rows))})
    assert_recorded_answers(bayescli, out, name)


@pytest.mark.parametrize("out", ["format_1", "format_2"])
def test_predict_reads_an_imputed_fit(bayescli, out):
    write_data("cases.csv", {"dose": [4], "sex": ["f"], "ward": [3]})
    Path("predicted.csv").write_text(
        bayescli("predict", *arguments(out, "imputed"), "cases.csv", status=TOO_SHORT).stdout
    )
    (recorded,) = read_json(f"{out}/imputed/results.json")["questions"]["answer"]
    assert float(read_csv("predicted.csv")[0]["expected"]) == pytest.approx(recorded["mean"], abs=0.01)


CHANGES = {
    "curve": [
        ("x / 2", "x / 2 + x^2 / 1000"),
        ("w + 1", "w + 2"),
        ("data.csv,", "data.csv, filter: x > 2,"),
        ("data.csv,", "data.csv, contrasts: {arm: sum},"),
        ("k = 5", "k = 6"),
        ("exponential(1)", "exponential(1.0001)"),
        ("upper: 5", "upper: 6"),
        ("priors: {", "priors: {slopes: 'normal(0, 1)', "),
        ("priors:", "#"),
        ("sampling:", "family: gaussian(log)\nsampling:"),
        ("draws: 50", "draws: 60"),
        ("draws: 50", "draws: 50, adapt_delta: 0.9"),
    ],
    "imputed": [
        ("impute: 2", "impute: 3"),
        ("[arm]", "[x]"),
        ("sampling:", "family: student\nsampling:"),
        ("sampling:", "priors: {sigma: exponential(1)}\nsampling:"),
        ("draws: 50", "draws: 60"),
    ],
}


@pytest.mark.parametrize(("out", "name"), FITS)
def test_a_fit_whose_spec_or_data_have_changed_is_refused(bayescli, out, name):
    first = read_csv("data.csv")[0]
    datum = (
        "data.csv",
        ",".join(first.values()),
        ",".join(first.values()).replace(first["y"], f"{first['y']}01"),
    )
    for file, old, new in [datum, *((name, *change) for change in CHANGES[name.removesuffix("_prior")])]:
        edit(file, old, new)
        assert "out of date" in bayescli("ask", *arguments(out, name), "sigma", status=2).stderr, new
        edit(file, new, old)
    assert_recorded_answers(bayescli, out, name)


@pytest.mark.parametrize("out", ["format_1", "format_2"])
def test_an_imputed_fit_is_not_that_of_the_complete_rows(bayescli, out):
    edit("imputed", "{impute: 2, using: [arm]}", "drop")
    edit("imputed", "ward: 3", "ward: 13")
    assert "out of date" in bayescli("ask", *arguments(out, "imputed"), "sigma", status=2).stderr


def test_imputations_that_come_out_otherwise_are_refused(bayescli, monkeypatch):
    monkeypatch.setattr("bayescli.imputation.matching._DONORS", 4)
    assert "out of date" in bayescli("ask", *arguments("format_1", "imputed"), "sigma", status=2).stderr


def test_fit_samples_again_in_place_of_an_older_format(bayescli, sampled):
    bayescli("fit", *arguments("format_1", "curve"), "--no-plots", status=None)
    assert len(sampled) == 1
