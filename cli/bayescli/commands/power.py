"""bayescli power"""

import math
from pathlib import Path
from typing import Any

import click

from bayescli import limits
from bayescli.commands import options
from bayescli.commands.console import Status, complain, progress_bar, say
from bayescli.outputs.text import printable


def _sizes(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",")]
    if not all(
        x.isascii() and x.isdecimal() and x[0] != "0" and 2 <= int(x[:9]) <= limits.STUDY_ROWS for x in parts
    ):
        raise ValueError(f"give whole numbers from 2 to {limits.STUDY_ROWS}, as in 100,200,1000.")
    if len(parts) > limits.STUDY_SIZES:
        raise ValueError(f"{len(parts)} sizes pass the limit of {limits.STUDY_SIZES}.")
    return tuple(map(int, parts))


def _time(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number.")
    return number


@click.command()
@options.spec
@click.option("--rows", type=_sizes, required=True, metavar="N,N,...", help="The sizes of study to try.")
@click.option(
    "--success", required=True, metavar="CLAIM", help='What a study should show, such as "dose > 0".'
)
@click.option(
    "--probability",
    type=options.PROBABILITY,
    default=0.95,
    metavar="P",
    show_default=True,
    help="The posterior probability that the claim must pass.",
)
@click.option(
    "--assume",
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter's true value, or a distribution of it. The analysis is not told. Repeatable.",
)
@click.option(
    "--from",
    "source",
    type=click.Choice(["priors", "fit"]),
    default="priors",
    show_default=True,
    help="Where the other parameters come from: the stated priors, or the fit to the dataset.",
)
@click.option("--grow", metavar="WHAT", help="What a larger study has more of: a column's groups, or rows.")
@click.option("--follow-up", type=_time, metavar="TIME", help="Where an outcome with cens() is censored.")
@click.option(
    "--simulations",
    type=click.IntRange(limits.LEAST_SIMULATIONS, limits.SIMULATIONS),
    default=200,
    metavar="N",
    show_default=True,
    help="How many studies of each size to simulate and fit.",
)
@options.out
@options.as_json
@options.engine
@options.seed
@options.no_plots
@options.jobs
@options.scheduler
def power(
    path: Path,
    rows: tuple[int, ...],
    success: str,
    probability: float,
    assume: tuple[str, ...],
    source: str,
    grow: str | None,
    follow_up: float | None,
    simulations: int,
    out: Path,
    as_json: bool,
    no_plots: bool,
    jobs: int,
    scheduler: str | None,
    **sampling: Any,
) -> None:
    """Find how often a study of each size would show a claim.

    Studies are simulated on copies of the dataset's rows, and each is analysed as the spec says. The outputs
    go to DIR/power/<name>.

    \b
    Examples:
      bayescli power cars.yaml --from fit --rows 10,20,40 --success "speed>3"
      bayescli power cars.yaml --from fit --assume speed=1 --rows 20,40 --success "speed>0"
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path, **sampling)
    from bayescli.analysis.power.records import Request
    from bayescli.outputs.json_text import json_bytes
    from bayescli.outputs.power import power_document, power_summary, warning
    from bayescli.workflow.pool import open_pool
    from bayescli.workflow.power import estimate_power, power_files
    from bayescli.workflow.stored.cache import fit_folder

    folder = fit_folder(out / "power", spec)
    folder.check()
    request = Request(rows, success, probability, simulations, assume, source == "fit", grow, follow_up)
    with open_pool(jobs, scheduler) as pool, progress_bar():
        found = estimate_power(spec, request, out, pool)
    folder.publish(power_files(found, not no_plots))
    if as_json:
        say(json_bytes(power_document(found)).rstrip())
    else:
        say(f"{power_summary(found)}\n\n{printable(f'The outputs are in {folder.path}')}")
    if doubt := warning(found):
        complain(f"{path}: {doubt}")
    raise SystemExit(Status.UNRELIABLE if doubt else Status.DONE)
