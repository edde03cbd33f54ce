"""bayescli predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayescli.commands import options
from bayescli.commands.console import complain, report_problems, say

if TYPE_CHECKING:
    from bayescli.spec.records import Spec

groups_option = click.option(
    "--groups",
    type=click.Choice(["new", "typical", "average"]),
    help="What a group means that is left out, or that the fit never saw.",
)


@click.command()
@options.spec
@click.argument("file", type=options.PATH)
@options.out
@click.option("--output", "-o", type=options.PATH, metavar="CSV", help="Write this file instead of printing.")
@groups_option
@options.interval
@options.prior_only_fit
@options.reading
def predict(
    path: Path,
    file: Path,
    out: Path,
    output: Path | None,
    groups: Any,
    interval: float | None,
    prior_only: bool,
    **reading: Any,
) -> None:
    """Predict the rows of a file from a saved fit.

    Prints them as CSV, with expected values, their intervals, and prediction intervals.

    \b
    Examples:
      bayescli predict cars.yaml cars.csv
      bayescli predict sleep.yaml patients.xlsx --groups new -o predictions.csv
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    if output:
        _check_output(output, file, spec, out)
    from bayescli.outputs.document import problems_of
    from bayescli.workflow.ask import predict_file
    from bayescli.workflow.stored.cache import load_saved
    from bayescli.workflow.stored.folder import write_whole

    saved = load_saved(spec, out, prior_only)
    table, notes = predict_file(saved, file, groups, interval, options.stated(reading))
    for note in notes:
        complain(note)
    if output:
        write_whole(output, table)
    else:
        say(table.removesuffix(b"\n"))
    raise SystemExit(report_problems(path, problems_of(saved.fits)))


def _check_output(output: Path, file: Path, spec: "Spec", out: Path) -> None:
    from bayescli.workflow.stored.cache import fit_folder

    if output.suffix.lower() not in (".csv", ".txt", ""):
        raise click.UsageError("--output is written as CSV. Give a name that ends in .csv.")
    joined = [each.source for each in spec.dataset.joins]
    sources = [spec.dataset.source, *joined, *(table.file for table in spec.newdata.values())]
    folders = [fit_folder(out, spec, prior_only) for prior_only in (False, True)]
    kept = {
        "the inputs": [spec.path, file, *(source.path for source in sources if source and source.path)],
        "the fit's outputs": [folder.path / name for folder in folders for name in folder.manifest().files],
    }
    for what, paths in kept.items():
        if output.exists() and any(each.exists() and output.samefile(each) for each in paths):
            raise click.UsageError(f"--output names one of {what}. Name another file.")
