import json
from pathlib import Path

import numpy as np
import pytest

from modelling import model_of

FROM_R = json.loads(Path(__file__).with_name("model_matrices.json").read_text())


@pytest.mark.parametrize("case", FROM_R["cases"], ids=lambda case: case["terms"] + case.get("contrast", ""))
def test_columns_are_those_of_model_matrix(case):
    contrasts = {"contrasts": {"a": case["contrast"]}} if "contrast" in case else {}
    model = model_of(FROM_R["data"], f"y ~ {case['terms']}", **contrasts)
    np.testing.assert_allclose(model.rows.designs["mu"][model.coefficients].values, case["matrix"], atol=1e-7)


@pytest.mark.parametrize(
    "term", ["poly(x, 2)", "ns(x, df = 3)", "bs(x, df = 4)", "scale(x):a", "s(x, k = 5)"]
)
def test_a_term_is_replayed_and_not_learned_again(term):
    model, some = model_of(FROM_R["data"], f"y ~ {term}"), [2, 5]
    replayed = model.on(model.table.take(some).without_empty_levels()).rows.designs["mu"]
    np.testing.assert_allclose(replayed.arrays(), model.rows.designs["mu"].take(some).arrays(), atol=1e-12)
