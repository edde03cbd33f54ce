"""results.json as a file to commit. format_1/ holds one that release 0.1.0 wrote, with its spec and data."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from bayescli.analysis.precision import rounded
from projects import read_csv, read_json, write_data, write_spec

RECORD = Path("outputs/line/results.json")
OLD_RECORD = Path("outputs/wards/results.json")


def patients(count):
    rng = np.random.default_rng(4)
    who, x = np.arange(6 * count) % count, rng.normal(size=6 * count)
    y = x + rng.normal(0, 2, count)[who] + rng.normal(size=len(x))
    return {"y": y, "x": x, "patient": np.array([f"Name{n}" for n in who])}


def test_it_names_no_group_and_does_not_grow_with_them(bayescli):
    lines = []
    for count in (12, 150):
        write_data(columns=patients(count))
        bayescli("fit", write_spec(formula="y ~ s(x, k = 5) + (1 | patient)"), "--no-plots", status=None)
        lines.append(len(RECORD.read_text().splitlines()))
        assert "Name" not in RECORD.read_text()
    record = read_json(RECORD)
    assert max(lines) < 90 and RECORD.stat().st_size < 8000
    assert not {"penalised coefficient", "group effect"} & {
        cell["kind"] for cell in record["parameters"].values()
    }
    assert record["effects"]["Intercept|patient"]["count"] == 150
    assert sum("Name" in row["parameter"] for row in read_csv("outputs/line/summary.csv")) == 150


def test_a_failed_check_names_the_term_and_not_the_group(bayescli):
    write_data(columns=patients(150))
    write_spec(formula="y ~ x + (1 | patient)", sampling={"draws": 30})
    bayescli("fit", "line.yaml", "--no-plots", status=3)
    assert "effects of Intercept|patient" in RECORD.read_text() and "Name" not in RECORD.read_text()


def test_figures_stop_near_their_monte_carlo_error(bayescli):
    bayescli("fit", write_spec(questions={"far": "1e6 + x", "tiny": "x * 1e-30"}), "--no-plots")
    record = read_json(RECORD)
    assert not re.search(r"\.\d{7,}[,}e]", RECORD.read_text())
    for row, (name, [cell]) in zip(
        read_csv("outputs/line/questions.csv"), record["questions"].items(), strict=True
    ):
        for figure in ("mean", "sd", "median", "lower", "upper"):
            assert abs(cell[figure] - float(row[figure])) < cell["mcse_mean"] / 4, (name, figure)


def test_rounding_by_hand():
    values = np.array([1234.5678, 1234.5678, 0.00012345, 1.23456e-40, 1 / 3, 0, np.inf, np.nan])
    errors = np.array([0.04, 400, 1, 1, 0, 1, 1, 1])
    expected = [1234.57, 1230, 0.000123, 1.23e-40, 0.333333333333, 0, np.inf, np.nan]
    np.testing.assert_array_equal(rounded(values, errors), expected)


def test_rounded_quantiles_still_find_their_ties(bayescli):
    write_data(columns={"y": np.random.default_rng(2).poisson(1.3, 80)})
    questions = {"thirds": "predicted(data)[1] / 3", "excess": "(predicted(data)[1] > 2) / 7"}
    bayescli("fit", write_spec(formula="y ~ 1", family="poisson", questions=questions), "--no-plots")
    bayescli("verify", "line.yaml", "--seed", 2)


def test_verify_sees_what_moves_only_single_effects(bayescli):
    data = patients(12)
    write_data(columns=data)
    bayescli("fit", write_spec(formula="y ~ x + (1 | patient)"), "--no-plots")
    write_data(columns={name: column[::-1] for name, column in data.items()})
    bayescli("verify", "line.yaml", "--seed", 2)

    swapped = [{"Name0": "Name1", "Name1": "Name0"}.get(name, name) for name in data["patient"]]
    write_data(columns=data | {"patient": swapped})
    said = bayescli("verify", "line.yaml", status=1).stdout
    assert "of Intercept|patient" in said and "sigma" not in said

    write_data(columns=data | {"patient": [name.replace("Name3", "Other") for name in data["patient"]]})
    assert "not those that were recorded" in bayescli("verify", "line.yaml", status=1).stdout


@pytest.fixture
def old_record(bayescli):
    shutil.copytree(Path(__file__).with_name("format_1"), ".", dirs_exist_ok=True)
    OLD_RECORD.parent.mkdir(parents=True)
    shutil.move("results.json", OLD_RECORD)
    return read_json(OLD_RECORD)


def test_format_1_is_verified_with_its_single_effects_and_replaced_by_fit(bayescli, old_record):
    assert old_record["format"] == 1
    assert "default priors" not in bayescli("verify", "wards.yaml", "--seed", 2).stdout
    cell = old_record["parameters"]["Intercept|ward[Elm]"]
    cell["mean"] += cell["sd"] / 2
    OLD_RECORD.write_text(json.dumps(old_record))
    assert "Intercept|ward[Elm]" in bayescli("verify", "wards.yaml", status=1).stdout
    bayescli("fit", "wards.yaml", "--no-plots")
    assert read_json(OLD_RECORD)["format"] == 2 and "Elm" not in OLD_RECORD.read_text()
    bayescli("verify", "wards.yaml", "--seed", 2)


@pytest.mark.parametrize("was_default", [True, False])
def test_a_changed_default_prior_is_named_as_a_cause(bayescli, old_record, was_default):
    next(line for line in old_record["priors"] if line["parameter"] == "x")["is_default"] = was_default
    OLD_RECORD.write_text(json.dumps(old_record))
    Path("wards.yaml").write_text(Path("wards.yaml").read_text().replace("  x: normal(0, 0.3)\n", ""))
    said = bayescli("verify", "wards.yaml", status=1).stdout
    assert ("default priors have changed since the record: x had normal(0, 0.3)" in said) == was_default


def test_a_later_format_asks_for_a_later_release(bayescli, old_record):
    OLD_RECORD.write_text(json.dumps(old_record | {"format": 3}))
    assert "newer bayescli" in bayescli("verify", "wards.yaml", status=2).stderr
