"""Dates as people write them, as days since 1970."""

import re
from datetime import datetime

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
_CENTURY_PIVOT = 69  # as in POSIX: 68 is 2068 and 69 is 1969


def days_since_1970(moment: datetime) -> float:
    return (moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()) / 86_400


def parse_date(text: str, day_first: bool) -> float | None:
    """`day_first` matters only where the text leaves the order open, as 01/02/2024 does."""
    try:
        standard = text if _ISO.fullmatch(text) else _as_iso(text, day_first)
        return days_since_1970(datetime.fromisoformat(standard)) if standard else None
    except ValueError:
        return None


def _as_iso(text: str, day_first: bool) -> str | None:
    match = DATE_LIKE.fullmatch(text)
    if not match:
        return None
    first, separator, second, third, hour, minutes, half, zone = match.groups("")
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
    clock = f"{hours:02}{minutes}{zone.upper().replace('UTC', 'Z')}"
    return f"{year}-{_MONTH_NUMBERS.get(month.lower()) or int(month):02}-{int(day):02}T{clock}"
