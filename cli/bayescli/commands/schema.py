"""bayescli schema"""

import click

from bayescli.commands.console import say


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      bayescli schema > bayescli.schema.json
    """
    from bayescli.outputs.json_text import json_bytes
    from bayescli.spec.spec_shape import json_schema

    say(json_bytes(json_schema()).rstrip())
