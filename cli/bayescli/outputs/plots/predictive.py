"""The data beside outcomes simulated from the model, in the form that suits the family."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayescli.analysis.plot_records import ObservedData, Replicates
from bayescli.language.values import Floats
from bayescli.outputs.numbers import significant
from bayescli.outputs.plots.binning import (
    bin_edges,
    class_shares,
    count_classes,
    density,
    is_skewed,
    visible_range,
)
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans
from bayescli.outputs.plots.distributions import PROBABILITY, draw_histogram, note_outside
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.findings import number_on
from bayescli.outputs.plots.grouping import PlotGrouping, plain_layout
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import FAINT, INK, LIGHT, MAIN
from bayescli.outputs.plots.text import LegendKey

_FEW_ROWS = 20
_CAPTIONS = {
    False: "If the model suits the data, they look like one more of its simulations.",
    True: "The simulations should cover what you would have thought plausible, and little that is absurd.",
}


def predictive_picture(check: Replicates, data: ObservedData) -> Picture:
    outcome, prior_only = data.model.outcome, data.model.prior_only
    if check.survival is not None:
        figure = _survival(check.survival, data)
    elif data.is_binary:
        figure = _event_share(check, data)
    elif len(check.rows) <= _FEW_ROWS and not outcome.categories:
        figure = _row_by_row(check, data)
    else:
        figure = (_classes if outcome.categories or outcome.family.discrete else _densities)(check, data)
    figure.findings.append(_finding(check, data))
    if check.sampled:
        figure.notes.append(f"From a random sample of {check.sampled:,} rows.")
    source = "prior" if prior_only else "posterior"
    title = data.own_title(f"{source.capitalize()} predictive check")
    subtitle = f"The data beside simulations from the {source}"
    return figure.picture(data.own_name("check-predictive"), "checks", title, subtitle, _CAPTIONS[prior_only])


def _finding(check: Replicates, data: ObservedData) -> str:
    """A figure or two of the data, each beside its range in the simulations."""
    outcome, weights, y = data.model.outcome, check.observed.row_weights, check.observed.y
    samples, shares = np.vstack([y, check.simulated]), Scale(format="percent")
    if not weights.any():
        return ""
    if check.survival is not None:
        middle = check.survival.shape[1] // 2
        name = f"share above {significant(check.survival[0, middle])}"
        figures = [(name, check.survival[1:, middle], shares)]
    elif outcome.categories or data.is_binary:
        place = int(np.argmax(np.bincount(y.astype(np.intp), weights))) if outcome.categories else 1
        name = outcome.categories[place] if outcome.categories else data.outcome_label
        figures = [(f"share of rows with {name}", np.average(samples == place, 1, weights), shares)]
    else:
        with np.errstate(all="ignore"):  # the priors can simulate huge values
            means = np.average(samples, 1, weights)
            sds = np.sqrt(np.average((samples - means[:, None]) ** 2, 1, weights))
        figures = [(f"mean of {outcome.name}", means, Scale()), ("standard deviation", sds, Scale())]
    sentences = []
    for name, values, scale in figures:
        ends = np.quantile(values[1:], [0.05, 0.95], method="nearest")
        own, low, high = (number_on(scale, value) for value in (values[0], *ends))
        sentences.append(f"The {name} is {own} in the data, and {low} to {high} in 90% of the simulations.")
    return " ".join(sentences)


def _draw_lines(figure: FigureGrid, lines: list[tuple[Floats, Floats]], style: str = "default") -> None:
    """The first is of the data."""
    for x, y in lines[1:]:
        figure.axes[0].plot(x, y, color=LIGHT, lw=0.7, alpha=0.45, drawstyle=style)
    figure.axes[0].plot(*lines[0], color=INK, lw=2, drawstyle=style)
    figure.axes[0].set_ylim(bottom=0)
    figure.keys += [LegendKey("Data", INK, "_"), LegendKey(f"{len(lines) - 1} simulations", LIGHT, "_")]


def _densities(check: Replicates, data: ObservedData) -> FigureGrid:
    """Values with a probability of their own, such as a hurdle's zeros, are counted apart."""
    y, weights, atoms = check.observed.y, check.observed.row_weights, data.model.outcome.family.support.atoms
    parts = [(x[~np.isin(x, atoms)], weights[~np.isin(x, atoms)]) for x in (y, *check.few)]
    together = np.concatenate([sample for sample, _ in parts])
    if is_log := is_skewed(together, 8):
        parts = [(np.log10(np.maximum(sample, 1e-300)), own) for sample, own in parts]
    simulated = np.concatenate([sample for sample, _ in parts[1:]])
    low, high = visible_range([parts[0][0], simulated])
    x = Scale(data.outcome_label + " (log scale)" * is_log, "log" if is_log else "number", limits=(low, high))
    figure = FigureGrid.of(x, Scale("Density", "bare"))
    lines = [density(sample, low, high, own, is_log or together.min(initial=0) < 0) for sample, own in parts]
    _draw_lines(figure, lines)
    peak, *peaks = (heights.max() for _, heights in lines)
    figure.axes[0].set_ylim(top=1.05 * max(peak, min(max(peaks), 2 * np.quantile(peaks, 0.8))) or 1)
    note_outside(figure, [simulated], low, high)
    for atom in atoms:
        shares = np.average(np.vstack([y, check.simulated]) == atom, 1, weights)
        ends = np.quantile(shares[1:], [0.05, 0.95])
        own, least, most = (significant(share, 2, "percent") for share in (shares[0], *ends))
        figure.notes.append(
            f"Not drawn, at exactly {atom:g}: {own} of the data; {least} to {most} in 90% of simulations."
        )
    return figure


