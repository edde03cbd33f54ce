"""The pictures of the predictors' effects, each scaled to its effect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.analysis.plot_records import EffectCurve, ObservedData
from bayescli.outputs.plots.answers import answer_figure, marked_if_prior, with_plot
from bayescli.outputs.plots.options import MOST_COLOURS
from bayescli.outputs.plots.picture import Picture
from bayescli.spec.records import PlotSpec

_BINS = 10
_FEW_CATEGORIES = 4
_MOST_SPREAD = 5  # of the rows, beside that of the curve's band


def effect_pictures(effect_curves: Sequence[EffectCurve], data: ObservedData) -> list[Picture]:
    if len(data.model.outcome.categories) > MOST_COLOURS:
        return []
    return [_picture(curve, data) for curve in effect_curves]


def _picture(curve: EffectCurve, data: ObservedData) -> Picture:
    question, plot = curve.question, _with_data(curve)
    figure = answer_figure(with_plot(curve, plot), curve.data or data, curve.overlay)
    if curve.is_adjusted and (plot.points or plot.bins):
        figure.notes.append(
            "The data are adjusted for the rest of the model: each row is the line plus its residual."
        )
    elif plot.points and plot.kind == "curve":
        figure.notes.append("Points: the data.")
    if plot.kind == "heatmap":
        figure.notes.append("Places far from the data are blank.")
    name, title = data.own_name(f"effect-{question.name.text}"), marked_if_prior(question.title or "", data)
    return figure.picture(name, "effects", title, question.subtitle or "")


def _with_data(curve: EffectCurve) -> PlotSpec:
    """As single rows, unless those would flatten the effect: then as means."""
    plot, data = curve.question.plot, curve.data
    if data is None or plot.x is None or len(curve.categories) > _FEW_CATEGORIES:
        return plot
    y = data.y_like(curve.columns, curve.rows)
    if not len(y := y[np.isfinite(y + data.table.columns[plot.x.text].numbers)]):
        return plot
    if plot.kind == "interval":
        return plot if data.model.prior_only else replace(plot, points=True, scale="linear")
    is_flattened = np.ptp(y) > _MOST_SPREAD * (curve.summary.upper.max() - curve.summary.lower.min())
    if curve.categories or data.is_binary or is_flattened:
        return replace(plot, bins=_BINS)
    return replace(plot, points=True)
