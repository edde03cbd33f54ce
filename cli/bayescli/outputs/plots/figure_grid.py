"""A figure of panels. Its margins follow from its measured labels, so that it is drawn only once.

figure = FigureGrid.of(Scale("Age"), Scale("Probability", "percent"))
figure.axes[0].plot(x, y, color=MAIN)
picture = figure.picture("ages", "checks", "The title", caption="How to read it.")
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from bayescli.immutable import immutable
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale, Ticks, ticks_for
from bayescli.outputs.plots.style import GUIDE, LABEL_SIZE, MUTED, TICK_SIZE, WIDTH
from bayescli.outputs.plots.text import EDGE, LegendKey, Pen, height_of, width_of, wrapped
from bayescli.spec.records import PlotSpec

_GUTTER = 0.2
_RIGHT = 0.3
_TICK_GAP = 0.08
_LEAST_SIDE = 0.5


@immutable
class Panel:
    x: Scale
    y: Scale
    title: str = ""


@immutable(eq=False)
class ColourBar:
    """`colours` run evenly from one of the scale's limits to the other."""

    scale: Scale
    colours: Any


def grid_for(panels: int) -> tuple[int, float]:
    """The columns, and the height of a panel."""
    columns = panels if panels < 4 else 2 if panels == 4 else 3 if panels < 13 else 4
    return columns, 3.1 if panels == 1 else 2.6 if panels < 4 else 3.8 / columns + 0.1


class FigureGrid:
    """Draw on `axes`, add to `keys`, `notes` and `findings`, then call `picture`. `shared` names the axes
    ("x", "y") on which all panels have the same limits and one label. `height` is a panel's.

    `is_turned` says that what was meant to run across runs down the side. `right` is the margin there.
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
        self.colour_bar: ColourBar | None = None
        self.width, self.right, self.is_turned = WIDTH, _RIGHT, False
        self._whole_height: float | None = None

    @classmethod
    def of(cls, x: Scale, y: Scale, titles: Sequence[str] = ("",), height: float = 0) -> "FigureGrid":
        """One panel, or facets: a panel for each title, all on the same scales."""
        return cls([Panel(x, y, title) for title in titles], height=height, shared="xy")

    def rule(self, scale: Scale, value: float) -> None:
        """A line of reference across whichever axis has this scale."""
        for panel, axes in zip(self.panels, self.axes, strict=True):
            if scale in (panel.x, panel.y):
                is_across = panel.x == scale
                (axes.axvline if is_across else axes.axhline)(value, zorder=2, **GUIDE)
                axes.update_datalim([(value, value)], updatex=is_across, updatey=not is_across)
                axes.autoscale_view(scalex=is_across, scaley=not is_across)

    def as_asked(self, plot: PlotSpec) -> "FigureGrid":
        """With the plot's own size, and its labels for the axes."""

        def labelled(scale: Scale, label: str | None) -> Scale:
            return scale if label is None else replace(scale, label=label)

        x, y = (plot.ylabel, plot.xlabel) if self.is_turned else (plot.xlabel, plot.ylabel)
        self.panels = [Panel(labelled(each.x, x), labelled(each.y, y), each.title) for each in self.panels]
        self.width, self._whole_height = plot.width or self.width, plot.height
        if plot.limits and any(map(_is_cut, self.panels, self.axes)):
            self.notes.append("Some of what is drawn lies beyond the limits.")
        return self

    def picture(self, name: str, section: str, title: str, subtitle: str = "", caption: str = "") -> Picture:
        self._set_limits()
        if self._whole_height:  # the room that the words take is known only once they are written
            spare = self._whole_height - self._lay_out(Figure(), title, subtitle)[-1]
            self.height = max(_LEAST_SIDE, self.height + spare / math.ceil(len(self.panels) / self.columns))
        lefts, tops, width, end = self._lay_out(self.figure, title, subtitle)
        total = max(math.ceil(end * 10 - 1e-6) / 10, self._whole_height or 0)
        self.figure.set_size_inches(self.width, total)
        for number, axes in enumerate(self.axes):
            left, top = lefts[number % self.columns], tops[number // self.columns]
            axes.set_position(
                (left / self.width, 1 - (top + self.height) / total, width / self.width, self.height / total)
            )
        return Picture(name, title, caption, section, self.figure, " ".join(self.findings))

    def _lay_out(
        self, page: Figure, title: str, subtitle: str
    ) -> tuple[list[float], list[float], float, float]:
        """Writes the words. Returns the panels' left edges, their tops, their width, and the whole height."""
        lefts, width = self._set_columns()
        self._pen = Pen(page, self.width)
        bottom = self._pen.legend(self._pen.heading(title, subtitle), self.legend_title, self.keys) + 0.14
        tops = []
        for first in range(0, len(self.panels), self.columns):
            row_top, bottom = self._set_row(first, bottom, lefts, width)
            tops.append(row_top)
        bottom = self._label_shared(tops, bottom - 0.1, lefts, width)
        if self.colour_bar:
            bottom = self._draw_bar(self.colour_bar, bottom + 0.14, lefts[0], lefts[-1] + width - lefts[0])
        return lefts, tops, width, self._pen.notes(bottom, self.notes) + EDGE

    def _draw_bar(self, bar: ColourBar, y: float, left: float, length: float) -> float:
        low, high = _limits(bar.scale, (0, 1))
        self._pen.strip(left, y, length, 0.13, bar.colours)
        ticks = _across(bar.scale, low, high, length, _RIGHT)
        for place, text in zip(ticks.places, ticks.texts, strict=True):
            x = left + (place - low) / (high - low) * length
            self._pen.write(x, y + 0.19, text, TICK_SIZE, ha="center", color=MUTED)
        y += 0.22 + ticks.depth
        return y + self._label_x(Panel(bar.scale, Scale()), left, length, y)

    def _set_limits(self) -> None:
        xs = [_limits(p.x, axes.get_xlim()) for p, axes in zip(self.panels, self.axes, strict=True)]
        ys = [_limits(p.y, axes.get_ylim()) for p, axes in zip(self.panels, self.axes, strict=True)]
        drawn = [n for n, axes in enumerate(self.axes) if axes.has_data()] or [0]
        for panel, axes, x, y in zip(self.panels, self.axes, xs, ys, strict=True):
            axes.set_xlim(_covering([xs[n] for n in drawn]) if "x" in self.shared else x)
            y = _covering([ys[n] for n in drawn]) if "y" in self.shared else y
            axes.set_ylim((y[1], y[0]) if panel.y.names and not panel.y.rises else y)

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
        taken = EDGE + self.right + sum(margins) + _GUTTER * (self.columns - 1)
        self.width = max(self.width, taken + _LEAST_SIDE * self.columns)
        width = (self.width - taken) / self.columns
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


def _is_cut(panel: Panel, axes: Axes) -> bool:
    sides = ((panel.x, axes.dataLim.intervalx), (panel.y, axes.dataLim.intervaly))
    return axes.has_data() and any(
        scale.limits and not scale.names and (low < scale.limits[0] or high > scale.limits[1])
        for scale, (low, high) in sides
    )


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
