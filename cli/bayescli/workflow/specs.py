"""Specs as the command line names them. Nothing heavy is imported, so a mistake is reported at once."""

import os.path
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bayescli.errors import NOWHERE, Place, UserError
from bayescli.spec.document import read_document
from bayescli.spec.reader import read_spec
from bayescli.spec.records import EngineName, Spec
from bayescli.spec.scalars import FILE_PATH
from bayescli.spec.tree import is_null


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


def mere_bases(failed: Sequence[Path], read: Sequence[Path]) -> list[Path]:
    """The `failed` specs that have no data or no model, and are extended by one that was `read`."""
    extended = {os.path.realpath(base) for path in read if failed for base, _ in _lineage(path)}
    return [path for path in failed if os.path.realpath(path) in extended and not _is_whole(path)]


def _is_whole(path: Path) -> bool:
    keys = {key for _, own in _lineage(path) for key in own}
    return "dataset" in keys and bool(keys & {"formula", "outcomes"})


def _lineage(path: Path) -> Iterator[tuple[Path, list[str]]]:
    """A spec and those above it, each with its keys. The chain is known to end."""
    entries = read_document(path, NOWHERE).entries
    stated = {key: entry.value for key, entry in entries.items() if not is_null(entry.value)}
    yield path, list(stated)
    if "extends" in stated:
        yield from _lineage(FILE_PATH.read(stated["extends"]))
