"""One spec from its preparation to its output folder."""

import importlib
import json  # to parse, orjson sets aside 12 times the text's size, and crashes if memory runs out
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bayescli.analysis.results import Results
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.outputs.answer_tables import answers_files
from bayescli.outputs.document import results_document
from bayescli.outputs.json_text import json_bytes, results_bytes
from bayescli.outputs.results_table import results_files
from bayescli.outputs.tables import fitted_csv, quantiles_csv, questions_csv, summary_csv
from bayescli.progress import report
from bayescli.spec.records import Spec
from bayescli.workflow.analyse import analyse
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored import cache
from bayescli.workflow.stored.cache import RESULTS
from bayescli.workflow.stored.folder import Folder, digest, picture_files
from bayescli.workflow.stored.saved import Saved

_REPORT = "report.html"
_NEEDED_AFTER_SAMPLING = ("h5py", "filelock")


@immutable
class Written:
    """`results` is what results.json holds. `reused` says that nothing was sampled."""

    folder: Path
    results: dict[str, Any]
    reused: bool
    remarks: tuple[str, ...] = ()


def start_fit(
    spec: Spec, pool: Pool, out: Path, plots: bool = True, prior_only: bool = False, force: bool = False
) -> Callable[[], Written]:
    """Checks the spec and hands its fits to the pool. Gives a function that waits, and writes the folder."""
    began = time.perf_counter()
    folder = cache.fit_folder(out, spec, prior_only)
    folder.check()
    return start_prepared(prepare(spec, prior_only), folder, pool, plots, force, began)


def start_prepared(
    prepared: Prepared, folder: Folder, pool: Pool, plots: bool, force: bool, began: float
) -> Callable[[], Written]:
    """`began` is when its preparation did, by `time.perf_counter`."""
    spec = prepared.spec
    key = cache.cache_key(prepared)
    if not force and (unchanged := _unchanged(prepared, folder, key, plots)):
        return lambda: unchanged
    found = None if force else cache.find_saved(prepared, folder, key)
    stan_data = found.stan_data() if found else None
    saved = found.fits if found and stan_data is not None else None
    sample = (lambda: saved) if saved else prepared.start_fits(pool)
    preparing = time.perf_counter() - began

    def finish() -> Written:
        resumed = time.perf_counter()
        with _importing(*_NEEDED_AFTER_SAMPLING, *["matplotlib.figure"] * plots):
            fits = sample()
            seconds = {"prepare": preparing, "fit": 0.0 if saved else time.perf_counter() - resumed}
        report("Answering and writing", 1)
        try:
            record = cache.record_of(prepared)
            files = _output_files(analyse(prepared, fits), record, plots)
            of_fit = cache.fit_files(Saved.of(prepared, fits), key, stan_data)
            seconds["total"] = preparing + time.perf_counter() - resumed
            files["run.json"] = json_bytes({"seconds": seconds, "reused_fit": bool(saved)})
            remarks = _replacing_recorded(folder, record)
            facts: dict[str, Any] = {
                "fit": key,
                "spec": cache.spec_key_of(prepared),
                "outputs": _outputs_key(prepared, key),
            }
            facts |= {"seed": spec.sampling.seed, "engine": spec.sampling.engine}
            folder.publish({**files, **of_fit}, facts)
        except UserError:
            if not saved:
                cache.keep_unpublished(prepared, fits, folder, key)
            raise
        if _REPORT not in files and (page := folder.path / _REPORT).exists():
            remarks += (f"{page} is not from this run. It was edited or put there, so it has been left.",)
        return Written(folder.path, json.loads(files[RESULTS]), bool(saved), remarks)

    return finish


def _unchanged(prepared: Prepared, folder: Folder, key: str, plots: bool) -> Written | None:
    manifest = folder.manifest()
    same = manifest.facts.get("outputs") == _outputs_key(prepared, key) and folder.is_owned(manifest)
    if not same or (plots and _REPORT not in manifest.files):
        return None
    intact = all(folder.holds(name, manifest) for name in manifest.files)
    results = folder.read(RESULTS, manifest)
    return Written(folder.path, json.loads(results), reused=True) if intact and results else None


def _outputs_key(prepared: Prepared, key: str) -> str:
    """Of all that the outputs depend on."""
    table = prepared.model.table
    inputs = [key, cache.inputs_of(prepared), cache.source_hash(), prepared.notes, table.name, *table.columns]
    return digest(ascii(inputs).encode() + table.source_rows.tobytes())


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


def _output_files(results: Results, record: Mapping[str, Any], plots: bool) -> dict[str, bytes]:
    files = {
        "summary.csv": summary_csv(results),
        "questions.csv": questions_csv(results.answers),
        "quantiles.csv": quantiles_csv(results),
        "model.stan": results.fits[0].program.code.encode(),
    }
    if results.metrics:
        files["fitted.csv"] = fitted_csv(results.fits[0].model, results.metrics)
    document = results_document(results, record)
    files |= results_files(results, document) | answers_files(results.spec.name, document)
    if plots:
        from bayescli.outputs.plots.gallery import fit_pictures
        from bayescli.outputs.report import fit_report

        pictures = list(fit_pictures(results))
        files |= picture_files(pictures, results.spec.report.image)
        files[_REPORT] = fit_report(results, pictures, document).encode(errors="replace")
    return files | {RESULTS: results_bytes(document)}
