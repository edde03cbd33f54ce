"""Hashes that tell whether two fits would be the same."""

import hashlib

import numpy as np

from bayescli.engines.choice import engine_version
from bayescli.model.model import Model
from bayescli.spec.records import Sampling
from bayescli.stan.program import plain_program


def program_hash(model: Model) -> str:
    """Of the plain program's code, without its data."""
    return hashlib.sha256(plain_program(model).code.encode()).hexdigest()


def fit_key(model: Model, sampling: Sampling) -> str:
    program = plain_program(model)
    described = (program.code, model.blocks, sampling, engine_version(sampling.engine))
    digest = hashlib.sha256(ascii(described).encode())
    for name, value in program.data.items():
        digest.update(ascii((name, np.shape(value))).encode())
        digest.update(np.ascontiguousarray(value, dtype="<f8").data)
    return digest.hexdigest()
