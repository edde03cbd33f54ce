"""Specs as the command line names them. Nothing heavy is imported, so a mistake is reported at once."""

import os.path
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayescli.errors import Place, UserError
from bayescli.spec.reader import read_spec
from bayescli.spec.records import EngineName, Spec


def load_spec(path: Path, seed: int | None = None, engine: EngineName | None = None) -> Spec:
    return with_sampling(read_spec(path), seed, engine)


def with_sampling(spec: Spec, seed: int | None, engine: EngineName | None) -> Spec:
    own = spec.sampling
    sampling = replace(own, seed=own.seed if seed is None else seed, engine=engine or own.engine)
    return replace(spec, sampling=sampling)


def distinct_specs(paths: Sequence[Path]) -> list[Path]:
    """Each file once. Two files of one name are refused, as they would share an output folder."""
    by_name: dict[str, Path] = {}
    for path in paths:
        first = by_name.setdefault(path.stem.casefold(), path)
        if os.path.realpath(first) != os.path.realpath(path):
            remedy = "Rename one, or run them apart, each with its own --out."
            raise UserError(Place(str(path)), f"this spec and {first} would share an output folder", remedy)
    return list(by_name.values())
