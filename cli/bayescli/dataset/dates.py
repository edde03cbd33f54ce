"""Dates as people write them, as days since 1970."""

import re
import time
from datetime import UTC, datetime, timedelta

import numpy as np

from bayescli.language.values import Floats

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
DATE_LIKE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|(?<=\d)(?=[a-z])) ?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/., ] ?|(?<=[a-z]))(\d{1,4})"
    r"(?:(?:t|,? )(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(z|utc|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?")
_EPOCH = datetime(1970, 1, 1)
_DAYS_AHEAD = 3 * 365
_CENTURY_PIVOT = 69  # as in POSIX: 68 is 2068 and 69 is 1969


def on_the_clock(seconds: Floats, zone: str | None) -> Floats:
    """Seconds since 1970 in UTC, as days by the clock of a zone such as Europe/Berlin or +02:00."""
    if zone and zone != "UTC":
        from zoneinfo import ZoneInfo

        try:
            clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            clock = UTC  # as R does for a name that it does not know
        # Clocks change on a quarter of an hour, so each of those is looked up once.
        known = np.isfinite(seconds)
        quarters, places = np.unique(seconds[known] // 900, return_inverse=True)
        moments = (_EPOCH.replace(tzinfo=UTC) + timedelta(seconds=900 * each) for each in quarters.tolist())
        offsets = [
            (moment.astimezone(clock).utcoffset() or timedelta()).total_seconds() for moment in moments
        ]
        seconds = seconds.copy()
        seconds[known] += np.array(offsets)[places]
    return seconds / 86_400


def is_of_doubtful_century(text: str, days: float) -> bool:
    """Whether a year of two digits was read as well in the future, as the year of a birth would be."""
    match = DATE_LIKE.fullmatch(text) if days > time.time() / 86_400 + _DAYS_AHEAD else None
    return bool(match and len(match[4]) == 2 and not re.fullmatch(r"\d{4}", match[1]))


def parse_date(text: str, day_first: bool) -> float | None:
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
    return f"{year}-{_MONTH_NUMBERS.get(month.lower()) or int(month):02}-{int(day):02}T{hours:02}{minutes}"
