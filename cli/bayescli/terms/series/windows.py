"""Which rows bear on which. A row's key sorts it by its series, and then by its place in that.

An autoregression has a `memory`: that many rows in a run, with no gap, screen off all that lies beyond them.
So a row needs only a window of others, and windows with one pattern of gaps share all their algebra.
With no `memory`, a window is a whole series.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices

_PLACE_BITS = 42
_MIDDLE = 1 << (_PLACE_BITS - 1)

# For each window, `pool[first:stop]`.
Span = tuple[Indices, Indices, Indices]


def keys_of(series: Indices | Floats, places: Indices | Floats) -> Indices:
    return (series.astype(np.intp) << _PLACE_BITS) + places.astype(np.intp) + _MIDDLE


def series_of(keys: Indices) -> Indices:
    return keys >> _PLACE_BITS


def places_of(keys: Indices) -> Indices:
    return (keys & (2 * _MIDDLE - 1)) - _MIDDLE


@immutable(eq=False)
class Windows:
    """Each row of `members` lists a window's rows, which lie at `places`. The first `given` are known."""

    places: Indices
    members: Indices
    given: int

    @property
    def targets(self) -> Indices:
        return self.members[:, self.given :]


def reach(keys: Indices, targets: Indices, memory: int | None) -> tuple[Indices, Indices]:
    """For each target, the first of the sorted `keys` that bears on it, and the one after the last."""
    starts = series_of(targets) << _PLACE_BITS
    first, stop = np.searchsorted(keys, starts), np.searchsorted(keys, starts + 2 * _MIDDLE)
    if memory is None or len(keys) < memory:
        return first, stop
    runs = np.flatnonzero(keys[memory - 1 :] - keys[: len(keys) - memory + 1] == memory - 1)
    before = np.searchsorted(runs, np.searchsorted(keys, targets) - memory, "right")
    after = np.searchsorted(runs, np.searchsorted(keys, targets, "right"))
    return (
        np.maximum(first, np.append(0, runs)[before]),
        np.minimum(stop, np.append(runs + memory, len(keys))[after]),
    )


def within_reach(keys: Indices, targets: Indices, memory: int | None) -> Indices:
    """The rows that bear on any target. `keys` may be in any order."""
    order = np.argsort(keys)
    opened, closed = (
        np.bincount(end, minlength=len(keys) + 1) for end in reach(keys[order], targets, memory)
    )
    return np.sort(order[np.cumsum(opened - closed)[:-1] > 0])


def chain(keys: Indices, memory: int | None) -> list[Windows]:
    """Each of the sorted `keys` is a target once, after all the earlier rows that bear on it."""
    return _chain(keys.tobytes(), memory)


@lru_cache(maxsize=8)
def _chain(packed: bytes, memory: int | None) -> list[Windows]:
    keys = np.frombuffer(packed, dtype=np.intp)
    every = np.arange(len(keys))
    first, own = np.unique(reach(keys, keys, memory)[0], return_index=True)
    stop = np.append(own, len(keys))[1:]
    return list(by_pattern(keys, [(every, first, own), (every, own, stop)], memory))


def by_pattern(keys: Indices, spans: Sequence[Span], memory: int | None) -> Iterator[Windows]:
    """A window is its spans, one after another. The last holds its targets."""
    for lengths, own in _alike(np.column_stack([stop - first for _, first, stop in spans])):
        members = np.hstack(
            [
                pool[first[own, None] + np.arange(n)]
                for (pool, first, _), n in zip(spans, lengths, strict=True)
            ]
        )
        places = places_of(keys[members])
        for pattern, same in _alike(places if memory is None else places - places[:, :1]):
            yield Windows(pattern, members[same], int(lengths[:-1].sum()))


def _alike(lines: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Each distinct line, and where it occurs."""
    order = np.lexsort(lines.T)
    changes = np.flatnonzero(np.diff(lines[order], axis=0).any(axis=1)) + 1
    return ((lines[own[0]], own) for own in np.split(order, changes) if len(own))
