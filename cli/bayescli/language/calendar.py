"""The calendar, for dates held as days since 1970 on the clock that their file shows."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bayescli.language.values import Floats, Value, numbers

MILLISECONDS = 86_400_000  # in a day
_MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
_YEAR, _PART = r"(?P<year>[12]\d{3})", r"(?P<part>q[1-4]|m\d\d?|\d\d|[a-z]{3,9})"
_PERIODS = (f"{_YEAR}(?:[-/ ]|(?=[a-z])){_PART}", f"{_PART}\\.?[-/ ]{_YEAR}")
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


def periods_as_dates(value: Value) -> Value:
    """Labels such as 1920-01, 1920-Q1 or Jan 1920 as their first days. Any other value stays as it is."""
    if value.kind != "label":
        return value
    used = value.without_empty_levels()
    starts = np.array([_first_month(label) for label in used.levels])
    # 2010-11 and 2011-12 are school or tax years.
    are_years = len(starts) > 1 and ((starts // 12 + 1971) % 100 == starts % 12 + 1).all()
    if np.isnan(starts).any() or (are_years and not any(re.search("[A-Za-z]", each) for each in used.levels)):
        return value
    return Value(np.asarray(np.append(first_day(starts), np.nan)[used.codes]), "date")


def _first_month(label: str) -> float:
    for match in filter(None, (re.fullmatch(form, label.lower(), re.ASCII) for form in _PERIODS)):
        part = match["part"]
        if part.isalpha():
            month = MONTH_NUMBERS.get(part, 0)
        else:
            month = 3 * int(part[1]) - 2 if part[0] == "q" else int(part.removeprefix("m"))
        if 1 <= month <= 12:
            return 12 * (int(match["year"]) - 1970) + month - 1
    return np.nan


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
