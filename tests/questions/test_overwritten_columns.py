"""A column that derive overwrites follows the columns that are set, as it does under a name of its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayescli.analysis.effect_curves import effect_curves
from bayescli.errors import UserError

RULE = 'ifelse(arm == "a", 0, x * z)'
TABLES = {
    "treated": {"from": "data", "filter": "k > 1", "set": {"arm": "b"}},
    "both": {"from": "data", "cross": {"arm": ["a", "b"]}},
}


def fit_with(study, name, **keys):
    return study(f"k ~ arm + z + {name}", "poisson", dataset={"derive": {name: RULE}}, **keys)


@pytest.mark.parametrize(
    "question",
    [
        "means(arm)",
        'means(arm, over = "balanced")',
        'means(over = "balanced")',
        "means(z = c(0, 1))",
        "expected(treated)",
        "expected(both)",
        "slope(data, z)",
        "slope(treated, z)",
    ],
)
def test_the_name_of_a_derived_column_changes_no_answer(study, question):
    answers = [fit_with(study, name, newdata=TABLES).draws(question) for name in ("x", "x2")]
    assert_allclose(*answers, rtol=1e-6)


def test_it_follows_in_a_picture_too(study):
    fit = fit_with(study, "x")
    x, z = study("k ~ x").column("x")[:, None], fit.column("z")[:, None]
    arms = [0, fit["arm[b]"] + fit["x"] * x * z]
    truth = [np.exp(fit["Intercept"] + fit["z"] * z + each).mean(axis=0) for each in arms]
    assert_allclose(effect_curves(*fit.arguments)[0].draws, truth)


def test_final_values_that_are_given_stay(study):
    tables = {
        "made_up": {"grid": {"x": [2], "z": [0], "arm": ["b"]}},
        "moved": {"from": "made_up", "set": {"arm": "a"}},
        "dosed": {"from": "data", "set": {"x": 2, "z": 0}},
        "later": {"from": "dosed", "set": {"arm": "a"}},
    }
    fit = fit_with(study, "x", newdata=tables)
    for question in ("expected(moved)", "expected(later)", "means(arm, x = 2, z = 0)"):
        assert_allclose(fit.draws(question)[0], np.exp(fit["Intercept"] + 2 * fit["x"]))


@pytest.mark.parametrize("question", ["means(arm)", 'means(arm, over = "balanced")'])
def test_it_is_refused_where_the_values_that_it_read_are_gone(study, question):
    fit = study("k ~ arm + x", "poisson", dataset={"derive": {"x": RULE, "z": "z + 1"}})
    with pytest.raises(UserError, match='"x" cannot be worked out'):
        fit.draws(question)
