"""Parts of a long array: blocks small enough to hold, work on them in threads, and evenly spaced places."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from bayescli.language.values import Indices

Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_THREADS = 8


def line_blocks(lines: int, across: int, most_values: int) -> list[slice]:
    """`lines` of `across` values each, in blocks of up to `most_values`, or else of one line."""
    step = max(1, most_values // across)
    return [slice(start, start + step) for start in range(0, lines, step)]


def on_threads(
    task: Callable[[Part], Result], parts: Sequence[Part], threads: int | None = None
) -> Iterator[Result]:
    """The results come in the parts' order."""
    if len(parts) < 2 or threads == 1:
        yield from map(task, parts)
        return
    # Once glibc has freed a large array it reuses smaller ones, instead of faulting in new pages for each.
    # On 20,000 rows that leaves 6,000 page faults of 300,000 or more, and saves over a quarter of the time.
    np.empty(30 * 2**20, dtype=np.uint8)
    with ThreadPoolExecutor(min(threads or os.cpu_count() or 1, _MOST_THREADS)) as pool:
        yield from pool.map(task, parts)


def evenly_spaced(count: int, among: int) -> Indices:
    """`count` places from 0 to below `among`."""
    return np.arange(count) * among // max(1, count)
