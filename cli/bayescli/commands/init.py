"""bayescli init"""

import shlex
from pathlib import Path
from typing import Any

import click

from bayescli.commands import options
from bayescli.commands.console import complain, say
from bayescli.outputs.text import printable


@click.command()
@click.argument("data", metavar="[FILE]", type=options.PATH, required=False)
@click.option("--outcome", metavar="COLUMN", help="The column to model, in place of a guess.")
@click.option("--output", "-o", type=options.PATH, metavar="SPEC", help="Where to write the spec.")
@options.reading
def init(data: Path | None, outcome: str | None, output: Path | None, **reading: Any) -> None:
    """Write a starter spec for a data file, or an example.

    \b
    Examples:
      bayescli init                    cars.yaml and cars.csv, ready to fit
      bayescli init survey.csv         survey.yaml
      bayescli init survey.csv --outcome vote -o specs/vote.yaml
    """
    if (given := options.stated({"outcome": outcome, **reading})) and not data:
        raise click.UsageError(f"--{next(iter(given))} needs a data file.")
    if output and output.suffix.lower() not in (".yaml", ".yml"):
        raise click.UsageError("--output needs a file name that ends in .yaml.")
    from bayescli.workflow.starter import write_example, write_starter

    if data:
        path, notes = write_starter(data, output, outcome, options.stated(reading))
        for note in notes:
            complain(note)
    else:
        path = write_example(output)
    say(printable(f"Wrote {path}. Next: bayescli fit {shlex.quote(str(path))}"))
