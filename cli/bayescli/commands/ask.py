"""bayescli ask"""

from pathlib import Path

import click

from bayescli.commands import options, saved_fit
from bayescli.commands.console import report_problems, say


# An expression may start with a minus, even as -height.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@saved_fit.argument
@click.argument("expression")
@options.out
@saved_fit.segment
@options.interval
@click.option(
    "--quantile", "quantiles", type=options.PROBABILITY, multiple=True, metavar="P", help="One to add."
)
@click.option(
    "--draws", type=options.PATH, metavar="FILE", help="Write the draws as CSV or Parquet. - prints them."
)
@options.prior_only_fit
@options.as_json
def ask(
    path: Path,
    expression: str,
    out: Path,
    segment: saved_fit.Segment | None,
    interval: float | None,
    quantiles: tuple[float, ...],
    draws: Path | None,
    prior_only: bool,
    as_json: bool,
) -> None:
    """Ask one more question of a saved fit.

    The expression may use the spec's tables, questions and parameters. Nothing is sampled.

    \b
    Examples:
      bayescli ask cars.yaml "speed > 3"
      bayescli ask cars.yaml "predicted(fast) - predicted(slow)" --quantile 0.9
      bayescli ask model.nc "expected(fast)" --draws fast.parquet
    """
    saved_fit.check_suffix("--draws", draws)
    if (prints_draws := str(draws) == "-") and as_json:
        raise click.UsageError("--draws - and --json would both print. Name a file for the draws.")
    with saved_fit.opened(path, out, segment, prior_only, None if prints_draws else draws) as saved:
        from bayescli.workflow import ask as asking

        found = asking.ask(saved, expression, quantiles=quantiles, interval=interval, every_draw=bool(draws))
    from bayescli.outputs.document import answers_part, problems_of
    from bayescli.outputs.json_text import json_bytes
    from bayescli.outputs.terminal import answer_sections
    from bayescli.outputs.text import sections

    if draws and not prints_draws:
        asking.write_draws(saved, found, draws)
    answer = answers_part([found], saved.spec.report, every_digit=True)
    if prints_draws:
        for part in asking.draws_csv(saved, found):
            say(part.removesuffix(b"\n"))
    elif as_json:
        say(json_bytes(answer["questions"][expression]).rstrip())
    else:
        say(sections(*answer_sections(answer, elsewhere="--json")))
    raise SystemExit(report_problems(path, problems_of(saved.fits)))
