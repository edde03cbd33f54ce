"""Local worker processes, which end with the command however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from bayescli.errors import NOWHERE, UserError

Result = TypeVar("Result")


@contextmanager
def process_executor(jobs: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    # A forked child would inherit the locks of this process's threads.
    executor = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), initializer=_follow_parent)
    try:
        yield executor
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        executor.shutdown(cancel_futures=True)


def submit(executor: Executor, call: Callable[[], Result]) -> Callable[[], Result]:
    """One dead worker fails every task in its pool, so each of those gets a second try on its own."""
    try:
        future = executor.submit(call)
    except BrokenExecutor:
        return partial(_alone, call)

    def wait() -> Result:
        try:
            return future.result()
        except BrokenExecutor:
            return _alone(call)

    return wait


def _alone(call: Callable[[], Result]) -> Result:
    with process_executor(1) as executor:
        try:
            return executor.submit(call).result()
        except BrokenExecutor:
            remedy = "The usual cause is too little memory. Try fewer rows or draws."
            raise UserError(NOWHERE, "the process running this fit was killed, twice", remedy) from None


def _follow_parent() -> None:
    def leave_after_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_after_parent, daemon=True).start()
