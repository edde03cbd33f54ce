"""Exit statuses, and what goes to the standard streams."""

import os
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

from bayescli.errors import UserError
from bayescli.outputs.text import printable
from bayescli.privacy import without_folders, without_secrets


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
    click.echo(text)


def complain(trouble: str | BaseException) -> None:
    click.echo("\n".join(map(printable, in_words(trouble).split("\n"))), err=True)


def report_problems(path: Path, problems: Sequence[Mapping[str, Any]]) -> Status:
    """`problems` are as in results.json."""
    if not problems:
        return Status.DONE
    from bayescli.outputs.terminal import problem_lines

    complain("\n  ".join([f"{path}: do not rely on this fit yet.", *problem_lines(problems)]))
    return Status.UNRELIABLE


def in_words(trouble: str | BaseException) -> str:
    if isinstance(trouble, UserError):
        return str(trouble)
    if isinstance(trouble, MemoryError):
        return "The machine ran out of memory. Try fewer rows, draws or --jobs."
    if isinstance(trouble, OSError) and trouble.strerror:
        trouble = f"{trouble.filename}: {trouble.strerror}" if trouble.filename else trouble.strerror
    return without_secrets(trouble if isinstance(trouble, str) else _unexpected(trouble))


def _unexpected(error: BaseException) -> str:
    """Worded to be pasted into a bug report, so it names no folder of this machine."""
    import traceback

    if os.environ.get("BAYESCLI_TRACEBACK"):
        return without_folders("".join(traceback.format_exception(error)).rstrip())
    frames = [(each.f_globals.get("__name__", ""), n) for each, n in traceback.walk_tb(error.__traceback__)]
    ours = [f" in {module}, line {line}" for module, line in frames if module.startswith("bayescli.")]
    what = without_folders(without_secrets(f"{type(error).__name__}: {str(error).strip()}".rstrip(": ")))
    return (
        f"bayescli failed unexpectedly{''.join(ours[-1:])}: {what}\n"
        "If memory or disk space was not short, please report this. BAYESCLI_TRACEBACK=1 shows more."
    )
