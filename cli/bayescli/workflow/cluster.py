"""A Dask cluster as an executor."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from bayescli import __version__
from bayescli.engines.choice import engine_version
from bayescli.errors import Place, UserError

_PLACE = Place(key="--scheduler")
_PATIENCE = 10  # seconds


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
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
        for worker, found in client.run(_versions, on_error="return").items():
            if found != _versions():
                problem = f"the worker at {worker} does not have this version of bayescli"
                raise UserError(_PLACE, problem, "Install the same version on every worker.")
        yield client.get_executor(pure=False)


def _versions() -> tuple[str, str]:
    return __version__, engine_version("embedded")
