"""The data beside outcomes simulated from the model, in the form that suits the family."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bayescli.analysis.predictive_checks import ObservedData, observed_survival, replicates
from bayescli.analysis.results import Results
from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Observed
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
from bayescli.outputs.plots.grouping import PlotGrouping, plain_layout
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import FAINT, INK, LIGHT, MAIN
from bayescli.outputs.plots.text import LegendKey

_SIMULATIONS, _LINES = 200, 50
_FEW_ROWS = 20
_CAPTIONS = {
    False: "If the model suits the data, they look like one more of its simulations.",
    True: "The simulations should cover what you would have thought plausible, and little that is absurd.",
}


@dataclass(frozen=True, eq=False)
class _Check:
    """`simulated` is shaped (simulations, rows)."""

    data: ObservedData
    rows: Indices
    observed: Observed
    simulated: Floats

    @property
    def weights(self) -> Floats:
        return self.observed.row_weights

    @property
    def lines(self) -> Floats:
        return self.simulated[:: _SIMULATIONS // _LINES]


def predictive_picture(results: Results, data: ObservedData) -> Picture:
    rows, simulated = replicates(results.fits, results.spec.sampling.seed, _SIMULATIONS)
    known, model = np.isfinite(data.y[rows]), data.model
    check = _Check(data, rows[known], model.rows.observed.take(rows[known]), simulated[:, known])
    if data.censored.any():
        figure = _survival(check)
    elif data.is_binary:
        figure = _event_share(check)
    elif len(check.rows) <= _FEW_ROWS and not model.outcome.categories:
        figure = _row_by_row(check)
    else:
        figure = (
            _classes(check)
            if model.outcome.categories or model.outcome.family.discrete
            else _densities(check)
        )
    if len(rows) < len(data.y):
        figure.notes.append(f"From a random sample of {len(rows):,} rows.")
    source = "prior" if model.prior_only else "posterior"
    title, subtitle = (
        f"{source.capitalize()} predictive check",
        f"The data beside simulations from the {source}",
    )
    return figure.picture("check-predictive", "checks", title, subtitle, _CAPTIONS[model.prior_only])


def _draw_lines(
    figure: FigureGrid, data: tuple[Floats, Floats], simulated: list[tuple[Floats, Floats]], steps: bool
) -> None:
    style = "steps-post" if steps else "default"
    for x, y in simulated:
        figure.axes[0].plot(x, y, color=LIGHT, lw=0.7, alpha=0.45, drawstyle=style)
    figure.axes[0].plot(*data, color=INK, lw=2, drawstyle=style)
    figure.axes[0].set_ylim(bottom=0)
    figure.keys += [LegendKey("Data", INK, "_"), LegendKey(f"{len(simulated)} simulations", LIGHT, "_")]


def _densities(check: _Check) -> FigureGrid:
    """Values with a probability of their own, such as a hurdle's zeros, are counted apart."""
    samples, atoms = [check.observed.y, *check.lines], check.data.model.outcome.family.support.atoms
    parts = [(sample[~np.isin(sample, atoms)], check.weights[~np.isin(sample, atoms)]) for sample in samples]
    together = np.concatenate([sample for sample, _ in parts])
    is_log = is_skewed(together, 8)
    if is_log:
        parts = [(np.log10(np.maximum(sample, 1e-300)), weights) for sample, weights in parts]
    simulated = np.concatenate([sample for sample, _ in parts[1:]])
    low, high = visible_range([parts[0][0], simulated])
    label = check.data.outcome_label + " (log scale)" * is_log
    figure = FigureGrid.of(
        Scale(label, "log" if is_log else "number", limits=(low, high)), Scale("Density", "bare")
    )
    data, *lines = [
        density(sample, low, high, weights, is_log or together.min(initial=0) < 0)
        for sample, weights in parts
    ]
    _draw_lines(figure, data, lines, steps=False)
    peaks = [heights.max() for _, heights in lines]
    figure.axes[0].set_ylim(top=1.05 * max(data[1].max(), min(max(peaks), 2 * np.quantile(peaks, 0.8))) or 1)
    note_outside(figure, [simulated], low, high)
    for atom in atoms:
        shares = [np.average(check.observed.y == atom, weights=check.weights)]
        shares += [*np.quantile(np.average(check.simulated == atom, 1, check.weights), [0.05, 0.95])]
        own, least, most = (significant(share, 2, "percent") for share in shares)
        figure.notes.append(
            f"Not drawn, at exactly {atom:g}: {own} of the data; {least} to {most} in 90% of simulations."
        )
    return figure


