import numpy as np
import pytest
import yaml

from bayescli.analysis.checks.extrapolation import extrapolation_checks
from checks.studies import days
from modelling import prepared_of

_RNG = np.random.default_rng(1)
COLUMNS = {
    "x": np.append([0, 10], _RNG.uniform(0, 10, 58)),
    "day": days(range(60)),
    "year": 2000 + np.arange(60) % 5,
    "people": _RNG.integers(1000, 2000, 60),
    "y": _RNG.poisson(5, 60),
}


def checked(formula, newdata, questions=None, **keys):
    keys |= {"newdata": newdata, "questions": questions or {"q": "predicted(new)"}}
    prepared = prepared_of(COLUMNS, formula, keys=keys)
    return {
        check.about: check for check in extrapolation_checks(prepared.spec, prepared.dataset, prepared.model)
    }


@pytest.mark.parametrize(
    ("formula", "table", "passes"),
    [
        ("y ~ x", {"rows": {"x": [-2, 12]}}, True),
        ("y ~ x", {"rows": {"x": [5, 20]}}, False),
        ("y ~ s(x)", {"rows": {"x": [-10]}}, False),
        ("y ~ x", {"from": "data", "set": {"x": "x * 1.05"}}, True),
        ("y ~ x", {"from": "data", "set": {"x": "x * 3"}}, False),
        ("y ~ x", {"rows": {"x": [5], "year": [2100]}}, True),
        ("y ~ x + offset(log(people))", {"rows": {"x": [5], "people": [100_000]}}, True),
        ("y ~ day + ar(day)", {"rows": {"day": ["2024-03-14"]}}, True),
        ("y ~ day + ar(day)", {"rows": {"day": ["2025-03-14"]}}, False),
        (
            "y ~ weekday(day) + fourier(day, period = 30, k = 1) + ar(day)",
            {"rows": {"day": ["2025-03-14"]}},
            True,
        ),
    ],
)
def test_only_rows_well_outside_fail(formula, table, passes):
    assert checked(formula, {"new": table})["q"].passed == passes


def test_a_few_steps_of_a_short_series_pass():
    for year, passes in ((2007, True), (2009, False)):
        found = checked("y ~ year", {"new": {"rows": {"year": [year]}}}, checks={"time": "year"})
        assert found["q"].passed == passes


def test_a_question_inherits_the_rows_of_those_it_uses():
    questions = {"far": "expected(new)", "twice": "2 * far", "slope": "x", "column": "new$x"}
    found = checked("y ~ x", {"new": {"rows": {"x": [30]}}}, questions)
    assert {name: check.passed for name, check in found.items()} == {"far": False, "twice": False}
    assert "x = 30, but the data run only from 0 to 10" in found["far"].finding


@pytest.mark.parametrize(
    ("formula", "grid"),
    [
        ("y ~ x", {"x": [0.1, 4.7, 40]}),
        ("y ~ day", {"day": {"from": "2024-02-01", "to": "2025-02-01", "by": "month"}}),
    ],
)
def test_the_line_keeps_the_rows_that_are_near(formula, grid):
    line = checked(formula, {"new": {"grid": grid}})["q"].line
    assert checked(formula, yaml.load(line, yaml.BaseLoader)["newdata"])["q"].passed
