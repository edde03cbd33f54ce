"""What `fit` and `explain` print."""

import re
from pathlib import Path

import numpy as np
import pytest

from projects import line_data, read_json, write_data, write_spec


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
