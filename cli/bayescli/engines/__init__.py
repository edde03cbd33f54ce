"""A Program to Draws: one file for each engine, and here the choice between them."""

from collections.abc import Collection
from typing import Protocol

import stanli

from bayescli.engine_records import Draws, Run, ShareDone
from bayescli.engines import cmdstan
from bayescli.engines.embedded import Embedded


class Engine(Protocol):
    def sample(self, run: Run, wanted: Collection[str], progress: ShareDone | None) -> Draws:
        """Runs NUTS, and keeps those of the wanted variables that the program has."""


def engine_for(name: str, built: Embedded) -> Engine:
    """Tuning always runs in this process, so every engine starts from the built program."""
    return cmdstan.CmdStan(built.program, built.constrain) if name == "cmdstan" else built


def engine_version(name: str) -> str:
    return f"CmdStan {cmdstan.version()}" if name == "cmdstan" else f"stanli {stanli.__version__}"
