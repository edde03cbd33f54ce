"""To accept a deliberate change, delete the snapshot and run this twice."""

from pathlib import Path

import numpy as np
import pytest

from bayescli.fitting.tuning.tuner import tune
from bayescli.model.program import plain_program
from components.examples import build


@pytest.mark.parametrize(
    ("name", "kind"),
    [("interactions", "plain"), ("ordinal", "plain"), ("nonlinear", "plain"), ("slopes", "tuned")],
)
def test_a_program_reads_as_it_did(name, kind):
    model = build(name)
    program = plain_program(model) if kind == "plain" else tune(model, np.random.default_rng(1)).built.program
    path = Path(__file__).parent / "snapshots" / f"{name}_{kind}.stan"
    if not path.exists():
        path.write_text(program.code)
        pytest.fail(f"wrote {path.name}: read it, then commit it")
    assert program.code == path.read_text()
