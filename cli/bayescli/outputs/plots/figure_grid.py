"""A figure of panels. Its margins follow from its measured labels, so that it is drawn only once.

figure = FigureGrid.of(Scale("Age"), Scale("Probability", "percent"))
figure.axes[0].plot(x, y, color=MAIN)
picture = figure.picture("ages", "checks", "The title", caption="How to read it.")
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale, Ticks, ticks_for
from bayescli.outputs.plots.style import LABEL_SIZE, TICK_SIZE, WIDTH
from bayescli.outputs.plots.text import EDGE, LegendKey, Pen, height_of, width_of, wrapped

_GUTTER = 0.2
_RIGHT = 0.3
_TICK_GAP = 0.08


@dataclass(frozen=True)
class Panel:
    x: Scale
    y: Scale
    title: str = ""


def grid_for(panels: int) -> tuple[int, float]:
    """The columns, and the height of a panel."""
    columns = panels if panels < 4 else 2 if panels == 4 else 3 if panels < 13 else 4
    return columns, 3.1 if panels == 1 else 2.6 if panels < 4 else 3.8 / columns + 0.1


class FigureGrid:
    """Draw on `axes`, add to `keys`, `notes` and `findings`, then call `picture`. `shared` names the axes
    ("x", "y") on which all panels have the same limits and one label. `height` is a panel's.
    """

    def __init__(
        self, panels: Sequence[Panel], columns: int = 0, height: float = 0, shared: str = ""
    ) -> None:
        usual_columns, usual_height = grid_for(len(panels))
        self.panels, self.shared = panels, shared
        self.columns, self.height = columns or usual_columns, height or usual_height
        self.figure = Figure()
        self.axes: list[Axes] = [self.figure.add_axes((0, 0, 1, 1)) for _ in panels]
        self.legend_title = ""
        self.keys: list[LegendKey] = []
        self.notes: list[str] = []
        self.findings: list[str] = []
        self._pen = Pen(self.figure)

    @classmethod
    def of(cls, x: Scale, y: Scale, titles: Sequence[str] = ("",), height: float = 0) -> "FigureGrid":
        """One panel, or facets: a panel for each title, all on the same scales."""
        return cls([Panel(x, y, title) for title in titles], height=height, shared="xy")

    def picture(self, name: str, section: str, title: str, subtitle: str = "", caption: str = "") -> Picture:
        top = self._pen.legend(self._pen.heading(title, subtitle), self.legend_title, self.keys) + 0.14
        self._set_limits()
        lefts, width = self._set_columns()
        tops, bottom = [], top
        for first in range(0, len(self.panels), self.columns):
            row_top, bottom = self._set_row(first, bottom, lefts, width)
            tops.append(row_top)
        bottom = self._label_shared(tops, bottom - 0.1, lefts, width)
        total = math.ceil((self._pen.notes(bottom, self.notes) + EDGE) * 10) / 10
        self.figure.set_size_inches(WIDTH, total)
        for number, axes in enumerate(self.axes):
            left, top = lefts[number % self.columns], tops[number // self.columns]
            axes.set_position(
                (left / WIDTH, 1 - (top + self.height) / total, width / WIDTH, self.height / total)
            )
        return Picture(name, title, caption, section, self.figure, " ".join(self.findings))

    def _set_limits(self) -> None:
        xs = [_limits(p.x, axes.get_xlim()) for p, axes in zip(self.panels, self.axes, strict=True)]
        ys = [_limits(p.y, axes.get_ylim()) for p, axes in zip(self.panels, self.axes, strict=True)]
        drawn = [n for n, axes in enumerate(self.axes) if axes.has_data()] or [0]
        for panel, axes, x, y in zip(self.panels, self.axes, xs, ys, strict=True):
            axes.set_xlim(_covering([xs[n] for n in drawn]) if "x" in self.shared else x)
            y = _covering([ys[n] for n in drawn]) if "y" in self.shared else y
            axes.set_ylim((y[1], y[0]) if panel.y.names else y)

    def _set_columns(self) -> tuple[list[float], float]:
        """Sets the vertical ticks. Returns each column's left edge, and the width of a panel."""
        margins = [0.0] * self.columns
        for number, (panel, axes) in enumerate(zip(self.panels, self.axes, strict=True)):
            column, (low, high) = number % self.columns, sorted(axes.get_ylim())
            ticks = ticks_for(panel.y, low, high, self.height, across=False)
            labelled = column == 0 or "y" not in self.shared
            _set_ticks(
                axes.yaxis, panel.y, ticks if labelled else Ticks(ticks.places, [""] * len(ticks.places))
            )
            margin = ticks.width + _TICK_GAP + self._y_label_room(panel)
            margins[column] = max(margins[column], margin if labelled else 0)
        margins[0] = max(margins[0], _RIGHT - EDGE)
        width = (WIDTH - EDGE - _RIGHT - sum(margins) - _GUTTER * (self.columns - 1)) / self.columns
        lefts = [EDGE + sum(margins[: n + 1]) + n * (width + _GUTTER) for n in range(self.columns)]
        self._label_lefts = [left - margin for left, margin in zip(lefts, margins, strict=True)]
        return lefts, width

    def _y_label(self, panel: Panel) -> str:
        rows = math.ceil(len(self.panels) / self.columns) if "y" in self.shared else 1
        return wrapped(panel.y.label, self.height * rows + 0.1, LABEL_SIZE, 2)

    def _y_label_room(self, panel: Panel) -> float:
        return height_of(self._y_label(panel), LABEL_SIZE) + 0.07 * bool(panel.y.label)

    def _set_row(self, first: int, top: float, lefts: list[float], width: float) -> tuple[float, float]:
        """Sets a row's titles, horizontal ticks and labels. Returns its panels' top, and where it ends."""
        row = list(zip(self.panels[first:], self.axes[first:], lefts, self._label_lefts, strict=False))
        titles = [wrapped(panel.title, width, LABEL_SIZE, 5) for panel, *_ in row]
        top += max(height_of(title, LABEL_SIZE) for title in titles) + 0.06 * any(titles)
        end = bottom = top + self.height
        for (panel, axes, left, label_left), title in zip(row, titles, strict=True):
            self._pen.write(left, top - 0.06, title, LABEL_SIZE, va="bottom")
            ticks = _across(panel.x, *axes.get_xlim(), width, _GUTTER / 2 if len(row) > 1 else _RIGHT)
            _set_ticks(axes.xaxis, panel.x, ticks)
            below = bottom + ticks.depth + 0.13 * bool(ticks.places) + 0.05 * ticks.turned
            if "x" not in self.shared:
                below += self._label_x(panel, left, width, below)
            if "y" not in self.shared:
                self._label_y(panel, label_left, top + self.height / 2)
            end = max(end, below)
        return top, end + 0.1

    def _label_shared(self, tops: list[float], bottom: float, lefts: list[float], width: float) -> float:
        if "y" in self.shared:
            self._label_y(self.panels[0], EDGE, (tops[0] + tops[-1] + self.height) / 2)
        if "x" in self.shared:
            bottom += self._label_x(self.panels[0], lefts[0], lefts[-1] + width - lefts[0], bottom)
        return bottom

    def _label_x(self, panel: Panel, left: float, width: float, y: float) -> float:
        label = wrapped(panel.x.label, width, LABEL_SIZE, 2)
        return self._pen.write(left + width / 2, y, label, LABEL_SIZE, ha="center")

    def _label_y(self, panel: Panel, x: float, y: float) -> None:
        self._pen.write(x, y, self._y_label(panel), LABEL_SIZE, rotation=90, va="center", ma="center")


def _limits(scale: Scale, drawn: tuple[float, float]) -> tuple[float, float]:
    return scale.limits or ((-0.55, len(scale.names) - 0.45) if scale.names else drawn)


def _covering(limits: list[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in limits), max(high for _, high in limits)


def _across(scale: Scale, low: float, high: float, width: float, overhang: float) -> Ticks:
    """A number that would reach into the next panel, or off the figure, is left out."""
    ticks = ticks_for(scale, low, high, width, across=True)
    if scale.names:
        return ticks
    reach = [(width_of(text, TICK_SIZE) / 2 - overhang + 0.02) / width * (high - low) for text in ticks.texts]
    kept = [n for n, place in enumerate(ticks.places) if low + reach[n] <= place <= high - reach[n]]
    return Ticks([ticks.places[n] for n in kept], [ticks.texts[n] for n in kept])


def _set_ticks(axis: Axis, scale: Scale, ticks: Ticks) -> None:
    axis.set_label_coords(0, 0)  # or matplotlib measures every tick again, to place a label that is not there
    axis.set_tick_params(gridOn=not scale.names, labelrotation=90 * ticks.turned)
    axis.set_ticks(ticks.places, ticks.texts)
