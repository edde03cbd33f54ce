"""The group of commands. A command's file imports the rest of the program only when the command runs."""

import importlib
import io
from typing import Any

import click

from bayescli import __version__
from bayescli.commands.console import Status, complain, progress_lines
from bayescli.errors import UserError, nearest
from bayescli.outputs.text import printable

_COMMANDS = (
    "init",
    "describe",
    "explain",
    "fit",
    "ask",
    "predict",
    "score",
    "compare",
    "calibrate",
    "power",
    "verify",
    "export",
    "schema",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:  # as in shell completion
                return None
            ctx.fail(f'There is no command "{printable(cmd_name)}". {nearest(cmd_name, _COMMANDS)}')
        return getattr(importlib.import_module(f"bayescli.commands.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            complain("Interrupted.")
            ctx.exit(Status.INTERRUPTED)
        except (UserError, OSError, MemoryError) as error:
            complain(error)
            ctx.exit(Status.WRONG_INPUT)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Bayesian regression from the command line: a YAML spec in, a Stan fit and its answers out.

    \b
    Examples:
      bayescli init                 writes an example spec and its data
      bayescli fit cars.yaml        fits it, and writes outputs/cars/
      bayescli ask cars.yaml "speed > 3"
    """


def run() -> int:
    """Runs the command line, and gives its exit status. Left to itself, click gives 1 for many failures."""
    try:
        with progress_lines():
            # On Windows click would read %% and t$x as variables. Paths are expanded where they are parsed.
            return app(prog_name="bayescli", standalone_mode=False, windows_expand_args=False) or Status.DONE
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        complain(usage.getvalue().rstrip())
    except BaseException as error:  # a panic in a Rust library is no Exception
        if isinstance(error, SystemExit) and (isinstance(error.code, Status) or not error.code):
            return Status(error.code or 0)
        cause = (error.__cause__ or error) if isinstance(error, click.Abort) else error
        if isinstance(cause, KeyboardInterrupt):
            return Status.INTERRUPTED
        complain(cause)
    return Status.WRONG_INPUT
