import pytest

from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.model.build import model_notes
from bayescli.spec.records import Sampling
from modelling import model_of, study

CURVE = {"a": "normal(0, 1)"}


@pytest.mark.parametrize(
    ("formula", "priors", "message"),
    [
        ("y ~ arn", None, 'Did you mean "arm"'),
        ("y ~ x^2", None, "write I(x^2)"),
        ("y ~ x - z", None, "not among the terms"),
        ("y ~ y + x", None, "also the outcome"),
        ("y ~ x + I(2 * x)", None, "x, I(2*x) cannot be told apart"),
        ("y ~ factor(school) + factor(pupil)", None, "cannot be told apart"),
        ("y ~ log(z)", None, "undefined in row"),
        ("y ~ x + I(y - x)", None, "exactly in every row"),
        ("y ~ sar(x)", None, "sar() terms are not supported"),
        ("y ~ mo(arm)", None, "needs the order"),
        ("y ~ relevel(arm, 2)", None, "dataset.levels"),
        ("y ~ (1 | school) + (x | school)", None, "varies twice"),
        ("y ~ factor(x) * factor(z)", None, "the limit is 2,000"),
        (["y ~ x", "sigmaa ~ z"], None, 'Did you mean "sigma"'),
        (["y ~ x * z", "z ~ 1"], None, "both a column"),
        (["y ~ a * x", "a ~ 1"], None, "needs a prior"),
        (["y ~ floor(a) * x", "a ~ 1"], CURVE, "cannot be applied to a parameter"),
        (["y ~ mean(a) * x", "a ~ 1"], CURVE, "mean"),
        (["y ~ log(-1 - a^2)", "a ~ 1"], CURVE, "no values of the parameters"),
        ("y ~ x", {"slope": "normal(0, 1)"}, 'Did you mean "slopes"'),
        ("y ~ x", {"x": "nromal(0, 1)"}, 'Did you mean "normal"'),
        ("y ~ x", {"x": "normal(0, -1)"}, "sigma cannot be -1"),
        ("y ~ x", {"x": "normal(0)"}, 'needs "sigma"'),
        ("y ~ x", {"sigma": "uniform(-2, -1)"}, "leave no value"),
        ("y ~ x", {"sigma": "lkj(2)"}, "not a prior for sigma"),
        ("y ~ x", {"sd": "normal(0, 1)"}, "matches no parameter"),
    ],
)
def test_a_mistake_is_named(formula, priors, message):
    with pytest.raises(UserError) as refusal:
        fit_model(model_of(study(), formula, priors=priors), Sampling())
    assert message in str(refusal.value)
    assert "model.yaml:1" in str(refusal.value)


def test_integer_codes_fitted_as_a_slope_get_a_note():
    assert "factor(school)" in model_notes(model_of(study(), "y ~ 0 + school"))[0]
    assert not model_notes(model_of(study(), "y ~ dose"))


@pytest.mark.parametrize("terms", ["arm * factor(item)", "0 + arm:factor(item)"])
def test_an_empty_cell_is_named(terms):
    with pytest.raises(UserError, match=r"no row has arm\[a\]:factor\(item\)\[0\],"):
        model_of(study(), f"y ~ {terms}", filter='arm != "a" | item != 0')


def test_a_stated_level_with_no_rows_is_named():
    with pytest.raises(UserError, match=r"no row has arm\[none\],"):
        model_of(study(), "y ~ arm", levels={"arm": ["none", "a", "b", "c"]})


def test_groups_of_one_row_get_a_note_where_sigma_does_their_job():
    assert "one row" in model_notes(model_of(study(), "y ~ (1 | x)"))[0]
    assert not model_notes(model_of(study(), "count ~ (1 | x)", "poisson"))
    assert "one row" not in str(model_notes(model_of(study(), "y | se(w) ~ (1 | x)")))


def test_a_fixed_intercept_gets_a_note_where_the_reported_one_still_moves():
    fixed = {"Intercept": "constant(0)"}
    assert "0 + Intercept" in model_notes(model_of(study(), "y ~ x", priors=fixed))[0]
    assert not model_notes(model_of(study(), "y ~ 0 + Intercept + x", priors=fixed))
