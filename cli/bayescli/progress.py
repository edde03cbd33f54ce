"""How far long work has come, told to whoever listens. Any layer may report; the command line shows it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, float], None]  # the stage, and the share of it that is done

UNNAMED_STAGE = "Working"
_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Progress) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def part_of_whole(name: str, number: int, count: int) -> Iterator[None]:
    """Meanwhile, reports are of one of several equal parts, numbered from 0."""
    whole, reached = _listener.get(), 0.0

    def tell(stage: str, share: float) -> None:
        nonlocal reached
        reached = max(reached, share)  # a part's later stages start from 0 again
        if whole:
            whole(f"{stage}, for {name} ({number + 1} of {count})", (number + reached) / count)

    with listening(tell):
        yield


def report(stage: str, share: float) -> None:
    if listener := _listener.get():
        listener(stage, share)


def tracked(stage: str, items: Sequence[Item]) -> Iterator[Item]:
    """The items, with a report before each."""
    for number, item in enumerate(items):
        report(stage, number / len(items))
        yield item
    report(UNNAMED_STAGE, 0)
