"""What an axis measures, and ticks that fit along it."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from matplotlib.ticker import MaxNLocator

from bayescli.immutable import immutable
from bayescli.language.values import Value
from bayescli.outputs.numbers import percentage
from bayescli.outputs.plots.style import TICK_SIZE, WIDTH
from bayescli.outputs.plots.text import height_of, line_height, width_of, wrapped
from bayescli.spec.records import PlotSpec

Format = Literal["number", "whole", "percent", "dollar", "date", "log", "root", "bare"]

_GAP = 0.12
_DECADES, _LOG_SCALE = 3, " (log scale)"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_WIDEST_NAME = 2.2
_MAGNITUDES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))


@immutable
class Scale:
    """`names` stand at 0, 1, 2 and so on. A "bare" axis has no ticks.

    What is drawn on a "log" axis is the base-10 logarithm, and on a "root" axis the square root. `unit`
    is how a "log" axis writes its numbers. Names run down a vertical axis, unless it `rises`.
    """

    label: str = ""
    format: Format = "number"
    names: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    unit: Format = "number"
    rises: bool = False

    @property
    def name(self) -> str:
        return self.label.removesuffix(_LOG_SCALE)

    def as_asked(self, plot: PlotSpec, is_log: bool) -> "Scale":
        """For the axis that shows the values."""
        if not is_log:
            return replace(self, limits=plot.limits or self.limits)
        limits = plot.limits and (math.log10(plot.limits[0]), math.log10(plot.limits[1]))
        return Scale(self.label and self.label + _LOG_SCALE, "log", limits=limits, unit=self.format)


@immutable
class Ticks:
    places: list[float]
    texts: list[str]
    turned: bool = False

    @property
    def width(self) -> float:
        return max((width_of(text, TICK_SIZE) for text in self.texts), default=0)

    @property
    def depth(self) -> float:
        """The room needed under a horizontal axis."""
        return self.width if self.turned else max((height_of(t, TICK_SIZE) for t in self.texts), default=0)


def scale_of(name: str, column: Value) -> Scale:
    if column.is_categorical:
        return Scale(name, names=column.levels or ("FALSE", "TRUE"))
    if column.kind == "date":
        return Scale(name, "date")
    return Scale(name, "whole" if (column.numbers % 1 > 0).sum() == 0 else "number")


def fit_across(names: tuple[str, ...], length: float = WIDTH - 1) -> bool:
    """Whether the names can stand side by side, with no word broken or lost."""
    slot = length / len(names) - _GAP
    return slot > 0 and all(wrapped(n, slot, TICK_SIZE, 3).split() == n.split() for n in names)


def lines_needed(names: tuple[str, ...]) -> int:
    """By the longest name, beside a vertical axis."""
    return max(wrapped(name, _WIDEST_NAME, TICK_SIZE, 3).count("\n") for name in names) + 1


def value_text(value: float, scale: Scale) -> str:
    """A number that the user gave, as its axis writes it."""
    if scale.format == "log":
        return value_text(float(f"{10**value:.10g}"), Scale(format=scale.unit))
    if scale.format == "percent":
        return percentage(value)
    return f"{'−' * (value < 0)}{'$' * (scale.format == 'dollar')}{abs(value):,.10g}"


def ticks_for(scale: Scale, low: float, high: float, length: float, across: bool) -> Ticks:
    if scale.format == "bare":
        return Ticks([], [])
    if scale.names:
        return _named(scale.names, length, across)
    for count in range(max(5, min(8, round(length / (0.7 if across else 0.42)))), 0, -1):
        ticks = _dates(low, high, count) if scale.format == "date" else _numbers(scale, low, high, count)
        needed = (ticks.width + _GAP if across else line_height(TICK_SIZE)) / length * (high - low)
        gap = np.diff(ticks.places).min(initial=high - low)
        if gap >= needed:
            return ticks
        if len(ticks.places) in (3, 4) and 2 * gap >= needed:  # a coarser step might leave only one
            return Ticks(ticks.places[::2], ticks.texts[::2])
    return Ticks(ticks.places[:1], ticks.texts[:1])


def _named(names: tuple[str, ...], length: float, across: bool) -> Ticks:
    slot = length / len(names)
    if across and fit_across(names, length):
        return Ticks([*range(len(names))], [wrapped(name, slot - _GAP, TICK_SIZE, 3) for name in names])
    lines = slot / line_height(TICK_SIZE)
    places = range(0, len(names), math.ceil(1 / lines))
    texts = [wrapped(names[place], _WIDEST_NAME, TICK_SIZE, min(3, int(lines))) for place in places]
    return Ticks([*places], texts, turned=across)


def _numbers(scale: Scale, low: float, high: float, count: int) -> Ticks:
    if scale.format == "log" and high - low < _DECADES:
        return _within_decades(scale, low, high, count)
    locator = MaxNLocator(count, steps=[1, 2, 5, 10], integer=scale.format in ("whole", "log"))
    candidates = np.asarray(locator.tick_values(low, high))
    step = candidates[1] - candidates[0]
    places = [float(place) for place in candidates if low - step * 1e-6 <= place <= high + step * 1e-6]
    if scale.format == "log" and scale.unit in ("percent", "dollar") and low > -6 and high < 9:
        return Ticks(places, [value_text(place, scale) for place in places])
    if scale.format == "log":
        return Ticks(places, [_power_of_ten(place, low > -4 and high < 6) for place in places])
    if scale.format == "root":
        places = [place for place in places if place >= 0]
        return Ticks(places, [_rounded(place**2) for place in places])
    largest = max(abs(low), abs(high))
    if scale.format == "percent":
        return Ticks(places, [_written(place * 100, step * 100, largest * 100) + "%" for place in places])
    texts = [_written(place, step, largest, cents=scale.format == "dollar") for place in places]
    return Ticks(
        places, [("$" + t).replace("$−", "−$") for t in texts] if scale.format == "dollar" else texts
    )


def _within_decades(scale: Scale, low: float, high: float, count: int) -> Ticks:
    """Round numbers between the powers of ten, of which there would be too few."""
    if high - low < 0.7:
        even = _numbers(Scale(format=scale.unit), 10**low, 10**high, count)
        kept = [n for n, place in enumerate(even.places) if place > 0]
        return Ticks([math.log10(even.places[n]) for n in kept], [even.texts[n] for n in kept])
    steps = (1, 2, 5) if count > 2.4 * (high - low) else (1, 3) if count > 1.2 * (high - low) else (1,)
    every = (
        power + math.log10(step) for power in range(math.floor(low), math.ceil(high) + 1) for step in steps
    )
    places = [place for place in every if low - 1e-9 <= place <= high + 1e-9]
    return Ticks(places, [value_text(place, scale) for place in places])


def _written(number: float, step: float, largest: float, cents: bool = False) -> str:
    """With just the digits that tell neighbouring ticks apart."""
    if abs(number) < step * 1e-6:
        return "0"
    if not 1e-4 <= largest < 1e15:
        return f"{number:.{math.ceil(math.log10(largest / step)) + 1}g}".replace("-", "−")
    unit, suffix = next((m for m in _MAGNITUDES if largest >= m[0] and step >= m[0] / 10), (1, ""))
    decimals = max(0, -math.floor(math.log10(step / unit) + 1e-6))
    decimals += cents and decimals == 1 and not suffix
    comma = "," if largest >= 10_000 else ""  # years have none
    return f"{number / unit:{comma}.{decimals}f}{suffix}".replace("-", "−")


def _rounded(number: float) -> str:
    return f"{float(f'{number:.4g}'):,.10g}"


def _power_of_ten(exponent: float, in_full: bool) -> str:
    return _rounded(10**exponent) if in_full or exponent % 1 else "10" + f"{exponent:g}".translate(_RAISED)


def _dates(low: float, high: float, count: int) -> Ticks:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date

    locator = AutoDateLocator(minticks=3)
    places = [float(p) for p in locator.tick_values(num2date(low), num2date(high)) if low <= p <= high]
    places = places[:: math.ceil(len(places) / count) or 1]
    formats = ["%Y", "%b %Y", "%Y-%m-%d", "%b %d %H:%M", "%H:%M", "%H:%M:%S"]
    return Ticks(
        places, ConciseDateFormatter(locator, None, formats, zero_formats=formats).format_ticks(places)
    )
