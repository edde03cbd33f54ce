"""Rows of data as points, and their binned means."""

from typing import Any

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.outputs.plots.binning import binned_means
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout
from bayescli.outputs.plots.style import INK, MUTED
from bayescli.randomness import stream

_MOST_POINTS = 3000
_FEW_VALUES = 25


@immutable(eq=False)
class Points:
    """A row whose colour's code is -1 belongs to no colour, and is grey. `censored` rows are hollow."""

    x: Floats
    y: Floats
    layout: Layout
    censored: np.ndarray


def some_rows(count: int, figure: FigureGrid) -> Indices:
    """All the rows, or as many as can be told apart, chosen at random and noted on the figure."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    figure.notes.append(f"Points: a random sample of {_MOST_POINTS:,} rows.")
    return np.sort(stream(0, "points").choice(count, _MOST_POINTS, replace=False))


def jittered(values: Floats, reach: float, purpose: str = "") -> Floats:
    return values + stream(0, "jitter", purpose).uniform(-reach, reach, len(values))


def point_style(count: int) -> dict[str, Any]:
    size, alpha = (4.6, 0.65) if count <= 400 else (3.6, 0.5) if count <= 1200 else (2.6, 0.3)
    return {"ls": "", "marker": "o", "ms": size, "mew": 0, "alpha": alpha, "zorder": 1.8}


def draw_points(figure: FigureGrid, points: Points, lone_colour: str = MUTED) -> None:
    shown = some_rows(len(points.x), figure)
    x, y, layout = points.x[shown], points.y[shown], points.layout.take(shown)
    if len(np.unique(x + 1j * y)) < 0.8 * len(x) or len(np.unique(y)) == 2:
        spread_x, spread_y = _spread_out(x, "x"), _spread_out(y, "y")
        if spread_x is not x or spread_y is not y:
            figure.notes.append("Points are moved a little, so that ties show.")
        x, y = spread_x, spread_y
    hollow = points.censored[shown]
    palette = [*(layout.palette if layout.colours.title else [lone_colour]), MUTED]
    style = point_style(len(x) // len(figure.axes))
    for panel, colour, censored in sorted(
        {*zip(layout.panels.codes, layout.colours.codes, hollow, strict=True)}
    ):
        own = (layout.panels.codes == panel) & (layout.colours.codes == colour) & (hollow == censored)
        look = style | ({"mfc": "none", "mew": 0.9} if censored else {})
        figure.axes[panel].plot(x[own], y[own], color=palette[colour], **look)
    if hollow.any():
        figure.notes.append("Hollow points are censored.")


def _spread_out(values: Floats, purpose: str) -> Floats:
    distinct = np.unique(values)
    if not 1 < len(distinct) <= _FEW_VALUES:
        return values
    share = 0.03 if len(distinct) == 2 and purpose == "y" else 0.18
    reach = min(share * np.diff(distinct).min(), 0.06 * np.ptp(distinct))
    return jittered(values, float(reach), purpose)


def draw_binned_means(figure: FigureGrid, points: Points, bins: int, joined: bool = False) -> None:
    """From all the rows, for each colour in each panel."""
    cells, members = points.layout.take(np.flatnonzero(known := points.layout.colours.codes >= 0)).cells()
    palette = points.layout.palette if points.layout.colours.title else [INK]
    x, y = points.x[known], points.y[known]
    for rows, colour, panel in zip(members, cells.colours.codes, cells.panels.codes, strict=False):
        means, axes = binned_means(x[rows], y[rows], bins), figure.axes[panel]
        axes.vlines(means.x, means.lower, means.upper, color=palette[colour], lw=1, zorder=5)
        style = "o-" if joined else "o"
        axes.plot(means.x, means.y, style, color=palette[colour], ms=6, mec="white", mew=0.8, zorder=6)
    figure.notes.append("Dots with bars: means of the data in bins, with 95% intervals.")
