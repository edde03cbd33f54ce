"""The designs, truths and outcomes of the studies behind `power`."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from bayescli.analysis.power.design import design_of
from bayescli.analysis.power.outcomes import as_followed, refuse_unsimulable, with_outcomes
from bayescli.analysis.power.truths import read_assumptions, truths_of
from bayescli.errors import UserError
from bayescli.model.fitted import Posterior
from bayescli.model.prediction.scenario import DrawSource
from components.examples import build
from components.examples.outcomes import several
from modelling import model_of, prepared_of, study


def truths(model, *assumed, draws=1):
    """The model's start, as it would be reported, with these assumptions."""
    blocks = {key: np.tile(start, draws) for key, start in model.start.items()}
    blocks["b"] = model.b.to_original @ blocks["b"]
    posterior = Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, draws))})
    return truths_of(model, posterior, read_assumptions(assumed, model), np.random.default_rng(1))


def simulated(model, rows, *assumed, grow=None, follow_up=None):
    design = design_of(model, grow)
    table = design.study(design.units_for(rows), np.random.default_rng(2))
    table = with_outcomes(table, DrawSource(model, truths(model, *assumed), 3), follow_up)
    return {name: value.numbers for name, value in table.columns.items()}


@pytest.mark.parametrize("rows", [4, 12, 15, 100])
def test_a_factorial_design_stays_balanced_at_any_size(rows):
    columns = dict(zip("abc", zip(*product("xy", repeat=3), strict=True), strict=True))
    design = design_of(model_of(columns | {"y": np.arange(8) ** 2}, "y ~ a + b + c"), None)
    for seed in range(10):
        table = design.study(rows, np.random.default_rng(seed))
        labels = [table.columns[name].texts() for name in "abc"]
        assert [abs(2 * own.count("x") - rows) for own in labels] == [rows % 2] * 3
        assert max(Counter(zip(*labels, strict=True)).values()) == -(-rows // 8)


def test_a_smaller_study_keeps_the_arms_shares_and_the_spread_of_a_covariate():
    columns = {"arm": ["a"] * 60 + ["b"] * 30, "x": np.arange(90) % 30, "y": np.arange(90) % 7}
    table = design_of(model_of(columns, "y ~ arm + x"), None).study(30, np.random.default_rng(1))
    assert Counter(table.columns["arm"].texts()) == {"a": 20, "b": 10}
    assert table.columns["x"].numbers.mean() == pytest.approx(14.5, abs=2)


@pytest.mark.parametrize(
    ("formula", "grow", "counts"),
    [
        ("y ~ (1 | pupil) + (1 | school)", None, (10, 20, 3)),
        ("y ~ (1 | school) + (1 | pupil)", "pupil", (4, 20, 3)),
        ("y ~ (1 | school) + (1 | item)", None, (10, 8, 3)),
        ("y ~ (1 | school)", "rows", (4, 8, 3)),
    ],
)
def test_added_groups_bring_the_groups_within_them_and_no_others(formula, grow, counts):
    columns = simulated(model_of(study(), formula), 240, grow=grow)
    assert len(columns["y"]) == 240
    assert tuple(len(set(columns[name])) for name in ("school", "pupil", "item")) == counts


def test_every_added_group_has_an_effect_of_its_own():
    model = model_of({"g": np.arange(40) % 2, "y": np.arange(40)}, "y ~ 1 + (1 | g)")
    columns = simulated(model, 8000, "Intercept=5", "sd(Intercept|g)=2", "sigma=0.1")
    means = np.bincount(columns["g"].astype(int), columns["y"]) / 20
    assert (len(means), means.mean(), means.std()) == pytest.approx((400, 5, 2), abs=0.3)


def test_groups_that_are_kept_get_new_effects_in_every_study():
    assumed = "sd(Intercept|school)=2", "sd(z|school)=0.5", "cor(Intercept,z|school)=0.6"
    drawn = truths(model_of(study(), "y ~ (z | school)"), *assumed, draws=4000).parameters
    covariance = np.cov([drawn[name] for name in ("Intercept|school[0]", "z|school[0]", "z|school[1]")])
    np.testing.assert_allclose(covariance, [[4, 0.6, 0], [0.6, 0.25, 0], [0, 0, 0.25]], rtol=0.1, atol=0.05)


@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "gaussian"), ("grade ~ x", "cumulative")])
def test_an_assumed_slope_leaves_the_outcome_at_the_predictors_mean_alone(formula, family):
    model, sign = model_of(study(), formula, family), 1 if family == "gaussian" else -1
    level = "Intercept" if family == "gaussian" else "threshold[2]"
    before, after = (truths(model, f"x={slope}").parameters for slope in (0, 4))
    assert after["x"] == 4
    assert after[level] + sign * 4 * study()["x"].mean() == pytest.approx(before[level])


