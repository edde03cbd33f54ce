"""Local worker processes, which end with the command however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

from bayescli.errors import NOWHERE, UserError
from bayescli.progress import Progress, listening

Result = TypeVar("Result")

_SLOTS, _POLL_SECONDS = 4096, 0.5
_task_numbers = count()
_shares: Any = None  # memory that all the processes see, where each task notes how far it is


@contextmanager
def process_executor(jobs: int) -> Iterator[Executor]:
    global _shares
    others = set(multiprocessing.active_children())
    # A forked child would inherit the locks of this process's threads.
    context = multiprocessing.get_context("spawn")
    _shares = _shares or context.RawArray("d", _SLOTS)
    executor = ProcessPoolExecutor(jobs, context, initializer=_follow_parent, initargs=(_shares,))
    try:
        yield executor
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        executor.shutdown(cancel_futures=True)


def submit(executor: Executor, call: Callable[[], Result]) -> Callable[..., Result]:
    """One dead worker fails every task in its pool, so each of those gets a second try on its own."""
    slot = next(_task_numbers) % _SLOTS
    _shares[slot] = 0
    try:
        future = executor.submit(_noting_share, call, slot)
    except BrokenExecutor:
        return lambda progress=None: _alone(call)

    def result(progress: Progress | None = None) -> Result:
        while progress and wait([future], _POLL_SECONDS).not_done:
            progress("Fitting", _shares[slot])
        try:
            return future.result()
        except BrokenExecutor:
            return _alone(call)

    return result


def _noting_share(call: Callable[[], Result], slot: int) -> Result:
    with listening(lambda _, share: _shares.__setitem__(slot, share)):
        return call()


def _alone(call: Callable[[], Result]) -> Result:
    with process_executor(1) as executor:
        try:
            return executor.submit(call).result()
        except BrokenExecutor:
            remedy = "The usual cause is too little memory. Try fewer rows or draws."
            raise UserError(NOWHERE, "the process running this fit was killed, twice", remedy) from None


def _follow_parent(shares: Any) -> None:
    global _shares
    _shares = shares

    def leave_after_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_after_parent, daemon=True).start()
