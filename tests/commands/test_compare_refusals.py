from pathlib import Path

import numpy as np
import pytest

from projects import line_data, read_csv, write_data, write_spec

ROW = np.arange(60)
COLUMNS = line_data() | {
    "count": ROW % 5,
    "n": np.full(60, 6),
    "more": np.full(60, 7),
    "late": (ROW < 4) * 1,
    "week": ROW % 5 + 1,
    "gappy": np.where(ROW == 7, np.nan, ROW % 3),
}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"formula": "x ~ arm"}, "have different outcomes"),
        ({}, {"dataset": {"path": "data.csv", "derive": {"y": "log(y)"}}}, "as in log(y) ~ x"),
        ({}, {"formula": "y | weights(n) ~ x"}, "have different weights"),
        ({}, {"formula": "y | cens(late) ~ x"}, "are censored differently, in rows 1, 2, 3, 4"),
        (
            {"formula": "week ~ x", "family": "cox"},
            {"formula": "week ~ x", "family": "lognormal"},
            "read tied times differently",
        ),
        (
            {"formula": "count | trials(n) ~ x", "family": "binomial"},
            {"formula": "count | trials(more) ~ x", "family": "binomial"},
            "different numbers of trials",
        ),
        (
            {"formula": "count ~ x"},
            {"formula": "count ~ x", "family": "poisson"},
            "density against a probability",
        ),
        (
            {"formula": "count ~ x"},
            {"formula": "count ~ x", "family": "hurdle_gamma"},
            "probability, in rows 1, 6",
        ),
        (
            {"dataset": {"path": "data.csv", "filter": "x < 5"}},
            {"dataset": {"path": "data.csv", "filter": "x > 5"}},
            "0 rows with no missing value in common",
        ),
    ],
)
def test_scores_of_different_things_are_refused_before_sampling(bayescli, sampled, first, second, message):
    write_data(columns=COLUMNS)
    ran = bayescli("compare", write_spec("a.yaml", **first), write_spec("b.yaml", **second), status=2)
    assert message in ran.stderr
    assert ran.stderr.startswith("b.yaml:")
    assert not sampled
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.yaml"], "only one model"),
        (["b.yaml", "--cv", "folds"], "group:COLUMN and time:COLUMN"),
        (["b.yaml", "--cv", "group:"], "group:COLUMN and time:COLUMN"),
        (["b.yaml", "--cv", "group:arms"], 'Did you mean "arm"?'),
        (["b.yaml", "--cv", "group:n"], "only one group"),
        (["b.yaml", "--cv", "group:gappy"], "missing in row 8"),
    ],
)
def test_wrong_usage(bayescli, arguments, message):
    write_data(columns=COLUMNS)
    write_spec("b.yaml", formula="y ~ x")
    assert message in bayescli("compare", write_spec("a.yaml"), *arguments, status=2).stderr


def test_the_same_labels_in_another_order_are_the_same_outcome(bayescli):
    write_data(columns=COLUMNS)
    dataset = {"path": "data.csv", "levels": {"count": [4, 3, 2, 1, 0]}}
    write_spec("a.yaml", formula="count ~ 1", family="poisson")
    write_spec("b.yaml", formula="count ~ 1", family="categorical", dataset=dataset)
    bayescli("compare", "a.yaml", "b.yaml", "--no-plots")
    assert len(read_csv("outputs/compare/a_vs_b/loo_compare.csv")) == 2
