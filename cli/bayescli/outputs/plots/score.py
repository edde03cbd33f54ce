"""Held-out outcomes against what was predicted of them."""

from collections.abc import Mapping

import numpy as np

from bayescli.analysis.scoring.records import Measures, Score
from bayescli.errors import counted
from bayescli.outputs.numbers import significant
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import point_style, some_rows
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import GUIDE, MAIN
from bayescli.outputs.score import UNRELIABLE


def score_pictures(score: Score) -> list[Picture]:
    subtitle = f"{score.spec.name} on {counted(len(score.rows), 'row')} of {score.file}"
    subtitle, pictures = UNRELIABLE if score.problems else subtitle, []
    for number, own in enumerate(score.measures):
        suffix = f"-{own.outcome}" * (len(score.measures) > 1)
        if own.calibration:
            pictures.append(calibration_picture({"": own}, subtitle, suffix))
        elif own.rmse is not None:
            pictures.append(_against_means(score, number, subtitle, suffix))
    return pictures


def calibration_picture(models: Mapping[str, Measures], subtitle: str, suffix: str) -> Picture:
    """A panel for each model, under its name."""
    subject = next(iter(models.values())).subject
    reach = [x for own in models.values() for each in own.calibration for x in (each.predicted, each.upper)]
    limits = (-0.02 * max(reach), 1.04 * max(reach))
    figure = FigureGrid.of(
        Scale(f"Predicted chance of {subject}", "percent", limits=limits),
        Scale("Share in which it happened", "percent", limits=limits),
        list(models),
    )
    for axes, (name, own) in zip(figure.axes, models.items(), strict=True):
        x, y, lower, upper = np.array(
            [(b.predicted, b.observed, b.lower, b.upper) for b in own.calibration]
        ).T
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.vlines(x, lower, upper, color=MAIN, lw=1.2)
        axes.plot(x, y, "o", color=MAIN, ms=6.5, mec="white", mew=0.8)
        reached = int(((lower <= x) & (x <= upper)).sum())
        figure.findings.append(
            f"{name}: " * bool(name) + f"{reached} of {counted(len(x), 'bar')} reach the line of agreement."
        )
    figure.notes.append("Dots: bins of similar chances. Bars: 95% intervals.")
    caption = "Above the line, the event happened more often than the model said. Below it, less often."
    return figure.picture(f"calibration{suffix}", "held out", "Do the chances come true?", subtitle, caption)


def _against_means(score: Score, number: int, subtitle: str, suffix: str) -> Picture:
    own, x, y = score.measures[number], score.scores.mean[number], score.scores.y[number]
    figure = FigureGrid.of(Scale(f"Predicted mean of {own.outcome}"), Scale(f"Observed {own.outcome}"))
    axes, shown = figure.axes[0], some_rows(len(x), figure)
    axes.plot(x[shown], y[shown], color=MAIN, **point_style(len(shown)))
    axes.plot(ends := [np.nanmin(x[shown]), np.nanmax(x[shown])], ends, **GUIDE)
    figure.notes.append("Dashes: where the outcome equals its prediction.")
    figure.findings.append(f"The RMSE is {significant(own.rmse)}, and the MAE {significant(own.mae)}.")
    caption = "Points should scatter evenly about the line."
    return figure.picture(
        f"predictions{suffix}", "held out", "What happened, against its prediction", subtitle, caption
    )
