"""cs(), disc and thres(): their probabilities by the definitions, their priors, and what is refused."""

import numpy as np
import pytest
from scipy import special

from bayescli.errors import UserError
from bayescli.fitting.tuning.tuner import tune
from components.examples.ordinal import ITEMS, columns
from modelling import model_of, study

DATA = study() | columns(study())
SPANS = {0: (1, 4), 1: (2, 4), 2: (1, 3)}


def by_definition(family, distances):
    below = special.expit(distances)
    if family == "cumulative":
        return np.diff([0, *below, 1])
    if family == "acat":
        return special.softmax(np.cumsum([0, *-distances]))
    return np.array([*below, 1]) * np.cumprod([1, *(1 - below)])


@pytest.mark.parametrize("family", ["cumulative", "sratio", "cratio", "acat"])
def test_probabilities_follow_from_the_named_parameters(family):
    specific = family != "cumulative"
    model = model_of(DATA, [f"{ITEMS} ~ z{' + cs(x * won)' * specific}", "disc ~ w"], family)
    blocks = {**model.start, "b": np.random.default_rng(1).normal(0, 0.3, model.start["b"].shape)}
    named = dict(zip(model.names, np.vstack([blocks[key] for key in model.layout])[:, 0], strict=True))
    truth = np.zeros((4, len(DATA["x"])))
    for row, (x, z, w, won, item) in enumerate(
        zip(*map(DATA.get, ["x", "z", "w", "won", "item"]), strict=True)
    ):
        steps = range(*SPANS[item])
        gaps = np.array([named[f"threshold[{item},{k}]"] for k in steps]) - named["z"] * z
        for name, value in {"x": x, "won": won, "x:won": x * won}.items() if specific else ():
            gaps -= value * np.array([named[f"cs({name})[{k}]"] for k in steps])
        disc = np.exp(named["disc~Intercept"] + named["disc~w"] * w)
        truth[steps.start - 1 : steps.stop, row] = by_definition(family, disc * gaps)
    found = model.outcome.mean(model.rows.observed, model.values_on(model.rows, blocks))[0]
    np.testing.assert_allclose(found, truth, atol=1e-12)
    np.testing.assert_allclose(
        model.log_likelihood(model.rows, blocks)[0], np.log(truth[DATA["answer"] - 1, range(len(truth.T))])
    )


def test_an_item_keeps_a_skipped_category_and_may_be_given_all():
    data = DATA | {"answer": np.where((DATA["item"] == 0) & (DATA["answer"] == 2), 1, DATA["answer"])}
    model = model_of(data, f"{ITEMS} ~ x", "cumulative")
    assert len(model.layout["threshold"].names) == 3 + 2 + 2
    assert "1 (2 to 4)" in model.outcome.notes(model.rows.observed)[0]
    assert (
        len(model_of(data, "answer | thres(3, gr = item) ~ x", "cumulative").layout["threshold"].names) == 9
    )


def test_priors_of_specific_effects_go_from_the_narrowest_key():
    priors = {"slopes": "normal(0, 1)", "cs": "normal(0, 2)", "cs(arm)": "normal(0, 3)"}
    model = model_of(DATA, "grade ~ z + cs(x + arm)", "sratio", priors | {"cs(arm[b])[2]": "normal(0, 4)"})
    scales = {name: prior.arguments[-1] for name, prior in zip(model.names, model.priors, strict=True)}
    assert [scales[name] for name in ("z", "cs(x)[3]", "cs(arm[c])[2]", "cs(arm[b])[2]")] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("first", "disc", "priors", "fixed"),
    [
        ("grade ~ x", "arm", None, {"disc~Intercept": 0}),
        ("grade ~ x + (1 | school)", "0 + arm", None, {"disc~arm[a]": 0}),
        ("grade ~ x", "0 + z", None, {}),
        ("grade ~ x", "arm", {"disc~Intercept": "normal(0, 1)"}, {}),
        ("grade ~ x", "arm", {"x": "constant(1)"}, {"x": 1}),
        (f"{ITEMS} ~ (1 | school) + (1 | pupil)", "0 + factor(item)", None, {"sd(Intercept|pupil)": 1}),
        (f"{ITEMS} ~ (1 | pupil)", "(1 | item)", {"sd(|pupil)": "exponential(1)"}, {"disc~Intercept": 0}),
    ],
)
def test_one_parameter_gives_the_latent_scale_its_unit(first, disc, priors, fixed):
    lines = model_of(DATA, [first, f"disc ~ {disc}"], "cumulative", priors).prior_lines
    constants = {line.parameter: line.prior for line in lines if line.prior.startswith("constant")}
    assert constants == {name: f"constant({value})" for name, value in fixed.items()}


def test_the_mode_does_not_take_one_item_for_a_perfect_measure():
    rng, truth = np.random.default_rng(1), np.array([2.5, 2.5, 1.5, 1, 0.7])
    person, item = np.divmod(np.arange(1500), 5)
    latent = rng.normal(size=300)[person] + rng.logistic(size=1500) / truth[item]
    data = {"person": person, "item": item, "answer": np.searchsorted([-1.2, -0.4, 0.4, 1.2], latent)}
    model = model_of(data, [f"{ITEMS} ~ (1 | person)", "disc ~ 0 + factor(item)"], "cumulative")
    np.testing.assert_allclose(tune(model, rng).point["b"][:, 0], np.log(truth), atol=0.5)


@pytest.mark.parametrize(
    ("formula", "family", "problem"),
    [
        ("grade ~ cs(x)", "cumulative", "negative probability"),
        ("grade ~ x + cs(x)", "sratio", "cannot be told apart"),
        ("grade ~ z:cs(x)", "sratio", "whole term"),
        ("y ~ cs(x)", "gaussian", "sratio, cratio or acat"),
        ("grade ~ cs((1 | school))", "acat", "cannot differ between thresholds"),
        (["grade ~ cs(x)", "cs1 ~ z"], "acat", "not a parameter"),
        (f"{ITEMS} ~ x + factor(item)", "cumulative", "already places each item"),
        (f"{ITEMS} ~ (1 | item)", "cumulative", "already places each item"),
        ("grade | thres(gr = grade) ~ x", "cumulative", "leaves no threshold"),
        ("grade | thres(3) ~ x", "cumulative", "names no items"),
        ("grade | thres(7, gr = item) ~ x", "cumulative", "not a number of thresholds"),
        ("grade | thres(2, gr = item) ~ x", "cumulative", "not among its item's categories"),
        (f"{ITEMS} ~ x", "categorical", "does not go with"),
    ],
)
def test_refusals(formula, family, problem):
    with pytest.raises(UserError) as caught:
        model_of(DATA, formula, family)
    assert problem in caught.value.problem + caught.value.remedy