def test_an_assumed_intercept_is_the_one_that_is_reported():
    drawn = truths(model_of(study(), "y ~ x"), "Intercept=-2", "x=gamma(9, 3)", draws=4000).parameters
    assert (drawn["Intercept"] == -2).all()
    assert (drawn["x"].mean(), drawn["x"].std()) == pytest.approx((3, 1), abs=0.06)


@pytest.mark.parametrize(
    ("formula", "family", "assumed", "message"),
    [
        ("y ~ s(x, k = 5)", "gaussian", "sds(s(x,k=5))=1", "cannot be set by itself"),
        ("grade ~ x", "cumulative", "threshold[1]=9", "rising order"),
        ("y ~ (z | school)", "gaussian", "cor(Intercept,z|school)=1.5", "below 1"),
    ],
)
def test_impossible_assumptions(formula, family, assumed, message):
    with pytest.raises(UserError, match=message):
        truths(model_of(study(), formula, family), assumed)


def test_a_mediator_is_simulated_before_the_outcome_that_it_predicts():
    model = model_of(study(), *several(("y ~ z", "gaussian"), ("z ~ x", "gaussian")))
    assumed = "y~Intercept=0", "y~z=2", "y~sigma=0.01", "z~Intercept=0", "z~x=10", "z~sigma=1"
    columns = simulated(model, 960, *assumed)
    assert np.std(columns["z"] - 10 * columns["x"]) == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(columns["y"], 2 * columns["z"], atol=0.05)


def test_times_are_censored_at_the_end_of_follow_up_in_the_datasets_own_coding():
    prepared = prepared_of({"t": [1, 2, 3], "died": [1, 0, 1]}, "t | cens(1 - died) ~ 1", "exponential")
    refuse_unsimulable(prepared.model, prepared.dataset, 2.0)
    columns = simulated(prepared.model, 3000, "Intercept=0", follow_up=2.0)
    assert ((columns["t"] == 2) == (columns["died"] == 0)).all()
    assert columns["died"].mean() == pytest.approx(1 - np.exp(-2), abs=0.02)


def test_failures_follow_the_simulated_successes():
    model = model_of({"won": [1, 5], "lost": [9, 15]}, "cbind(won, lost) ~ 1", "binomial")
    columns = simulated(model, 400, "Intercept=1")
    assert set(columns["won"] + columns["lost"]) == {10, 20}
    assert columns["won"].sum() / 6000 == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)


def test_added_series_have_the_assumed_autocorrelation():
    model = model_of(
        {"t": [*range(5)] * 2, "g": [*"aaaaabbbbb"], "y": np.arange(10) % 3}, "y ~ ar(t, gr = g)"
    )
    series = simulated(model, 5000, "Intercept=0", "ar[1]=0.6", "sigma=0.8")["y"].reshape(1000, 5)
    np.testing.assert_allclose(np.cov(series.T)[0], 0.6 ** np.arange(5), atol=0.12)


def test_groups_that_are_tied_by_a_matrix_cannot_be_added():
    model = build("bym2")
    with pytest.raises(UserError, match="cannot be made up"):
        design_of(model, None)
    assert len(simulated(model, 200, grow="rows")[model.outcome.name]) == 200


@pytest.mark.parametrize("follow_up", [2.0, 4.0])
def test_censoring_that_is_told_from_the_time_moves_to_the_end_of_follow_up(follow_up):
    prepared = prepared_of({"t": [1, 2, 3]}, "t | cens(t >= 3) ~ 1", "exponential")
    refuse_unsimulable(prepared.model, prepared.dataset, follow_up)
    times = simulated(prepared.model, 2000, "Intercept=1", follow_up=follow_up)["t"]
    [formula] = as_followed(prepared.spec, prepared.model, follow_up).formulas
    censored = model_of({"t": times}, formula.text, "exponential").rows.observed.censored
    assert censored.mean() == pytest.approx(np.exp(-follow_up / np.e), abs=0.03)


def test_censoring_that_would_be_read_back_wrongly_is_refused():
    prepared = prepared_of({"t": [1, 2, 3], "end": [3, 4, 3]}, "t | cens(t >= end) ~ 1", "exponential")
    with pytest.raises(UserError, match="would not mark just the rows"):
        refuse_unsimulable(prepared.model, prepared.dataset, 2.0)


def test_the_parts_of_a_whole_are_read_back_as_they_were_simulated():
    model = model_of({"a": [1, 5], "b": [9, 15], "c": [2, 4]}, "cbind(a, b, c) ~ 1", "multinomial")
    columns = simulated(model, 40)
    assert set(columns["a"] + columns["b"] + columns["c"]) == {12, 24}


def test_a_lag_of_the_failures_cannot_be_simulated_beforehand():
    columns = {"won": [1, 5, 2, 4], "lost": [9, 15, 3, 7], "day": range(4)}
    prepared = prepared_of(columns, "cbind(won, lost) ~ lag(lost, time = day)", "binomial")
    with pytest.raises(UserError, match="cannot be simulated beforehand"):
        refuse_unsimulable(prepared.model, prepared.dataset, None)
