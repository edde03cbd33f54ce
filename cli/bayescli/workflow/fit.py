"""One spec from its preparation to its output folder."""

import hashlib
import importlib
import json  # to parse, orjson sets aside 12 times the text's size, and crashes if memory runs out
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayescli.analysis.results import Results
from bayescli.errors import UserError
from bayescli.model.fitted import Fitted
from bayescli.outputs.document import results_document
from bayescli.outputs.draws_file import Provenance, draws_file
from bayescli.outputs.json_text import json_bytes, results_bytes
from bayescli.outputs.tables import fitted_csv, quantiles_csv, questions_csv, summary_csv
from bayescli.spec.records import Spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored.cache import (
    DRAWS,
    cache_key,
    fit_folder,
    inputs_of,
    keep_unpublished,
    provenance,
    record_of,
    saved_fits,
    source_hash,
)
from bayescli.workflow.stored.folder import Folder, picture_files

WaitForFits = Callable[[Progress | None], Sequence[Fitted]]
RESULTS, REPORT = "results.json", "report.html"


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
            "h5netcdf", "filelock", "rich.console", "rich.table", *["matplotlib.figure"] * self.plots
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


def output_files(
    results: Results, record: Mapping[str, Any], provenance: Provenance, plots: bool
) -> dict[str, bytes]:
    program = results.fits[0].program
    files = {
        "summary.csv": summary_csv(results),
        "questions.csv": questions_csv(results.answers),
        "quantiles.csv": quantiles_csv(results),
        "model.stan": program.code.encode(),
        "data.json": program.json(),
        DRAWS: draws_file(results.fits, provenance),
    }
    if results.metrics:
        files["fitted.csv"] = fitted_csv(results.fits[0].model, results.metrics)
    document = results_document(results, record)
    if plots:
        files |= _pictures_and_report(results, document)
    return files | {RESULTS: results_bytes(document)}


def _pictures_and_report(results: Results, document: dict[str, Any]) -> dict[str, bytes]:
    from bayescli.outputs.plots.gallery import fit_pictures
    from bayescli.outputs.report import fit_report

    pictures = list(fit_pictures(results))
    files = picture_files(pictures, results.spec.report.image)
    return files | {REPORT: fit_report(results, pictures, document).encode(errors="replace")}
