"""Hashes that tell whether two fits would be the same, and whether a fit belongs to a spec."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np

from bayescli.dataset.table import Table
from bayescli.engines import engine_version
from bayescli.model.model import Model
from bayescli.model.program import plain_program
from bayescli.spec.records import Sampling, Spec


def program_hash(model: Model) -> str:
    """Of the plain program's code, without its data."""
    return hashlib.sha256(plain_program(model).code.encode()).hexdigest()


def matrix_hashes(model: Model) -> list[str]:
    """Of the matrices that its terms read."""
    return [groups.matrix_hash for groups in model.groups if groups.matrix_hash]


def fit_key(model: Model, sampling: Sampling) -> str:
    program = plain_program(model)
    described = (program.code, model.names, sampling, engine_version(sampling.engine), *matrix_hashes(model))
    digest = hashlib.sha256(ascii(described).encode())
    for name, value in program.data.items():
        digest.update(ascii((name, np.shape(value))).encode())
        digest.update(np.ascontiguousarray(value, dtype="<f8").data)
    return digest.hexdigest()


def spec_key(
    spec: Spec, model: Model, tables: Sequence[Table], columns: Iterable[str], imputations: int
) -> str:
    """Of what the user said and of the data. Stored fits hold it, so no release may change it.

    It leaves out all that bayescli chooses: default priors, the Stan program and the versions.
    """
    names = sorted(set(columns))
    said = {
        "formulas": [formula.text.split() for formula in spec.formulas],
        "family": [name for each in model.outcomes for name in (each.family.name, each.family.link.name)],
        "priors": sorted(
            [p.key.text, "".join(p.prior.text.split()), repr((p.lower, p.upper))] for p in spec.priors
        ),
        "contrasts": {name.text: contrast for name, contrast in spec.dataset.contrasts.items()},
        "sampling": {name: value for name, value in asdict(spec.sampling).items() if value is not None},
        "prior_only": model.prior_only,
        "imputations": imputations,
    }
    if spec.rescor is not None:
        said["rescor"] = spec.rescor
    if matrices := matrix_hashes(model):
        said["matrices"] = matrices
    digest = hashlib.sha256(json.dumps(said, sort_keys=True).encode())
    for table in tables:
        for name in names:
            value = table.columns[name]
            digest.update(json.dumps([name, value.kind, value.levels, value.coding, len(table)]).encode())
            digest.update(value.canonical_bytes())
    return digest.hexdigest()
