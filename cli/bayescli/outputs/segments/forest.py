"""Forest plots: a panel for each quantity, and in it a row for each segment."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bayescli.language.values import Floats
from bayescli.outputs.findings import Document, is_probability
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import ALERT, GUIDE, MAIN
from bayescli.outputs.plots.text import LegendKey
from bayescli.outputs.segments.document import estimate_of, has_interval
from bayescli.outputs.segments.tables import MARK, Quantity, answers, estimates, legend

_PANELS, _MOST_PICTURES, _MOST_NAMED = 4, 6, 40
_REACH = 3  # in spans of the estimates and the typical interval


def forest_pictures(document: Document) -> list[Picture]:
    values = [q for q in answers(document) if q.asked and q.asked["kind"] != "bayes_factor"]
    return [
        _forest(document, quantities[start : start + _PANELS], part, number)
        for part, quantities in (("answers", values), ("parameters", estimates(document)))
        for number, start in enumerate(range(0, len(quantities), _PANELS)[:_MOST_PICTURES], 1)
    ]


def _forest(document: Document, quantities: Sequence[Quantity], part: str, number: int) -> Picture:
    segments, by = document["segments"], document["by"]
    is_named = len(segments) <= _MOST_NAMED
    names = tuple(each["label"] + " (not fitted)" * (each["status"] == "failed") for each in segments)
    side = Scale(names=names) if is_named else Scale("Segments, from lowest to highest", "bare")
    panels = [Panel(_scale(each), side, each.heading) for each in quantities]
    height = 0.3 + 0.22 * len(segments) if is_named else 2.6
    figure = FigureGrid(panels, min(2, len(panels)), height, shared="y")
    for axes, quantity in zip(figure.axes, quantities, strict=True):
        figure.findings.append(_draw(axes, quantity, segments, is_named))
    figure.keys += [LegendKey("sampling failed its checks", ALERT, "o")] * any(
        each["status"] == "unreliable" for each in segments
    )
    figure.notes.append(legend(document, quantities))
    if any(line.get_marker() in ("<", ">") for axes in figure.axes for line in axes.lines):
        figure.notes.append("An arrow marks an interval that goes on beyond the axis.")
    if not all(each.is_comparable for each in quantities):
        figure.notes.append(f"{MARK} Not the same quantity in every segment.")
    caption = "Each row is a separate fit. Intervals that overlap do not show that the segments are alike."
    title = f"{part.title()} by {by}" + f" ({number})" * (number > 1)
    return figure.picture(f"{part}-{number}", part, title, document["title"] or "", caption)


def _scale(quantity: Quantity) -> Scale:
    asked = quantity.asked
    if asked and is_probability(asked):
        return Scale("Probability", "percent", limits=(-0.04, 1.04))
    return Scale("", asked["format"] if asked and asked["format"] else "number")


def within_reach(ends: Floats, centres: Floats) -> Floats:
    """The lower and upper `ends`, cut short where one small segment's would squeeze the others to dots."""
    low, high = min(centres.min(), np.median(ends[0])), max(centres.max(), np.median(ends[1]))
    reach = _REACH * (high - low)
    return np.clip(ends, low - reach, high + reach) if 0 < reach < np.inf else ends


def _draw(axes: Axes, quantity: Quantity, segments: Sequence[Document], is_named: bool) -> str:
    """Gives what it shows, in words."""
    places = [n for n, each in enumerate(segments) if each["label"] in quantity.cells]
    labels = [segments[n]["label"] for n in places]
    cells = [quantity.cells[label] for label in labels]
    colours = [MAIN if segments[n]["status"] == "done" else ALERT for n in places]
    centres = np.array([estimate_of(cell, quantity.asked) for cell in cells], float)
    order = np.argsort(centres)
    rows = places if is_named else np.argsort(order)
    if has_interval(quantity.asked):
        ends = np.array([[cell[end] for cell in cells] for end in ("lower", "upper")], float)
        lower, upper = shown = within_reach(ends, centres)
        axes.hlines(rows, lower, upper, colors=colours, lw=1.8 if is_named else 0.5)
        for arrow, end, is_cut in zip("<>", shown, np.abs(shown - ends) > 0, strict=True):
            for place in np.flatnonzero(is_cut):
                axes.plot(end[place], rows[place], arrow, color=colours[place], ms=6 if is_named else 2)
        if lower.min() < 0 < upper.max():
            axes.axvline(0, zorder=1, **GUIDE)
    axes.scatter(centres, rows, 26 if is_named else 5, colours, zorder=3)
    low, high, texts = labels[order[0]], labels[order[-1]], quantity.texts()
    return f"{quantity.name} runs from {texts[low]} in {low} to {texts[high]} in {high}."
