"""What `fit` and `explain` print."""

import re
from pathlib import Path

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.outputs.findings import listed_parameters
from bayescli.outputs.terminal import fit_summary
from modelling import prepared_of
from projects import line_data, read_csv, read_json, write_data, write_spec


def summary(bayescli, **keys):
    return bayescli("fit", write_spec(**keys), "--no-plots").stdout


@pytest.mark.parametrize(
    ("formula", "family", "line"),
    [
        ("k | trials(n) ~ x", "binomial", "k ~ binomial(n, mu)"),
        ("cbind(k, n) ~ x", "beta_binomial", "k ~ beta_binomial((k + n), mu, phi)"),
        ("y | se(n) ~ x", "gaussian", "y ~ gaussian(mu, n)"),
        ("y | se(n, sigma = TRUE) ~ x", "gaussian", "y ~ gaussian(mu, sqrt((n)^2 + sigma^2))"),
        ("y | trunc(lb = 0) ~ x", "gaussian", "y ~ gaussian(mu, sigma), truncated below at 0"),
        ("log(y) | weights(n) ~ x", "gaussian", "log(y) ~ gaussian(mu, sigma), weighted by n"),
    ],
)
def test_the_equation_says_the_whole_likelihood(bayescli, formula, family, line):
    write_data(columns=line_data() | {"k": np.arange(60) % 4, "n": 3 + np.arange(60) % 5})
    assert f"  {line}\n" in bayescli("explain", write_spec(formula=formula, family=family)).stdout


def test_a_long_grid_shows_the_same_round_values_for_each_label(bayescli):
    grid = {"grid": {"arm": "all", "x": {"from": 0, "to": 10, "points": 101}}}
    text = summary(bayescli, newdata={"t": grid}, questions={"q": "expected(t)"})
    rows = re.findall(r"arm=(.), x=(\S+) +(.*)", text)
    assert [row[:2] for row in rows] == [(arm, str(x)) for arm in "ab" for x in range(0, 11, 2)]
    assert {len(figure.partition(".")[2]) for row in rows for figure in row[2].split()} == {2}
    assert "questions.csv has the other 190." in text


def test_shared_labels_stand_once(bayescli):
    text = summary(bayescli, newdata={"t": {"arm": "a", "x": [1, 2]}}, questions={"q": "expected(t)"})
    assert text.count("arm=a") == 1 and "\n  x=2 " in text


def test_rows_of_the_data_are_named_by_the_plot_and_verify_ignores_that(bayescli):
    text = summary(bayescli, questions={"q": {"ask": "expected(data)", "plot": {"x": "x"}}})
    assert f"x={line_data()['x'][0]} " in text
    bayescli("verify", write_spec(questions={"q": "expected(data)"}))


