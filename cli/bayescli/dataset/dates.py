"""Dates as people write them, as days since 1970."""

import re
import time
from collections.abc import Sequence
from datetime import datetime

from bayescli.language.calendar import MONTH_NUMBERS

DATE_LIKE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|(?<=\d)(?=[a-z])) ?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/., ] ?|(?<=[a-z]))(\d{1,4})"
    r"(?:(?:t|,? )(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(z|utc|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?")
_THREE_PAIRS = re.compile(r"\d\d[-/.]\d\d?[-/.]\d\d?\b")
_ZONE = re.compile(r":[\d.]+ ?(?:[ap]m ?)?(z|utc|[-+][\d:]+)$", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)
_DAYS_AHEAD = 3 * 365
_CENTURY_PIVOT = 69  # as in POSIX: 68 is 2068 and 69 is 1969


def year_first(texts: Sequence[str]) -> list[float | None]:
    """The days that dates such as 24/12/31 are if their year comes first."""
    return [parse_date(f"20{text}") if _THREE_PAIRS.match(text) else None for text in texts]


def zones(texts: Sequence[str]) -> set[str]:
    """The offsets from UTC that these times state, such as +0200."""
    stated = {match[1] for text in texts if (match := _ZONE.search(text))}
    return {"+0000" if zone.isalpha() else zone.replace(":", "").ljust(5, "0") for zone in stated}


def clock_note(name: str) -> str:
    return (
        f'Column "{name}" has times in several zones, or in both summer and winter time. Each keeps its own'
        " clock, so a difference between two is off by the shift. For time elapsed, save them in UTC."
    )


def is_of_doubtful_century(text: str, days: float) -> bool:
    """Whether a year of two digits was read as well in the future, as the year of a birth would be."""
    match = DATE_LIKE.fullmatch(text) if days > time.time() / 86_400 + _DAYS_AHEAD else None
    return bool(match and len(match[4]) == 2 and not re.fullmatch(r"\d{4}", match[1]))


def parse_date(text: str, day_first: bool = True) -> float | None:
    """By the clock shown, whatever its zone. `day_first` matters only for a date such as 01/02/2024."""
    try:
        standard = text if _ISO.fullmatch(text) else _as_iso(text, day_first)
        return (datetime.fromisoformat(standard) - _EPOCH).total_seconds() / 86_400 if standard else None
    except ValueError:
        return None


def _as_iso(text: str, day_first: bool) -> str | None:
    match = DATE_LIKE.fullmatch(text)
    if not match:
        return None
    first, separator, second, third, hour, minutes, half, _ = match.groups("")
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (second.isdigit() and separator != "." and not day_first):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    is_version_number = separator == "." and month.isdigit() and len(day + month + year) < 6
    if len(year) not in (2, 4) or is_version_number or (separator == " " and (day + month).isdigit()):
        return None
    if len(year) == 2:
        year = ("20" if int(year) < _CENTURY_PIVOT else "19") + year
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    return f"{year}-{MONTH_NUMBERS.get(month.lower()) or int(month):02}-{int(day):02}T{hours:02}{minutes}"
