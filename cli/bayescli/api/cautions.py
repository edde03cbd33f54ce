"""What a command would say on its error stream, as Python's warnings."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from bayescli.outputs.document import Document


class SamplingWarning(UserWarning):
    """Sampling failed its checks, so the figures cannot be relied on. A command would end with status 3."""


class DataWarning(UserWarning):
    """Some rows may not have been taken as they were meant."""


def warn_of_problems(subject: str, problems: Sequence[Document]) -> None:
    """`problems` are as in results.json."""
    if problems:
        from bayescli.outputs.terminal import problem_lines

        warn(SamplingWarning("\n  ".join([f"Do not rely on {subject} yet.", *problem_lines(problems)])))


def warn_of_rows(notes: Sequence[str]) -> None:
    for note in notes:
        warn(DataWarning(note))


def warn(warning: Warning) -> None:
    """At the caller's own line, and each time: in a loop, the second failure matters as much as the first."""
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "bayescli",
        "contextlib",
    ):
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    warnings.warn_explicit(warning, type(warning), frame.f_code.co_filename, frame.f_lineno, module)
