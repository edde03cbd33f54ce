"""r_answers.tsv holds expressions and what R 4 gives for them on the columns of conftest.py, to 10 digits."""

from pathlib import Path

import numpy as np
import pytest

ANSWERS = [line.split("\t") for line in Path(__file__).with_name("r_answers.tsv").read_text().splitlines()]


@pytest.mark.parametrize(("text", "answer"), ANSWERS)
def test_gives_what_r_gives(column, text, answer):
    words = answer.split()
    expected = [None if word in ("NA", "NaN") else word for word in words] * (5 // len(words))
    value = column(text)
    if value.kind == "number":
        np.testing.assert_allclose(value.numbers, np.array(expected, dtype=float), rtol=1e-9)
    else:
        assert value.texts() == expected


def test_levels_are_in_rs_order(column):
    assert column("factor(y)").levels == ("1", "2", "3", "4", "10")
    assert column("factor(b)").levels == ("FALSE", "TRUE")
    assert column('factor(g, levels = c("c", "b", "a"))').levels == ("c", "b", "a")
    assert column("cut(y, 3)").levels == ("(0.991,4]", "(4,7]", "(7,10]")


def test_names_may_hold_dots_or_stand_in_backticks(column):
    assert column("kcal.per.g * `body mass`").numbers.tolist() == [5, 4, 6, 4, 3]


def test_labels_compare_by_their_stated_order(column):
    assert column('size >= "medium"').numbers.tolist() == [0, 1, 1, 1, 0]
    assert column("as.numeric(size)").numbers.tolist() == [1, 2, 3, 2, 1]


def test_dates_compare_with_text(column):
    assert column('day >= "1970-02-01"').texts() == ["FALSE", "FALSE", "TRUE", None, "TRUE"]


def test_statistics_skip_missing_values_and_take_groups_and_weights(column):
    assert column("mean(x)").numbers[0] == 1.5
    np.testing.assert_array_equal(column("mean(y, by = g)").numbers, [5.5, 2, np.nan, 4, 5.5])
    assert column("mean(y, weights = `body mass`)").numbers[0] == pytest.approx(47 / 9)
