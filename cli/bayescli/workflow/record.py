"""What a result came from: hashes of the inputs, the settings and the versions."""

import hashlib
import os
import platform
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import bayescli
from bayescli.dataset.loading import fingerprint_of
from bayescli.engines.choice import engine_version
from bayescli.fitting.identity import program_hash, spec_key
from bayescli.spec.records import Sampling
from bayescli.workflow.prepare import Prepared


def record_of(prepared: Prepared) -> dict[str, Any]:
    """Holds no path and no time, so that the same inputs give the same bytes."""
    record = inputs_of(prepared)
    if prepared.imputes:
        record["imputations"] = fingerprint_of([model.table for model in prepared.models])
        record["imputed_from"] = spec_key_of(prepared, with_sampling=False)
    return record


def inputs_of(prepared: Prepared) -> dict[str, Any]:
    """The record as far as it is known without imputing."""
    spec = prepared.spec
    return {
        "data": prepared.dataset.fingerprint,
        "newdata": fingerprint_of(prepared.newdata_files) if prepared.newdata_files else None,
        "imputations": None,
        "spec": hashlib.sha256(spec.merged.encode()).hexdigest(),
        "program": program_hash(prepared.model),
        **asdict(spec.sampling),
        "versions": {
            "bayescli": bayescli.__version__,
            "engine": engine_version(spec.sampling.engine),
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
    }


def spec_key_of(prepared: Prepared, with_sampling: bool = True) -> str:
    spec = prepared.spec if with_sampling else replace(prepared.spec, sampling=Sampling())
    completion, model = prepared.completion, prepared.model
    if gaps := completion.gaps:
        names = [*model.columns, *gaps.predictors, *gaps.auxiliary, *(n for g in gaps.groupings for n in g)]
        return spec_key(spec, model, [gaps.table, model.table], names, completion.count)
    return spec_key(spec, model, [each.table for each in prepared.models], model.columns, 0)


@cache
def source_hash() -> str:
    """Of the sizes and dates of this package's files: two installs can differ under one version number."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(Path(bayescli.__file__).parent):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for status in (Path(folder, name).stat() for name in sorted(names)):
            digest.update(f"{status.st_size} {status.st_mtime_ns},".encode())
    return digest.hexdigest()
