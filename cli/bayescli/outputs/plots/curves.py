"""An answer along a column: a curve with a band or single draws, or a point with an interval for each row."""

from dataclasses import replace

import numpy as np
from matplotlib.collections import LineCollection

from bayescli.errors import UserError
from bayescli.language.values import Indices
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.findings import of_curves
from bayescli.outputs.plots.grouping import Layout
from bayescli.outputs.plots.options import MOST_PANELS, refuse_binned_logs
from bayescli.outputs.plots.overlays import draw_overlay
from bayescli.outputs.plots.points import draw_binned_means, draw_points, some_rows
from bayescli.outputs.plots.quantities import Quantities, data_points
from bayescli.outputs.plots.scales import scale_of
from bayescli.outputs.plots.style import MORE_HUES
from bayescli.slicing import evenly_spaced

_PRIOR_LINES = 50
_MOST_BANDS = 8
_MOST_VERTICES, _FEW_TURNS = 2000, 12
_MOST_CURVES = 1000


def x_of(quantities: Quantities) -> str | None:
    """The stated column, or the numeric one with most values."""
    if quantities.plot.x:
        return quantities.plot.x.text
    return max(filter(quantities.is_numeric, quantities.unused()), key=quantities.values_in, default=None)


def curve_layout(quantities: Quantities, x: str) -> Layout:
    """Columns that no option names take the colours, then the panels; any more make lines of one colour."""
    layout, rest = quantities.stated(), quantities.unused(x)
    rest.sort(key=lambda name: (name != quantities.category, quantities.values_in(name)))
    if rest and not quantities.plot.color and quantities.values_in(rest[0]) <= len(MORE_HUES):
        layout = replace(layout, colours=quantities.grouped([rest.pop(0)]))
    elif rest and quantities.category == rest[0] and not quantities.plot.facet:
        return replace(layout, panels=quantities.grouped(rest[:1]), labels=quantities.grouped(rest[1:]))
    role = "labels" if quantities.plot.facet or len(quantities.grouped(rest)) > MOST_PANELS else "panels"
    return replace(layout, **{role: quantities.grouped(rest)})


def is_single_valued(quantities: Quantities, x: str) -> bool:
    """Whether each curve has one value at each x."""
    place = curve_layout(quantities, x).cell_codes() + 1j * quantities.column(x).numbers
    _, first, kind = np.unique(place, return_index=True, return_inverse=True)
    return bool(np.allclose(quantities.centre[first][kind], quantities.centre, 1e-9, 0, equal_nan=True))


def curves(quantities: Quantities, joined: bool) -> FigureGrid:
    plot, x = quantities.plot, _checked_x(quantities, joined)
    layout, column = curve_layout(quantities, x), quantities.column(x)
    figure = layout.figure(scale_of(x, column), quantities.scale, "_" if joined else "o")
    (_draw_curves if joined else _draw_rows)(figure, quantities, layout, column.numbers)
    if quantities.overlay:
        draw_overlay(figure, quantities, layout, quantities.overlay)
    if joined:
        figure.findings.append(of_curves(quantities.centre, layout, x, column, quantities.in_words))
    if plot.points or plot.bins:
        refuse_binned_logs(plot)
        points = data_points(quantities, layout, x)
        if plot.points:
            draw_points(figure, points)
        if plot.bins:
            draw_binned_means(figure, points, plot.bins)
    return figure


def _checked_x(quantities: Quantities, joined: bool) -> str:
    plot, x = quantities.plot, x_of(quantities)
    if x is None:
        raise UserError(
            plot.place, "this plot needs `x`", "Name a column that varies over the answer's rows."
        )
    if plot.y and not (plot.points or plot.bins):
        raise UserError(plot.y.place, "here `y` names the data to draw", "Add `points: true` or `bins`.")
    if (joined or plot.bins) and not (quantities.is_numeric(x) and quantities.values_in(x) > 1):
        raise UserError(
            plot.place, f'"{x}" does not run over numbers here', "Use the kind interval or halfeye."
        )
    if joined and not is_single_valued(quantities, x):
        remedy = "Name what else varies with `color` or `facet`, ask about a grid, or use the kind scatter."
        raise UserError(plot.place, f'this answer has several values at one "{x}", so it is no curve', remedy)
    if plot.lines and quantities.is_probability:
        raise UserError(plot.place, "a single draw of this answer is only true or false", "Take out `lines`.")
    return x


