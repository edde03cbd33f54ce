"""bayescli ask"""

from pathlib import Path

import click

from bayescli.commands import options
from bayescli.commands.console import report_problems, say


# An expression may start with a minus, even as -height.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@options.spec
@click.argument("expression")
@options.out
@options.interval
@click.option(
    "--quantile", "quantiles", type=options.PROBABILITY, multiple=True, metavar="P", help="One to add."
)
@options.prior_only_fit
@options.as_json
def ask(
    path: Path,
    expression: str,
    out: Path,
    interval: float | None,
    quantiles: tuple[float, ...],
    prior_only: bool,
    as_json: bool,
) -> None:
    """Ask one more question of a saved fit.

    The expression may use the spec's tables, questions and parameters. Nothing is sampled or written.

    \b
    Examples:
      bayescli ask cars.yaml "speed > 3"
      bayescli ask cars.yaml "predicted(fast) - predicted(slow)" --quantile 0.9
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    from bayescli.outputs.document import problems_of
    from bayescli.outputs.json_text import json_bytes
    from bayescli.outputs.terminal import answer_sections
    from bayescli.outputs.text import sections
    from bayescli.workflow.ask import ask_saved
    from bayescli.workflow.stored.cache import load_saved

    saved = load_saved(spec, out, prior_only)
    answer = ask_saved(saved, expression, quantiles, interval)
    if as_json:
        say(json_bytes(answer["questions"][expression]).rstrip())
    else:
        say(sections(*answer_sections(answer, elsewhere="--json")))
    raise SystemExit(report_problems(path, problems_of(saved.fits)))
