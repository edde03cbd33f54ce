"""A calibration's ranks, its coverage, and its estimates against the truths."""

import numpy as np

from bayescli.analysis.calibration.records import Calibration, Recovery
from bayescli.errors import listing
from bayescli.outputs.calibration import heading
from bayescli.outputs.numbers import percentage
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import point_style
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import ALERT, GRID, MAIN, MUTED
from bayescli.outputs.plots.text import LegendKey

_MOST_PANELS, _MOST_LABELS = 12, 40


def calibration_pictures(calibration: Calibration) -> list[Picture]:
    return [_ranks(calibration), _coverage(calibration), _recovery(calibration)]


def _ranks(calibration: Calibration) -> Picture:
    shown = calibration.worst(_MOST_PANELS)
    across = Scale("Rank of the truth among the posterior draws", "percent", limits=(-0.08, 1.08))
    figure = FigureGrid.of(across, Scale("Excess of ranks up to here", "percent"), [*map(_title, shown)])
    even = np.linspace(0, 1, calibration.band.shape[1] + 1)
    low, high = (np.r_[0, edge] - even for edge in calibration.band)
    for axes, each in zip(figure.axes, shown, strict=True):
        axes.fill_between(even, low, high, color=GRID, lw=0)
        axes.axhline(0, color=MUTED, lw=0.7)
        axes.plot(even, np.r_[0, each.below] - even, color=_colour(each), lw=1.5)
    figure.notes.append(
        "A line that leaves the band fails. A hump means posteriors that are too high, a trough too low, "
        "up and then down too narrow, and down and then up too wide."
    )
    failed = [_title(each) for each in calibration.recoveries if each.shape]
    figure.findings.append(
        f"{len(failed)} of {len(calibration.recoveries)} quantities fail"
        + f": {listing(failed, '')}" * bool(failed)
        + "."
    )
    return _finished(figure, calibration, len(shown), "ranks", "Are the ranks uniform?")


def _coverage(calibration: Calibration) -> Picture:
    shown = [each for each in calibration.worst(_MOST_LABELS) if each is not calibration.recoveries[-1]]
    names = Scale(names=tuple(each.name for each in shown))
    across = Scale("Share that hold the truth", "percent")
    panels = [Panel(across, names, f"{percentage(interval)} intervals") for interval in calibration.intervals]
    figure = FigureGrid(panels, height=0.5 + 0.26 * len(shown), shared="y")
    for number, (axes, interval) in enumerate(zip(figure.axes, calibration.intervals, strict=True)):
        axes.axvspan(*calibration.usual_coverage[number], color=GRID, lw=0, zorder=0)
        axes.axvline(interval, color=MUTED, lw=0.9)
        shares = [each.coverage[number] for each in shown]
        figure.findings.append(
            f"The {percentage(interval)} intervals cover in {min(shares):.0%} to {max(shares):.0%} of trials."
        )
        axes.use_sticky_edges = False
        axes.set_xmargin(0.15)
        axes.scatter(shares, range(len(shown)), 30, [*map(_colour, shown)], zorder=3)
    figure.keys.append(LegendKey("where 19 in 20 fall if the model is calibrated", GRID))
    return _finished(figure, calibration, len(shown) + 1, "coverage", "Do the intervals cover?")


def _recovery(calibration: Calibration) -> Picture:
    shown = [each for each in calibration.worst(_MOST_PANELS) if each is not calibration.recoveries[-1]]
    figure = FigureGrid([Panel(Scale("Truth"), Scale("Posterior median"), each.name) for each in shown])
    for axes, each in zip(figure.axes, shown, strict=True):
        ends = [each.truth.min(), each.truth.max()]
        axes.plot(ends, ends, color=MUTED, lw=0.9, zorder=1)
        axes.plot(each.truth, each.median, color=_colour(each), **point_style(3 * calibration.trials))
        if np.ptp(each.truth) and np.ptp(each.median):
            correlation = np.corrcoef(each.truth, each.median)[0, 1]
            figure.findings.append(f"For {each.name}, truth and estimate correlate at {correlation:.2f}.")
    figure.notes.append(
        "Points lie along the line where the data pin a parameter down, and level where they do not."
    )
    return _finished(figure, calibration, len(shown) + 1, "recovery", "What can these data recover?")


def _finished(figure: FigureGrid, calibration: Calibration, shown: int, name: str, title: str) -> Picture:
    if shown < len(calibration.recoveries):
        figure.notes.append("Only the quantities whose ranks are least uniform are shown.")
    return figure.picture(name, "calibration", title, heading(calibration))


def _title(recovery: Recovery) -> str:
    return f"{recovery.name}: {recovery.shape}" if recovery.shape else recovery.name


def _colour(recovery: Recovery) -> str:
    return ALERT if recovery.shape else MAIN
