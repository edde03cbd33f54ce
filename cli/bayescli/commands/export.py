"""bayescli export"""

from pathlib import Path

import click

from bayescli.commands import options
from bayescli.commands.console import say
from bayescli.outputs.text import printable


@click.command()
@options.spec
@click.argument("folder", metavar="FOLDER", type=options.PATH)
@click.option("--prior-only", is_flag=True, help="Leave the likelihood out.")
@options.out
def export(path: Path, folder: Path, prior_only: bool, out: Path) -> None:
    """Write the model as a Stan program to edit and run.

    FOLDER gets model.stan and its data.json, starting values, and a table of the parameters' names. A file
    that you have edited is never replaced.

    \b
    Examples:
      bayescli export cars.yaml stan/cars
      bayescli export cars.yaml stan/cars_prior --prior-only
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    from bayescli.workflow.export import export_spec
    from bayescli.workflow.pool import open_pool

    with open_pool() as pool:
        written = export_spec(spec, folder, out, pool, prior_only)
    command = "./model sample num_chains=4 data file=data.json" + " init=inits.json" * written.needs_inits
    lines = [f"Wrote {', '.join(written.names)} to {folder}.", *written.notes]
    say("\n".join(map(printable, [*lines, f"Once CmdStan has compiled it there, run: {command}"])))
