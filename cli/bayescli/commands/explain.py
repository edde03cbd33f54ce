"""bayescli explain"""

from pathlib import Path

import click

from bayescli.commands import options
from bayescli.commands.status import say


@click.command()
@options.spec
@click.option("--stan", is_flag=True, help="Also show the Stan program.")
def explain(path: Path, stan: bool) -> None:
    """Check a spec and show its model, without sampling.

    Shows the rows used, the equation, and every prior, the defaults too.

    \b
    Examples:
      bayescli explain cars.yaml
      bayescli explain cars.yaml --stan
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    from bayescli.workflow.explain import explanation

    say(explanation(spec, stan))
