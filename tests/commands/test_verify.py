import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from projects import contents, line_data, read_json, write_data, write_spec

RECORD = Path("outputs/line/results.json")
KEYS = {
    "newdata": {"one": {"x": 5, "arm": "a"}},
    "questions": {
        "case": {"ask": "predicted(one)", "quantiles": [0.9]},
        "no_mean": "1 / (x - 2)",
        "rare": "predicted(one) > 14",
        "constant": "one$x",
        "long": "predicted(data)",
    },
}


@pytest.fixture
def recorded(bayescli):
    bayescli("fit", write_spec(**KEYS), "--no-plots")
    return read_json(RECORD)


def test_other_seeds_agree_and_nothing_is_reused_or_written(bayescli, recorded, sampled):
    before = contents("outputs")
    assert "No recorded input has changed" in bayescli("verify", "line.yaml").stdout
    for seed in (2, 3, 4):
        assert f"the seed (1 to {seed})" in bayescli("verify", "line.yaml", "--seed", seed).stdout
    assert len(sampled) == 4 and contents("outputs") == before


def test_a_refit_too_short_to_notice_a_change_confirms_nothing(bayescli, recorded):
    write_spec(**KEYS, sampling={"draws": 20})
    assert "too imprecise" in bayescli("verify", "line.yaml", status=1).stdout


def test_half_a_posterior_sd_is_caught_and_named(bayescli, recorded):
    data = line_data()
    data["y"] += recorded["parameters"]["arm[b]"]["sd"] / 2 * (data["arm"] == "b")
    write_data(columns=data)
    ran = bayescli("verify", "line.yaml", "--seed", 2, "--junit", "a/v.xml", "--markdown", "v.md", status=1)
    cells = next(line for line in ran.stdout.splitlines() if "arm[b]" in line).split()
    assert cells[1] == "mean" and float(cells[5]) == pytest.approx(0.5, abs=0.1)
    assert "the data" in ran.stdout and "the spec" not in ran.stdout and "sigma" not in ran.stdout
    assert "arm[b]" in ElementTree.parse("a/v.xml").find(".//failure").text
    assert "| arm\\[b\\] | mean |" in Path("v.md").read_text()


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        *((("parameters", "sigma", figure), 0.05) for figure in ("mean", "sd", "median", "mad_sd", "lower")),
        (("parameters", "sigma", "upper"), -0.08),
        (("questions", "case", 0, "quantiles", "0.9"), 0.5),
        (("questions", "no_mean", 0, "median"), 30),
        (("questions", "rare", 0, "mean"), 0.03),
        (("questions", "constant", 0, "mean"), 1e-6),
        (("loo", "elpd"), 2),
        (("rows", "used"), 1),
    ],
)
def test_every_kind_of_figure_is_held(bayescli, recorded, keys, change):
    cell = recorded
    for key in keys[:-1]:
        cell = cell[key]
    cell[keys[-1]] += change
    RECORD.write_text(json.dumps(recorded))
    assert keys[-1] in bayescli("verify", "line.yaml", status=1).stdout


def test_other_parameters_questions_and_rows_are_differences(bayescli, recorded):
    write_spec(formula="y ~ x", questions={"long": "predicted(data)[1]", "new": "x"})
    said = bayescli("verify", "line.yaml", status=1).stdout
    for words in (
        "arm[b] is gone",
        "rare is gone",
        "new is not in the record",
        "long has other rows",
        "the spec",
    ):
        assert words in said


def test_answers_too_long_to_keep_their_draws_are_held_too(bayescli):
    keys = {"newdata": {"t": {"grid": {"x": {"from": 0, "to": 9, "points": 600}, "arm": "a"}}}}
    keys["sampling"] = {"chains": 2, "draws": 1000}
    bayescli("fit", write_spec(**keys, questions={"q": "predicted(t) > 20"}), "--no-plots")
    bayescli("verify", "line.yaml", "--seed", 2)
    write_spec(**keys, questions={"q": "predicted(t) > 19.5"})
    assert re.search(r"q\[5\d\d\]", bayescli("verify", "line.yaml", "--seed", 2, status=1).stdout)


@pytest.mark.parametrize("content", [None, "", "[]", '{"format": 2}', '{"format": 1, "record": {"seed": 1}}'])
def test_a_missing_or_damaged_record_is_an_error_and_other_specs_go_on(bayescli, recorded, content):
    if content is not None:
        Path("outputs/other").mkdir()
        Path("outputs/other/results.json").write_text(content)
    ran = bayescli("verify", write_spec("other.yaml"), "line.yaml", "--junit", "v.xml", status=2)
    assert "bayescli fit other.yaml" in ran.stderr and "line.yaml: AGREES" in ran.stdout
    assert ElementTree.parse("v.xml").getroot().attrib == {"tests": "2", "failures": "0", "errors": "1"}


@pytest.mark.slow
def test_imputations_are_the_recorded_ones_whatever_the_seed(bayescli):
    data = line_data()
    data["proxy"] = data["y"] + np.random.default_rng(0).normal(size=60)
    data["y"][:25] = float("nan")
    write_data(columns=data)
    dataset = {"path": "data.csv", "missing": {"impute": 3, "using": ["proxy"]}}
    keys = {"dataset": dataset, "priors": {"slopes": "normal(0, 50)"}, "sampling": {"chains": 2}}
    bayescli("fit", write_spec(**keys), "--no-plots")
    assert read_json(RECORD)["rows"]["imputations"] == 3
    assert "not the recorded ones" not in bayescli("verify", "line.yaml", "--seed", 2).stdout
    write_spec(**keys, formula=f"y ~ x + arm + offset({read_json(RECORD)['parameters']['x']['sd'] / 2} * x)")
    assert re.search(r"x +mean", bayescli("verify", "line.yaml", "--seed", 2, status=1).stdout)
    write_spec(**keys)
    data["y"] += read_json(RECORD)["parameters"]["x"]["sd"] * 0.5 * data["x"]
    write_data(columns=data)
    assert re.search(r"x +mean", bayescli("verify", "line.yaml", status=1).stdout)


def test_other_imputations_from_the_same_inputs_are_pointed_out(bayescli):
    data = line_data()
    data["x"][:9] = float("nan")
    write_data(columns=data)
    bayescli("fit", write_spec(dataset={"path": "data.csv", "missing": {"impute": 3}}), "--no-plots")
    recorded = read_json(RECORD)
    recorded["record"]["imputations"] = "as another release drew them"
    RECORD.write_text(json.dumps(recorded))
    said = bayescli("verify", "line.yaml").stdout
    assert "not the recorded ones" in said and float(re.search(r"([\d.]+) are allowed", said)[1]) < 5
    recorded["parameters"]["x"]["mean"] += 4 * recorded["parameters"]["x"]["sd"]
    RECORD.write_text(json.dumps(recorded))
    assert re.search(r"x +mean", bayescli("verify", "line.yaml", status=1).stdout)
