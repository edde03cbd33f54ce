"""Histograms and densities, overlaid by colour."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from bayescli.language.values import Floats
from bayescli.outputs.numbers import significant
from bayescli.outputs.plots.binning import bin_edges, density, share_outside, visible_range
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout
from bayescli.outputs.plots.scales import Scale, value_text
from bayescli.outputs.plots.style import GUIDE, MAIN, TICK_SIZE
from bayescli.outputs.plots.text import line_height

PROBABILITY = Scale("Probability", "percent")
ROWS = Scale("Rows", "whole")
_FEW_BARS = 60
_BACKING = {"color": "white", "pad": 1}


def histograms(
    samples: Sequence[Floats], layout: Layout, x: Scale, y: Scale, bins: int | None, split: float | None
) -> FigureGrid:
    """`y` is PROBABILITY, for each sample's share in each bin, or ROWS, for counts."""
    figure, edges, palette = layout.figure(x, y), bin_edges(samples, bins, split), layout.palette
    overlaid = np.bincount(layout.panels.codes).max() > 1
    for sample, colour, panel in zip(samples, layout.colours.codes, layout.panels.codes, strict=True):
        heights = np.histogram(sample, edges)[0] / (len(sample) if y is PROBABILITY else 1)
        draw_histogram(figure.axes[panel], edges, heights, palette[colour], overlaid, split)
    note_outside(figure, samples, edges[0], edges[-1])
    mark_split(figure, samples, layout, x, split)
    return figure


def densities(samples: Sequence[Floats], layout: Layout, x: Scale, split: float | None) -> FigureGrid:
    figure, (low, high), palette = layout.figure(x, Scale("Density")), visible_range(samples), layout.palette
    for sample, colour, panel in zip(samples, layout.colours.codes, layout.panels.codes, strict=True):
        grid, heights = density(sample, low, high)
        for part, part_heights, strength in either_side(grid, heights, split):
            area = figure.axes[panel].fill_between(part, part_heights, color=palette[colour], lw=0)
            area.set_alpha(0.4 * strength)
            area.sticky_edges.y.append(0)
        figure.axes[panel].plot(grid, heights, color=palette[colour], lw=1.5)
    note_outside(figure, samples, low, high)
    mark_split(figure, samples, layout, x, split)
    return figure


def count_bars(samples: Sequence[Floats], layout: Layout, x: Scale, split: float | None) -> FigureGrid:
    """The probability of each whole number, with a panel's samples side by side."""
    figure, (low, high), palette = layout.figure(x, PROBABILITY), visible_range(samples), layout.palette
    values, panels = np.arange(np.ceil(low), np.floor(high) + 1), layout.panels.codes
    for thing, sample in enumerate(samples):
        width = 0.84 / np.count_nonzero(panels == panels[thing])
        left = values - 0.42 + width * np.count_nonzero(panels[:thing] == panels[thing])
        heights = np.histogram(sample, np.append(values, values[-1] + 1) - 0.5)[0] / len(sample)
        corners = np.stack([left[:, None] + [0, 0, width, width], heights[:, None] * [0, 1, 1, 0]], axis=-1)
        alphas = np.where(values > (-np.inf if split is None else split), 0.85, 0.35)
        colour = palette[layout.colours.codes[thing]]
        draw_bars(figure.axes[panels[thing]], corners, colour, alphas, upright=True)
    for axes in figure.axes if len(values) < 3 else ():
        axes.set_xlim(values[0] - 1.5, values[-1] + 1.5)
    note_outside(figure, samples, low, high)
    mark_split(figure, samples, layout, x, split)
    return figure


def draw_bars(axes: Axes, corners: Floats, colours: Any, alphas: Floats, upright: bool) -> None:
    if len(corners):
        bars = PolyCollection([*corners], facecolors=colours, lw=0, alpha=alphas)
        (bars.sticky_edges.y if upright else bars.sticky_edges.x).append(0)
        axes.add_collection(bars)
        axes.autoscale_view()


