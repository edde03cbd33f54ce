import csv
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bayescli import __version__
from bayescli.commands.app import app
from projects import contents, line_data, read_csv, read_json, write_data, write_spec


def test_the_version_and_the_schema(bayescli):
    assert __version__ in bayescli("--version").stdout
    assert "formula" in json.loads(bayescli("schema").stdout)["properties"]


def test_a_misspelt_command_gets_the_nearest(bayescli):
    assert 'Did you mean "fit"' in bayescli("fitt", status=2).stderr


@pytest.mark.parametrize("name", app.list_commands(None))
def test_every_command_has_examples_that_parse(bayescli, name):
    examples = re.findall(
        rf"^ +bayescli {name}\b(.*?)(?:  .*| > \S+json)?$", bayescli(name, "--help").stdout, re.M
    )
    assert examples
    for example in examples:
        app.get_command(None, name).make_context(name, shlex.split(example))


def test_the_example_runs_and_is_never_overwritten(bayescli):
    bayescli("init")
    bayescli("fit", "cars.yaml", "--no-plots")
    # R: lm(dist ~ speed, cars)
    assert read_json("outputs/cars/results.json")["parameters"]["speed"]["mean"] == pytest.approx(
        3.9324, abs=0.04
    )
    Path("cars.yaml").write_text("mine")
    assert "exists" in bayescli("init", status=2).stderr and Path("cars.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("columns", "options", "family"),
    [
        ({"the: x": "x", "a, b #": "y"}, [], "gaussian"),
        ({"arm": "arm", "y": "y"}, [], "gaussian"),
        ({"x": "x", "arm": "arm"}, ["--outcome", "arm"], "bernoulli"),
        ({"y": "y"}, [], "gaussian"),
    ],
)
def test_a_starter_spec_fits_as_it_is(bayescli, columns, options, family):
    write_data("raw data/my file.csv", {name: line_data()[source] for name, source in columns.items()})
    bayescli("init", "raw data/my file.csv", "-o", "specs/first.yaml", *options)
    results = json.loads(bayescli("fit", "specs/first.yaml", "--no-plots", "--json").stdout)
    assert results["family"] == family and results["questions"]["average"]


def test_explain_shows_the_model_without_sampling(bayescli, sampled):
    said = bayescli("explain", write_spec(priors={"x": "normal(0, 7)"}), "--stan").stdout
    assert re.search(r"x +normal\(0, 7\) +stated", said) and re.search(r"Intercept .*default .*means", said)
    assert "60 of 60 rows" in said and "parameters {" in said and not sampled and not Path("outputs").exists()


def test_ask_equals_the_same_question_in_the_spec(bayescli, sampled):
    write_spec(newdata={"one": {"x": 5, "arm": "a"}}, questions={"case": "predicted(one)"})
    assert "bayescli fit line.yaml" in bayescli("ask", "line.yaml", "x", status=2).stderr
    bayescli("fit", "line.yaml", "--no-plots", "--seed", 7)
    before, case = contents("outputs"), read_json("outputs/line/results.json")["questions"]["case"]
    [asked] = json.loads(bayescli("ask", "line.yaml", "predicted(one)", "--json").stdout)
    [exact] = read_csv("outputs/line/questions.csv")
    assert asked.keys() == case[0].keys() and asked["labels"] == case[0]["labels"]
    assert all(asked[name] == float(exact[name]) for name in ("mean", "sd", "median", "lower", "upper"))
    assert json.loads(bayescli("ask", "line.yaml", "-case", "--json").stdout)[0]["mean"] == pytest.approx(
        -asked["mean"]
    )
    assert "in every draw" in bayescli("ask", "line.yaml", "x > 0").stdout
    assert 'Did you mean "sigma"' in bayescli("ask", "line.yaml", "sigam", status=2).stderr
    assert len(sampled) == 1 and contents("outputs") == before


def test_a_stale_fit_answers_nothing(bayescli):
    bayescli("fit", write_spec(), "--no-plots")
    write_data(columns=line_data(59))
    assert "out of date" in bayescli("ask", "line.yaml", "x", status=2).stderr
    assert "out of date" in bayescli("predict", "line.yaml", "data.csv", status=2).stderr


def test_predictions_match_the_classical_intervals_and_keep_the_files_cells(bayescli):
    bayescli("fit", write_spec(formula="y ~ x"), "--no-plots")
    Path("new.csv").write_text("id,x,expected\n007,2.50,high\n008,9,low\n")
    rows = list(
        csv.DictReader(io.StringIO(bayescli("predict", "line.yaml", "new.csv", "--interval", 0.8).stdout))
    )
    assert [list(row.values())[:3] for row in rows] == [["007", "2.50", "high"], ["008", "9", "low"]]
    x, y = line_data()["x"], line_data()["y"]
    line = stats.linregress(x, y)
    sigma = np.std(y - line.intercept - line.slope * x, ddof=2)
    for row in rows:
        mean = line.intercept + line.slope * float(row["x"])
        leverage = 1 / 60 + (float(row["x"]) - x.mean()) ** 2 / (60 * x.var())
        for column, sd in (("expected", sigma * leverage**0.5), ("predicted", sigma * (1 + leverage) ** 0.5)):
            found = [float(row[f"{column}_{end}_new"]) for end in ("lower", "upper")]
            assert found == pytest.approx(stats.t.interval(0.8, 58, mean, sd), abs=0.12 * sd)
    bayescli("predict", "line.yaml", "new.csv", "-o", "new.csv", status=2)


def test_predictions_of_categories_are_probabilities(bayescli):
    data = line_data()
    write_data(
        columns={"x": data["x"], "y": np.array(["lo", "mid", "top"])[np.digitize(data["y"], [10, 14])]}
    )
    bayescli("fit", write_spec(formula="y ~ x", family="categorical"), "--no-plots")
    write_data("new.csv", {"x": [1, 9]})
    bayescli("predict", "line.yaml", "new.csv", "-o", "out.csv")
    low, high = (
        [float(row[f"probability[{c}]"]) for c in ("lo", "mid", "top")] for row in read_csv("out.csv")
    )
    assert sum(low) == pytest.approx(1) and (np.argmax(low), np.argmax(high)) == (0, 2)


def test_describe_a_file(bayescli):
    Path("d.csv").write_text(
        "n,word,day,none\n1,a,2020-01-01,\n2,b,2020-01-03,\n,a,2020-01-05,\n6,a,2020-01-07,\n"
    )
    n, word, *_ = json.loads(bayescli("describe", "d.csv", "--json").stdout)["columns"]
    assert (n["missing"], n["figures"]["mean"], n["figures"]["sd"]) == (1, 3, pytest.approx(7**0.5))
    assert n["histogram"] == [1, 1, 0, 0, 0, 1] and word["counts"] == {"a": 3, "b": 1}
    said = bayescli("describe", "d.csv").stdout
    assert "2020-01-04" in said and "a (3), b (1)" in said and not Path("outputs").exists()


def test_describe_a_spec_draws_its_plots(bayescli):
    write_spec(dataset={"path": "data.csv", "filter": 'arm == "a"'}, plots={"cloud": {"x": "x", "y": "y"}})
    assert "30 rows" in bayescli("describe", "line.yaml").stdout
    assert list(Path("outputs/describe/line/plots").glob("*cloud*.png"))
