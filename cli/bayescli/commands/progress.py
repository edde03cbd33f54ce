"""A progress bar on the standard error stream, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bayescli.outputs.text import printable


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """Gives `progress(stage, share)`. The bar is gone afterwards, so print results outside this block."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    stage = TextColumn("{task.description}", markup=False)
    columns = stage, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    # The engines read their own progress from the standard output, so it is left alone.
    console = Console(file=sys.stderr)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda stage, share: bar.update(task, description=printable(stage), completed=min(share, 0.99))
