"""Exit statuses, and what goes to the standard streams."""

import os
import sys
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

from bayescli.errors import UserError
from bayescli.outputs.text import printable


class Status(IntEnum):
    DONE = 0
    DIFFERENT = 1
    WRONG_INPUT = 2
    UNRELIABLE = 3
    INTERRUPTED = 130


def gravest(statuses: list[Status]) -> Status:
    """The one status of a command that handled several specs."""
    order = [Status.DONE, Status.UNRELIABLE, Status.DIFFERENT, Status.WRONG_INPUT]
    return max(statuses, key=order.index, default=Status.DONE)


def say(text: str | bytes) -> None:
    """Prints a result. If its reader has left, as `head` does, the work goes on and keeps its status."""
    try:
        click.echo(text)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(trouble: str | Exception) -> None:
    click.echo("\n".join(map(printable, in_words(trouble).split("\n"))), err=True)


def report_problems(path: Path, problems: Sequence[Mapping[str, Any]]) -> Status:
    """`problems` are as in results.json."""
    if not problems:
        return Status.DONE
    from bayescli.outputs.terminal import problem_lines

    complain("\n  ".join([f"{path}: do not rely on this fit yet.", *problem_lines(problems)]))
    return Status.UNRELIABLE


def in_words(trouble: str | Exception) -> str:
    if isinstance(trouble, str | UserError):
        return str(trouble)
    if isinstance(trouble, MemoryError):
        return "The machine ran out of memory. Try fewer rows, draws or --jobs."
    if isinstance(trouble, OSError) and trouble.strerror:
        return f"{trouble.filename}: {trouble.strerror}" if trouble.filename else trouble.strerror
    return f"{type(trouble).__name__}: {trouble}"