def _survival(curves: Floats, data: ObservedData) -> FigureGrid:
    figure = FigureGrid.of(Scale(data.outcome_label), Scale("Share of rows above each value", "percent"))
    _draw_lines(figure, [(curves[0], shares) for shares in curves[1:]], "steps-post")
    figure.notes.append("The data's curve allows for censoring; the simulations are not censored.")
    return figure


def _event_share(check: Replicates, data: ObservedData) -> FigureGrid:
    weights = check.observed.row_weights
    events, total = check.simulated @ weights, weights.sum()
    figure = FigureGrid.of(Scale(f"Share of rows with {data.outcome_label}", "percent"), PROBABILITY)
    edges = bin_edges([events])  # of the counts, so that each bin covers equally many of them
    draw_histogram(figure.axes[0], edges / total, np.histogram(events, edges)[0] / len(events), LIGHT)
    note_outside(figure, [events], edges[0], edges[-1])
    figure.axes[0].axvline(float(np.average(check.observed.y, weights=weights)), color=INK, lw=2)
    figure.keys += [LegendKey("Data", INK, "_"), LegendKey(f"{len(events)} simulations", LIGHT)]
    return figure


def _beside_simulations(names: PlotGrouping, scale: Scale, simulated: Floats) -> CategoricalAxis:
    axis = CategoricalAxis(replace(plain_layout(len(names)), labels=names), scale, 0.24, upright=True)
    lower, centre, upper = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0, method="nearest")
    axis.intervals(Spans(centre, lower, upper))
    axis.figure.keys.append(LegendKey("Simulations: median and 90% interval", MAIN, "o"))
    return axis


def _classes(check: Replicates, data: ObservedData) -> FigureGrid:
    names, weights = data.model.outcome.categories, check.observed.row_weights
    starts = np.arange(len(names), dtype=float) if names else count_classes(check.observed.y)
    if not names:
        ranges = [f"{a:.0f}" if b == a + 1 else f"{a:.0f}–{b - 1:.0f}" for a, b in pairwise(starts)]
        ranges[0] = f"≤{starts[1] - 1:.0f}" if starts[0] > 0 else ranges[0]
        names = (*ranges, f"{starts[-1]:.0f}+")
    simulated = np.array([class_shares(sample, starts, weights) for sample in check.simulated])
    classes = PlotGrouping(data.outcome_label, names, np.arange(len(names)))
    axis = _beside_simulations(classes, Scale("Share of rows", "percent"), simulated)
    axis.bars(class_shares(check.observed.y, starts, weights), 0.6, FAINT)
    axis.figure.keys.insert(0, LegendKey("Data", FAINT))
    return axis.figure


def _row_by_row(check: Replicates, data: ObservedData) -> FigureGrid:
    names = tuple(map(str, data.model.table.row_names(check.rows)))
    rows = PlotGrouping("Row of the data", names, np.arange(len(names)))
    label, trials = data.outcome_label, check.observed.trials
    scale = Scale(label) if trials is None else Scale(f"{label}, as a share of the trials", "percent")
    out_of = 1 if trials is None else np.maximum(trials, 1)
    axis = _beside_simulations(rows, scale, check.simulated / out_of)
    axis.crosses(check.observed.y / out_of)
    axis.figure.keys.insert(0, LegendKey("Data", INK, "X"))
    return axis.figure
