"""What an expression learns from the fitted rows holds for any others."""

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.language.values import labels, numbers


@pytest.mark.parametrize(
    "text",
    [
        "scale(y)",
        "center(y, by = h)",
        "(y - mean(y)) / sd(y)",
        "y > quantile(y, 0.3) & y < quantile(y, 0.9)",
        "y / sum(y, by = h)",
        "mean(scale(y)^2) * y",
        "cut(y, 3)",
        "cut(y, quantile(y, c(0, 0.5, 1)), include.lowest = TRUE)",
        "cut(y, c(0, median(y), Inf))",
        "factor(y)",
        "factor(y) == 10",
        "ifelse(b, x, FALSE)",
    ],
)
def test_one_row_alone_gets_the_value_it_had_among_all(column, text):
    frozen = {}
    whole = column(text, frozen)
    for row in range(5):
        alone = column(text, frozen, rows=[row])
        np.testing.assert_array_equal(alone.numbers, whole.numbers[[row]])
        assert (alone.kind, alone.levels) == (whole.kind, whole.levels)


def test_new_values_are_scaled_by_the_old_mean_and_sd(column):
    frozen = {}
    column("scale(y)", frozen, y=numbers([2, 4, 6]))
    assert column("scale(y)", frozen, y=numbers([10, 100])).numbers.tolist() == [3, 48]


def test_a_label_that_the_new_rows_lack_is_no_typo(column):
    frozen = {}
    column('g == "b"', frozen)
    assert column('g == "b"', frozen, g=labels(["c"])).texts() == ["FALSE"]


def test_a_group_without_a_frozen_mean_is_refused(column):
    frozen = {}
    column("mean(y, by = g)", frozen)
    with pytest.raises(UserError, match='the label "z"'):
        column("mean(y, by = g)", frozen, g=labels(["z"]))
