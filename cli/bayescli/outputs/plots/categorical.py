"""Pictures with names along one axis: intervals, half-eyes and bars."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.outputs.numbers import chance
from bayescli.outputs.plots.binning import density, visible_range
from bayescli.outputs.plots.distributions import draw_bars, either_side, note_outside
from bayescli.outputs.plots.figure_grid import FigureGrid, grid_for
from bayescli.outputs.plots.grouping import Layout, PlotGrouping
from bayescli.outputs.plots.points import jittered, point_style, some_rows
from bayescli.outputs.plots.scales import Scale, fit_across, lines_needed
from bayescli.outputs.plots.style import GRID, GUIDE, INK, LIGHT, MUTED, NOTE_SIZE, TICK_SIZE, WIDTH
from bayescli.outputs.plots.text import line_height, width_of

T = TypeVar("T")
_LINE = 1.02 * line_height(TICK_SIZE)
_TALLEST = 20
_WORDS_BESIDE = 2.4  # inches; past that, a forest plot is made wider
_FILLED = 0.8  # of each label's place


@immutable(eq=False)
class Spans:
    """A point and an interval for each thing, and perhaps a narrower interval inside it."""

    centre: Floats
    lower: Floats
    upper: Floats
    inner: tuple[Floats, Floats] | None = None


class CategoricalAxis:
    """A figure with a place for each label, in which colours stand side by side. `room` is the inches that a
    thing needs. It stands `upright` only if the labels fit; those from `ranked` have none.
    """

    def __init__(self, layout: Layout, scale: Scale, room: float, upright: bool, marker: str = "s") -> None:
        labels, (columns, usual_height) = layout.labels, grid_for(len(layout.panels))
        self.layout, self.crowded = layout, len(labels) > 1 and not any(labels.names)
        self.upright = upright and (self.crowded or fit_across(labels.names, (WIDTH - 1.2) / columns - 0.2))
        places = {*zip(labels.codes, layout.panels.codes, strict=True)}
        dodged = len(np.unique(layout.cell_codes())) > len(places)
        slots = len(layout.colours) if dodged else 1
        self.width = _FILLED / slots
        self.places = labels.codes + dodged * (layout.colours.codes - (slots - 1) / 2) * self.width
        self.colours = np.array(layout.palette)[layout.colours.codes]
        if self.crowded:
            across = Scale(labels.title, "bare", labels.names, (-0.02 * len(labels), 1.02 * len(labels)))
            height = usual_height + 0.6
        else:
            across = Scale(labels.title, names=labels.names)
            needed = len(labels) * max(room * slots, _LINE * lines_needed(labels.names))
            height = min(_TALLEST, max(needed + 0.1, 0.6 + 0.3 * min(len(labels), 4)))
        self.figure: FigureGrid = layout.figure(
            *self._turned(scale, across), marker, 0 if self.upright else height
        )
        self.figure.is_turned, self.scale = upright and not self.upright, scale

    def _turned(self, value: T, place: T) -> tuple[T, T]:
        return (place, value) if self.upright else (value, place)

    def _xy(self, values: Floats, places: Floats) -> Floats:
        return np.stack(self._turned(*np.broadcast_arrays(values, places)), axis=-1)

    def _panels(self) -> list[tuple[Axes, Indices]]:
        codes = self.layout.panels.codes
        return [(axes, np.flatnonzero(codes == panel)) for panel, axes in enumerate(self.figure.axes)]

    def segments(self, lower: Floats, upper: Floats, width: float, colour: str | None = None) -> None:
        for axes, own in self._panels():
            ends = self._xy(np.stack([lower[own], upper[own]], axis=1), self.places[own, None])
            axes.add_collection(
                LineCollection([*ends], colors=colour or self.colours[own], lw=width, zorder=3)
            )
            axes.autoscale_view()

    def intervals(self, spans: Spans) -> None:
        if self.width < _FILLED and not self.crowded:
            for axes in self.figure.axes:
                for gap in np.arange(len(self.layout.labels) - 1) + 0.5:
                    (axes.axvline if self.upright else axes.axhline)(gap, color=GRID, lw=1.4, zorder=1)
        colour = LIGHT if self.crowded and len(self.layout.colours) == 1 else None
        self.segments(spans.lower, spans.upper, 0.7 if self.crowded else 1.3, colour)
        if spans.inner and not self.crowded:
            self.segments(*spans.inner, 3.4)
        for axes, own in self._panels():
            x, y = self._xy(spans.centre[own], self.places[own]).T
            if self.crowded:
                axes.plot(x, y, ".", color=INK, ms=2, zorder=4)
            else:
                edges = [*self.colours[own]]
                axes.scatter(
                    x,
                    y,
                    30,
                    "white",
                    edgecolors=edges,
                    linewidths=1.5,
                    zorder=4,
                    clip_on=bool(self.scale.limits),
                )

    def slabs(self, samples: Sequence[Floats], split: float | None) -> None:
        """Each sample's density, all equally tall, on the side of its interval that reads as up."""
        low, high = visible_range(samples)
        rise = self.width * (0.85 if self.width == _FILLED else 0.68) * (1 if self.upright else -1)
        self.places = self.places - rise * 0.2
        for thing, sample in enumerate(samples):
            grid, heights = density(sample, low, high)
            axes, place = self.figure.axes[self.layout.panels.codes[thing]], self.places[thing]
            for part, tops, strength in either_side(grid, heights / (heights.max() or 1) * rise, split):
                outline = self._xy(np.r_[part[0], part, part[-1]], place + np.r_[0, tops, 0])
                axes.fill(*outline.T, color=self.colours[thing], alpha=0.4 * strength, lw=0)
        note_outside(self.figure, samples, low, high)

    def points(self, samples: Sequence[Floats]) -> None:
        """Each thing's rows of data, in a strip beside it."""
        things = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
        shown = some_rows(len(things), self.figure)
        things, values = things[shown], np.concatenate(samples)[shown]
        places = jittered(
            self.places[things] + self.width * (-0.2 if self.upright else 0.2), self.width * 0.09
        )
        for panel, axes in enumerate(self.figure.axes):
            own = self.layout.panels.codes[things] == panel
            axes.plot(*self._xy(values[own], places[own]).T, color=MUTED, **point_style(len(shown)))

    def bars(self, heights: Floats, strengths: Floats | float = 1.0, colour: str | None = None) -> None:
        alphas = np.broadcast_to(0.85 * np.asarray(strengths), heights.shape)
        for axes, own in self._panels():
            sides = self.places[own, None] + np.array([-1, -1, 1, 1]) * self.width * 0.47
            corners = self._xy(heights[own, None] * [0, 1, 1, 0], sides)
            draw_bars(axes, corners, colour or self.colours[own], alphas[own], self.upright)

    def percentages(self, shares: Floats) -> None:
        """Written at the ends of the bars, where there is room."""
        labels, figure = len(self.layout.labels), self.figure
        if self.upright and (WIDTH - 1.2) / figure.columns / labels * self.width < 0.55:
            return
        if not self.upright and (figure.columns > 1 or figure.height / labels * self.width < 0.15):
            return
        offset, ha, va = (
            ((0, 3), "center", "baseline") if self.upright else ((4, 0), "left", "center_baseline")
        )
        for axes, own in self._panels():
            for share, end in zip(shares[own], self._xy(shares[own], self.places[own]), strict=True):
                axes.annotate(chance(share), end, offset, textcoords="offset points", ha=ha, va=va)
            (axes.set_ylim if self.upright else axes.set_xlim)(0, shares.max() * 1.15 or 1)

    def figures_beside(self, texts: Sequence[str]) -> None:
        """In a column to the right, as a forest plot has them. Panels then stand one above another."""
        figure = self.figure
        figure.columns, figure.right = 1, max(width_of(text, NOTE_SIZE) for text in texts) + 0.26
        names = max(width_of(name, TICK_SIZE) for name in self.layout.labels.names)
        figure.width += min(1.5, max(0, names + figure.right - _WORDS_BESIDE))
        for axes, own in self._panels():
            for thing in own:
                where: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
                axes.annotate(
                    texts[thing], (1, self.places[thing]), (8, 0), va="center", size=NOTE_SIZE, **where
                )

    def crosses(self, values: Floats) -> None:
        for axes, own in self._panels():
            beside = self.places[own] + min(self.width * 0.35, 0.025 * len(self.layout.labels))
            axes.plot(*self._xy(values[own], beside).T, "X", color=INK, ms=6, mew=0, zorder=5)

    def rule(self, value: float) -> None:
        for axes in self.figure.axes:
            ends = self._xy(np.array([value, value]), np.array([-1, len(self.layout.labels)]))
            axes.plot(*ends.T, zorder=2, **GUIDE)


