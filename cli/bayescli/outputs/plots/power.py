"""Power against the size of a study."""

import numpy as np

from bayescli.analysis.power.records import Power
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import ALERT, GUIDE, LIGHT, MAIN, MUTED
from bayescli.outputs.plots.text import LegendKey
from bayescli.outputs.power import criterion, truths

_USUAL_AIM = 0.8


def power_picture(power: Power) -> Picture:
    sizes = power.sizes
    rows, shares = [each.rows for each in sizes], [each.power for each in sizes]
    across = Scale("Rows in the study", "whole", limits=(0, 1.05 * max(rows)))
    figure = FigureGrid.of(across, Scale("Studies that succeed", "percent", limits=(-0.02, 1.03)))
    (axes,), colours = figure.axes, [MAIN if each.is_reliable else ALERT for each in sizes]
    axes.plot(rows, shares, color=LIGHT, lw=1.2)
    lower, upper = np.transpose([each.interval for each in sizes])
    axes.vlines(rows, lower, upper, colors=colours, lw=1.8, zorder=3)
    axes.scatter(rows, shares, 34, colours, zorder=4)
    figure.keys.append(LegendKey("share, and its 95% interval", MAIN, "o"))
    if ALERT in colours:
        figure.keys.append(LegendKey("over 1 in 10 fits had trouble", ALERT, "o"))
    if power.holds:
        axes.axhline(_USUAL_AIM, **GUIDE)
        figure.keys.append(LegendKey(f"{_USUAL_AIM:.0%}, a usual aim", MUTED, "_"))
    figure.notes.append(truths(power))
    title = "How large a study is enough?" if power.holds else "How often would a study raise a false alarm?"
    subtitle = criterion(power)
    return figure.picture("power", "power", title, subtitle[0].upper() + subtitle[1:])
