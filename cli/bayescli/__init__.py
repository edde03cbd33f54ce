"""Bayesian regression, from the command line or from Python.

    fit = bayescli.fit({"formula": "y ~ x + (1 | g)"}, data=frame)
    fit.summary()

Importing this package loads nothing else. Each name is loaded when it is first used.
"""

import os

TYPE_CHECKING = False  # importing typing would take most of the time
if TYPE_CHECKING:
    from bayescli.api import Answer, DataWarning, Fit, SamplingWarning, compare, fit, load
    from bayescli.errors import UserError

__version__ = "0.4.0"
__all__ = ["Answer", "DataWarning", "Fit", "SamplingWarning", "UserError", "compare", "fit", "load"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'bayescli' has no attribute '{name}'")
        import importlib

        return getattr(importlib.import_module(".errors" if name == "UserError" else ".api", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def use_one_thread() -> None:
    """Call it before NumPy loads. More threads add in another order, which would tie draws to core counts."""
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
