"""The regular step of a column of times."""

import numpy as np
import pytest

from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.parser import parse
from bayescli.language.time_steps import learn_time_step, refuse_repeats
from bayescli.language.values import Value, labels, numbers

TIME = parse(Located("t"))


def dates(text):
    return Value(np.array(text.split(), dtype="M8[s]").astype(float) / 86_400, "date")


@pytest.mark.parametrize(
    ("times", "description", "steps"),
    [
        (numbers([2010, 2000, 2005, 2025]), "5", [2, 0, 1, 5]),
        (numbers([0.1, 0.2, 0.1 + 0.2, 0.3, 100.7]), "0.1", [0, 1, 2, 2, 1006]),
        (numbers(np.round(1949 + np.r_[:30, 400] / 12, 3)), "0.0833333", [*range(30), 400]),
        (dates("2024-02-28 2024-02-29 2024-03-02"), "1 day", [0, 1, 3]),
        (dates("2024-01-01 2024-01-29 2024-02-26"), "4 weeks", [0, 1, 2]),
        (dates("2024-01-01T23 2024-01-02T00 2024-01-02T07"), "1 hour", [0, 1, 8]),
        (dates("2023-12-01 2024-01-01 2024-03-01"), "1 month", [0, 1, 3]),
        (dates("2024-02-29 2024-03-31 2024-04-30 2025-02-28"), "1 month", [0, 1, 2, 12]),
        (dates("2023-01-30 2023-02-28 2023-03-30"), "1 month", [0, 1, 2]),
        (dates("2023-06-30 2023-09-30 2024-03-31"), "3 months", [0, 1, 3]),
        (dates("1967-07-01 1968-07-01 1971-07-01"), "1 year", [0, 1, 4]),
    ],
)
def test_the_step_is_found_and_gaps_count(times, description, steps):
    step = learn_time_step(times, TIME)
    positions = step.positions(times, TIME)
    assert (step.description, (positions - positions.min()).tolist()) == (description, steps)


def test_later_times_continue_the_grid_or_are_refused():
    step = learn_time_step(numbers(np.round(2000 + np.arange(14) / 12, 3)), TIME)
    assert step.positions(numbers([2100.083]), TIME).tolist() == [1201]
    step = learn_time_step(dates("2024-01-31 2024-02-29"), TIME)
    assert step.positions(dates("2024-04-30"), TIME).tolist() == [3]
    with pytest.raises(UserError, match="2024-04-29, which is off its step of 1 month"):
        step.positions(dates("2024-04-29"), TIME)


def test_series_may_be_out_of_step_with_each_other():
    times, series = dates("2024-01-01 2024-01-08 2024-01-03 2024-01-17"), labels(list("aabb"))
    step = learn_time_step(times, TIME, series)
    assert (step.description, step.positions(times, TIME, series).tolist()) == ("1 week", [0, 1, 0, 2])
    with pytest.raises(UserError, match="off its step"):
        step.positions(dates("2024-01-10"), TIME, labels(["a"]))


@pytest.mark.parametrize(
    "times", [numbers([0, 100, 201]), numbers([0.5, 1.2, 2.3]), dates("2024-01-31 2024-02-29 2024-03-28")]
)
def test_irregular_times_are_refused(times):
    with pytest.raises(UserError, match="t has no regular step"):
        learn_time_step(times, TIME)


def test_a_repeat_is_refused_by_its_series_and_rows():
    table = Table("d.csv", {}, np.array([4, 5, 9]))
    refuse_repeats(np.array([1, 1, 2]), labels(list("abb")), TIME, table)
    with pytest.raises(UserError, match=r'same time within "b" in rows 5, 9 of d\.csv'):
        refuse_repeats(np.array([1, 1, 1]), labels(list("abb")), TIME, table)
