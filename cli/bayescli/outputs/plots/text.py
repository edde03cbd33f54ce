"""Measuring and wrapping text, and writing a figure's title, legend and notes."""

import warnings
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import BboxTransformTo, ScaledTranslation

from bayescli.immutable import immutable
from bayescli.outputs.plots.style import DPI, INK, LABEL_SIZE, MUTED, NOTE_SIZE, TICK_SIZE, TITLE_SIZE

_RULER = RendererAgg(1, 1, DPI)
_LONGEST_LINE = 250  # characters: more than any picture has room for
EDGE = 0.14
_SYMBOL = 0.19


@cache
def width_of(text: str, size: float, bold: bool = False) -> float:
    """Of the widest line, in inches."""
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        widths = [_RULER.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")]
    return max(widths) / DPI


def line_height(size: float) -> float:
    return size * 1.3 / 72


def height_of(text: str, size: float) -> float:
    return len(text.splitlines()) * line_height(size)


def wrapped(text: str, width: float, size: float, lines: int = 1, bold: bool = False) -> str:
    """In at most `lines`. What is still too long loses its middle, as names often differ at the end."""
    rest = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    done: list[str] = []
    while len(rest) > _LONGEST_LINE or width_of(rest, size, bold) > width:
        if len(done) + 1 >= lines:
            head = rest[: _fitting(rest, width * 0.5, size, bold)].rstrip() + "…"
            tail = _fitting(rest[::-1], width * 0.97 - width_of(head, size, bold), size, bold)
            rest = head + rest[len(rest) - tail :].lstrip()
            break
        end = _break_before(rest, max(1, _fitting(rest, width, size, bold)))
        done.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return "\n".join([*done, rest])


def _fitting(text: str, width: float, size: float, bold: bool) -> int:
    """How many characters fit."""
    lengths = range(1, min(len(text), _LONGEST_LINE) + 1)
    return bisect_right(lengths, width, key=lambda length: width_of(text[:length], size, bold))


def _break_before(text: str, end: int) -> int:
    after_sign = max(text.rfind(sign, 0, end) for sign in "_:/|,-~") + 1
    for place in (text.rfind(" ", 0, end + 1), after_sign, text.rfind("[", 0, end + 1)):
        if place > end // 3:
            return place
    return end


@immutable
class LegendKey:
    """An entry of a legend. `marker` is matplotlib's: "s" for an area, "_" for a line, "o" for points."""

    label: str
    colour: str
    marker: str = "s"


class Pen:
    """Writes on a figure in inches from its top left corner, before its height is known."""

    def __init__(self, figure: Figure, width: float) -> None:
        self.figure, self.room = figure, width - 2 * EDGE
        self.inches = figure.dpi_scale_trans + ScaledTranslation(0, 1, BboxTransformTo(figure.bbox))

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> float:
        """Returns the height taken."""
        if text:
            self.figure.text(x, -y, text, size=size, transform=self.inches, **{"va": "top", **style})
        return height_of(text, size)

    def heading(self, title: str, subtitle: str) -> float:
        y = EDGE + 0.03
        y += self.write(EDGE, EDGE, wrapped(title, self.room, TITLE_SIZE, 3, True), TITLE_SIZE, weight="bold")
        return y + self.write(EDGE, y, wrapped(subtitle, self.room, LABEL_SIZE, 3), LABEL_SIZE, color=MUTED)

    def legend(self, y: float, title: str, keys: Sequence[LegendKey]) -> float:
        """Keys flow like words. Returns where they end."""
        if not keys:
            return y
        x, y, step = EDGE, y + 0.16, line_height(TICK_SIZE) + 0.03
        if title := wrapped(title, self.room, TICK_SIZE):
            self.write(x, y, title, TICK_SIZE, color=MUTED, va="center_baseline")
            x += width_of(title, TICK_SIZE) + 0.14
        for key in keys:
            label = wrapped(key.label, self.room - _SYMBOL, TICK_SIZE)
            width = _SYMBOL + width_of(label, TICK_SIZE)
            if x + width > self.room + EDGE:
                x, y = EDGE, y + step
            self._symbol(x + 0.07, y, key)
            self.write(x + _SYMBOL, y, label, TICK_SIZE, color=INK, va="center_baseline")
            x += width + 0.2
        return y + step / 2

    def notes(self, y: float, notes: Sequence[str]) -> float:
        text = wrapped(" ".join(dict.fromkeys(notes)), self.room, NOTE_SIZE, 12)
        return y + self.write(EDGE, y + 0.06, text, NOTE_SIZE, color=MUTED) + 0.06 * bool(text)

    def strip(self, x: float, y: float, length: float, height: float, colours: Any) -> None:
        """Equal blocks of these colours, side by side."""
        step = length / len(colours)
        for number, colour in enumerate(colours):
            corner = x + number * step, -y - height
            self.figure.add_artist(
                Rectangle(corner, step, height, color=colour, lw=0.3, transform=self.inches)
            )

    def _symbol(self, x: float, y: float, key: LegendKey) -> None:
        size, edge = {"s": (9, 0), "_": (10, 2.2)}.get(key.marker, (6, 0))
        symbol = Line2D([x], [-y], marker=key.marker, color=key.colour, ms=size, mew=edge)
        symbol.set_transform(self.inches)
        self.figure.add_artist(symbol)
