"""bayescli describe"""

from pathlib import Path
from typing import Any

import click

from bayescli.commands import options
from bayescli.commands.console import complain, say


@click.command()
@click.argument("path", metavar="FILE", type=options.PATH)
@options.out
@click.option(
    "--plots/--no-plots",
    default=True,
    help="Draw a spec's `plots` into DIR/describe/<name>, which is the default.",
)
@options.as_json
@options.reading
def describe(path: Path, out: Path, plots: bool, as_json: bool, **reading: Any) -> None:
    """Show the columns of a data file, or of a spec's dataset.

    \b
    Examples:
      bayescli describe cars.csv
      bayescli describe cars.yaml
    """
    from bayescli.analysis.description import describe_table
    from bayescli.outputs.description import columns_text
    from bayescli.outputs.json_text import json_bytes
    from bayescli.workflow.describe import draw_data, read_described

    spec, dataset = read_described(path, options.stated(reading))
    table, notes = dataset.original or dataset.table, dataset.notes
    columns = describe_table(table)
    if as_json:
        say(json_bytes({"rows": len(table), "columns": columns, "notes": notes}).rstrip())
    else:
        say(columns_text(table.name, len(table), columns, notes))
    if plots and spec and (folder := draw_data(spec, dataset, out)):
        complain(f"The pictures are in {folder}")
