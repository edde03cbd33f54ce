"""Arguments and options that several commands share."""

import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bayescli import limits

_SHELL_EXPANDS = os.name != "nt"  # Windows leaves ~ and * to the program


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value if _SHELL_EXPANDS else os.path.expanduser(value), param, ctx)  # noqa: PTH111


def _matching(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    if _SHELL_EXPANDS:
        return paths
    found = ([] if path.exists() else glob.glob(str(path), recursive=True) for path in paths)  # noqa: PTH207
    return tuple(
        Path(n) for path, names in zip(paths, found, strict=True) for n in sorted(names) or [str(path)]
    )


# Files are checked where they are read, which gives better messages.
PATH = _Path(path_type=Path, readable=False)

spec = click.argument("path", metavar="SPEC", type=PATH)
specs = click.argument("paths", metavar="SPEC...", type=PATH, nargs=-1, required=True, callback=_matching)
out = click.option(
    "--out", type=PATH, default="outputs", metavar="DIR", show_default=True, help="The folder of all outputs."
)
engine = click.option(
    "--engine", type=click.Choice(["embedded", "cmdstan"]), help="Which Stan to use, in place of the spec's."
)
seed = click.option(
    "--seed", type=click.IntRange(0, limits.SEED), metavar="N", help="A seed in place of the spec's."
)
jobs = click.option(
    "--jobs", type=click.IntRange(1, limits.JOBS), default=1, metavar="N", help="Fit on this many processes."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
no_plots = click.option("--no-plots", is_flag=True, help="Write tables only: no pictures and no report.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")
prior_only_fit = click.option("--prior-only", is_flag=True, help="Use the fit to the priors alone.")

_READING = (
    click.option("--encoding", metavar="NAME", help="The encoding of a text file."),
    click.option("--separator", metavar="SIGN", help="What stands between the cells of a text file."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--na", multiple=True, metavar="CELL", help="A cell that means missing. Repeatable."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--object", metavar="NAME", help="The data frame in an .rda file."),
    click.option("--table", metavar="NAME", help="The table of an SQLite database."),
    click.option(
        "--format", metavar="KIND", help="The kind of file, such as xlsx, if its name does not say."
    ),
    click.option(
        "--header",
        type=click.IntRange(1, limits.HEADER_LINES),
        multiple=True,
        metavar="LINE",
        help="The line that holds the column names. Repeatable.",
    ),
    click.option(
        "--skip",
        type=click.IntRange(0, limits.HEADER_LINES),
        metavar="N",
        help="How many lines after the names are not data.",
    ),
    click.option("--totals", type=click.Choice(["skip", "keep"]), help="For rows that sum up other rows."),
)


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """How to read a data file: the keys that a spec has beside its path."""
    for option in reversed(_READING):
        command = option(command)
    return command


def stated(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value or value == 0}


def _probability(text: str | float) -> float:
    if not 0 < (number := float(text)) < 1:
        raise ValueError(f"{text} is not between 0 and 1.")
    return number


PROBABILITY = click.types.convert_type(_probability)
interval = click.option("--interval", type=PROBABILITY, metavar="P", help="The probability inside intervals.")
