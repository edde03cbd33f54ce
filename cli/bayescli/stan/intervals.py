"""Censoring and truncation in Stan. Both are the log probability that low < Y <= high."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayescli.families.base import Family, StanRows
from bayescli.families.counts import Counts
from bayescli.families.known_error import stan_with_known_error
from bayescli.families.links import negated
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


def add_censored(family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats) -> None:
    for side, some in _by_side(family, rows, chosen, low, high):
        rows.sheet.comment(f"Censored rows, known only to lie {side} their limits")
        some.add(_log_mass(family, stan_with_known_error(some), side))


def add_truncation(family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats) -> None:
    for side, some in _by_side(family, rows, chosen, low, high):
        rows.sheet.comment(f"Truncation: rows are seen only if they lie {side} their limits")
        some.add(negated(_log_mass(family, stan_with_known_error(some), side)))


def _by_side(
    family: Family, rows: StanRows, chosen: np.ndarray, low: Floats, high: Floats
) -> Iterator[tuple[str, StanRows]]:
    """A limit at or past the end of the support is no limit."""
    low, high = np.broadcast_to(low, chosen.shape), np.broadcast_to(high, chosen.shape)
    rows = replace(rows, known={**rows.known, "low": low, "high": high})
    has_low, has_high = (
        ~family.support.wholly_above(low),
        high < rows.known.get("trials", family.support.upper),
    )
    sides = {"above": has_low & ~has_high, "below": has_high & ~has_low, "within": has_low & has_high}
    for side, own in sides.items():
        if (chosen & own).any():
            yield side, rows.where(chosen & own, side)


def _log_mass(family: Family, rows: StanRows, side: str) -> Code:
    if side == "within" and family.far_tails and rows.sheet.safe:
        return _log_within(family, rows)
    if side == "within":
        return apply("log", _within(family, rows))
    end, upper = ("low", True) if side == "above" else ("high", False)
    if isinstance(family, Counts) and not rows.known[end].any():  # far quicker than a distribution function
        return apply("log1m_exp", family.stan_log_zero(rows)) if upper else family.stan_log_zero(rows)
    return family.stan_log_tail(rows, _limit(rows, end), upper)


def _within(family: Family, rows: StanRows) -> Code:
    """F(high) - F(low), in forms that keep their digits when both are near 1."""
    low, high = _limit(rows, "low"), _limit(rows, "high")
    past_low = rows.local("past_low", family.stan_tail(rows, low, True))
    up_to_high = rows.local("up_to_high", family.stan_tail(rows, high, False))
    if family.closed_tails:
        return past_low * up_to_high - family.stan_tail(rows, low, False) * family.stan_tail(rows, high, True)
    return apply("fmin", past_low, up_to_high) - (1 - apply("fmax", past_low, up_to_high))


def _log_within(family: Family, rows: StanRows) -> Code:
    """The same two products, in logarithms."""
    low, high, log_tail = _limit(rows, "low"), _limit(rows, "high"), family.stan_log_tail
    larger = rows.local("log_larger", log_tail(rows, low, True) + log_tail(rows, high, False))
    return larger + apply("log1m_exp", log_tail(rows, low, False) + log_tail(rows, high, True) - larger)


def _limit(rows: StanRows, end: str) -> Code:
    return rows.data(f"{end}_limit", rows.known[end])
