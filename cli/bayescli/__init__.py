"""Bayesian regression from the command line."""

import os

__version__ = "0.3.0"


def use_one_thread() -> None:
    """Call it before NumPy loads. More threads add in another order, which would tie draws to core counts."""
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
