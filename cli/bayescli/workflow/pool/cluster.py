"""Tasks on a Dask cluster."""

import errno
import logging
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bayescli import __version__, use_one_thread
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.privacy import without_secrets
from bayescli.progress import Progress, report

_PLACE = Place(key="--scheduler")
_PATIENCE = 10  # seconds for a scheduler to answer at first
_GRACE = 20  # seconds, during a run, for a busy scheduler to answer or a worker to come back
_POLL, _POLLS_A_CHECK = 0.02, 50
_SAME_VERSIONS = (
    "Install the same versions of Python, Dask and bayescli here, on the scheduler and on every worker."
)
_IF_LOST = "Start the cluster again and repeat the command."


@contextmanager
def cluster(address: str) -> Iterator[Callable[[Callable[[], Any]], Callable[[], Any]]]:
    """Gives a function that starts a call, and in turn gives a function that waits for it."""
    try:
        from distributed import Client
        from distributed.versions import VersionMismatchWarning
    except ImportError:
        remedy = "Install bayescli with its cluster extra, or run: pip install distributed"
        raise UserError(_PLACE, "Dask is not installed", remedy) from None
    # Dask logs a traceback, with the address, for each failure that is reported here.
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    shown = without_secrets(address)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the data travel with the task on purpose
        warnings.filterwarnings("ignore", category=VersionMismatchWarning)
        try:
            client = Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError):
            remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            raise UserError(_PLACE, f"no Dask scheduler answers at {shown}", remedy) from None
        except Exception as error:  # what another program, or another Dask, sends can fail in any way
            raise _mismatched(shown, error) from None
        try:
            _check_workers(client, shown)
            yield _Tasks(client, shown).start
        finally:
            with suppress(Exception):
                client.close(timeout=2)


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        remedy = f"Start one with: dask worker {address}"
        raise UserError(_PLACE, "this scheduler has no workers", remedy) from None
    except Exception as error:
        raise _mismatched(address, error) from None
    try:
        found = client.run(_versions, on_error="return")
    except Exception as error:
        raise _mismatched(address, error) from None
    for worker, versions in found.items():
        if versions != _versions():
            problem = f"the worker at {worker} does not have this version of bayescli"
            raise UserError(_PLACE, problem, _SAME_VERSIONS)


def _mismatched(address: str, error: Exception) -> UserError:
    problem = f"what answers at {address} does not work with the Dask here ({type(error).__name__})"
    return UserError(_PLACE, problem, f"Check that this is the scheduler's port. {_SAME_VERSIONS}")


class _Tasks:
    """The cluster's failures are ConnectionErrors, so that no caller takes one for a fault of its fit."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._loss = ""

    def start(self, call: Callable[[], Any]) -> Callable[[], Any]:
        task = pickle.dumps(call)
        with self._reporting_failure():
            return partial(self._result, self._client.submit(_run_in_child, task, _versions(), pure=False))

    def _result(self, future: Any, _: Progress | None = None) -> Any:
        """Workers do not say how far a fit is."""
        with self._reporting_failure():
            self._wait_for(future)
            answer = future.result()
            future.release()
        if answer is None:
            raise _failure(f"a worker that joined later has another version of bayescli\n{_SAME_VERSIONS}")
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result

    def _wait_for(self, future: Any) -> None:
        """Dask itself would wait for ever."""
        polls, had_workers, waited = 0, time.monotonic(), 0.0
        while not future.done():
            if self._loss:
                raise ConnectionError
            time.sleep(_POLL)
            if (polls := polls + 1) % _POLLS_A_CHECK:
                continue
            if self._client.nthreads(callback_timeout=_GRACE):
                if waited:
                    report("Fitting", 0)
                had_workers, waited = time.monotonic(), 0.0
            elif (waited := time.monotonic() - had_workers) < _GRACE:
                report("Waiting for the cluster, which has no workers left", 0)
            else:
                self._loss = f"the scheduler has had no workers for {waited:.0f} seconds\n{_IF_LOST}"

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            yield
        except UserError:
            raise
        except KilledWorker:
            remedy = "See the workers' logs. The usual cause is too little memory."
            raise _failure(f"each worker that ran this fit died\n{remedy}") from None
        except Exception as error:
            if self._loss or isinstance(error, OSError | CancelledError) or self._client.status != "running":
                self._loss = self._loss or f"the scheduler at {self._address} was lost\n{_IF_LOST}"
                raise _failure(self._loss) from None
            problem = f"the cluster could not run this fit ({type(error).__name__})"
            raise _failure(f"{problem}\nSee its logs. {_SAME_VERSIONS}") from None


def _failure(words: str) -> ConnectionError:
    return ConnectionError(errno.ENOTCONN, _PLACE.heading() + words)


def _versions() -> tuple[str, str]:
    return __version__, version("stanli")


def _run_in_child(task: bytes, versions: tuple[str, str]) -> bytes | None:
    """From a pickled call to a pickled pair: its result, and the error that it raised.

    A child can hold its BLAS to one thread, and workers may not use multiprocessing to start one. The
    pickles pass between a run's own processes, as Dask's do, and are never kept.
    """
    if tuple(versions) != _versions():
        return None
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        if status := subprocess.run([sys.executable, "-m", __name__, answer], input=task).returncode:
            remedy = "See the worker's log. The usual cause is too little memory."
            raise UserError(NOWHERE, f"the process running this fit ended with status {status}", remedy)
        return answer.read_bytes()


if __name__ == "__main__":
    use_one_thread()
    outcome: tuple[object, Exception | None]
    try:
        outcome = pickle.load(sys.stdin.buffer)(), None
    except Exception as error:
        outcome = None, error
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcome))
