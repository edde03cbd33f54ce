"""Tasks on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from bayescli import __version__
from bayescli.errors import Place, UserError
from bayescli.workflow.child import run_in_child

_PLACE = Place(key="--scheduler")
_PATIENCE = 10  # seconds


@contextmanager
def cluster(address: str) -> Iterator[Callable[[Callable[[], Any]], Callable[[], Any]]]:
    """Gives a function that starts a call, and in turn gives a function that waits for it."""
    try:
        from distributed import Client
    except ImportError:
        remedy = "Install bayescli with its cluster extra, or run: pip install distributed"
        raise UserError(_PLACE, "Dask is not installed", remedy) from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        raise UserError(_PLACE, f"no Dask scheduler answers at {address}", remedy) from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the data travel with the task on purpose
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            remedy = f"Start one with: dask worker {address}"
            raise UserError(_PLACE, "this scheduler has no workers", remedy) from None
        for worker, found in client.run(_versions, on_error="return").items():
            if found != _versions():
                problem = f"the worker at {worker} does not have this version of bayescli"
                raise UserError(_PLACE, problem, "Install the same version on every worker.")
        yield partial(_submit, client.get_executor(pure=False))


def _submit(executor: Executor, call: Callable[[], Any]) -> Callable[[], Any]:
    future = executor.submit(run_in_child, pickle.dumps(call))

    def wait() -> Any:
        result, error = pickle.loads(future.result())
        if error:
            raise error
        return result

    return wait


def _versions() -> tuple[str, str]:
    return __version__, version("stanli")
