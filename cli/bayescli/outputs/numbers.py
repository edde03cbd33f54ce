"""Numbers as people read them: by significant digits, so that a small one is never 0.00."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from bayescli.immutable import immutable

Style = Literal["dollar", "percent"] | None

_MOST_DIGITS = 12
_MOST_PLACES = 6
# results.json keeps three digits of a figure, and any more that are worth this share of its spread.
_KEPT_OF_SPREAD = 1 / 25


def significant(number: float | None, digits: int = 3, style: Style = None) -> str:
    """Whole digits are never rounded away: 12,345 and not 12,300. What has no value is a dash."""
    if number is None or math.isnan(number):
        return "-"
    return _styled(number, _unsigned(_size(number, style), digits), style)


def estimate(number: float | None, spread: float | None, style: Style = None) -> str:
    """Three significant digits, or as many more as show the first two of `spread`: 2,001.34 ± 0.25."""
    if spread == 0 and number is not None and math.isfinite(number):
        return _constant(number, style)
    if not (number and spread and math.isfinite(number) and math.isfinite(spread)):
        return significant(number, 3, style)
    needed = _exponent(abs(number)) - _exponent(spread) + 2
    return significant(number, min(max(3, needed), _MOST_DIGITS), style)


@immutable
class ColumnFormat:
    """Writes figures in one unit with the same number of decimals. With None, each gets its own."""

    places: int | None
    style: Style = None

    @classmethod
    def of(
        cls, centres: Sequence[float | None], spreads: Sequence[float | None], style: Style
    ) -> "ColumnFormat":
        """Enough for three digits of the largest, and two of the smallest spread."""
        sizes, widths = ([_size(n, style) for n in ns if n and math.isfinite(n)] for ns in (centres, spreads))
        if not widths and 0 in spreads:
            return cls(None, style)
        if not sizes + widths:
            return cls(0, style)
        largest = _exponent(max(sizes + widths))
        places = max(0, 2 - largest, *(1 - _exponent(width) for width in widths))
        places += style == "dollar" and places == 1  # cents
        return cls(places if places <= _MOST_PLACES and largest + places < _MOST_DIGITS else None, style)

    def write(self, number: float | None, cell: Mapping[str, Any] | None = None) -> str:
        """`cell` has the other figures of the same quantity."""
        spread = spread_of(cell) if cell else None
        if number and cell and spread and (distance := abs(number - cell["median"])) > 100 * spread:
            return estimate(number, distance, self.style)  # so far out in a tail, it is known more coarsely
        if number is None or self.places is None or spread == 0 or not abs(number) < 10**_MOST_DIGITS:
            return estimate(number, spread, self.style)
        size = _size(number, self.style)
        if size and not round(size, self.places):
            return significant(number, 1, self.style)
        places = self.places
        if size and spread and math.isfinite(spread):  # zeros must not stand in for digits that were dropped
            kept = max(0, 2 - _exponent(size), -_exponent(_size(spread, self.style) * _KEPT_OF_SPREAD))
            kept = max(kept, len(f"{size:.{places}f}".partition(".")[2].rstrip("0")))
            places = min(places, kept + (self.style == "dollar" and kept == 1))  # cents
        return _styled(number, decimals(size, places), self.style)

    def write_mean(self, number: float | None, cell: Mapping[str, Any] | None = None) -> str:
        """One that the column would leave with under two digits, as it may a loss, gets three of its own."""
        if number and self.places is not None and _size(number, self.style) < 10 ** (1 - self.places):
            return significant(number, 3, self.style)
        return self.write(number, cell)


def chance(share: float, style: Style = "percent") -> str:
    """A share of the draws, to a tenth of a percent; or, nearer than that to 0 or 1, to its first digit."""
    share = float(f"{share:.3g}") if share < 0.1 else share  # as results.json has it
    gap = round(min(share, 1 - share), _MOST_DIGITS)
    places = max(3, -_exponent(gap)) if gap > 0 else 3
    shown = _size(round(share * 10**places) / 10**places, style)
    return _styled(share, decimals(shown, places - 2 * (style == "percent")), style)


def percentage(share: float) -> str:
    """A stated probability, such as an interval's, with no more digits than it has: 95%, 2.5%."""
    return f"{share * 100:.10g}%"


def decimals(number: float | None, places: int) -> str:
    return "-" if number is None else f"{number:,.{places}f}"


def _constant(number: float, style: Style) -> str:
    """With the digits that it has, up to seven, and no zeros after them."""
    digits = len(f"{abs(number):.6e}".partition("e")[0].replace(".", "").rstrip("0"))
    text = significant(number, max(digits, 1), style)
    return text + "0" * (style == "dollar" and text[-2:-1] == ".")  # cents


def _size(number: float, style: Style) -> float:
    return abs(number) * (100 if style == "percent" else 1)


def _styled(number: float, size: str, style: Style) -> str:
    return f"{'-' if number < 0 else ''}{'$' * (style == 'dollar')}{size}{'%' * (style == 'percent')}"


def _exponent(size: float) -> int:
    return math.floor(math.log10(size))


def _unsigned(size: float, digits: int) -> str:
    if size == 0 or math.isinf(size):
        return f"{size:g}"
    scientific = f"{size:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{size:,.{max(0, digits - 1 - exponent)}f}" if -5 < exponent < _MOST_DIGITS else scientific


def spread_of(cell: Mapping[str, Any]) -> float:
    """What decides how many digits a quantity's figures get."""
    return cell["mad_sd"] or cell["sd"]
