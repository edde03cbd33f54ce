"""A family's probabilities and means between any two numbers, inside its support or not."""

from collections.abc import Callable

import numpy as np

from bayescli.families.base import Family, Support, Values
from bayescli.families.links import log1m_exp
from bayescli.language.values import Floats

OfTail = Callable[[Floats, Values, bool], Floats]


def just_below(y: Floats, support: Support) -> Floats:
    """Turns Y >= y into Y > just_below(y)."""
    if support.discrete:
        return np.ceil(y) - 1
    return np.where(np.isin(y, support.atoms), np.nextafter(y, -np.inf), y)


def tail(family: Family, y: Floats, values: Values, upper: bool) -> Floats:
    return _anywhere(family, family.tail, y, values, upper, lambda: np.ones(()), 0)


def log_tail(family: Family, y: Floats, values: Values, upper: bool) -> Floats:
    return _anywhere(family, family.log_tail, y, values, upper, lambda: np.zeros(()), -np.inf)


def partial_mean(family: Family, y: Floats, values: Values, upper: bool) -> Floats:
    return _anywhere(family, family.partial_mean, y, values, upper, lambda: family.mean(values), 0)


def log_between(family: Family, low: Floats, high: Floats, values: Values) -> Floats:
    """log P(low < Y <= high), from whichever tail is the smaller."""
    if (high >= family.support.upper).all():
        return log_tail(family, low, values, True)
    up_to_high = log_tail(family, high, values, False)
    if family.support.wholly_above(low).all():
        return up_to_high
    past_low, past_high = (log_tail(family, end, values, True) for end in (low, high))
    from_above = past_low < up_to_high
    larger = np.where(from_above, past_low, up_to_high)
    smaller = np.where(from_above, past_high, log_tail(family, low, values, False))
    return np.where(smaller >= larger, -np.inf, larger + log1m_exp(smaller - larger))


def mean_between(family: Family, low: Floats, high: Floats, values: Values) -> Floats:
    """The mean of Y, given low < Y <= high."""
    if (high >= family.support.upper).all():
        share = partial_mean(family, low, values, True)
    elif family.support.wholly_above(low).all():
        share = partial_mean(family, high, values, False)
    else:
        share = np.where(
            tail(family, low, values, True) < 0.5,
            partial_mean(family, low, values, True) - partial_mean(family, high, values, True),
            partial_mean(family, high, values, False) - partial_mean(family, low, values, False),
        )
    log_mass = log_between(family, low, high, values)
    least, most = (np.floor(low) + 1, np.floor(high)) if family.discrete else (low, high)
    mean = share / np.exp(log_mass)
    if (vanishing := log_mass < -700).any():  # all that is left lies against the nearer bound
        mean = np.where(vanishing, family.mean(values), mean)
    return np.clip(mean, least, most)


def _anywhere(
    family: Family,
    inside: OfTail,
    y: Floats,
    values: Values,
    upper: bool,
    whole: Callable[[], Floats],
    nothing: float,
) -> Floats:
    y = np.floor(y) if family.discrete else y
    before, after = family.support.wholly_above(y), y >= family.support.upper
    if not (outside := before | after).any():
        return inside(y, values, upper)
    ends = np.where(before == upper, whole(), nothing)
    if outside.all():
        return ends
    return np.where(outside, ends, inside(np.where(outside, y[~outside][0], y), values, upper))
