"""A value over two columns, as a colour for each cell."""

from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from bayescli.language.values import Floats, Indices, Value
from bayescli.outputs.plots.figure_grid import ColourBar, FigureGrid
from bayescli.outputs.plots.findings import number_on
from bayescli.outputs.plots.grouping import PlotGrouping, grouped_by
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import INK, NOTE_SIZE, WIDTH
from bayescli.outputs.plots.text import width_of

_NAMED_NUMBERS = 12
_MOST_WRITTEN = 150


def heatmap(
    values: Floats,
    scale: Scale,
    across: tuple[str, Value],
    up: tuple[str, Value],
    panels: PlotGrouping,
    null: float | None = None,
) -> FigureGrid:
    """Each value has a cell of its own. Colours part at `null`, if there are values on both sides of it."""
    (x, columns, x_edges), (y, rows, y_edges) = _side(*across), _side(*up)
    figure = FigureGrid.of(x, y, panels.headings())
    figure.height = min(20, max(figure.height, 0.2 * len(y.names)))
    low, high = scale.limits or (float(values.min()), float(values.max()))
    low, high = (low, high) if high > low else (low - 0.5, high + 0.5)
    colours = colormaps["viridis"]
    if null is not None and low < null < high:
        reach = max(high - null, null - low)
        colours, norm = colormaps["RdBu_r"], Normalize(null - reach, null + reach)
    else:
        norm = Normalize(low, high)
    for panel, axes in enumerate(figure.axes):
        own, grid = panels.codes == panel, np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan)
        grid[rows[own], columns[own]] = values[own]
        axes.pcolormesh(x_edges, y_edges, grid, cmap=colours, norm=norm, zorder=2)
    if x.names and y.names and len(values) <= _MOST_WRITTEN:
        texts = [number_on(scale, 10**value if scale.format == "log" else value) for value in values]
        room = (WIDTH - 2) / figure.columns / len(x.names)
        for n, text in enumerate(texts if max(width_of(t, NOTE_SIZE) for t in texts) < room else ()):
            ink = INK if np.dot(colours(norm(values[n]))[:3], (0.3, 0.6, 0.1)) > 0.5 else "white"
            axes = figure.axes[panels.codes[n]]
            axes.text(columns[n], rows[n], text, size=NOTE_SIZE, color=ink, ha="center", va="center")
    figure.colour_bar = ColourBar(
        replace(scale, limits=(low, high)), colours(norm(np.linspace(low, high, 48)))
    )
    if values.min() < low or values.max() > high:
        figure.notes.append("Values beyond the limits have the colours of the ends.")
    return figure


def _side(name: str, column: Value) -> tuple[Scale, Indices, Floats]:
    """Its scale, each thing's cell, and the edges of the cells."""
    distinct, codes = np.unique(column.numbers, return_inverse=True)
    if column.is_categorical or len(distinct) <= _NAMED_NUMBERS:
        names = grouped_by({name: column}, len(codes)).names
        # Names run down the side, but numbers should rise.
        return (
            Scale(name, names=names, rises=not column.is_categorical),
            codes,
            np.arange(len(names) + 1) - 0.5,
        )
    gaps = np.diff(distinct)
    step = float(gaps.min())
    if np.allclose(gaps / step, np.rint(gaps / step), atol=1e-6) and gaps.sum() / step < 4 * len(distinct):
        codes = np.rint((column.numbers - distinct[0]) / step).astype(np.intp)  # an even grid keeps its holes
        edges = distinct[0] + step * (np.arange(codes.max() + 2) - 0.5)
    else:
        edges = np.r_[distinct[0] - gaps[0] / 2, distinct[:-1] + gaps / 2, distinct[-1] + gaps[-1] / 2]
    return replace(scale_of(name, column), limits=(edges[0], edges[-1])), codes, edges
