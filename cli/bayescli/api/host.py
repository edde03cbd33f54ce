"""The settings that a command fixes for its whole process, borrowed for one call and then given back."""

import csv
import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

import numpy as np
import scipy
from threadpoolctl import ThreadpoolController

from bayescli.api.wording import reworded
from bayescli.errors import Place, UserError
from bayescli.progress import Progress, listening

_lock, _drawing = threading.Lock(), threading.RLock()
_borrowed, _calls = ExitStack(), 0


@contextmanager
def as_a_command() -> Iterator[None]:
    """Calls may overlap, so the first one borrows and the last one gives back."""
    global _calls
    with _lock:
        if not _calls:
            _borrowed.enter_context(_libraries().limit(limits=1, user_api="blas"))
            _borrowed.callback(csv.field_size_limit, csv.field_size_limit())
        _calls += 1
    try:
        with np.errstate(all="ignore"):
            yield
    except UserError as error:
        # A new error has a short traceback, which leaves the caller's own line in view.
        raise reworded(error) from (error if os.environ.get("BAYESCLI_TRACEBACK") else None)
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _borrowed.close()


def telling(progress: Progress | None) -> AbstractContextManager[None]:
    if progress is not None and not callable(progress):
        raise UserError(Place(key="progress"), "expected a function", "Try progress=print.")
    return listening(progress) if progress else nullcontext()


@cache
def _libraries() -> ThreadpoolController:
    """SciPy has a BLAS of its own, which must be loaded to be limited. Importing it would take far longer."""
    for extension in Path(scipy.__file__).parent.glob("linalg/_fblas.*"):
        with suppress(OSError):
            ctypes.CDLL(str(extension))
            return ThreadpoolController()
    scipy.linalg  # noqa: B018
    return ThreadpoolController()


@contextmanager
def drawing() -> Iterator[None]:
    """Matplotlib's settings are global, so threads take turns."""
    import matplotlib

    with _drawing, matplotlib.rc_context():
        from bayescli.outputs.plots.style import use_style

        use_style()
        yield
