"""bayescli predict"""

from pathlib import Path
from typing import Any

import click

from bayescli.commands import options
from bayescli.commands.status import report_problems, say


@click.command()
@options.spec
@click.argument("file", type=options.PATH)
@options.out
@click.option("--output", "-o", type=options.PATH, metavar="CSV", help="Write this file instead of printing.")
@click.option(
    "--groups",
    type=click.Choice(["new", "typical", "average"]),
    help="What a group means that is left out, or that the fit never saw.",
)
@options.interval
@options.prior_only_fit
def predict(
    path: Path,
    file: Path,
    out: Path,
    output: Path | None,
    groups: Any,
    interval: float | None,
    prior_only: bool,
) -> None:
    """Predict the rows of a file from a saved fit.

    Prints them as CSV, with expected values, their intervals, and prediction intervals.

    \b
    Examples:
      bayescli predict cars.yaml cars.csv
      bayescli predict sleep.yaml patients.xlsx --groups new -o predictions.csv
    """
    if output and output.exists() and any(each.exists() and output.samefile(each) for each in (path, file)):
        raise click.UsageError("--output names one of the inputs. Name another file.")
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    from bayescli.outputs.document import problems_of
    from bayescli.workflow.ask import predict_file
    from bayescli.workflow.cache import load_saved
    from bayescli.workflow.single_file import write_whole

    saved = load_saved(spec, out, prior_only)
    table = predict_file(saved, file, groups, interval)
    if output:
        write_whole(output, table)
    else:
        say(table.removesuffix(b"\n"))
    raise SystemExit(report_problems(path, problems_of(saved.fits)))
