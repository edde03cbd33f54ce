import numpy as np
import pytest

from bayescli.analysis.checks.other_families import other_families
from modelling import model_of


@pytest.mark.parametrize(("least", "first"), [(1, "negbinomial"), (1000, "lognormal"), (0.5, "lognormal")])
def test_skewed_amounts_are_offered_a_count_family_only_if_they_are_small_whole_numbers(least, first):
    y = least * np.arange(1.0, 21) ** 2
    outcome = model_of({"y": y}, "y ~ 1").outcome
    assert next(other_families(outcome, y, "right skew")) == first
