"""How far apart the models are, and in which rows."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from bayescli.analysis.comparison.records import LEAST_DIFFERENCE, Comparison
from bayescli.outputs.comparison import picture_subtitle, verb_of, verdicts
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.forecasts import forecast_pictures
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import jittered, point_style, some_rows
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.score import calibration_picture
from bayescli.outputs.plots.style import ALERT, GRID, MAIN, MUTED, NOTE_SIZE
from bayescli.outputs.plots.text import LegendKey

_MOST_RIVALS = 6


def comparison_pictures(comparison: Comparison) -> list[Picture]:
    by_outcome = [_by_outcome(comparison, name) for name in comparison.outcomes]
    held_out = [*forecast_pictures(comparison), *_calibrations(comparison)]
    return [_differences(comparison), *held_out, *by_outcome, _running(comparison)]


def _calibrations(comparison: Comparison) -> Iterator[Picture]:
    for number, name in enumerate(comparison.outcomes):
        own = {
            x.name: m
            for x in comparison.standings[:_MOST_RIVALS]
            for m in comparison.measures_of(x)[number : number + 1]
            if m.calibration
        }
        if own:
            yield calibration_picture(
                own, picture_subtitle(comparison), f"-{name}" * (len(comparison.outcomes) > 1)
            )


def _differences(comparison: Comparison) -> Picture:
    standings = comparison.standings
    names = Scale(names=tuple(each.name for each in standings))
    figure = FigureGrid.of(
        Scale("elpd, less that of the best model"), names, height=0.5 + 0.4 * len(standings)
    )
    axes = figure.axes[0]
    axes.axvspan(-LEAST_DIFFERENCE, 0, color=GRID, lw=0, zorder=0)
    axes.use_sticky_edges = False
    for place, each in enumerate(standings):
        colour = {"worse": ALERT, "unreliable": MUTED}.get(each.verdict, MAIN)
        for errors, width in ((each.errors, 1.3), (1, 3.4)):
            ends = each.elpd_diff + errors * each.se_diff * np.array([-1, 1])
            axes.plot(ends, [place, place], color=colour, lw=width)
        axes.plot(each.elpd_diff, place, "o", mfc="white", mec=colour, mew=1.5, ms=6.5)
    figure.keys += [LegendKey("best, or not clearly worse", MAIN, "_")] * (not comparison.failed)
    figure.keys += [LegendKey("worse", ALERT, "_")] * any(each.verdict == "worse" for each in standings)
    figure.keys += [LegendKey(f"within {LEAST_DIFFERENCE} of the best", GRID)]
    figure.notes.append(f"Bars: 1 and {standings[0].errors:g} standard errors of the difference.")
    figure.findings += verdicts(comparison)[: len(standings) - 1]
    caption = (
        "A model is clearly worse when its dot is left of the grey band and its thin bar does not reach 0."
    )
    return figure.picture(
        "differences",
        "verdict",
        f"Which model {verb_of(comparison)} best",
        picture_subtitle(comparison),
        caption,
    )


def _by_outcome(comparison: Comparison, name: str) -> Picture:
    best, outcome = comparison.standings[0], comparison.outcomes[name]
    across = scale_of(name, outcome)
    figure, gains = _against_rivals(comparison, across, "Gain in elpd, in each row")
    has_ties = across.names or across.format == "whole"
    x = jittered(outcome.numbers, 0.2) if has_ties else outcome.numbers
    shown = some_rows(len(x), figure)
    for axes, gain, rival in zip(figure.axes, gains, comparison.standings[1:], strict=False):
        share = np.average(gain > 0, weights=comparison.weights)
        figure.findings.append(f"{best.name} scores higher than {rival.name} in {share:.0%} of the rows.")
        axes.plot(x[shown], gain[shown], color=MAIN, **point_style(len(shown)))
        row = int(np.argmax(np.abs(gain)))
        _mark(
            axes,
            f"row {comparison.row_name(comparison.rows[row])}",
            x[row],
            gain[row],
            x[row] < (x.min() + x.max()) / 2,
        )
    caption = f"Rows above the line are predicted better by {best.name}. The row that matters most is named."
    file = "by_outcome" + f"-{name}" * (len(comparison.outcomes) > 1)
    return figure.picture(file, "sources", "Where the differences come from", _subtitle(comparison), caption)


def _mark(axes: Axes, text: str, x: float, y: float, to_the_right: bool) -> None:
    axes.plot(x, y, "o", color=ALERT, ms=5)
    offset, side = (6, "left") if to_the_right else (-6, "right")
    axes.annotate(text, (x, y), (offset, 0), textcoords="offset points", ha=side, va="center", size=NOTE_SIZE)


def _running(comparison: Comparison) -> Picture:
    across = Scale("Rows, from the largest difference to the smallest", "percent")
    figure, gains = _against_rivals(comparison, across, "Gain in elpd, so far")
    for axes, gain, rival in zip(figure.axes, gains, comparison.standings[1:], strict=False):
        order = np.argsort(-np.abs(gain))
        rows, running = (
            np.r_[0, np.cumsum(x[order])] for x in (comparison.weights, comparison.weights * gain)
        )
        figure.findings.append(
            f"Of the gain of {running[-1]:z,.1f} over {rival.name}, the tenth of the rows that differ most "
            f"give {np.interp(rows[-1] / 10, rows, running):z,.1f}."
        )
        shown = np.unique(np.r_[0, np.geomspace(1, len(gain), 1000).round().astype(int)])
        axes.plot(rows[shown] / rows[-1], running[shown], color=MAIN)
    caption = (
        "The line ends at the whole difference. If it jumps there at once, a few rows decide the comparison; "
        "if it climbs steadily, many rows agree."
    )
    return figure.picture(
        "running_total", "sources", "Do a few rows decide it?", _subtitle(comparison), caption
    )


def _against_rivals(comparison: Comparison, across: Scale, label: str) -> tuple[FigureGrid, list[np.ndarray]]:
    """A panel for each of the nearest rivals, and how much better the best model does in each row."""
    best, rivals = comparison.standings[0], comparison.standings[1 : 1 + _MOST_RIVALS]
    figure = FigureGrid.of(across, Scale(label), [each.name for each in rivals] if len(rivals) > 1 else [""])
    for axes in figure.axes:
        axes.axhline(0, color=MUTED, lw=0.9)
    if len(comparison.standings) > 1 + _MOST_RIVALS:
        figure.notes.append(f"Only the {_MOST_RIVALS} nearest models are shown.")
    return figure, [best.candidate.elpd - each.candidate.elpd for each in rivals]


def _subtitle(comparison: Comparison) -> str:
    best, *rivals = comparison.standings
    if comparison.failed:
        return picture_subtitle(comparison)
    return f"The gain of {best.name} over {rivals[0].name if len(rivals) == 1 else 'each other model'}"
