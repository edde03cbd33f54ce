"""Mistakes are found before there are any draws, and undefined answers are never reported."""

import pytest

from bayescli.errors import UserError

NEWDATA = {"t": {"x": [1, 2], "arm": "a"}, "three": {"x": [1, 2, 3], "arm": "a"}, "bare": {"x": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("expected(tt)", 'no table "tt"'),
        ("expectd(t)", 'Did you mean "expected"'),
        ("expected(bare)", 'no column "arm"'),
        ("expected(t) - expected(three)", "has 3 rows, but expected.t. has 2"),
        ("expected(t)[3]", "has 2 rows, so no row 3"),
        ("expected(t)[0]", "numbered from 1"),
        ("expected(t)[expected(t) > 1]", "does not pick rows"),
        ('expected(t, "a")', "has no categories"),
        ("sigm", 'Did you mean "sigma"'),
        ("arm", r"`arm\[b\]`"),
        ("t", "It is a table"),
        ("t$zz", 'no column "zz"'),
        ('t$arm == "c"', 'no label "c"'),
        ('parameter(t, "nu")', 'no parameter "nu"'),
        ("slope(t, arm)", "no slope"),
        ("slope(data, z)", "does not read"),
        ("mean(expected(t), by = three$x)", "has 3 rows"),
        ("mean(expected(t), by = expected(t))", "varies from draw to draw"),
        ("mean(expected(t), weights = -t$x)", "as weights"),
        ("mean(expected(t), weights = 0 * t$x)", "all zero"),
        ("mean(t$arm)", "needs numbers"),
        ("sd(sigma)", "at least two rows"),
        ("expected(t) & sigma > 1", "not TRUE or FALSE"),
        ("cdf(t, three$x)", "does not fit"),
        ("cdf(t, t$arm)", "holds labels"),
        ("later", "no parameter or earlier question"),
    ],
)
def test_a_wrong_question(study, text, message):
    with pytest.raises(UserError, match=message):
        study("y ~ x + arm", newdata=NEWDATA, questions={"wrong": text, "later": "sigma"})


@pytest.mark.parametrize(
    ("formula", "family", "table", "text", "message"),
    [
        ("k ~ x + offset(log(n))", "poisson", {"x": 1}, "expected(t)", 'no column "n"'),
        ("k | trials(n) ~ x", "binomial", {"x": 1}, "expected(t)", 'no column "n"'),
        ("k | trials(n) ~ x", "binomial", {"x": 1}, "predicted(t)", 'no column "n"'),
        (["y ~ x", "sigma ~ z"], "gaussian", {"x": 1}, "predicted(t)", 'no column "z"'),
        ("y ~ arm", "gaussian", {"arm": "c"}, "expected(t)", 'label "c"'),
        ('y ~ I(arm == "a")', "gaussian", {"arm": "A"}, "expected(t)", 'Did you mean "a"'),
        ("y ~ factor(dose)", "gaussian", {"dose": 9}, "expected(t)", 'newdata.*in the table "t"'),
        ("y ~ x", "gaussian", {"x": [1, None]}, "expected(t)", "row 2"),
        ("y ~ x", "gaussian", {"from": "data", "filter": "x > 99"}, "expected(t)", "no rows|keeps no"),
        ("y ~ (1 | g)", "gaussian", {"x": 1}, "expected(t)", "does not give g"),
        ("y ~ (1 | g)", "gaussian", {"rows": {"G": "g1"}, "groups": "new"}, "expected(t)", 'but no "g"'),
        ("y ~ (1 | g)", "gaussian", {"g": "g9"}, "expected(t)", "never saw"),
        ("y ~ (1 | g)", "gaussian", {"rows": {"x": 1}, "groups": {"gg": "new"}}, "sigma", 'groups of "gg"'),
        ("y ~ (1|g) + (1|h)", "gaussian", {"rows": {"x": 1}, "groups": {"g": "new"}}, "linear(t)", "give h"),
        ("log(y) ~ x", "student", {"x": 1}, "expected(t)", "no finite mean"),
        ("y ~ I(x > 2)", "gaussian", {"x": [1, 2]}, "slope(t, x)", "jumps as x changes in row 2"),
        ("y ~ factor(dose)", "gaussian", {"dose": 2}, "slope(t, dose)", "no slope"),
        ("y ~ x + I(x^2)", "gaussian", {"x": 1}, "I(x^2)", "backticks"),
        ("vote ~ x", "categorical", {"x": 1}, 'expected(t, "lft")', 'Did you mean "left"'),
        ("vote ~ x", "categorical", {"x": 1}, 'predicted(t) == "lft"', 'Did you mean "left"'),
        ("vote ~ x", "categorical", {"x": 1}, "expected(t, scores = c(1, 2))", "3 scores"),
        ("vote ~ x", "categorical", {"x": 1}, 'cdf(t, "mid")', "no order"),
        ("won ~ x", "bernoulli", {"x": 1}, 'predicted(t) == "Yes"', 'Did you mean "yes"'),
    ],
)
def test_a_question_that_does_not_suit_the_model(study, formula, family, table, text, message):
    with pytest.raises(UserError, match=message):
        study(formula, family, newdata={"t": table}, questions={"wrong": text})


def test_a_misspelt_column_of_groups_in_a_file(study, tmp_path):
    (tmp_path / "cases.csv").write_text("x,Arm\n1,a\n2,b\n")
    with pytest.raises(UserError, match='has a column "Arm", but no "arm"'):
        study("y ~ x + (1 | arm)", newdata={"t": {"file": "cases.csv", "groups": "new"}})


def test_a_name_with_two_meanings(study):
    with pytest.raises(UserError, match="both a parameter and an earlier question"):
        study("y ~ x", questions={"x": "2 * x", "next": "x"})


@pytest.mark.parametrize("text", ["log(x)", "log(x) > 0", "mean(sqrt(x * data$dose))", "1 / (x > 0)"])
def test_an_undefined_answer(study, text):
    fit = study("y ~ x", questions={"q": text})
    with pytest.raises(UserError, match=f"undefined or infinite in {(fit['x'] < 0).sum()} of 200 draws"):
        fit.answers()


def test_an_average_that_does_not_exist(study):
    newdata = {"t": {"rows": {"x": 1}, "groups": "average"}}
    fit = study(["y ~ 1", "sigma ~ (1 | g)"], "lognormal", newdata=newdata)
    with pytest.raises(UserError, match="undefined or infinite"):
        fit.ask("expected(t)")


def test_rows_that_differ_between_imputations(study):
    data = {"imp": [1] * 4 + [2] * 4, "y": [1, 2, 4, 3] * 2, "x": [1, 2, 3, 4, 1, 5, 3, 4]}
    newdata = {"high": {"from": "data", "filter": "x > 2"}}
    fit = study("y ~ x", data=data, dataset={"imputations": "imp"}, newdata=newdata)
    assert fit.ask("mean(expected(high))").rows == 1
    with pytest.raises(UserError, match="different rows"):
        fit.ask("expected(high)")


def test_a_parameter_with_a_formula_needs_a_table(study):
    with pytest.raises(UserError, match=r'parameter\(t, "sigma"\)'):
        study(["y ~ x", "sigma ~ x"], questions={"q": "sigma"})
