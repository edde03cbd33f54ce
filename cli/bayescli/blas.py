"""The threads of NumPy's linear algebra."""

import os


def use_one_thread() -> None:
    """Call it before NumPy loads. More threads add in another order, which would tie draws to core counts."""
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