def test_unseen_labels_take_their_place_in_the_alphabet(bayescli):
    write_data(columns=line_data() | {"g": np.array([*"bdfhjl"])[np.arange(60) // 10]})
    table = {"rows": {"g": [*"zdab"], "x": 1}, "groups": "new"}
    questions = {"q": "mean(expected(t), by = t$g)"}
    summary(bayescli, formula="y ~ x + (1 | g)", newdata={"t": table}, questions=questions)
    cells = read_json("outputs/line/results.json")["questions"]["q"]
    assert [cell["labels"]["g"] for cell in cells] == [*"abdz"]


def test_fitted_values_worse_than_the_average_are_pointed_out(bayescli):
    assert "ignore R²" not in summary(bayescli, formula="y ~ 1")
    assert read_json("outputs/line/results.json")["outcome_sd"] == round(line_data()["y"].std(), 3)
    ran = bayescli("fit", write_spec(formula="y ~ x", priors={"x": "normal(-5, 0.01)"}))
    assert "ignore R²" in ran.stdout
    assert "worse than their plain average" in Path("outputs/line/report.html").read_text(encoding="utf-8")


def test_years_are_described_without_a_comma(bayescli):
    write_data(columns={"year": [1952, 2024], "pay": [1952, 20240]})
    text = bayescli("describe", "data.csv").stdout
    assert " 2024" in text and "20,240" in text


def test_no_output_shows_a_mean_that_does_not_exist(bayescli):
    group = np.arange(60) % 3
    write_data(columns={"y": np.random.default_rng(0).poisson(np.array([2, 6, 20])[group]), "g": group})
    keys = {
        "formula": "y ~ (1 | g)",
        "family": "poisson",
        "newdata": {"all": {"rows": [{"g": 9}], "groups": "average"}},
    }
    write_spec(**keys, questions={"q": {"ask": "expected(all)", "plot": {"kind": "bars"}}})
    said = bayescli("fit", "line.yaml").stdout
    assert re.search(r"\n +- +- +\d.*\n.*tails are too heavy", said)
    [cell] = read_json("outputs/line/results.json")["questions"]["q"]
    [row] = read_csv("outputs/line/questions.csv")
    assert [cell[name] for name in ("mean", "sd", "mcse_mean")] == [None] * 3 and 2 < cell["median"] < 30
    assert (row["mean"], row["sd"], row["withheld"]) == ("", "", cell["withheld"])
    assert "tails are too heavy" in bayescli("ask", "line.yaml", "q").stdout
    write_data("new.csv", {"g": [0, 9]})
    ran = bayescli("predict", "line.yaml", "new.csv", "--groups", "average", "-o", "out.csv")
    known, new = read_csv("out.csv")
    assert known["expected"] and not new["expected"] and "too heavy" in ran.stderr
    assert float(new["expected_median"]) == float(row["median"])
    bayescli("verify", "line.yaml", "--seed", 2)


def test_a_parameter_with_no_mean_is_shown_by_its_median(bayescli):
    said = bayescli("fit", write_spec(priors={"x": "cauchy(3, 1)"}), "--prior-only", status=None).stdout
    assert re.search(r"\n  x +- +- +[23]\.", said) and "(its median) * x" in said
    row = next(row for row in read_csv("outputs/line_prior/summary.csv") if row["parameter"] == "x")
    assert row["mean"] == row["sd"] == "" and row["withheld"]


def test_a_constant_is_printed_as_one(bayescli):
    write_spec(questions={"one": "exp(x) * exp(-x)", "year": "2001.5 + x - x"})
    lines = [line.split() for line in bayescli("fit", "line.yaml").stdout.splitlines()]
    assert ["1", "0", "1", "0", "1", "1"] in lines and ["2,001.5", "0", "2,001.5", "0"] in [
        x[:4] for x in lines
    ]
    assert "It is 2,001.5 in every draw" in Path("outputs/line/report.html").read_text(encoding="utf-8")


def test_the_filter_the_checks_and_the_leading_answer_are_named(bayescli):
    x = line_data()["x"]
    write_data(columns=line_data() | {"y": line_data()["y"] + (x - 5) ** 2})
    questions = {"noise": "sigma", "slope": {"ask": "x", "lead": True}}
    text = summary(bayescli, dataset={"path": "data.csv", "filter": "x > 2"}, questions=questions)
    assert f"{(x <= 2).sum()} filtered out, keeping x > 2" in text
    assert text.index("slope: x") < text.index("noise: sigma")
    assert re.search(r"Checks of the model\n  FAILED shape: .* x.*\n    Try: formula: .*s\(x\)", text)
    results = read_json("outputs/line/results.json")
    passed = {"name": "spread", "passed": True}
    results["checks"] = [passed | {"about": about} for about in "abcde"]
    results["asked"]["slope"] |= {"kind": "bayes_factor", "estimate": "value"}
    cell = {"row": 1, "labels": {}, "category": None, "value": 4000, "mcse": None, "bound": "at least"}
    results["questions"]["slope"] = [cell]
    assert "Passed: spread (5 columns)." in fit_summary(results) and "at least 4,000" in fit_summary(results)
    del results["checks"], results["rows"]["filter"]
    assert "Checks of the model" not in fit_summary(results)


def test_a_factor_of_many_labels_does_not_crowd_out_later_terms():
    names = ["Intercept", *(f"g[{n}]" for n in range(50)), "x", *(f"g[{n}]:x" for n in range(50))]
    parameters = {name: {"kind": "coefficient"} for name in names} | {"sigma": {"kind": "family"}}
    shown = ["Intercept", "g[0]", "g[1]", "x", "g[0]:x", "g[1]:x", "sigma"]
    assert list(listed_parameters(parameters, 6)) == shown


def test_too_many_questions_are_refused():
    questions = {f"q{number}": "x" for number in range(1001)}
    with pytest.raises(UserError, match="1,001 questions, above the limit of 1,000"):
        prepared_of({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}, "y ~ x", keys={"questions": questions})
