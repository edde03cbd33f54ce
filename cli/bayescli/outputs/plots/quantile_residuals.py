"""Quantile residuals along predictors and times, and beside the normal distribution."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bayescli.analysis.checks.records import Check, QuantileResiduals, Smooth
from bayescli.analysis.plot_records import ObservedData
from bayescli.language.values import Floats, Indices
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import jittered, point_style, some_rows
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import ALERT, FAINT, GRID, GUIDE, MAIN

_RESIDUAL = "Quantile residual"
_WHAT = "A quantile residual says where a row's outcome lies among the model's predictions for it, in sds."
_USUAL_REACH = 3.3
_FEW_VALUES = 12


def quantile_residual_pictures(residuals: QuantileResiduals | None, data: ObservedData) -> list[Picture]:
    if residuals is None:
        return []
    draws = [(_along_predictors, residuals.predictors), (_over_time, residuals.times)]
    pictures = [draw(residuals, data) for draw, smooths in draws if smooths]
    return [*pictures, *([_beside_normal(residuals, data)] if residuals.distribution else [])]


def _figure(residuals: QuantileResiduals, smooths: Sequence[Smooth], columns: int) -> FigureGrid:
    """With the rows drawn as points."""
    reach = max(_USUAL_REACH, 1.05 * float(np.abs(residuals.values).max()))
    y = Scale(_RESIDUAL, limits=(-reach, reach))
    panels = [Panel(scale_of(each.name, each.column), y, _title(each.failed)) for each in smooths]
    figure = FigureGrid(panels, columns, height=2.4 if len(panels) == 1 else 1.9, shared="y")
    shown = some_rows(len(residuals.values), figure)
    for axes, each in zip(figure.axes, smooths, strict=True):
        axes.plot(_positions(each, shown), residuals.values[shown], color=FAINT, **point_style(len(shown)))
        axes.axhline(0, **GUIDE)
    return figure


def _title(failed: Sequence[Check]) -> str:
    return f"Failed: {', '.join(check.name for check in failed)}" if failed else ""


def _positions(smooth: Smooth, rows: Indices) -> Floats:
    x = smooth.column.numbers[rows]
    if smooth.column.is_categorical:
        return jittered(x, 0.25)
    is_few = 1 < len(smooth.places) <= _FEW_VALUES and np.isin(x, smooth.places).all()
    return jittered(x, 0.15 * float(np.diff(smooth.places).min())) if is_few else x


def _colour(smooth: Smooth, name: str) -> str:
    return ALERT if any(check.name == name for check in smooth.failed) else MAIN


def _draw_smooth(axes: Axes, smooth: Smooth) -> None:
    x, mean, error = smooth.places, smooth.mean, 2 * smooth.error
    of_mean, of_spread = _colour(smooth, "shape"), _colour(smooth, "spread")
    edges = mean - 2 * smooth.spread, mean + 2 * smooth.spread
    if smooth.column.is_categorical:
        axes.vlines(x, mean - error, mean + error, color=of_mean, lw=2, zorder=3)
        axes.plot(x, mean, "o", color=of_mean, ms=5, mew=0, zorder=3)
        axes.hlines(
            np.append(*edges), np.tile(x - 0.3, 2), np.tile(x + 0.3, 2), color=of_spread, lw=1, zorder=3
        )
        return
    axes.fill_between(x, mean - error, mean + error, color=of_mean, alpha=0.25, lw=0, zorder=2.5)
    axes.plot(x, mean, color=of_mean, zorder=3)
    axes.plot(x, np.column_stack(edges), color=of_spread, lw=1, zorder=3)


def _findings(smooths: Sequence[Smooth], otherwise: str) -> list[str]:
    return [check.finding or "" for each in smooths for check in each.failed] or [otherwise]


def _along_predictors(residuals: QuantileResiduals, data: ObservedData) -> Picture:
    smooths = residuals.predictors
    figure = _figure(residuals, smooths, 0)
    for axes, smooth in zip(figure.axes, smooths, strict=True):
        _draw_smooth(axes, smooth)
    figure.notes.append("Thick: the residuals' mean, with its 95% band. Thin: two sds to either side.")
    names = ", ".join(each.name for each in smooths)
    figure.findings += _findings(smooths, f"No check found a pattern in the residuals along {names}.")
    caption = f"{_WHAT} The mean should stay near 0, and the thin lines near -2 and 2."
    title = data.own_title("Residuals against predictors")
    return figure.picture(data.own_name("check-residuals-predictors"), "checks", title, caption=caption)


def _over_time(residuals: QuantileResiduals, data: ObservedData) -> Picture:
    figure = _figure(residuals, residuals.times, 1)
    for axes, each in zip(figure.axes, residuals.times, strict=True):
        axes.fill_between(each.places, -2 * each.error, 2 * each.error, color=MAIN, alpha=0.15, lw=0)
        axes.plot(each.places, each.mean, color=_colour(each, "autocorrelation"), lw=1.4, zorder=3)
    figure.notes.append("Line: the mean of each short period. Band: where 19 in 20 of those should lie.")
    names = ", ".join(each.name for each in residuals.times)
    figure.findings += _findings(residuals.times, f"The residuals do not follow their neighbours in {names}.")
    caption = "Long runs above or below 0 mean that rows close in time share something that the model lacks."
    title = data.own_title("Residuals over time")
    return figure.picture(data.own_name("check-residuals-time"), "checks", title, caption=caption)


def _beside_normal(residuals: QuantileResiduals, data: ObservedData) -> Picture:
    check, own = residuals.distribution, residuals.quantiles
    assert check is not None
    x = Scale("Expected if the model is right")
    figure = FigureGrid([Panel(x, Scale(_RESIDUAL), "" if check.passed else _title([check]))], height=2.4)
    axes = figure.axes[0]
    axes.fill_between(own.expected, own.lower, own.upper, color=GRID, lw=0, zorder=0)
    axes.plot(own.expected[[0, -1]], own.expected[[0, -1]], **GUIDE)
    axes.plot(own.expected, own.found, color=MAIN if check.passed else ALERT, **point_style(len(own.found)))
    figure.notes.append("Grey: where all of a right model's points usually lie.")
    if residuals.sampled:
        figure.notes.append(f"From a sample of {len(residuals.values):,} rows.")
    fine = (
        f"The residuals have an sd of {residuals.values.std():.2f}, and their distribution passed its check."
    )
    figure.findings.append(check.finding or fine)
    caption = (
        "The points should follow the line. A steeper slope means more spread than the family allows, a bow "
        "means skew, and ends that turn away from the line mean heavy tails."
    )
    title = data.own_title("Distribution of the residuals")
    return figure.picture(data.own_name("check-residuals-quantiles"), "checks", title, caption=caption)
