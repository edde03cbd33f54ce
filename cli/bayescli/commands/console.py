"""What a command tells its user: text, messages, progress and the exit status."""

import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from time import monotonic
from typing import Any

import click

from bayescli.errors import UserError
from bayescli.outputs.text import printable
from bayescli.privacy import without_folders, without_secrets
from bayescli.progress import UNNAMED_STAGE, listening, report

_FIRST_LINE, _BETWEEN_LINES = 10, 30  # seconds
_COUNTED = re.compile(r"\(\d+ of (\d+)\)$")
_bar_is_shown = threading.Event()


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


def report_problems(path: Path | str, problems: Sequence[Mapping[str, Any]]) -> Status:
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


class Pace:
    """Hears of progress, and tells the time left if the work goes on as it has so far."""

    def __init__(self) -> None:
        self._began = self._first_time = monotonic()
        self._stage = self._task = UNNAMED_STAGE
        self._share = self._first_share = 0.0

    def __call__(self, stage: str, share: float) -> None:
        # The stages of "(3 of 20)" fits are one task, whose share runs through them all.
        counted = _COUNTED.search(stage)
        task = counted[1] if counted else stage
        if task != self._task or (share < self._share and not (counted and share)):
            self._task, self._first_time, self._first_share = task, monotonic(), share
        self._stage, self._share = stage, share

    def line(self) -> str:
        now, share = monotonic(), self._share
        opening = f"[{_duration(now - self._began)}] {self._stage}"
        if (gained := share - self._first_share) <= 0:
            return f"{opening}: the time left is not known yet."
        left = (now - self._first_time) * (1 - share) / gained
        return f"{opening}: {share:.0%} done, about {_duration(left)} left."


@contextmanager
def progress_lines() -> Iterator[None]:
    """For a whole command. A thread keeps the time, so that work which reports nothing is not silent."""
    pace, finished = Pace(), threading.Event()

    def print_lines() -> None:
        pause = _FIRST_LINE
        while not finished.wait(pause):
            pause = _BETWEEN_LINES
            if not _bar_is_shown.is_set():
                complain(pace.line())

    thread = threading.Thread(target=print_lines, daemon=True)
    thread.start()
    try:
        with listening(pace):
            yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def progress_bar() -> Iterator[None]:
    """The bar is gone afterwards, so print results outside this block."""
    if not sys.stderr.isatty():
        yield
        report(UNNAMED_STAGE, 0)
        return
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    def show(stage: str, share: float) -> None:
        bar.update(task, description=printable(stage), completed=min(share, 0.99))

    stage = TextColumn("{task.description}", markup=False)
    columns = stage, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    # The engines read their own progress from the standard output, so it is left alone.
    bar = Bar(*columns, console=Console(file=sys.stderr), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=1)
    _bar_is_shown.set()
    try:
        with bar, listening(show):
            yield
    finally:
        _bar_is_shown.clear()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
