"""Each model's forecasts, over what happened."""

import numpy as np
from matplotlib.axes import Axes

from bayescli.analysis.comparison.records import Comparison
from bayescli.language.values import Floats
from bayescli.outputs.comparison import picture_subtitle
from bayescli.outputs.numbers import percentage, significant
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import point_style, some_rows
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import FAINT, INK, LIGHT, MAIN
from bayescli.outputs.plots.text import LegendKey

_MOST_MODELS = 4
_MOST_JOINED = 150  # times along the axis; past that, a line that zigzags hides all else
_EARLIER = 0.2  # of the time that the forecasts span, what is shown before the first


def forecast_pictures(comparison: Comparison) -> list[Picture]:
    """Of the first outcome. Rows that share a time, as a panel's do, are averaged."""
    own, name = comparison.forecasts, next(iter(comparison.outcomes))
    shown = [
        x
        for x in comparison.standings[:_MOST_MODELS]
        if x.candidate.measures and comparison.measures_of(x)[0].rmse is not None
    ]
    if not (own and shown):
        return []
    times, ahead = own.times.numbers, own.times.numbers[own.scored]
    known = ~np.isnan(own.history) & (times >= ahead.min() - _EARLIER * np.ptp(ahead))
    is_panel = len(np.unique(times[known])) < known.sum()
    across, up = scale_of(comparison.method.column, own.times), Scale("Mean of " * bool(is_panel) + name)
    figure = FigureGrid([Panel(across, up, each.name) for each in shown], columns=1, height=1.9, shared="xy")
    x, y = _by_time(times[known], own.weights[known], own.history[known])
    points = some_rows(len(x), figure)
    x, y, style = x[points], y[points], point_style(4 * len(points))
    style.update(alpha=0.9, zorder=5)
    for axes, each in zip(figure.axes, shown, strict=True):
        scores, measures = each.candidate.scores, comparison.measures_of(each)[0]
        assert scores is not None
        number = each.candidate.measures.index(measures)
        for is_forecast, colour in ((False, FAINT), (True, INK)):
            chosen = np.isin(x, ahead) == is_forecast
            axes.plot(x[chosen], y[chosen], color=colour, **style)
        for origin in range(len(own.origins)):
            if not (rows := (own.origin == origin) & known[own.scored]).any():
                continue
            figures = (values[number][rows] for values in (scores.mean, scores.lower, scores.upper))
            at, mean, lower, upper = _by_time(ahead[rows], comparison.weights[rows], *figures)
            _draw_forecast(axes, at, mean, None if is_panel else (lower, upper), len(x) > _MOST_JOINED)
        figure.findings.append(f"The forecasts of {each.name} have an RMSE of {significant(measures.rmse)}.")
    figure.keys += [LegendKey("forecast", MAIN, "_")]
    figure.keys += [LegendKey(f"{percentage(comparison.interval)} interval", LIGHT)] * (not is_panel)
    figure.keys += [LegendKey("held out", INK, "o"), LegendKey("not forecast", FAINT, "o")]
    figure.notes += ["Outcomes and forecasts are averaged over the rows of each time."] * bool(is_panel)
    figure.notes += [f"The best {len(shown)} models are shown."] * (len(comparison.standings) > _MOST_MODELS)
    caption = "Each forecast is from a fit to the rows before it. The dark points are what then happened."
    return [
        figure.picture(
            "forecasts", "held out", "Forecasts against what happened", picture_subtitle(comparison), caption
        )
    ]


def _draw_forecast(
    axes: Axes, at: Floats, mean: Floats, ends: tuple[Floats, Floats] | None, is_crowded: bool
) -> None:
    zigzags = np.abs(np.diff(mean)).sum() > 3 * np.ptp(mean)
    if len(at) > 1 and not (is_crowded and zigzags):
        axes.plot(at, mean, color=MAIN, lw=1 if zigzags else 1.5, zorder=4)
        if ends:
            axes.fill_between(at, *ends, color=LIGHT, alpha=0.4, lw=0)
        return
    width = 6 if len(at) == 1 else 2
    axes.plot(at, mean, "_", color=MAIN, ms=width + 2, mew=2 if len(at) == 1 else 1, zorder=4)
    if ends:
        axes.vlines(at, *ends, color=LIGHT, alpha=0.4, lw=width)


def _by_time(times: Floats, weights: Floats, *columns: Floats) -> list[Floats]:
    distinct, place = np.unique(times, return_inverse=True)
    return [distinct, *(np.bincount(place, weights * each) / np.bincount(place, weights) for each in columns)]
