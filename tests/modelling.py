"""Models built straight from columns, and one table with something for every kind of term."""

import json
import tempfile
from pathlib import Path

import numpy as np

from bayescli.spec.reader import read_spec
from bayescli.workflow.prepare import prepare


def model_of(columns, formula, family="gaussian", priors=None, keys=None, **dataset):
    return prepared_of(columns, formula, family, priors, keys, **dataset).model


def prepared_of(columns, formula, family="gaussian", priors=None, keys=None, **dataset):
    """`keys` are any others of the spec."""
    rows = {name: [None if x != x else x for x in np.asarray(v).tolist()] for name, v in columns.items()}
    spec = {"dataset": {"rows": rows, **dataset}, "formula": formula, "family": family, **(keys or {})}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.yaml")
        path.write_text(json.dumps(spec | ({"priors": priors} if priors else {})))
        return prepare(read_spec(path))


def study(rows=96):
    rng = np.random.default_rng(7)
    x, z, place = rng.normal(3, 1, rows), rng.normal(size=rows), np.arange(rows)
    school, pupil = place % 4, place % 8
    signal = 0.5 * x + rng.normal(size=4)[school] + rng.normal(size=8)[pupil] / 2
    y = signal + rng.normal(size=rows)
    return {
        "x": x,
        "z": z,
        "dose": rng.integers(4, size=rows),
        "arm": rng.choice(["a", "b", "c"], rows),
        "school": school,
        "pupil": pupil,
        "item": rng.integers(3, size=rows),
        "w": rng.uniform(0.5, 2, rows),
        "y": y,
        "won": 1 * (y > y.mean()),
        "count": rng.poisson(np.exp(signal / 2)),
        "grade": 1 + np.searchsorted(np.quantile(y, [0.3, 0.6, 0.8]), y),
    }
