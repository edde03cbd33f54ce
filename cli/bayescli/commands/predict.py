"""bayescli predict"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from bayescli.commands import options, saved_fit
from bayescli.commands.console import complain, report_problems, say

groups_option = click.option(
    "--groups",
    type=click.Choice(["new", "typical", "average"]),
    help="What a group means that is left out, or that the fit never saw.",
)


@click.command()
@saved_fit.argument
@click.argument("file", type=options.PATH)
@options.out
@saved_fit.segment
@click.option(
    "--output",
    "-o",
    type=options.PATH,
    metavar="FILE",
    help="Write this CSV or Parquet file instead of printing.",
)
@groups_option
@click.option(
    "--missing",
    type=click.Choice(["error", "keep"]),
    default="error",
    help="With keep, a row that lacks a predictor gets empty answers.",
)
@click.option(
    "--holds",
    type=click.Choice(["raw", "final"]),
    help="Whether columns that the spec recodes or overwrites are given before or after that.",
)
@options.interval
@options.prior_only_fit
@options.reading
def predict(
    path: Path,
    file: Path,
    out: Path,
    segment: saved_fit.Segment | None,
    output: Path | None,
    groups: Any,
    missing: str,
    holds: Any,
    interval: float | None,
    prior_only: bool,
    **reading: Any,
) -> None:
    """Predict the rows of a file from a saved fit.

    Prints them as CSV, with expected values, their intervals, and prediction intervals. A FILE of - is the
    standard input.

    \b
    Examples:
      bayescli predict cars.yaml cars.csv
      bayescli predict sleep.yaml patients.xlsx --groups new -o predictions.csv
      bayescli predict model.nc orders.parquet --missing keep -o scored.parquet
    """
    output = None if str(output) == "-" else output
    saved_fit.check_suffix("--output", output)
    from bayescli.outputs.document import problems_of
    from bayescli.workflow.ask import PARQUET_SUFFIXES, write_parts
    from bayescli.workflow.predict_file import Request, predict_file
    from bayescli.workflow.stored.folder import write_whole

    as_parquet = bool(output and output.suffix.lower() in PARQUET_SUFFIXES)
    request = Request(file, options.stated(reading), groups, interval, missing == "keep", as_parquet, holds)
    with (
        saved_fit.opened(path, out, segment, prior_only, output, [file]) as saved,
        predict_file(saved, request) as found,
    ):
        for note in found.notes:
            complain(note)
        if output:
            write_whole(output, found.write_parquet if as_parquet else partial(write_parts, found.csv()))
        else:
            for part in found.csv():
                say(part.removesuffix(b"\n"))
    raise SystemExit(report_problems(path, problems_of(saved.fits)))
