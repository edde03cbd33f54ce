"""Numbers as people read them: by significant digits, so that a small one is never 0.00."""

import math
from typing import Literal

Style = Literal["dollar", "percent"] | None

_MOST_DIGITS = 12


def significant(number: float | None, digits: int = 3, style: Style = None) -> str:
    """Whole digits are never rounded away: 12,345 and not 12,300. What has no value is a dash."""
    if number is None or math.isnan(number):
        return "-"
    size = _unsigned(abs(number) * (100 if style == "percent" else 1), digits)
    return f"{'-' if number < 0 else ''}{'$' * (style == 'dollar')}{size}{'%' * (style == 'percent')}"


def estimate(number: float | None, spread: float | None, style: Style = None) -> str:
    """Three significant digits, or as many more as show the first two of `spread`: 2,001.34 ± 0.25."""
    if not (number and spread and math.isfinite(number) and math.isfinite(spread)):
        return significant(number, 3, style)
    needed = _exponent(abs(number)) - _exponent(spread) + 2
    return significant(number, min(max(3, needed), _MOST_DIGITS), style)


def percentage(share: float) -> str:
    """A stated probability, such as an interval's, with no more digits than it has: 95%, 2.5%."""
    return f"{share * 100:.10g}%"


def decimals(number: float | None, places: int) -> str:
    return "-" if number is None else f"{number:,.{places}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _exponent(size: float) -> int:
    return math.floor(math.log10(size))


def _unsigned(size: float, digits: int) -> str:
    if size == 0 or math.isinf(size):
        return f"{size:g}"
    scientific = f"{size:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{size:,.{max(0, digits - 1 - exponent)}f}" if -5 < exponent < _MOST_DIGITS else scientific