def _survival(check: _Check) -> FigureGrid:
    y, label = check.observed.y, check.data.outcome_label
    ends = np.append(y, check.observed.known.get("y2", []))
    at = np.linspace(0 if 0 <= y.min() < y.max() / 2 else y.min(), ends[np.isfinite(ends)].max(), 300)
    figure = FigureGrid.of(Scale(label), Scale("Share of rows above each value", "percent"))
    lines = [
        (at, observed_survival(check.data.model.outcome.with_outcome(check.observed, s), at))
        for s in check.lines
    ]
    _draw_lines(figure, (at, observed_survival(check.observed, at)), lines, steps=True)
    figure.notes.append("The data's curve allows for censoring; the simulations are not censored.")
    return figure


def _event_share(check: _Check) -> FigureGrid:
    events, total = check.simulated @ check.weights, check.weights.sum()
    figure = FigureGrid.of(Scale(f"Share of rows with {check.data.outcome_label}", "percent"), PROBABILITY)
    edges = bin_edges([events])  # of the counts, so that each bin covers equally many of them
    draw_histogram(figure.axes[0], edges / total, np.histogram(events, edges)[0] / len(events), LIGHT)
    note_outside(figure, [events], edges[0], edges[-1])
    figure.axes[0].axvline(float(np.average(check.observed.y, weights=check.weights)), color=INK, lw=2)
    figure.keys += [LegendKey("Data", INK, "_"), LegendKey(f"{len(events)} simulations", LIGHT)]
    return figure


def _beside_simulations(names: PlotGrouping, scale: Scale, simulated: Floats) -> CategoricalAxis:
    axis = CategoricalAxis(replace(plain_layout(len(names)), labels=names), scale, 0.24, upright=True)
    lower, centre, upper = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0, method="nearest")
    axis.intervals(Spans(centre, lower, upper))
    axis.figure.keys.append(LegendKey("Simulations: median and 90% interval", MAIN, "o"))
    return axis


def _classes(check: _Check) -> FigureGrid:
    names = check.data.model.outcome.categories
    starts = np.arange(len(names), dtype=float) if names else count_classes(check.observed.y)
    if not names:
        ranges = [f"{a:.0f}" if b == a + 1 else f"{a:.0f}–{b - 1:.0f}" for a, b in pairwise(starts)]
        ranges[0] = f"≤{starts[1] - 1:.0f}" if starts[0] > 0 else ranges[0]
        names = (*ranges, f"{starts[-1]:.0f}+")
    simulated = np.array([class_shares(sample, starts, check.weights) for sample in check.simulated])
    classes = PlotGrouping(check.data.outcome_label, names, np.arange(len(names)))
    axis = _beside_simulations(classes, Scale("Share of rows", "percent"), simulated)
    axis.bars(class_shares(check.observed.y, starts, check.weights), 0.6, FAINT)
    axis.figure.keys.insert(0, LegendKey("Data", FAINT))
    return axis.figure


def _row_by_row(check: _Check) -> FigureGrid:
    names = tuple(map(str, check.data.model.table.source_rows[check.rows]))
    rows = PlotGrouping("Row of the data", names, np.arange(len(names)))
    label, trials = check.data.outcome_label, check.observed.trials
    scale = Scale(label) if trials is None else Scale(f"{label}, as a share of the trials", "percent")
    out_of = 1 if trials is None else np.maximum(trials, 1)
    axis = _beside_simulations(rows, scale, check.simulated / out_of)
    axis.crosses(check.observed.y / out_of)
    axis.figure.keys.insert(0, LegendKey("Data", INK, "X"))
    return axis.figure
