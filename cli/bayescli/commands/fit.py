"""bayescli fit"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayescli import limits
from bayescli.commands import options
from bayescli.commands.console import Status, complain, gravest, in_words, report_problems, say
from bayescli.commands.each import for_each_spec
from bayescli.errors import counted, listing
from bayescli.outputs.text import printable
from bayescli.privacy import without_folders, without_secrets

if TYPE_CHECKING:
    from bayescli.spec.records import Spec
    from bayescli.workflow.fit import Written
    from bayescli.workflow.pool import Pool
    from bayescli.workflow.segments import WrittenSegments


@click.command()
@options.specs
@options.out
@options.engine
@options.seed
@click.option(
    "--by", metavar="COLUMN", help="Fit each label of this column apart, into DIR/<name>_by_COLUMN."
)
@options.no_plots
@click.option("--prior-only", is_flag=True, help="Sample from the priors alone, into DIR/<name>_prior.")
@click.option("--force", is_flag=True, help="Sample again even if nothing has changed.")
@options.jobs
@options.scheduler
@options.as_json
def fit(
    paths: tuple[Path, ...],
    out: Path,
    by: str | None,
    no_plots: bool,
    prior_only: bool,
    force: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Fit specs, answer their questions and write their outputs.

    Each spec gets a folder, DIR/<name>. A saved fit is reused until the data, the model or a setting changes.

    \b
    Examples:
      bayescli fit cars.yaml
      bayescli fit specs/*.yaml --jobs 4 --no-plots
      bayescli fit cars.yaml --prior-only
      bayescli fit sales.yaml --by region --jobs 4
    """

    def start(spec: "Spec", pool: "Pool") -> Any:
        if by is not None:
            from bayescli.workflow.segments import Options, fit_segments

            ahead = limits.SEGMENTS if how["scheduler"] else 2 * how["jobs"] - 1
            settings = Options(not no_plots, prior_only, force, ahead, in_words)
            return lambda: fit_segments(spec, by, pool, out, settings)
        from bayescli.workflow.fit import start_fit

        return start_fit(spec, pool, out, not no_plots, prior_only, force)

    statuses, documents = [], {}
    for path, written in for_each_spec(paths, start, **how):
        if isinstance(written, Exception):
            statuses.append(Status.WRONG_INPUT)
            documents[_name(path)] = {"error": without_folders(in_words(written))}
            continue
        documents[_name(path)] = results = written.results
        if not as_json:
            where = f"The outputs are in {written.folder}"
            summary, reused = _summary(written) if by is None else _segments_summary(written)
            say(f"{summary}\n\n{printable(reused + where)}" + "\n" * (len(paths) > 1))
        for remark in written.remarks:
            complain(remark)
        if by is None:
            statuses.append(report_problems(path, results["diagnostics"]["problems"]))
        else:
            statuses += _report_segments(path, results)
    if as_json:
        from bayescli.outputs.json_text import json_bytes, results_bytes

        lone = results_bytes if by is None else json_bytes
        say((json_bytes(documents) if len(paths) > 1 else lone(*documents.values())).rstrip())
    raise SystemExit(gravest(statuses))


def _summary(written: "Written") -> tuple[str, str]:
    from bayescli.outputs.terminal import fit_summary

    return fit_summary(written.results), "Reused the saved fit. " * written.reused


def _segments_summary(written: "WrittenSegments") -> tuple[str, str]:
    from bayescli.outputs.segments.tables import segments_summary

    reused = f"Reused {counted(written.reused, 'saved fit')}. " * bool(written.reused)
    return segments_summary(written.results), reused


def _report_segments(path: Path, results: dict[str, Any]) -> list[Status]:
    """Segments that failed for one reason are told of together."""
    statuses, failed = [], dict[str, list[str]]()
    for segment in results["segments"]:
        if segment["status"] == "failed":
            failed.setdefault(segment["error"], []).append(segment["label"])
        else:
            name = f"{path}, for {results['by']} = {segment['label']}"
            statuses.append(report_problems(name, segment["problems"]))
    for error, labels in failed.items():
        complain(f"Not fitted, for {results['by']} = {listing(labels)}:\n{error}")
    return statuses + [Status.WRONG_INPUT] * bool(failed)


def _name(path: Path) -> str:
    """An address may have been given by mistake."""
    return path.stem if path.exists() else Path(without_secrets(str(path))).stem
