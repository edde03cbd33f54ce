"""The fit beside its own rows: fitted values, residuals, calibration and Pareto k."""

import numpy as np

from bayescli.analysis.plot_records import ObservedData, PlotData
from bayescli.analysis.results import FitMetrics
from bayescli.errors import counted
from bayescli.language.values import Floats, numbers
from bayescli.outputs.numbers import significant
from bayescli.outputs.plots.binning import bin_edges, binned_means, equal_count_bins, is_skewed
from bayescli.outputs.plots.distributions import ROWS, draw_histogram
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.grouping import plain_layout
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.points import Points, draw_points, point_style, some_rows
from bayescli.outputs.plots.scales import Scale, scale_of
from bayescli.outputs.plots.style import ALERT, GRID, GUIDE, MAIN, MUTED, PALETTE

_MOST_CALIBRATED = 12
_SMALL_GROUPS = " With small groups, expect a steeper slope: each row has helped to fit its own group."


def residual_pictures(metrics: FitMetrics, plotted: PlotData) -> list[Picture]:
    data, pictures = plotted.data, []
    known = metrics.scored & np.isfinite(data.y) & np.isfinite(metrics.fitted)
    y, fitted = data.y[known], metrics.fitted[known]
    if not metrics.scored.any():
        return []
    if plotted.probabilities is not None:
        own = known[rows := plotted.replicates.rows]
        pictures.append(_category_calibration(data.y[rows][own], plotted.probabilities[:, own], data))
    elif data.is_binary:
        pictures.append(_calibration(y, fitted, data))
    elif known.any():
        pictures.append(_against_fitted(y, fitted, data.censored[known], data))
    # Histograms of counts, of zeros or of censored rows show their own lumps, and not how the model fits.
    if np.isfinite(metrics.residual).any() and data.model.outcome.is_density(data.model.rows.observed).all():
        pictures.append(_decomposition(metrics, data))
    return pictures


def _decomposition(metrics: FitMetrics, data: ObservedData) -> Picture:
    known = np.isfinite(metrics.residual)
    parts = {
        "Outcome": data.y[known],
        "= Fitted value": metrics.fitted[known],
        "+ Residual": metrics.residual[known],
    }
    edges = bin_edges([parts["Outcome"]])
    width = edges[1] - edges[0] if len(edges) > 8 else (edges[-1] - edges[0]) / 20
    x = Scale(data.outcome_label)
    figure = FigureGrid([Panel(x, ROWS, title) for title in parts], height=2, shared="y")
    hidden = np.zeros(int(known.sum()), dtype=bool)
    for axes, sample, colour in zip(figure.axes, parts.values(), (MUTED, MAIN, PALETTE[4]), strict=True):
        own = bin_edges([sample], given=width)
        draw_histogram(axes, own, np.histogram(sample, own)[0], colour)
        hidden |= (sample < own[0]) | (sample > own[-1])
    if hidden.any():
        figure.notes.append(f"Beyond the axes in some panel: {counted(int(hidden.sum()), 'row')}.")
    _give_equal_widths(figure)
    outcome, _, residual = (significant(float(sample.std())) for sample in parts.values())
    figure.findings.append(f"The outcome has an sd of {outcome}, and the residuals have one of {residual}.")
    caption = "The narrower the residuals are beside the outcome, the more the model explains."
    title = data.own_title("Outcome = fitted value + residual")
    return figure.picture(data.own_name("check-residuals"), "checks", title, caption=caption)


def _give_equal_widths(figure: FigureGrid) -> None:
    """So that the three spreads can be compared. The first two panels also have the same limits."""
    outcome, fitted, residual = (axes.get_xlim() for axes in figure.axes)
    both = min(outcome[0], fitted[0]), max(outcome[1], fitted[1])
    half = max(np.ptp(both), np.ptp(residual)) / 2
    for axes, limits in zip(figure.axes, (both, both, residual), strict=True):
        axes.set_xlim(sum(limits) / 2 - half, sum(limits) / 2 + half)


def _against_fitted(y: Floats, fitted: Floats, censored: np.ndarray, data: ObservedData) -> Picture:
    outcome = data.outcome_label
    figure = FigureGrid.of(Scale(f"Fitted {outcome}"), scale_of(f"Observed {outcome}", numbers(y)))
    ranges = (
        f"from {significant(float(each.min()))} to {significant(float(each.max()))}" for each in (fitted, y)
    )
    finding = "The fitted values run {}, and the observed ones {}.".format(*ranges)
    if is_skewed(np.append(y, fitted), 8):
        figure = FigureGrid.of(Scale(f"Fitted {outcome}", "root"), Scale(f"Observed {outcome}", "root"))
        figure.notes.append("Both axes are on a square-root scale.")
        y, fitted = np.sqrt(y), np.sqrt(fitted)
    draw_points(figure, Points(fitted, y, plain_layout(len(y)), censored), MAIN)
    ends = [fitted.min(), fitted.max()]
    figure.axes[0].plot(ends, ends, **GUIDE)
    figure.notes.append("Dashed line: observed = fitted.")
    figure.findings.append(finding)
    caption = "The points should scatter about the line. A bend suggests a missing term."
    return _fitted_picture(figure, data, caption)


