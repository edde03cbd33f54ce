"""Saved fits, and the hashes of what they came from.

`fit` reuses one that sampling would give again; questions take any that is the spec's.
"""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import bayescli
from bayescli.dataset.loading import fingerprint_of, load_dataset
from bayescli.engines import engine_version
from bayescli.errors import Place, UserError
from bayescli.fitting.identity import fit_key, program_hash, spec_key
from bayescli.model.fitted import Fitted
from bayescli.outputs.draws_file import Provenance, draws_file, read_fits, read_provenance
from bayescli.spec.records import Sampling, Spec
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.specs import with_sampling
from bayescli.workflow.stored.folder import Folder, digest, write_whole

DRAWS, RESULTS = "draws.nc", "results.json"


@dataclass(frozen=True, eq=False)
class Saved:
    prepared: Prepared
    fits: tuple[Fitted, ...]


def fit_folder(out: Path, spec: Spec, prior_only: bool = False) -> Folder:
    name = spec.name if spec.name.strip(".") else spec.path.name
    return Folder(out / (name + "_prior" * prior_only), [spec.path])


def cache_key(prepared: Prepared) -> str:
    """Of the programs, their data, the settings and the versions. It needs no imputing."""
    if prepared.imputes:
        keys = [fit_key(prepared.model, prepared.spec.sampling), spec_key_of(prepared), bayescli.__version__]
    else:
        keys = [fit_key(*job) for job in prepared.jobs]
    return digest(" ".join(keys).encode())


def provenance(prepared: Prepared, key: str) -> Provenance:
    return Provenance(key, spec_key_of(prepared), prepared.completion.cells)


def saved_fits(prepared: Prepared, folder: Folder, key: str) -> tuple[Fitted, ...] | None:
    """Those that sampling would give again. `prepared` takes on their imputations."""
    contents = _contents(folder, published=folder.manifest().facts.get("fit") == key)
    return _read(prepared, contents, lambda stored: stored.key == key)


def keep_unpublished(prepared: Prepared, fits: Sequence[Fitted], folder: Folder, key: str) -> None:
    """For a later command: these were made by `compare`, or a question failed only after sampling."""
    with suppress(UserError):
        write_whole(folder.spare, draws_file(fits, provenance(prepared, key)))


def load_saved(spec: Spec, out: Path, prior_only: bool = False) -> Saved:
    """The fit that `bayescli fit` last saved for this spec, whichever release, seed and engine made it."""
    folder = fit_folder(out, spec, prior_only)
    facts = folder.manifest().facts
    spec = with_sampling(spec, facts.get("seed"), facts.get("engine"))
    dataset = load_dataset(spec.dataset)
    if "fit" in facts and "spec" not in facts:
        from bayescli.workflow.stored.format_1 import open_format_1

        if opened := open_format_1(spec, dataset, folder, prior_only):
            return Saved(*opened)
    prepared = prepare(spec, prior_only, dataset)
    own = spec_key_of(prepared)
    if fits := _read(prepared, _contents(folder), lambda x: x.spec == own or x.key == cache_key(prepared)):
        return Saved(prepared, fits)
    problem = f"the fit in {folder.path} is out of date" if facts else f"{folder.path} holds no saved fit"
    options = " --prior-only" * prior_only + f" --out {out}" * (out != Path("outputs"))
    raise UserError(Place(str(spec.path)), problem, f"Run: bayescli fit {spec.path}{options}")


def _contents(folder: Folder, published: bool = True) -> Iterator[bytes]:
    if published and (content := folder.read(DRAWS, folder.manifest())):
        yield content
    if folder.spare.exists():
        with suppress(OSError):
            yield folder.spare.read_bytes()


def _read(
    prepared: Prepared, contents: Iterator[bytes], suits: Callable[[Provenance], bool]
) -> tuple[Fitted, ...] | None:
    for content in contents:
        with suppress(OSError):
            if (stored := read_provenance(content)) and suits(stored):
                prepared.completion.fill(stored.cells)
                return read_fits(content, prepared.models)
    return None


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
        "data": prepared.fingerprint,
        "newdata": fingerprint_of(prepared.newdata_files) if prepared.newdata_files else None,
        "imputations": None,
        "spec": digest(spec.merged.encode()),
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
    found = []
    for folder, inner, names in os.walk(Path(bayescli.__file__).parent):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        found += [Path(folder, name).stat() for name in sorted(names)]
    return digest(ascii([(each.st_size, each.st_mtime_ns) for each in found]).encode())
