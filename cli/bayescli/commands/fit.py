"""bayescli fit"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayescli.commands import options
from bayescli.commands.console import Status, complain, gravest, in_words, report_problems, say
from bayescli.commands.each import for_each_spec
from bayescli.outputs.text import printable
from bayescli.privacy import without_folders, without_secrets

if TYPE_CHECKING:
    from bayescli.spec.records import Spec
    from bayescli.workflow.pool import Pool


@click.command()
@options.specs
@options.out
@options.engine
@options.seed
@options.no_plots
@click.option("--prior-only", is_flag=True, help="Sample from the priors alone, into DIR/<name>_prior.")
@click.option("--force", is_flag=True, help="Sample again even if nothing has changed.")
@options.jobs
@options.scheduler
@options.as_json
def fit(
    paths: tuple[Path, ...],
    out: Path,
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
    """

    def start(spec: "Spec", pool: "Pool") -> Any:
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
            from bayescli.outputs.terminal import fit_summary

            where = f"{'Reused the saved fit. ' * written.reused}The outputs are in {written.folder}"
            say(f"{fit_summary(results)}\n\n{printable(where)}" + "\n" * (len(paths) > 1))
        for remark in written.remarks:
            complain(remark)
        statuses.append(report_problems(path, results["diagnostics"]["problems"]))
    if as_json:
        from bayescli.outputs.json_text import json_bytes, results_bytes

        say((json_bytes(documents) if len(paths) > 1 else results_bytes(*documents.values())).rstrip())
    raise SystemExit(gravest(statuses))


def _name(path: Path) -> str:
    """An address may have been given by mistake."""
    return path.stem if path.exists() else Path(without_secrets(str(path))).stem
