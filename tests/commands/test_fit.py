import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stanli

from projects import PROGRAM, is_rounded, line_data, read_csv, read_json, run_program, write_data, write_spec

QUESTIONS = {
    "newdata": {"both": {"x": 5, "arm": ["a", "b"]}},
    "questions": {
        "means": {"ask": "expected(both)", "quantiles": [0.9], "format": "dollar"},
        "rises": "x > 2",
    },
}


def least_squares(data):
    design = np.column_stack([np.ones(len(data["x"])), data["x"], data["arm"] == "b"])
    return design, np.linalg.lstsq(design, data["y"])[0]


def test_the_tables_agree_with_least_squares_and_with_each_other(bayescli):
    bayescli("fit", write_spec(**QUESTIONS), "--no-plots")
    results, data = read_json("outputs/line/results.json"), line_data()
    design, expected = least_squares(data)
    summary = {row["parameter"]: row for row in read_csv("outputs/line/summary.csv")}
    assert list(summary) == ["Intercept", "x", "arm[b]", "sigma"]
    for name, value in zip(summary, expected, strict=False):
        cell = results["parameters"][name]
        assert cell["mean"] == pytest.approx(value, abs=0.1 * cell["sd"])
        assert all(is_rounded(summary[name][figure], cell[figure], cell) for figure in ("mean", "upper"))
        assert round(float(summary[name]["rhat"]), 3) == cell["rhat"]

    fitted = read_csv("outputs/line/fitted.csv")
    assert [int(row["row"]) for row in fitted] == list(range(1, 61))
    assert [float(row["outcome"]) for row in fitted] == data["y"].tolist()
    assert [float(row["fitted"]) for row in fitted] == pytest.approx(design @ expected, abs=0.05)
    assert sum(float(row["elpd"]) for row in fitted) == pytest.approx(results["loo"]["elpd"], abs=0.005)

    second = results["questions"]["means"][1]
    assert (second["row"], second["labels"]["arm"], second["category"]) == (2, "b", None)
    assert second["mean"] == pytest.approx(expected @ [1, 5, 1], abs=0.03)
    assert is_rounded(read_csv("outputs/line/questions.csv")[1]["mean"], second["mean"], second)
    quantiles = {(q["name"], q["row"], q["probability"]): q for q in read_csv("outputs/line/quantiles.csv")}
    assert is_rounded(quantiles["means", "2", "0.9"]["value"], second["quantiles"]["0.9"], second)
    sigma = results["parameters"]["sigma"]
    assert is_rounded(quantiles["sigma", "", "0.5"]["value"], sigma["median"], sigma)


def test_the_terminal_tells_the_whole_story(bayescli):
    data = line_data()
    data["x"][[3, 4]] = np.nan
    write_data(columns=data)
    ran = bayescli("fit", write_spec(title="A line", **QUESTIONS), "--no-plots")
    for words in ("A line", "58 of 60 rows used", "2 dropped", "x: 2", "* arm[b]", "MAD_SD", "$1", "LOO"):
        assert words in ran.stdout
    assert ran.stderr == ""
    assert [row["row"] for row in read_csv("outputs/line/fitted.csv")][2:4] == ["3", "6"]


def test_a_tiny_coefficient_is_never_printed_as_zero(bayescli):
    data = line_data()
    write_data(columns={**data, "x": data["x"] * 1e7})
    lines = bayescli("fit", write_spec(), "--no-plots").stdout.splitlines()
    cells = next(line for line in lines if line.startswith("  x ")).split()
    assert float(cells[1]) == pytest.approx(least_squares(data)[1][1] / 1e7, rel=0.01)
    assert all(float(cell) > 0 for cell in cells[1:7])


def test_json_prints_the_results_and_nothing_else(bayescli):
    one = bayescli("fit", write_spec(), "--no-plots", "--json").stdout
    assert one == Path("outputs/line/results.json").read_text()
    several = bayescli("fit", "line.yaml", "absent.yaml", "--no-plots", "--json", status=2).stdout
    assert json.loads(several)["line"] == json.loads(one)
    assert "absent.yaml" in json.loads(several)["absent"]["error"]


def test_the_program_and_data_run_on_their_own(bayescli):
    bayescli("fit", write_spec(), "--no-plots")
    model = stanli.Model("outputs/line/model.stan", data=Path("outputs/line/data.json").read_text())
    sigma = read_json("outputs/line/results.json")["parameters"]["sigma"]
    assert model.sample(refresh=0)["sigma"].mean() == pytest.approx(sigma["mean"], abs=0.15 * sigma["sd"])


