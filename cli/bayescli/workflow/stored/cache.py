"""Saved fits, and the hashes of what they came from.

`fit` reuses one that sampling would give again; questions take any that is the spec's.
"""

import json
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import bayescli
from bayescli.dataset.loading import fingerprint_of, load_dataset
from bayescli.engines import engine_version
from bayescli.errors import Place, UserError
from bayescli.fitting.identity import fit_key, program_hash, spec_key
from bayescli.immutable import immutable
from bayescli.model.fitted import Fitted
from bayescli.spec.records import Sampling, Spec
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.specs import with_sampling
from bayescli.workflow.stored.folder import Content, Folder, digest, write_whole
from bayescli.workflow.stored.model_file import DRAWS, reading, write_fit
from bayescli.workflow.stored.saved import Saved

RESULTS = "results.json"
# These hold rows, and so lie beside draws.nc, which has their hashes.
STAN_DATA, IMPUTED = "data.json", "imputed.json"


@immutable(eq=False)
class Found:
    """Saved fits, and the hashes of the files that belong beside them in their `folder`."""

    fits: tuple[Fitted, ...]
    folder: Path
    beside: Mapping[str, str]

    def stan_data(self) -> bytes | None:
        """Empty if the sampler had none, and None if it has been lost."""
        return _intact(self.folder, STAN_DATA, self.beside) if STAN_DATA in self.beside else b""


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


def fit_files(saved: Saved, key: str, stan_data: bytes | None = None) -> dict[str, Content]:
    """draws.nc and the files beside it. A fit that was read back must be given its `stan_data`."""
    prepared, program = saved.prepared, saved.fits[0].program
    cells = [{name: own.tolist() for name, own in each.items()} for each in prepared.completion.cells]
    files = {
        STAN_DATA: program.json() if program.data else stan_data,
        IMPUTED: json.dumps(cells).encode() if cells else None,
    }
    beside = {name: content for name, content in files.items() if content}
    hashes = {name: digest(content) for name, content in beside.items()}
    origin = {"key": key, "spec": spec_key_of(prepared), "beside": hashes}
    return {**beside, DRAWS: partial(write_fit, saved, origin)}


def find_saved(prepared: Prepared, folder: Folder, key: str) -> Found | None:
    """Those that sampling would give again. `prepared` takes on their imputations."""
    folders = _folders(folder, published=folder.manifest().facts.get("fit") == key)
    return _read(prepared, folders, lambda origin: origin.get("key") == key)


def saved_fits(prepared: Prepared, folder: Folder, key: str) -> tuple[Fitted, ...] | None:
    found = find_saved(prepared, folder, key)
    return found.fits if found else None


def keep_unpublished(prepared: Prepared, fits: Sequence[Fitted], folder: Folder, key: str) -> None:
    """For a later command: these were made by `compare`, or a question failed only after sampling."""
    folder.clear_spare()
    with suppress(UserError):
        for name, content in fit_files(Saved.of(prepared, fits), key).items():
            write_whole(folder.spare / name, content)


def load_saved(spec: Spec, out: Path, prior_only: bool = False) -> Saved:
    """The fit that `bayescli fit` last saved for this spec, whichever release, seed and engine made it."""
    folder = fit_folder(out, spec, prior_only)
    facts = folder.manifest().facts
    spec = with_sampling(spec, facts.get("seed"), facts.get("engine"))
    dataset = load_dataset(spec.dataset)
    if "fit" in facts and "spec" not in facts:
        from bayescli.workflow.stored.format_1 import open_format_1

        if opened := open_format_1(spec, dataset, folder, prior_only):
            return Saved.of(*opened)
    return saved_in(folder, prepare(spec, prior_only, dataset), out)


def saved_in(folder: Folder, prepared: Prepared, out: Path, fit_options: Sequence[str] = ()) -> Saved:
    """`out` and `fit_options` are for the command that would make the fit, if it is not there."""
    own = spec_key_of(prepared)

    def suits(origin: Mapping[str, Any]) -> bool:
        return origin.get("spec") == own or origin.get("key") == cache_key(prepared)

    if found := _read(prepared, _folders(folder), suits):
        return Saved.of(prepared, found.fits)
    path, facts = prepared.spec.path, folder.manifest().facts
    problem = f"the fit in {folder.path} is out of date" if facts else f"{folder.path} holds no saved fit"
    options = [*fit_options, *["--prior-only"] * prepared.model.prior_only]
    options += [f"--out {out}"] * (out != Path("outputs"))
    raise UserError(Place(str(path)), problem, " ".join([f"Run: bayescli fit {path}", *options]))


def _folders(folder: Folder, published: bool = True) -> Iterator[Path]:
    if published and folder.holds(DRAWS, folder.manifest()):
        yield folder.path
    if (folder.spare / DRAWS).exists():
        yield folder.spare


def _read(
    prepared: Prepared, folders: Iterator[Path], suits: Callable[[Mapping[str, Any]], bool]
) -> Found | None:
    for folder in folders:
        with suppress(UserError), reading(folder / DRAWS) as file:
            beside = file.origin.get("beside", {})
            cells = _intact(folder, IMPUTED, beside) if IMPUTED in beside else b"[]"
            if suits(file.origin) and cells:
                filled = [{name: np.array(own) for name, own in each.items()} for each in json.loads(cells)]
                prepared.completion.fill(filled)
                return Found(file.fits_of(prepared.models), folder, beside)
    return None


def _intact(folder: Path, name: str, hashes: Mapping[str, str]) -> bytes | None:
    with suppress(OSError):
        if digest(content := (folder / name).read_bytes()) == hashes[name]:
            return content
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
