"""A Program to Draws. Each engine's `sample` runs NUTS, and keeps the wanted variables that exist."""

from bayescli.engines import cmdstan
from bayescli.engines.embedded import Embedded
from bayescli.engines.threads import stanli


def engine_for(name: str, built: Embedded) -> Embedded | cmdstan.CmdStan:
    """Tuning always runs in this process, so every engine starts from the built program."""
    return cmdstan.CmdStan(built.program, built.constrain) if name == "cmdstan" else built


def engine_version(name: str) -> str:
    return f"CmdStan {cmdstan.version()}" if name == "cmdstan" else f"stanli {stanli.__version__}"