def in_order(layout: Layout, centres: Floats, order: str | None) -> Layout:
    """With the labels sorted by the means of their things, if an order is given."""
    if not order:
        return layout
    labels, count = layout.labels, len(layout.labels)
    means = np.bincount(labels.codes, centres, count) / np.maximum(np.bincount(labels.codes, None, count), 1)
    places = np.argsort(means if order == "ascending" else -means, kind="stable")
    names = tuple(labels.names[place] for place in places)
    return replace(layout, labels=replace(labels, names=names, codes=np.argsort(places)[labels.codes]))


def ranked(layout: Layout, centres: Floats, most: int, order: str | None = None) -> tuple[Indices, Layout]:
    """For more labels than can be named: each panel's things from high to low, evenly thinned to `most`."""
    panels = [np.flatnonzero(layout.panels.codes == panel) for panel in range(len(layout.panels))]
    centres = -centres if order == "ascending" else centres
    step = -(-max(map(len, panels)) // most)
    panels = [own[np.argsort(-centres[own], kind="stable")][::step] for own in panels]
    shown, ranks = np.concatenate(panels), np.concatenate([np.arange(len(own)) for own in panels])
    title = f"{layout.labels.title}: {len(layout.labels):,} in order" + f", one in {step} shown" * (step > 1)
    return shown, replace(layout.take(shown), labels=PlotGrouping(title, ("",) * (ranks.max() + 1), ranks))
