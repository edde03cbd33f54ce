"""bayescli verify"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayescli.commands import options
from bayescli.commands.console import Status, gravest, in_words, report_problems, say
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
@options.jobs
@options.scheduler
@click.option("--junit", type=options.PATH, metavar="FILE", help="Also write the findings as JUnit XML.")
@click.option("--markdown", type=options.PATH, metavar="FILE", help="Also write the findings as Markdown.")
def verify(paths: tuple[Path, ...], out: Path, junit: Path | None, markdown: Path | None, **how: Any) -> None:
    """Check that specs still give their recorded results.

    Fits each spec afresh and holds every figure against DIR/<name>/results.json, which is never changed.
    The exit status is 1 if one has moved by more than Monte Carlo error.

    \b
    Examples:
      bayescli verify cars.yaml
      bayescli verify specs/*.yaml --jobs 2 --junit verify.xml
    """
    _refuse_other_kinds("--junit", junit, ".xml")
    _refuse_other_kinds("--markdown", markdown, ".md")
    from bayescli.outputs import verification
    from bayescli.workflow.stored.folder import write_whole

    def start(spec: "Spec", pool: "Pool") -> Any:
        from bayescli.workflow.verify import start_verify

        return start_verify(spec, out, pool)

    statuses, findings = [], dict[str, Any]()
    for path, found in for_each_spec(paths, start, **how):
        if isinstance(found, Exception):
            statuses.append(Status.WRONG_INPUT)
            findings[without_folders(without_secrets(str(path)))] = without_folders(in_words(found))
            continue
        verdict, problems = found
        statuses.append(Status.DONE if verdict.agrees else Status.DIFFERENT)
        findings[without_folders(str(path))] = verdict
        say(verification.verdict_text(str(path), verdict))
        report_problems(path, problems)
    if junit:
        write_whole(junit, verification.junit_xml(findings))
    if markdown:
        write_whole(markdown, verification.markdown(findings))
    raise SystemExit(gravest(statuses))


def _refuse_other_kinds(option: str, path: Path | None, suffix: str) -> None:
    """In `verify --junit specs/*.yaml` the option takes the first spec, which must not be written over."""
    if path and path.suffix.lower() not in (suffix, "") and path.is_file() and path.stat().st_size:
        raise click.UsageError(
            f"{option} would replace {printable(str(path))}. Give it a name that ends in {suffix}."
        )
