"""One spec from its preparation to its output folder."""

import hashlib
import importlib
import json  # to parse, orjson sets aside 12 times the text's size, and crashes if memory runs out
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayescli.errors import UserError
from bayescli.model.fitted import Fitted
from bayescli.outputs.json_text import json_bytes
from bayescli.spec.records import Spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.cache import cache_key, fit_folder, keep_unpublished, provenance, saved_fits
from bayescli.workflow.files import REPORT, RESULTS, output_files
from bayescli.workflow.folder import Folder
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.record import inputs_of, record_of, source_hash

WaitForFits = Callable[[Progress | None], Sequence[Fitted]]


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
    job = _Job(prepared, folder, cache_key(prepared), options.plots)
    if not options.force and (unchanged := job.unchanged()):
        return lambda _: unchanged
    saved = None if options.force else saved_fits(prepared, folder, job.key)
    sample = (lambda _: saved) if saved else prepared.start_fits(pool)
    return partial(job.finish, sample, bool(saved), time.perf_counter() - began)


@dataclass(frozen=True, eq=False)
class _Job:
    prepared: Prepared
    folder: Folder
    key: str
    plots: bool

    def unchanged(self) -> Written | None:
        folder, manifest = self.folder, self.folder.manifest()
        same = manifest.facts.get("outputs") == self._outputs_key() and folder.is_owned(manifest)
        if not same or (self.plots and REPORT not in manifest.files):
            return None
        intact = all(folder.read(name, manifest) is not None for name in manifest.files)
        results = folder.read(RESULTS, manifest)
        return Written(folder.path, json.loads(results), reused=True) if intact and results else None

    def finish(
        self, sample: WaitForFits, reused: bool, preparing: float, progress: Progress | None
    ) -> Written:
        resumed = time.perf_counter()
        with _importing(
            "h5py", "filelock", "rich.console", "rich.table", *["matplotlib.figure"] * self.plots
        ):
            fits = sample(progress)
            seconds = {"prepare": preparing, "fit": 0.0 if reused else time.perf_counter() - resumed}
        if progress:
            progress("Answering and writing", 1)
        try:
            record, origin = record_of(self.prepared), provenance(self.prepared, self.key)
            files = output_files(analyse(self.prepared, fits), record, origin, self.plots)
            seconds["total"] = preparing + time.perf_counter() - resumed
            files["run.json"] = json_bytes({"seconds": seconds, "reused_fit": reused})
            remarks, sampling = _replacing_recorded(self.folder, record), self.prepared.spec.sampling
            facts = {"fit": self.key, "spec": origin.spec, "outputs": self._outputs_key()}
            self.folder.publish(files, facts | {"seed": sampling.seed, "engine": sampling.engine})
        except UserError:
            keep_unpublished(self.prepared, fits, self.folder, self.key)
            raise
        if REPORT not in files and (report := self.folder.path / REPORT).exists():
            remarks += (f"{report} is not from this run. It was edited or put there, so it has been left.",)
        return Written(self.folder.path, json.loads(files[RESULTS]), reused, remarks)

    def _outputs_key(self) -> str:
        """Of all that the outputs depend on."""
        prepared, table = self.prepared, self.prepared.model.table
        inputs = [
            self.key,
            inputs_of(prepared),
            source_hash(),
            prepared.notes,
            table.name,
            list(table.columns),
        ]
        return hashlib.sha256(ascii(inputs).encode() + table.source_rows.tobytes()).hexdigest()


@contextmanager
def _importing(*libraries: str) -> Iterator[None]:
    """Meanwhile: Stan leaves the interpreter free while it samples."""

    def load() -> None:
        with suppress(Exception):  # reported when the main thread meets it
            for library in libraries:
                importlib.import_module(library)

    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _replacing_recorded(folder: Folder, record: dict[str, Any]) -> tuple[str, ...]:
    """Points out a change of spec, unless the manifest shows that this very file wrote the results."""
    if folder.is_owned(folder.manifest()):
        return ()
    try:
        recorded = json.loads((folder.path / RESULTS).read_bytes())["record"]["spec"]
    except (OSError, ValueError, KeyError, TypeError):
        return ()
    remark = f"{folder.path / RESULTS} was recorded from another spec, or another version of this one."
    return (f"{remark} It has been replaced.",) if recorded != record["spec"] else ()
