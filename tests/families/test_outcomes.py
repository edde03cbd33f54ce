"""Reading an outcome: labels, notes, newdata, default priors and refusals."""

import inspect
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.families.catalog import exponential
from bayescli.language.values import labels, logical
from bayescli.model.likelihoods.independent import IndependentRows
from bayescli.parameters.stated import StatedPriors
from families.outcomes import FAMILIES, learned, scope_of, some_outcomes, takes, values_of

COLUMNS = {"y": [0, 1, 2, 3], "x": [0.5, -1, 2, 3], "n": [3, 3, 1, 3], "c": [0, 1, 2, 0]}
COLUMNS |= {"word": ["a", "b", "c", "a"], "same": ["a"] * 4}


@pytest.mark.parametrize(
    ("left", "family", "message"),
    [
        ("y", "gausian", 'Did you mean "gaussian"'),
        ("y", "poisson(probit)", 'poisson has no link "probit"'),
        ("y", "bernoulli", r"out of range in rows 3, 4 of t.csv \(row 3 has 2\)"),
        ("x", "poisson", "out of range in rows 1, 2 "),
        ("y", "gamma", "out of range in row 1 "),
        ("y", "binomial", "more than the trials in rows 3, 4 "),
        ("y | trials(n)", "binomial", "more than the trials in row 3 "),
        ("cbind(y, x)", "binomial", "x is not a count in rows 1, 2 "),
        ("cbind(y, n) | trials(n)", "binomial", "already gives the trials"),
        ("cbind(y, n)", "gaussian", "does not go with the gaussian family"),
        ("y | se(n)", "poisson", "does not go with the poisson family"),
        ("y | se(y)", "gaussian", "not a standard error in row 1 "),
        ("y | weights(x)", "gaussian", "not a weight in row 2 "),
        ("y | weights(0)", "gaussian", "every weight is 0"),
        ("y | weight(n)", "gaussian", 'Did you mean "weights"'),
        ("y | weights(n) + weights(n)", "gaussian", "given twice"),
        ("y | n", "gaussian", "not a wrapper"),
        ("y | cens(c)", "gaussian", "means an interval in row 3 "),
        ("y | cens(n)", "gaussian", "not a kind of censoring in rows 1, 2, 4 "),
        ("y | cens(c, n)", "gaussian", "no possible outcome in row 3 "),
        ("y | cens(y == 3) + trials(3)", "binomial", "no possible outcome in row 4 "),
        ("y | cens(y == 0)", "hurdle_gamma", "censored at 0 in row 1 "),
        ("y | trunc(lb = 1)", "poisson", "outside the bounds of trunc.. in row 1 "),
        ("y | trunc(lb = 3, ub = 1)", "gaussian", "no possible outcome"),
        ("y | trunc()", "gaussian", "has no bound"),
        ("y | rate(x)", "gaussian", r"rate\(\) is not supported"),
        ("mvbind(y, x)", "gaussian", r"mvbind\(\) is not supported"),
        ("Surv(y, c)", "weibull", "the opposite of Surv"),
        ("log(y)", "gaussian", "undefined or infinite in row 1 "),
        ("I(x^2)", "gaussian", "undefined or infinite in row 2 "),
        ("abs(x)", "gaussian", "not an invertible transform"),
        ("I(y > 1)", "bernoulli", "not an invertible transform"),
        ("I(y / n)", "gaussian", "not an invertible transform"),
        ("I(0 * y)", "gaussian", "not an invertible transform"),
        ("sqrt(y)", "poisson", "cannot be transformed"),
        ("word", "gaussian", "holds labels"),
        ("word", "bernoulli", "needs two labels"),
        ("same", "bernoulli", "State both"),
        ("word", "cumulative", "its order is not known"),
        ("same", "categorical", "1 distinct value"),
    ],
)
def test_refusals(left, family, message):
    with pytest.raises(UserError, match=message):
        learned(left, family, **COLUMNS)


@pytest.mark.parametrize("y", [[1, 1], logical([True, True]), ["1", "1"]])
def test_all_ones_stay_ones(y):
    assert learned("y", "bernoulli", y=y)[1].y.tolist() == [1, 1]


def test_the_second_label_is_the_event_and_is_named():
    outcome, observed = learned("y", 'binomial(link = "probit")', y=["yes", "no", "yes"])
    assert (outcome.event, outcome.categories, observed.y.tolist()) == ("yes", (), [1, 0, 1])
    assert 'y = "yes"' in outcome.notes(observed)[0]
    assert outcome.observe(scope_of(y=["yes"])).y.tolist() == [1]


def test_a_declared_level_with_no_rows_stays():
    declared = replace(labels(["low", "high"]).relevelled(["low", "mid", "high"]), order="declared")
    outcome, observed = learned("y", "cumulative", y=declared)
    assert (outcome.categories, outcome.family.count - 1, observed.y.tolist()) == (
        ("low", "mid", "high"),
        2,
        [0, 2],
    )
    assert np.diff(outcome.family.blocks(outcome.sample(observed, 0.0), StatedPriors([]))[0].start) > 0


def test_a_categorical_outcome_has_a_predictor_for_all_labels_but_the_first():
    assert learned("word", "categorical", **COLUMNS)[0].family.means == {"mu2": "b", "mu3": "c"}


