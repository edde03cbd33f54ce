"""Curves beside terms that already hold their straight part."""

import numpy as np
import pytest

from modelling import model_of, study


@pytest.mark.parametrize(
    ("terms", "straight"),
    [
        ("x + s(x)", "x"),
        ("arm + s(x) + s(x, by = arm)", "arm * x"),
        ("arm + s(x, by = arm) + s(x)", "arm * x"),
        ("arm * x + s(x, by = arm)", "arm * x"),
        ("arm + x + s(x, by = arm)", "arm * x"),
        ("z * x + s(x, by = z)", "z * x"),
        ("x:z + s(x, by = z)", "z + x:z"),
    ],
)
def test_the_unpenalised_columns_span_each_line_once(terms, straight):
    curved, plain = (
        next(iter(model_of(study(), f"y ~ {each}").rows.designs["mu"].values())).values
        for each in (terms, straight)
    )
    assert curved.shape == plain.shape
    assert np.linalg.matrix_rank(np.hstack([curved, plain])) == plain.shape[1]
