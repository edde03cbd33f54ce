"""One spec from its preparation to its output folder."""

import hashlib
import importlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from bayescli.model.fitted import Fitted
from bayescli.outputs.json_text import json_bytes
from bayescli.spec.records import Spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.cache import cache_key, fit_folder, saved_fits
from bayescli.workflow.files import RESULTS, output_files
from bayescli.workflow.folder import Folder
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.record import record_of, source_hash


@dataclass(frozen=True)
class FitOptions:
    out: Path
    plots: bool = True
    prior_only: bool = False
    force: bool = False


@dataclass(frozen=True)
class Written:
    """`results` is what results.json holds. `reused` says that nothing was sampled."""

    folder: Path
    results: dict[str, Any]
    reused: bool
    remarks: tuple[str, ...] = ()


def start_fit(spec: Spec, options: FitOptions, pool: Pool) -> Callable[[Progress | None], Written]:
    """Checks the spec and hands its fits to the pool. Gives a function that waits, and writes the folder."""
    began = time.perf_counter()
    folder = fit_folder(options.out, spec, options.prior_only)
    folder.check()
    prepared = prepare(spec, options.prior_only)
    record, key = record_of(prepared), cache_key(prepared)
    facts = {"fit": key, "outputs": _outputs_key(prepared, record, key), "plots": options.plots}
    facts |= {"seed": spec.sampling.seed, "engine": spec.sampling.engine}
    if not options.force and (unchanged := _unchanged(folder, facts)):
        return lambda _: unchanged
    saved = None if options.force else saved_fits(prepared, folder, key)
    sample: Callable[[Progress | None], Sequence[Fitted]]
    sample = (lambda _: saved) if saved else pool.start_fits(prepared.jobs)
    preparing = time.perf_counter() - began

    def finish(progress: Progress | None) -> Written:
        resumed = time.perf_counter()
        imports = threading.Thread(target=_import_writers, args=(options.plots,), daemon=True)
        imports.start()
        try:
            fits = sample(progress)
            seconds = {"prepare": preparing, "fit": 0.0 if saved else time.perf_counter() - resumed}
        finally:
            imports.join()
        if progress:
            progress("Answering and writing", 1)
        files = output_files(analyse(prepared, fits), record, key, options.plots)
        seconds["total"] = preparing + time.perf_counter() - resumed
        files["run.json"] = json_bytes({"seconds": seconds, "reused_fit": bool(saved)})
        remarks = _replacing_recorded(folder, record)
        folder.publish(files, facts)
        return Written(folder.path, orjson.loads(files[RESULTS]), bool(saved), remarks)

    return finish


def _import_writers(plots: bool) -> None:
    """Stan leaves the interpreter free while it samples."""
    for library in ("h5py", "filelock", *["matplotlib.figure"] * plots):
        importlib.import_module(library)


def _outputs_key(prepared: Prepared, record: dict[str, Any], key: str) -> str:
    """Of all that the outputs depend on."""
    dataset = prepared.dataset
    inputs = [key, record, source_hash(), prepared.notes, dataset.table.name, list(dataset.table.columns)]
    return hashlib.sha256(ascii(inputs).encode() + prepared.model.table.source_rows.tobytes()).hexdigest()


def _unchanged(folder: Folder, facts: dict[str, Any]) -> Written | None:
    manifest = folder.manifest()
    same = manifest.facts.get("outputs") == facts["outputs"] and (
        manifest.facts["plots"] or not facts["plots"]
    )
    if not (same and folder.is_owned(manifest)):
        return None
    intact = all(folder.read(name, manifest) is not None for name in manifest.files)
    results = folder.read(RESULTS, manifest)
    return Written(folder.path, orjson.loads(results), reused=True) if intact and results else None


def _replacing_recorded(folder: Folder, record: dict[str, Any]) -> tuple[str, ...]:
    """Where no manifest shows that this very spec wrote the results that are there, a change is pointed out."""
    if folder.is_owned(folder.manifest()):
        return ()
    try:
        recorded = orjson.loads((folder.path / RESULTS).read_bytes())["record"]["spec"]
    except (OSError, ValueError, KeyError, TypeError):
        return ()
    remark = f"{folder.path / RESULTS} was recorded from another spec, or another version of this one."
    return (f"{remark} It has been replaced.",) if recorded != record["spec"] else ()
