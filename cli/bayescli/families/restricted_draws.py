"""Draws from a family between two bounds: by rejection, and by inversion where that is slow."""

from collections.abc import Callable

import numpy as np

from bayescli.families.base import Family, Shape, Values
from bayescli.families.tails import log_tail
from bayescli.language.values import Floats

Reached = Callable[[Floats], np.ndarray]
_REJECTION_ROUNDS = 8


def draw_between(
    family: Family, low: Floats, high: Floats, values: Values, rng: np.random.Generator, shape: Shape
) -> Floats:
    """Y, given low < Y <= high."""
    low, high = np.broadcast_to(low, shape), np.broadcast_to(high, shape)
    draws = family.draw(values, rng, shape)
    for _ in range(_REJECTION_ROUNDS):
        if not (left := (draws <= low) | (draws > high)).any():
            return draws
        draws[left] = family.draw(values.where(left), rng, (int(left.sum()),))
    if (left := (draws <= low) | (draws > high)).any():
        draws[left] = _by_inversion(family, low[left], high[left], values.where(left), rng)
    return draws


def _by_inversion(
    family: Family, low: Floats, high: Floats, values: Values, rng: np.random.Generator
) -> Floats:
    share, draws = rng.random(len(low)), np.empty(len(low))
    from_above = np.broadcast_to(log_tail(family, low, values, True) < np.log(0.5), low.shape)
    for upper in (False, True):
        if (own := from_above == upper).any():
            draws[own] = _quantile(family, low[own], high[own], values.where(own), share[own], upper)
    return draws


def _quantile(
    family: Family, low: Floats, high: Floats, values: Values, share: Floats, upper: bool
) -> Floats:
    at_low, at_high = (log_tail(family, end, values, upper) for end in (low, high))
    wanted = np.logaddexp(at_low + np.log1p(-share), at_high + np.log(share))

    def reached(y: Floats) -> np.ndarray:
        found = log_tail(family, y, values, upper)
        return (y >= high) | ~(found > wanted if upper else found < wanted)

    if not family.discrete:
        return _bisect(reached, low, high, _middle_float)
    bracket = _bracket(reached, np.floor(np.maximum(low, family.support.lower - 1)), np.floor(high))
    return _bisect(reached, *bracket, lambda a, b: np.floor((a + b) / 2))


def _bracket(reached: Reached, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    top, step = low + 1, 1.0
    while not (done := reached(top) | (top >= high)).all():
        step *= 2
        low, top = np.where(done, low, top), np.where(done, top, np.minimum(top + step, high))
    return low, top


def _bisect(
    reached: Reached, low: Floats, high: Floats, halfway: Callable[[Floats, Floats], Floats]
) -> Floats:
    """The least value that has reached its goal."""
    while (is_open := (low < (middle := halfway(low, high))) & (middle < high)).any():
        done = reached(middle)
        low, high = np.where(is_open & ~done, middle, low), np.where(is_open & done, middle, high)
    return high


def _middle_float(low: Floats, high: Floats) -> Floats:
    """Halfway in the order of all floats, so that 64 steps end a search on any scale."""
    first, last = (np.abs(end).view(np.int64) * np.where(end < 0, -1, 1) for end in (low, high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return np.abs(middle).view(np.float64) * np.sign(middle)
