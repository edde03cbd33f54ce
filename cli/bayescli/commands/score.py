"""bayescli score"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bayescli.commands import options, saved_fit
from bayescli.commands.console import progress_bar, report_problems, say
from bayescli.commands.predict import groups_option
from bayescli.outputs.text import printable

no_filter_option = click.option(
    "--no-filter", is_flag=True, help="Also score the held-out rows that the spec's filter leaves out."
)


@click.command()
@saved_fit.argument
@click.argument("file", type=options.PATH)
@options.out
@saved_fit.segment
@groups_option
@no_filter_option
@options.interval
@options.as_json
@options.no_plots
@options.reading
def score(
    path: Path,
    file: Path,
    out: Path,
    segment: saved_fit.Segment | None,
    groups: Any,
    no_filter: bool,
    interval: float | None,
    as_json: bool,
    no_plots: bool,
    **reading: Any,
) -> None:
    """Score a saved fit on held-out rows.

    Gives the elpd, RMSE, MAE and interval coverage; for a 0/1 outcome also the AUC, the Brier score and a
    calibration plot. The outputs go to DIR/score/<name>_on_<file>.

    \b
    Examples:
      bayescli score cars.yaml new_cars.csv
      bayescli score sleep.yaml patients.xlsx --groups new --json
    """
    from bayescli.outputs.document import problems_of
    from bayescli.outputs.score import score_summary
    from bayescli.workflow.score import HeldOutFile, read_rows, score_files, score_fit, score_folder
    from bayescli.workflow.stored.model_file import model_file_at

    with saved_fit.opened(path, out, segment) as saved:
        folder = score_folder(out, replace(saved.spec, path=model_file_at(path)), file)
        folder.check()
        rows = read_rows(saved, HeldOutFile(file, options.stated(reading), groups, not no_filter))
        with progress_bar():
            found = score_fit(saved, rows, interval)
    folder.publish(files := score_files(found, not no_plots))
    if as_json:
        say(files["scores.json"].rstrip())
    else:
        say(f"{score_summary(found)}\n\n{printable(f'The outputs are in {folder.path}')}")
    raise SystemExit(report_problems(path, problems_of(saved.fits)))
