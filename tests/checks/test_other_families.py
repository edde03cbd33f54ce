"""The families that are suggested suit the outcome on the scale on which it is modelled."""

import numpy as np
import pytest

from bayescli.analysis.checks.other_families import other_families
from modelling import model_of


@pytest.mark.parametrize(
    ("left", "family", "fault", "skew", "first"),
    [
        ("I(1/y)", "lognormal", "left skew", -0.3, "shifted_lognormal"),
        ("I(1/y)", "lognormal", "right skew", 0.3, "gamma"),
        ("I(1/y)", "gaussian", "left skew", -0.3, "exgaussian"),
        ("y", "lognormal", "right skew", 0.3, "shifted_lognormal"),
        ("y", "gaussian", "right skew", 0.3, "lognormal"),
    ],
)
def test_the_first_suggestion(left, family, fault, skew, first):
    model = model_of({"y": [0.1, 0.4, 0.7, 1.5, 9.5]}, f"{left} ~ 1", family)
    found = list(other_families(model.outcome, model.rows.observed.modelled, fault, skew))
    assert found[0] == first and "hurdle_lognormal" not in found


@pytest.mark.parametrize(("least", "first"), [(1, "negbinomial"), (1000, "lognormal"), (0.5, "lognormal")])
def test_skewed_amounts_are_offered_a_count_family_only_if_they_are_small_whole_numbers(least, first):
    y = least * np.arange(1.0, 21) ** 2
    outcome = model_of({"y": y}, "y ~ 1").outcome
    assert next(other_families(outcome, y, "right skew")) == first
