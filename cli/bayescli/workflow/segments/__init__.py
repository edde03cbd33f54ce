"""`fit --by`: a fit in a folder of its own for each label, and one table and report for them all."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bayescli.dataset.files import reading_once
from bayescli.dataset.segments import Segment, Split, split_dataset
from bayescli.errors import Located, Place, UserError, listing
from bayescli.immutable import immutable
from bayescli.outputs.findings import Document
from bayescli.outputs.json_text import json_bytes
from bayescli.outputs.segments.document import fitted_part, segments_csv, segments_document
from bayescli.privacy import without_folders
from bayescli.progress import part_of_whole
from bayescli.spec.records import Spec
from bayescli.workflow.fit import Written, start_prepared
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import prepare
from bayescli.workflow.segments.folders import SEGMENTS, by_folder, segment_folders
from bayescli.workflow.segments.meanings import Meaning, meanings_of, unlike
from bayescli.workflow.segments.specs import SegmentSpecs
from bayescli.workflow.stored.folder import Folder, picture_files


@immutable
class Options:
    """`ahead` is how many segments may be under way at once. `in_words` words the failure of one."""

    plots: bool = True
    prior_only: bool = False
    force: bool = False
    ahead: int = 1
    in_words: Callable[[Exception], str] = str


@immutable
class WrittenSegments:
    """`results` is what segments.json holds. `reused` counts the segments for which nothing was sampled."""

    folder: Path
    results: Document
    reused: int
    remarks: tuple[str, ...]


@dataclass
class _Job:
    segment: Segment
    folder: Folder
    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    written: Written | None = None
    error: Exception | None = None


def fit_segments(spec: Spec, column: str, pool: Pool, out: Path, options: Options) -> WrittenSegments:
    folder = by_folder(out, spec, column, options.prior_only)
    folder.check()
    with reading_once():
        split = split_dataset(spec.dataset, Located(column, Place(str(spec.path), key="--by")))
        specs, folders = SegmentSpecs.of(spec, split), segment_folders(folder, split)
        jobs = [_Job(segment, folders[segment.label]) for segment in split.segments]
        _run(jobs, lambda job: _start(job, split, specs, pool, options), options.ahead)
    fitted = [job.written for job in jobs if job.written]
    if not fitted:
        raise _why_none(jobs, column)
    differing = unlike([job.meanings for job in jobs if job.written])
    parts = [_part(job, specs, differing, options) for job in jobs]
    document = segments_document(spec, column, split.notes, parts, [each.results for each in fitted])
    folder.publish(_output_files(spec, document, options.plots))
    remarks = [remark for each in fitted for remark in each.remarks] + list(_clear_stale(folder, jobs))
    return WrittenSegments(folder.path, document, sum(each.reused for each in fitted), tuple(remarks))


def _start(
    job: _Job, split: Split, specs: SegmentSpecs, pool: Pool, options: Options
) -> Callable[[], Written]:
    began = time.perf_counter()
    job.folder.check()
    dataset = split.dataset_of(job.segment)
    prepared = prepare(specs.spec_of(job.segment, dataset.spec), options.prior_only, dataset)
    job.meanings = meanings_of(prepared)
    return start_prepared(prepared, job.folder, pool, options.plots, options.force, began)


def _run(jobs: Sequence[_Job], start: Callable[[_Job], Callable[[], Written]], ahead: int) -> None:
    waiting, started = deque(enumerate(jobs)), deque[tuple[int, _Job, Callable[[], Written]]]()
    while waiting or started:
        try:
            if waiting and len(started) < ahead:
                number, job = waiting.popleft()
                started.append((number, job, start(job)))
            else:
                number, job, finish = started.popleft()
                with part_of_whole(job.segment.label, number, len(jobs)):
                    job.written = finish()
        except Exception as error:
            job.error = error


def _why_none(jobs: Sequence[_Job], column: str) -> Exception:
    """A mistake in the spec fails them all alike, and is told as it would be without segments."""
    first = jobs[0].error
    assert first
    if not isinstance(first, UserError) or (len(jobs) > 1 and len({str(job.error) for job in jobs}) == 1):
        return first
    problem = f"no segment can be fitted; for {column} = {jobs[0].segment.label}, {first.problem}"
    return UserError(first.place, problem, first.remedy)


def _part(job: _Job, specs: SegmentSpecs, differing: Sequence[str], options: Options) -> Document:
    segment = job.segment
    if not job.written:
        assert job.error
        error = without_folders(options.in_words(job.error))
        return {"label": segment.label, "status": "failed", "rows": len(segment.rows), "error": error}
    meanings = {name: job.meanings[name] for name in differing if name in job.meanings}
    unanswered = [q.name.text for q in specs.whole.questions if q.name.text in specs.unanswered(segment)]
    notes = [f"Not answered, as its cases are all of other segments: {listing(unanswered)}."] * bool(
        unanswered
    )
    return {
        "label": segment.label,
        "folder": f"{SEGMENTS}/{job.folder.path.name}",
        **fitted_part(job.written.results, {name: own.decides for name, own in meanings.items()}, notes),
        "meanings": {name: own.words for name, own in meanings.items()},
    }


def _output_files(spec: Spec, document: Document, plots: bool) -> dict[str, bytes]:
    files = {"segments.csv": segments_csv(document), "segments.json": json_bytes(document)}
    if plots:
        from bayescli.outputs.segments.forest import forest_pictures
        from bayescli.outputs.segments.report import segments_report

        pictures = forest_pictures(document)
        files |= picture_files(pictures, spec.report.image)
        files["report.html"] = segments_report(document, pictures, spec).encode(errors="replace")
    return files


def _clear_stale(folder: Folder, jobs: Sequence[_Job]) -> Iterator[str]:
    """Removes what an earlier run wrote for labels that are gone. Gives a remark on whatever stays behind."""
    for path in sorted((folder.path / SEGMENTS).iterdir()):
        stale = Folder(path, folder.owners)
        if not (path.is_symlink() or _is_among(path, jobs)) and stale.is_owned(stale.manifest()):
            _remove(stale)
            if path.exists():
                yield f"{path} is of a segment that is gone. Only files edited or put there are left."
    for job in jobs:
        if job.error and job.folder.manifest().files:
            yield f"{job.folder.path} is from an earlier run, and is not in the table."


def _remove(folder: Folder) -> None:
    """Only the files that are as we wrote them, and the folders that this leaves empty."""
    manifest = folder.manifest()
    ours = [folder.path / name for name in manifest.files if folder.read(name, manifest) is not None]
    for file in ours:
        file.unlink()
    shutil.rmtree(folder.spare.parent, ignore_errors=True)
    for path in sorted({folder.path, *(file.parent for file in ours)}, reverse=True):
        with suppress(OSError):
            path.rmdir()


def _is_among(path: Path, jobs: Sequence[_Job]) -> bool:
    """A label may have changed its case, which only some disks tell apart."""
    alike = (job.folder.path for job in jobs if job.folder.path.name.casefold() == path.name.casefold())
    return any(own.exists() and own.samefile(path) for own in alike)
