"""Nonlinear formulas with many effects, which short chains search in place of climbs."""

import numpy as np
import pytest

from bayescli.fitting.modes.pilot_chains import pilot_draws, suits_pilot_chains
from bayescli.fitting.tuning.tuner import tune
from bayescli.model.program import observation_model
from modelling import model_of


def answers(mean):
    """80 people answer 12 items, whose discriminations are about 1.5."""
    rng = np.random.default_rng(2)
    person, item = np.indices((80, 12)).reshape(2, -1)
    eta = rng.normal(size=80)[person] + rng.normal(size=12)[item]
    y = 1.5 * np.exp(0.2 * rng.normal(size=12))[item] * eta + rng.logistic(size=len(eta)) > 0
    formulas = [f"y ~ {mean}", "eta ~ 1 + (1 | item) + (1 | person)", "a ~ 1 + (1 | item)"]
    priors = {"eta": "normal(0, 2)", "a": "normal(0, 1)", "a~sd": "normal(0, 0.3)"}
    priors["eta~sd(|person)"] = "constant(1)"
    return model_of({"y": 1 * y, "person": person, "item": item}, formulas, "bernoulli", priors)


def test_a_discrimination_does_not_mislead_the_tuning():
    """The density's own peak has a huge discrimination and tiny effects."""
    tuned = tune(answers("exp(a) * eta"), np.random.default_rng(1))
    assert tuned.guided
    assert tuned.point["b"][1, 0] == pytest.approx(np.log(1.5), abs=0.4)
    assert 0.5 < tuned.point["r_2"].std() < 1


def test_mirror_images_are_left_to_the_full_search():
    model = answers("a * eta")
    assert suits_pilot_chains(model)
    assert not pilot_draws(model, observation_model(model), model.start, np.random.default_rng(1), 1)


def test_a_formula_that_turns_back_is_left_to_the_full_search():
    assert not suits_pilot_chains(answers("exp(a) * sin(eta)"))
