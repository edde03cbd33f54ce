"""What stanli needs if it is to run on any thread of a process that is not ours.

Stan Math keeps a tape for automatic differentiation on each thread. stanli makes one for the thread that
loads it and for those that it starts. On any other, its optimiser and some gradients follow a null pointer.
But its BridgeStan interface lends a tape while it evaluates a program, and calls back if that program prints.
So other threads do their work inside such a callback.
"""

import builtins
import ctypes
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, ParamSpec, TypeVar

_this_thread = threading.local()
_this_thread.has_tape = "stanli" not in sys.modules

import stanli  # noqa: E402

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LENDER = 'parameters { real x; } model { print("lent"); }'
_loan = threading.Lock()  # stanli has its own, but Ctrl-C could not end a wait for that
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def has_tape() -> bool:
    return getattr(_this_thread, "has_tape", False)


def on_tape(call: Callable[Arguments, Result], *given: Arguments.args, **named: Arguments.kwargs) -> Result:
    """Calls into stanli. Threads that need a loan take turns."""
    if has_tape():
        return call(*given, **named)
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*given, **named))
        except BaseException as error:  # which cannot pass through C
            outcome.set_exception(error)

    with _loan:
        library, model = _lender()
        point, density = (ctypes.byref(ctypes.c_double()) for _ in range(2))
        _this_thread.waiting = [run]
        if library.bs_log_density(model, True, True, point, density, None):
            raise RuntimeError("stanli cannot run on this thread")
    if not outcome.done():  # it came just as the callback began
        raise KeyboardInterrupt
    return outcome.result()


@cache
def _lender() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    library = ctypes.CDLL(str(stanli._runtime_lib_path()))
    library.bs_model_construct.restype = ctypes.c_void_p
    library.bs_set_print_callback(_printed, None)
    manifest = {"build_id": stanli.build_id(), "mir": stanli.stan_to_mir(_LENDER)}
    if not (model := library.bs_model_construct(json.dumps({"__stanli": manifest}).encode(), 1, None)):
        raise RuntimeError("stanli cannot run on this thread")
    return library, ctypes.c_void_p(model)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
def _printed(text: int, length: int) -> None:
    """What someone else's program prints still goes to the standard output."""
    if hasattr(_this_thread, "waiting") and _this_thread.waiting:
        _this_thread.waiting.pop()()
    else:
        os.write(1, ctypes.string_at(text, length).rstrip(b"\n") + b"\n")


@contextmanager
def overhearing(listener: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, what stanli prints on this thread goes to the listener. `sys.stdout` is left alone."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _print(line: str = "", **options: Any) -> None:
    listener(line) if (listener := _listener.get()) else builtins.print(line, **options)


class _InterruptWatch(stanli._InterruptWatch):
    """stanli looks for a Ctrl-C every tenth of a second, and would forget one after its last look."""

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self.tripped:
            self.raise_interrupt()


vars(stanli).update(print=_print, _InterruptWatch=_InterruptWatch)
