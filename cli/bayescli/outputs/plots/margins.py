"""The words around a figure's panels: title, subtitle, legend and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import BboxTransformTo, ScaledTranslation

from bayescli.outputs.plots.style import INK, LABEL_SIZE, MUTED, NOTE_SIZE, TICK_SIZE, TITLE_SIZE, WIDTH
from bayescli.outputs.plots.text import height_of, line_height, width_of, wrapped

EDGE = 0.14
_ROOM = WIDTH - 2 * EDGE
_SYMBOL = 0.19


@dataclass(frozen=True)
class LegendKey:
    """An entry of a legend. `marker` is matplotlib's: "s" for an area, "_" for a line, "o" for points."""

    label: str
    colour: str
    marker: str = "s"


class Pen:
    """Writes on a figure in inches from its top left corner, before its height is known."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.inches = figure.dpi_scale_trans + ScaledTranslation(0, 1, BboxTransformTo(figure.bbox))

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> float:
        """Returns the height taken."""
        if text:
            self.figure.text(x, -y, text, size=size, transform=self.inches, **{"va": "top", **style})
        return height_of(text, size)

    def heading(self, title: str, subtitle: str) -> float:
        y = EDGE + 0.03
        y += self.write(EDGE, EDGE, wrapped(title, _ROOM, TITLE_SIZE, 3, True), TITLE_SIZE, weight="bold")
        return y + self.write(EDGE, y, wrapped(subtitle, _ROOM, LABEL_SIZE, 3), LABEL_SIZE, color=MUTED)

    def legend(self, y: float, title: str, keys: Sequence[LegendKey]) -> float:
        """Keys flow like words. Returns where they end."""
        if not keys:
            return y
        x, y, step = EDGE, y + 0.16, line_height(TICK_SIZE) + 0.03
        if title := wrapped(title, _ROOM, TICK_SIZE):
            self.write(x, y, title, TICK_SIZE, color=MUTED, va="center_baseline")
            x += width_of(title, TICK_SIZE) + 0.14
        for key in keys:
            label = wrapped(key.label, _ROOM - _SYMBOL, TICK_SIZE)
            width = _SYMBOL + width_of(label, TICK_SIZE)
            if x + width > WIDTH - EDGE:
                x, y = EDGE, y + step
            self._symbol(x + 0.07, y, key)
            self.write(x + _SYMBOL, y, label, TICK_SIZE, color=INK, va="center_baseline")
            x += width + 0.2
        return y + step / 2

    def notes(self, y: float, notes: Sequence[str]) -> float:
        text = wrapped(" ".join(dict.fromkeys(notes)), _ROOM, NOTE_SIZE, 6)
        return y + self.write(EDGE, y + 0.06, text, NOTE_SIZE, color=MUTED) + 0.06 * bool(text)

    def _symbol(self, x: float, y: float, key: LegendKey) -> None:
        size, edge = {"s": (9, 0), "_": (10, 2.2)}.get(key.marker, (6, 0))
        symbol = Line2D([x], [-y], marker=key.marker, color=key.colour, ms=size, mew=edge)
        symbol.set_transform(self.inches)
        self.figure.add_artist(symbol)