def test_notes_count_censoring_and_weights():
    outcome, observed = learned("y | cens(y > 2) + weights(n)", "gaussian", **COLUMNS)
    censoring, weights = outcome.notes(observed)
    assert "3 observed exactly, 1 right-censored" in censoring and "sum to 10 " in weights
    assert outcome.with_outcome(observed, observed.y).censoring is None


def test_newdata_needs_a_column_only_for_what_reads_it():
    outcome, observed = learned("y | se(n)", "gaussian", **COLUMNS)
    conditions = outcome.conditions(scope_of(x=[1, 2, 3, 4]))
    values = values_of(outcome, observed, 2.0)
    assert (outcome.mean(conditions, values) == 2).all()
    with pytest.raises(UserError, match='no column "n"'):
        IndependentRows(outcome).draw(conditions, values, np.random.default_rng(1), (1, 4))


def test_trials_in_newdata():
    outcome, observed = learned("cbind(y, n)", "binomial", y=[1], n=[2])
    values = values_of(outcome, observed, 0.5)
    assert outcome.mean(outcome.conditions(scope_of(y=[4], n=[6])), values) == 5
    with pytest.raises(UserError, match='no column "y"'):
        outcome.mean(outcome.conditions(scope_of(n=[6])), values)


def test_newdata_needs_only_the_total_that_cbind_states():
    outcome, observed = learned("cbind(y, n - y)", "binomial", y=[1], n=[2])
    assert outcome.mean(outcome.conditions(scope_of(n=[6])), values_of(outcome, observed, 0.5)) == 3


def test_a_mean_that_its_link_takes_out_of_range_is_refused():
    outcome, observed = learned("y", "poisson(identity)", y=[1])
    with pytest.raises(UserError, match="outside 0 to inf"):
        outcome.mean(observed, values_of(outcome, observed, -1.0))


@pytest.mark.parametrize(
    "family",
    [
        "gaussian",
        "student",
        "gamma",
        "weibull",
        "lognormal",
        "shifted_lognormal",
        "hurdle_gamma",
        "gamma(inverse)",
    ],
)
def test_default_priors_follow_the_unit(family):
    y = some_outcomes(family.partition("(")[0])
    (outcome, small), (_, large) = (learned("y", family, y=y * unit) for unit in (1, 1000))
    (centre, spread), logged = (
        outcome.scale(small, 0.0),
        outcome.links["mu"].name == "log" or "lognormal" in family,
    )
    unit = 1e-3 if "inverse" in family else 1000
    wanted = (centre + np.log(1000), spread) if logged else (centre * unit, spread * unit)
    np.testing.assert_allclose(outcome.scale(large, 0.0), wanted)
    for before, after in zip(outcome.parameters(small, 0.0), outcome.parameters(large, 0.0), strict=True):
        has_unit = before.name == "ndt" or (before.name == "sigma" and not logged)
        assert after.typical == pytest.approx(before.typical * 1000**has_unit)


def test_default_priors_allow_for_offsets_and_known_errors():
    outcome, observed = learned("y", "poisson", y=[10, 30])
    assert outcome.scale(observed, np.log([100, 300])) == pytest.approx((np.log(0.1), 1))
    outcome, observed = learned("y", "gaussian", y=[101, 203])
    assert outcome.scale(observed, np.array([100, 200])) == pytest.approx((2, np.sqrt(2)))
    outcome, observed = learned("y | se(10)", "gaussian", y=[5, 5])
    assert outcome.scale(observed, 0.0) == (5, 10) and outcome.parameters(observed, 0.0) == ()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_constant_outcome_has_proper_defaults_and_travels_to_workers(family):
    y = some_outcomes(family)
    left = "y | trials(9)" if takes(family, "trials") else "y"
    outcome, observed = pickle.loads(pickle.dumps(learned(left, family, y=y)))
    first = observed.take([0, 0])
    centre, spread = outcome.scale(first, 0.0)
    assert np.isfinite(centre) and 0 < spread < np.inf
    assert all(p.lower < p.typical < p.upper for p in outcome.parameters(first, 0.0))


def test_the_commonest_families_do_not_load_scipy_special():
    script = """
import sys, numpy as np
from bayescli.model.likelihoods.independent import IndependentRows
from bayescli.dataset.table import Table
from bayescli.errors import Located
from bayescli.language.columns import ColumnScope
from bayescli.language.parser import parse
from bayescli.language.values import numbers
from bayescli.model.outcome import learn_outcome
scope = ColumnScope(Table("t", {"y": numbers([0, 1])}, np.arange(2)))
for family in ("gaussian", "bernoulli", "binomial", "categorical", "poisson"):
    outcome = learn_outcome(parse(Located("y")), Located(family), scope)
    values = outcome.values(dict.fromkeys(outcome.family.means, np.ones((1, 2))), {"sigma": np.ones((1, 1))})
    IndependentRows(outcome).log_likelihood(outcome.observe(scope), values)
outcome.mean(outcome.observe(scope), values)
sys.exit("scipy.special" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_manual_shows_a_real_family():
    manual = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
    assert inspect.getsource(exponential) in manual
