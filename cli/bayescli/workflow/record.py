"""What a result came from: hashes of the inputs, the settings and the versions."""

import hashlib
import os
import platform
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import bayescli
from bayescli.dataset.loading import fingerprint_of
from bayescli.engines.choice import engine_version
from bayescli.fitting.identity import program_hash
from bayescli.workflow.prepare import Prepared


def record_of(prepared: Prepared) -> dict[str, Any]:
    """Holds no path and no time, so that the same inputs give the same bytes."""
    spec, tables = prepared.spec, [model.table for model in prepared.models]
    return {
        "data": prepared.dataset.fingerprint,
        "newdata": fingerprint_of(prepared.newdata_files) if prepared.newdata_files else None,
        "imputations": fingerprint_of(tables) if prepared.imputes else None,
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


@cache
def source_hash() -> str:
    """Of the sizes and dates of this package's files: two installs can differ under one version number."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(Path(bayescli.__file__).parent):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for status in (Path(folder, name).stat() for name in sorted(names)):
            digest.update(f"{status.st_size} {status.st_mtime_ns},".encode())
    return digest.hexdigest()
