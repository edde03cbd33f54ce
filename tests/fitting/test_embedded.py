import tracemalloc

import numpy as np
import pytest

from bayescli.engine_records import Program
from bayescli.engines.embedded import Embedded

CODE = "data { int N; vector[N] y; } parameters { real mu; } model { y ~ normal(mu, 1); }"


def test_stanli_gets_the_data_and_keeps_no_text_of_it():
    """This fails if stanli comes to copy the text that it is given, or to read it other than by `encode`."""
    y = np.random.default_rng(1).normal(size=50_000)
    program = Program(CODE, {"N": len(y), "y": y}, {})
    tracemalloc.start()
    try:
        built = Embedded(program)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert built.density(np.array([1.0]))[1] == pytest.approx([(y - 1).sum()])
    assert kept < len(program.json()) / 4