def _fitted_picture(figure: FigureGrid, data: ObservedData, caption: str, subtitle: str = "") -> Picture:
    title = data.own_title("Observed against fitted")
    return figure.picture(data.own_name("check-fitted"), "checks", title, subtitle, caption)


def _bins_for(rows: int) -> int:
    return int(np.clip(rows**0.5 / 2, 3, 25))


def _draw_calibration(figure: FigureGrid, panel: int, y: Floats, fitted: Floats) -> float:
    """Gives the widest gap between a bin's observed share and its fitted one."""
    means = binned_means(fitted, y, _bins_for(len(y) // max(1, len(figure.axes) - 1)))
    axes = figure.axes[panel]
    axes.margins(x=0.08)
    axes.axline((means.x[0], means.x[0]), slope=1, **GUIDE)
    axes.vlines(means.x, means.lower, means.upper, color=MAIN, lw=1)
    axes.plot(means.x, means.y, "o", color=MAIN, ms=4.5, mew=0)
    figure.notes.append("Each dot is a bin of rows with similar fitted values; its bar is a 95% interval.")
    return float(np.abs(means.y - means.x).max())


def _gap_finding(gap: float) -> str:
    return f"In bins of similar rows, the observed share is within {100 * gap:.1f} points of the fitted one."


def _calibration(y: Floats, fitted: Floats, data: ObservedData) -> Picture:
    x = Scale("Fitted probability", "percent")
    share, residual = Scale("Observed share", "percent"), Scale("Mean residual", "percent")
    figure = FigureGrid([Panel(x, share, "Calibration"), Panel(x, residual, "Binned residuals")], height=2.4)
    figure.findings.append(_gap_finding(_draw_calibration(figure, 0, y, fitted)))
    bin_of = equal_count_bins(fitted, _bins_for(len(y)))
    count = np.bincount(bin_of)
    centre, mean = np.bincount(bin_of, fitted) / count, np.bincount(bin_of, y - fitted) / count
    reach = 2 * np.sqrt(np.bincount(bin_of, fitted * (1 - fitted))) / count
    figure.axes[1].fill_between(centre, -reach, reach, color=GRID, lw=4, joinstyle="round", zorder=0)
    figure.axes[1].axhline(0, **GUIDE)
    figure.axes[1].plot(centre, mean, "o", color=MAIN, ms=4.5, mew=0)
    figure.notes.append("Grey: two standard errors.")
    caption = "On the left the dots should follow the line. On the right about 19 in 20 should lie in"
    caption += " the grey." + _SMALL_GROUPS * bool(data.model.groups)
    subtitle = f"The probability of {data.outcome_label}"
    return _fitted_picture(figure, data, caption, subtitle)


def _category_calibration(y: Floats, probabilities: Floats, data: ObservedData) -> Picture:
    labels = data.model.outcome.categories
    commonest = np.sort(np.argsort(-np.bincount(y.astype(int), minlength=len(labels)))[:_MOST_CALIBRATED])
    titles = [f"{data.outcome_label}: {labels[category]}" for category in commonest]
    figure = FigureGrid.of(Scale("Fitted probability", "percent"), Scale("Observed share", "percent"), titles)
    gaps = [
        _draw_calibration(figure, panel, (y == category).astype(float), probabilities[category].round(12))
        for panel, category in enumerate(commonest)
    ]
    figure.findings.append(_gap_finding(max(gaps)))
    if len(commonest) < len(labels):
        figure.notes.append(f"The {len(commonest)} commonest of {len(labels)} categories.")
    caption = "In each panel the dots should follow the line." + _SMALL_GROUPS * bool(data.model.groups)
    return _fitted_picture(figure, data, caption)


def pareto_picture(metrics: FitMetrics, data: ObservedData) -> Picture:
    k, limit, row = metrics.scores.pareto_k, metrics.scores.k_limit, data.model.table.file_cells[0]
    figure = FigureGrid.of(Scale("Row of the data", "whole"), Scale("Pareto k"), height=2)
    high, axes = k > limit, figure.axes[0]
    if np.isposinf(k).any():
        figure.notes.append("An infinite k is drawn at the top.")
    if slight := int((np.isnan(k) & (metrics.scores.weights > 0)).sum()):
        figure.notes.append(f"Not drawn: {counted(slight, 'row')} with too little influence to need a k.")
    k = np.minimum(k, k[np.isfinite(k)].max(initial=1.0))
    for rows, colour in ((np.flatnonzero(k <= limit), MAIN), (np.flatnonzero(high), ALERT)):
        shown = rows[some_rows(len(rows), figure)]
        axes.plot(row[shown], k[shown], color=colour, **point_style(len(shown)))
    axes.plot([row.min(), row.max()], [limit, limit], **GUIDE)
    above = counted(int(high.sum()), "row") if high.any() else "No row is"
    subtitle = f"{above} above the limit of {limit:.2g}"
    figure.findings.append(f"{subtitle}.")
    caption = "A row above the line moves the fit so much that its leave-one-out score cannot be trusted."
    return figure.picture("check-pareto-k", "checks", "Influential rows", subtitle, caption)
