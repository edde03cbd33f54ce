from pathlib import Path

import numpy as np
import pytest

from projects import contents, line_data, read_json, write_data, write_spec


def fit(bayescli, *options, **keys):
    return bayescli("fit", write_spec(**keys), "--no-plots", *options)


@pytest.mark.parametrize(
    "change",
    [{"title": "New"}, {"questions": {"q": "x * 2"}}, {"report": {"interval": 0.8}}],
)
def test_what_does_not_touch_the_fit_never_samples_and_equals_a_fresh_fit(bayescli, sampled, change):
    fit(bayescli)
    before = contents("outputs")
    fit(bayescli, **change)
    assert len(sampled) == 1 and contents("outputs") != before
    fit(bayescli, "--out", "fresh", **change)
    assert contents("outputs") == contents("fresh")


@pytest.mark.parametrize(
    "change",
    [
        {"priors": {"x": "normal(0, 1)"}},
        {"formula": "y ~ x"},
        {"family": "student"},
        {"sampling": {"seed": 2}},
        {"sampling": {"draws": 900}},
        {"sampling": {"adapt_delta": 0.95}},
        {"dataset": {"path": "data.csv", "filter": "x > 2"}},
        {"dataset": {"path": "data.csv", "recode": {"arm": {"b": "c"}}}},
    ],
)
def test_a_changed_model_or_setting_always_samples(bayescli, sampled, change):
    fit(bayescli)
    fit(bayescli, **change)
    assert len(sampled) == 2


def test_the_least_change_to_a_prior_or_a_datum_samples(bayescli, sampled):
    fit(bayescli, priors={"x": "normal(0, 1)"})
    fit(bayescli, priors={"x": "normal(0, 1.0000001)"})
    data = line_data()
    data["y"][17] += 1e-9
    write_data(columns=data)
    fit(bayescli, priors={"x": "normal(0, 1.0000001)"})
    assert len(sampled) == 3


def test_an_unchanged_fit_writes_nothing_unless_forced(bayescli, sampled):
    first = fit(bayescli).stdout
    written = {path: path.stat().st_mtime_ns for path in Path("outputs/line").iterdir()}
    assert fit(bayescli).stdout.replace("Reused the saved fit. ", "") == first
    assert written == {path: path.stat().st_mtime_ns for path in written} and len(sampled) == 1
    fit(bayescli, "--force")
    assert len(sampled) == 2


def test_a_changed_newdata_file_changes_the_answer(bayescli, sampled):
    means = []
    for x in (1, 2):
        write_data("cases.csv", {"x": [x], "arm": ["a"]})
        fit(bayescli, newdata={"cases": {"file": "cases.csv"}}, questions={"q": "expected(cases)"})
        means.append(read_json("outputs/line/results.json")["questions"]["q"][0]["mean"])
    assert means[1] - means[0] == pytest.approx(2, abs=0.2) and len(sampled) == 1


@pytest.mark.parametrize(
    "name", ["draws.nc", "data.json", "summary.csv", "results.json", ".bayescli/manifest.json"]
)
def test_a_damaged_file_is_made_again(bayescli, name):
    fit(bayescli)
    before, path = contents("outputs"), Path("outputs/line", name)
    path.write_bytes(path.read_bytes()[:100])
    fit(bayescli)
    assert contents("outputs") == before


def test_a_saved_fit_of_another_format_is_not_read(bayescli, sampled, monkeypatch):
    fit(bayescli)
    monkeypatch.setattr("bayescli.workflow.stored.model_file.FORMAT", 3)
    fit(bayescli, title="New")
    assert len(sampled) == 2


def test_imputations_and_groups_come_back_from_the_cache_as_they_were(bayescli, sampled):
    data = line_data(120)
    data["g"] = np.arange(120) % 12
    data["y"] += np.cos(data["g"]) * 3
    data["x"][:6] = np.nan
    write_data(columns=data)
    keys = {"dataset": {"path": "data.csv", "missing": {"impute": 2}}, "formula": "y ~ x + arm + (1 | g)"}
    fit(bayescli, **keys)
    fit(bayescli, **keys, questions={"q": "mean(predicted(data))"})
    assert len(sampled) == 2 and sampled[0].seed != sampled[1].seed
    fit(bayescli, "--out", "fresh", **keys, questions={"q": "mean(predicted(data))"})
    assert contents("outputs") == contents("fresh")


def test_pictures_are_drawn_once_and_go_when_they_are_stale(bayescli, sampled):
    fit(bayescli, questions={"q": "x"})
    bayescli("fit", "line.yaml")
    report = Path("outputs/line/report.html")
    drawn = report.stat().st_mtime_ns
    assert list(Path("outputs/line/plots").glob("*.png"))
    bayescli("fit", "line.yaml")
    bayescli("fit", "line.yaml", "--no-plots")
    assert report.stat().st_mtime_ns == drawn
    fit(bayescli, questions={"q": "2 * x"})
    assert not report.exists() and not Path("outputs/line/plots").exists() and len(sampled) == 1


def test_a_question_that_fails_after_sampling_costs_neither_the_fit_nor_the_earlier_outputs(
    bayescli, sampled
):
    fit(bayescli)
    before = contents("outputs")
    write_spec(formula="y ~ x", questions={"q": "log(x - 2)"})
    assert "undefined" in bayescli("fit", "line.yaml", "--no-plots", status=2).stderr
    assert contents("outputs") == before
    fit(bayescli, formula="y ~ x", questions={"q": "log(x)"})
    assert len(sampled) == 2 and "arm[b]" not in read_json("outputs/line/results.json")["parameters"]
