"""Survival estimated without a model, and the data before and during a forecast, drawn with its curves."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from bayescli.analysis.plot_records import Overlay, Trace
from bayescli.errors import counted
from bayescli.language.values import Floats
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.grouping import Layout, grouped_by
from bayescli.outputs.plots.points import point_style, some_rows
from bayescli.outputs.plots.quantities import Quantities
from bayescli.outputs.plots.style import INK, MUTED


def draw_overlay(figure: FigureGrid, quantities: Quantities, layout: Layout, overlay: Overlay) -> None:
    x = quantities.column(overlay.x).numbers

    def placed(traces: Sequence[Trace], lone: str) -> Iterator[tuple[Axes, Floats, Floats, str]]:
        """Data that belong to several colours get none of them."""
        for trace in traces:
            y = np.log10(np.where(trace.y > 0, trace.y, np.nan)) if quantities.is_log else trace.y
            for panel in np.unique(layout.panels.codes[trace.rows]):
                first, *others = np.unique(layout.colours.codes[trace.rows])
                is_plain = others or len(layout.colours) == 1
                yield figure.axes[panel], trace.x, y, lone if is_plain else layout.palette[first]

    for axes, at, y, colour in placed(overlay.steps, INK):
        asked = np.r_[x.min(), at[(at > x.min()) & (at < x.max())], min(x.max(), at[-1])]
        heights = y[np.maximum(np.searchsorted(at, asked, "right") - 1, 0)]
        if at[-1] > x.min():
            axes.plot(asked, heights, color=colour, lw=1, drawstyle="steps-post", zorder=4)
    if overlay.steps:
        figure.notes += _about_steps(quantities, overlay)
    for axes, at, y, colour in placed(overlay.history, MUTED):
        if np.diff(at).all() and len(at) > 1:
            axes.plot(at, y, color=colour, lw=0.9, zorder=2)
            figure.notes.append("Thin line: the last of the fitted data.")
        else:
            shown = some_rows(len(at), figure)
            axes.plot(at[shown], y[shown], color=colour, **point_style(len(shown)))
            figure.notes.append("Pale points: the last of the fitted data.")
    for axes, at, y, colour in placed(overlay.held_out, INK):
        shown = some_rows(len(at), figure)
        axes.plot(at[shown], y[shown], "o", color=colour, ms=3.4 if len(at) < 150 else 2, mew=0, zorder=5)
    if held := sum(len(trace.x) for trace in overlay.held_out):
        figure.notes.append(f"Dots: {counted(held, 'row')} that the fit did not see.")


def _about_steps(quantities: Quantities, overlay: Overlay) -> list[str]:
    """Whom the curves are for, and which rows the steps are of."""

    def values(names: Sequence[str]) -> str:
        texts = (grouped_by({name: quantities.column(name).take([0])}, 1).names[0] for name in names)
        return ", ".join(f"{name} = {text}" for name, text in zip(names, texts, strict=True))

    method, total = "Turnbull" if overlay.is_turnbull else "Kaplan–Meier", len(quantities.data.table)
    rows = f"all {counted(total, 'row')}"
    if overlay.subset:
        which = f"with {values(overlay.matched)}" if overlay.matched else "that match a curve"
        rows = f"the {overlay.subset:,} of {counted(total, 'row')} {which}"
    caveat = ", not adjusted for the other predictors" * overlay.unadjusted
    held = [f"The curves are at {values(overlay.held)}."] * bool(overlay.held)
    return [*held, f"Steps: the {method} estimate from {rows}{caveat}."]
