"""The calendar, for dates held as days since 1970 on the clock that their file shows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bayescli.language.values import Floats, Value, numbers

MILLISECONDS = 86_400_000  # in a day
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def milliseconds(days: ArrayLike) -> Floats:
    """Whole numbers, so that 07:00 is not a shade short of seven hours."""
    return np.round(np.asarray(days, dtype=float) * MILLISECONDS)


def whole_days(days: ArrayLike) -> Floats:
    return milliseconds(days) // MILLISECONDS


def months(days: ArrayLike) -> Floats:
    """Whole months since January 1970."""
    return _converted(whole_days(days), "D", "M")


def first_day(month: ArrayLike) -> Floats:
    return _converted(np.asarray(month, dtype=float), "M", "D")


def day(days: ArrayLike) -> Floats:
    """Of the month, from 1."""
    return whole_days(days) - first_day(months(days)) + 1


def is_month_end(days: ArrayLike) -> np.ndarray:
    return whole_days(days) + 1 == first_day(months(days) + 1)


def months_later(days: ArrayLike, count: ArrayLike, to_ends: bool = False) -> Floats:
    """The same day and hour of another month, or its last day if it is too short, or if `to_ends`."""
    month = months(days)
    last = first_day(month + np.asarray(count) + 1) - 1
    moved = last if to_ends else np.minimum(first_day(month + np.asarray(count)) + day(days) - 1, last)
    return moved + (np.asarray(days, dtype=float) - whole_days(days))


def _converted(counts: Floats, unit: str, to: str) -> Floats:
    known = np.abs(counts) < 1e12
    moments = np.where(known, counts, 0).astype(np.int64).astype(f"M8[{unit}]").astype(f"M8[{to}]")
    return np.where(known, moments.astype(np.int64), np.nan)


# A weekday is a label, as R, pandas and spreadsheets each number the days in their own way.
PARTS: dict[str, Callable[[Floats], Value]] = {
    "year": lambda days: numbers(months(days) // 12 + 1970),
    "quarter": lambda days: numbers(months(days) % 12 // 3 + 1),
    "month": lambda days: numbers(months(days) % 12 + 1),
    "weekday": lambda days: Value(np.asarray((whole_days(days) + 3) % 7), "label", _WEEKDAYS, "file"),
    "hour": lambda days: numbers(milliseconds(days) % MILLISECONDS // 3_600_000),
}