def draw_histogram(
    axes: Axes,
    edges: Floats,
    heights: Floats,
    colour: str = MAIN,
    overlaid: bool = False,
    split: float | None = None,
) -> None:
    """One polygon, which is drawn far faster than a rectangle for each bar."""
    x, y = np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)
    below = np.repeat((edges[1:] + edges[:-1]) / 2 < (-np.inf if split is None else split), 2)
    for side, strength in ((below, 0.4), (~below, 1)):
        if side.any():
            alpha = (0.35 if overlaid else 0.85) * strength
            axes.fill_between(x[side], y[side], color=colour, alpha=alpha, lw=0).sticky_edges.y.append(0)
    if overlaid:
        first, last = np.flatnonzero(y)[[0, -1]] if y.any() else (0, 0)
        drawn = slice(first, last + 1)
        axes.plot([x[first], *x[drawn], x[last]], [0, *y[drawn], 0], color=colour, lw=1.1)
    if len(heights) <= _FEW_BARS:
        axes.vlines(edges[1:-1], 0, np.minimum(heights[1:], heights[:-1]), color="white", lw=0.5, zorder=1.5)


def either_side(grid: Floats, heights: Floats, split: float | None) -> list[tuple[Floats, Floats, float]]:
    """A curve's parts, each with the strength of its shade: pale up to the split."""
    if split is None or not grid[0] < split < grid[-1]:
        return [(grid, heights, 0.4 if split is not None and split >= grid[-1] else 1)]
    place = int(np.searchsorted(grid, split))
    grid, heights = np.insert(grid, place, split), np.insert(heights, place, np.interp(split, grid, heights))
    return [(grid[: place + 1], heights[: place + 1], 0.4), (grid[place:], heights[place:], 1)]


def note_outside(figure: FigureGrid, samples: Sequence[Floats], low: float, high: float) -> None:
    if (share := share_outside(samples, low, high)) >= 0.001:
        figure.notes.append(f"{significant(share, 2, 'percent')} of the values lie beyond the axis.")


def _share_text(share: float) -> str:
    """Never rounded to 0% or 100%."""
    if share in (0, 1):
        return "all" if share else "none"
    return f"{share:.{max(1, -math.floor(math.log10(100 * min(share, 1 - share))))}%}"


def mark_split(
    figure: FigureGrid, samples: Sequence[Floats], layout: Layout, x: Scale, split: float | None
) -> None:
    """A line at the split and, in room made above the distributions, their shares on either side."""
    if split is None:
        return
    lines, value = int(np.bincount(layout.panels.codes).max()), value_text(split, x)
    step = line_height(TICK_SIZE) / figure.height
    line_at = np.floor(split) + 0.5 if x.format == "whole" else split
    room = lines * step + 0.02 if lines * step < 0.3 and figure.columns < 4 else 0
    top = max(axes.get_ylim()[1] for axes in figure.axes if axes.has_data())
    forms = (f"{{}} ≤ {value}", f"{{}} > {value}") if figure.columns == 1 else ("← {}", "{} →")
    for panel, axes in enumerate(figure.axes):
        axes.plot([line_at, line_at], [0, top], **GUIDE)
        axes.set_ylim(0, top / (1 - room))
        for line, thing in enumerate(np.flatnonzero(layout.panels.codes == panel).tolist() if room else ()):
            above = float(np.mean(samples[thing] > split))
            colour = layout.palette[layout.colours.codes[thing]]
            style = {"transform": axes.transAxes, "va": "top", "color": colour, "bbox": _BACKING}
            axes.text(0.01, 1 - line * step, forms[0].format(_share_text(1 - above)), **style)
            axes.text(0.99, 1 - line * step, forms[1].format(_share_text(above)), ha="right", **style)
    figure.notes.append(f"The shade is pale up to {value}, and full above it.")