def test_draws_open_in_arviz_under_the_names_that_users_see(bayescli):
    import arviz

    data = line_data(240)
    groups = np.array([f"g/{n % 60}" for n in range(240)])
    y = data["y"] + np.random.default_rng(1).normal(0, 2, 60)[np.arange(240) % 60]
    write_data(columns={"y": y, "x": data["x"], "draw": np.cos(np.arange(240)), "g": groups})
    ran = bayescli("fit", write_spec(formula="y ~ I(x/2) + draw + (1 | g)"), "--no-plots")
    assert "60 group effects" in ran.stdout and "g/17" not in ran.stdout
    parameters = {row["parameter"]: row for row in read_csv("outputs/line/summary.csv")}
    draws = arviz.from_netcdf("outputs/line/draws.nc")
    posterior = draws.posterior
    assert posterior["sigma"].shape == (4, 1000)
    for name, found in {
        "I(x/2)": posterior["I(x∕2)"],
        "draw": posterior["draw_"],
        "sd(Intercept|g)": posterior["sd(Intercept|g)"],
        "Intercept|g[g/17]": posterior["Intercept|g"].sel(g="g/17"),
    }.items():
        assert float(found.mean()) == pytest.approx(float(parameters[name]["mean"]))
    assert float(arviz.rhat(draws, var_names="sigma")["sigma"]) == pytest.approx(
        float(parameters["sigma"]["rhat"]), abs=1e-3
    )
    assert draws.sample_stats["diverging"].dtype == bool


def test_a_fit_that_fails_its_checks_is_written_and_exits_3_each_time(bayescli):
    write_spec(sampling={"draws": 10})
    for _ in range(2):
        ran = bayescli("fit", "line.yaml", "--no-plots", status=3)
        problems = read_json("outputs/line/results.json")["diagnostics"]["problems"]
        assert problems and all(problem["advice"] in ran.stderr for problem in problems)


def test_prior_only_has_a_folder_of_its_own(bayescli):
    write_spec(priors={"x": "normal(7, 0.5)"})
    bayescli("fit", "line.yaml", "--no-plots", "--prior-only")
    results = read_json("outputs/line_prior/results.json")
    assert (results["parameters"]["x"]["mean"], results["parameters"]["x"]["sd"]) == pytest.approx(
        (7, 0.5), abs=0.05
    )
    assert results["loo"] is None and not Path("outputs/line").exists()


@pytest.mark.parametrize(
    "mistake",
    [
        {"questions": {"q": "expected(nowhere)"}},
        {"priors": {"slope": "normal(0, 1)"}},
        {"plots": {"p": {"kind": "histogram", "x": "xx"}}},
        {"questions": {"q": {"ask": "expected(data)", "plot": {"kind": "curve", "x": "xx"}}}},
    ],
)
def test_mistakes_are_found_before_sampling(bayescli, sampled, mistake):
    ran = bayescli("fit", write_spec(**mistake), status=2)
    assert ran.stderr.startswith("line.yaml:") and not sampled and not Path("outputs").exists()


def test_an_output_folder_that_cannot_be_made_is_refused_before_sampling(bayescli, sampled):
    Path("taken").write_text("mine")
    assert "taken" in bayescli("fit", write_spec(), "--out", "taken/below", status=2).stderr
    assert not sampled


def test_a_closed_pipe_loses_nothing(bayescli):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, "fit", write_spec("a.yaml"), write_spec("b.yaml"), "--no-plots"]
    ran = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (0, b"") and Path("outputs/b/results.json").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_json_stays_clean(bayescli):
    ours, theirs = os.openpty()
    command = [*PROGRAM, "fit", write_spec(), "--no-plots", "--json"]
    with Path("printed.json").open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with pytest.raises((OSError, EOFError)):
        while chunk := os.read(ours, 4096):
            shown += chunk
        raise EOFError
    os.close(ours)
    assert process.wait() == 0 and b"%" in shown and read_json("printed.json")["format"] == 2


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "yaml", "rich"}),
        (["fit", "absent.yaml"], {"numpy", "stanli"}),
        (
            ["fit", "line.yaml", "--no-plots"],
            {"pandas", "matplotlib", "scipy.special", "xarray", "rich.progress"},
        ),
    ],
)
def test_slow_libraries_stay_unloaded(bayescli, arguments, unwanted):
    write_spec()
    ran = run_program(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "click" in loaded and not loaded & unwanted


def test_a_base_that_is_only_extended_is_passed_over(bayescli):
    write_data()
    Path("base.yaml").write_text("dataset: data.csv\n")
    Path("heir.yaml").write_text("extends: base.yaml\nformula: y ~ x\n")
    assert "base.yaml: passed over" in bayescli("fit", "base.yaml", "heir.yaml", "--no-plots").stderr
    bayescli("verify", "base.yaml", "heir.yaml")
    bayescli("fit", "base.yaml", status=2)
    Path("base.yaml").write_text("dataset: data.csv\nformula: []\n")  # a mistake, which the heir hides
    bayescli("fit", "base.yaml", "heir.yaml", "--no-plots", status=2)


def test_a_spec_may_not_take_the_folder_of_anothers_priors(bayescli):
    bayescli("fit", write_spec(), "--prior-only", "--no-plots")
    assert "holds the outputs of" in bayescli("fit", write_spec("line_prior.yaml"), status=2).stderr