def _lines_wanted(quantities: Quantities) -> int:
    """From the priors, single draws show what a band hides; but simulated outcomes would be only noise."""
    answer, lines = quantities.answer, quantities.plot.lines
    if lines is None:
        smooth = answer.kind == "number" and "predicted(" not in answer.question.ask.text
        lines = _PRIOR_LINES if quantities.data.model.prior_only and smooth else 0
    return min(lines, answer.draws.shape[1])


def _along(rows: Indices, x: np.ndarray) -> Indices:
    ordered = rows[np.unique(x[rows], return_index=True)[1]]
    return ordered[np.unique(np.linspace(0, len(ordered) - 1, _MOST_VERTICES).astype(int))]


def _draw_curves(figure: FigureGrid, quantities: Quantities, layout: Layout, x: np.ndarray) -> None:
    answer, lines, (cells, members) = quantities.answer, _lines_wanted(quantities), layout.cells()
    crowded = np.bincount(cells.panels.codes).max() > _MOST_BANDS
    banded, palette = not (lines or crowded or quantities.is_probability), layout.palette
    chosen = evenly_spaced(lines, answer.draws.shape[1])
    central = not (lines and quantities.data.model.prior_only)
    for cell in range(0, len(members), step := 1 + len(members) // _MOST_CURVES):
        own, colour = _along(members[cell], x), palette[cells.colours.codes[cell]]
        axes = figure.axes[cells.panels.codes[cell]]
        if banded:
            lower, upper = answer.summary.lower[own], answer.summary.upper[own]
            axes.fill_between(x[own], lower, upper, color=colour, alpha=0.22, lw=0, zorder=1.6)
        if lines:
            draws = answer.draws[np.ix_(own, chosen)].T
            paths = np.stack(np.broadcast_arrays(x[own], draws), axis=-1)
            alpha = min(0.8, (2.2 - 0.7 * central) / lines**0.5)
            axes.add_collection(LineCollection([*paths], colors=colour, lw=0.8, alpha=alpha))
            axes.autoscale_view()
        if central:
            is_jagged = np.count_nonzero(np.diff(np.diff(quantities.centre[own]) > 0)) > _FEW_TURNS
            width = 0.7 if crowded else 1.1 if is_jagged else 2
            axes.plot(x[own], quantities.centre[own], color=colour, lw=width, zorder=3)
    notes = [f"Line: {quantities.centre_name}."] * (central and not quantities.is_probability)
    notes += [f"Band: {quantities.interval_name}."] * banded + [f"One curve in {step} is shown."] * (step > 1)
    source = "prior" if quantities.data.model.prior_only else "posterior"
    figure.notes += notes + [f"Thin lines: {lines:,} draws from the {source}."] * bool(lines)


def _draw_rows(figure: FigureGrid, quantities: Quantities, layout: Layout, x: np.ndarray) -> None:
    shown, summary = some_rows(len(x), figure), quantities.answer.summary
    few = len(shown) < 200 * len(figure.axes)
    cells, members = replace(layout, labels=layout.panels).take(shown).cells()
    for own, colour, panel in zip(members, cells.colours.codes, cells.panels.codes, strict=True):
        axes, rows, style = figure.axes[panel], shown[own], {"color": layout.palette[colour]}
        if not quantities.is_probability:
            axes.vlines(
                x[rows], summary.lower[rows], summary.upper[rows], lw=0.9, alpha=0.5 if few else 0.1, **style
            )
        axes.plot(x[rows], quantities.centre[rows], "D", ms=4 if few else 2, mew=0, zorder=3, **style)
    if not quantities.is_probability:
        figure.notes.append(f"Diamonds and bars: {quantities.centre_name} and {quantities.interval_name}.")
