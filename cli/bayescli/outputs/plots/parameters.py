"""Each parameter's distribution beside its trace, and group effects as intervals."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from bayescli.analysis.results import Results
from bayescli.errors import counted
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.outputs.numbers import percentage
from bayescli.outputs.plots.binning import bin_edges
from bayescli.outputs.plots.categorical import CategoricalAxis, Spans, ranked
from bayescli.outputs.plots.distributions import draw_histogram
from bayescli.outputs.plots.figure_grid import FigureGrid, Panel
from bayescli.outputs.plots.findings import of_values, with_interval
from bayescli.outputs.plots.grouping import Layout, PlotGrouping, plain_layout, ungrouped
from bayescli.outputs.plots.picture import Picture
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import ALERT, INK, colours
from bayescli.outputs.plots.text import LegendKey
from bayescli.terms.catalog.groups import Groups

_ON_A_PAGE, _MOST_TRACED = 8, 32
_TRACE_POINTS = 500
_MOST_NAMED, _MOST_GROUPS = 45, 1000


def parameter_pictures(results: Results) -> list[Picture]:
    """Of very many parameters, those that converged worst are traced, and all are shown as intervals."""
    model = results.fits[0].model
    main = np.flatnonzero(np.array(model.is_main) & (results.parameters.sd != 0))
    traced = np.sort(main[np.argsort(-results.convergence.rhat[main], kind="stable")[:_MOST_TRACED]])
    pages = np.array_split(traced, -(-len(traced) // _ON_A_PAGE)) if len(traced) else []
    pictures = [_traces(results, page, number, len(pages), len(main)) for number, page in enumerate(pages, 1)]
    if len(main) > len(traced):
        labels = PlotGrouping("Parameter", tuple(results.names[n] for n in main), np.arange(len(main)))
        figure = _intervals(results, main, replace(plain_layout(len(main)), labels=labels), "Value")
        pictures.append(figure.picture("parameters-all", "parameters", "All the parameters"))
    return pictures + [_group_effects(results, groups) for groups in model.groups]


def _traces(results: Results, page: Indices, number: int, pages: int, total: int) -> Picture:
    first, convergence, bare = results.fits[0].posterior, results.convergence, Scale(format="bare")
    panels = []
    for n in page:
        mixing = f"R-hat {convergence.rhat[n]:.3f}, ESS {convergence.ess_bulk[n]:,.0f}"
        panels += [Panel(Scale(), bare, results.names[n]), Panel(bare, bare, mixing)]
    figure = FigureGrid(panels, columns=2, height=0.72)
    for n, left, right in zip(page, figure.axes[::2], figure.axes[1::2], strict=True):
        draws = results.draws_of(results.names[n])
        edges = bin_edges([draws])
        draw_histogram(left, edges, np.histogram(draws, edges)[0])
        interval = results.parameters.lower[n], results.parameters.upper[n]
        left.plot(interval, [0, 0], color=INK, lw=2.5, clip_on=False, zorder=3)
        left.set_ylim(bottom=0)
        _draw_trace(right, first, draws[: first.draws].reshape(first.chains, -1))
    source = "prior" if results.fits[0].model.prior_only else "posterior"
    figure.notes.append(f"Black bar: {percentage(results.parameters.interval)} interval.")
    figure.notes.append(
        f"Traces: {counted(first.chains, 'chain')}{' of the first imputation' * (len(results.fits) > 1)}."
    )
    if total > _MOST_TRACED:
        figure.notes.append(f"Of {total:,} parameters, these have the highest R-hat.")
    if first.diverged.any():
        figure.keys.append(LegendKey("divergence", ALERT, "^"))
    figure.findings.append(_finding(results, page))
    rhat, ess = convergence.rhat[page].max(), convergence.ess_bulk[page].min()
    figure.findings.append(f"The highest R-hat is {rhat:.3f}, and the lowest ESS {ess:,.0f}.")
    title = "Parameters" + f" ({number} of {pages})" * (pages > 1)
    caption = "Chains that have mixed well overlap, like one even band of noise with no drift."
    name = "parameters" + f"-{number}" * (pages > 1)
    return figure.picture(
        name, "parameters", title, f"Each {source}, and its draws in the order made", caption
    )


def _finding(results: Results, chosen: Indices) -> str:
    summary, interval = results.parameters, f"{percentage(results.parameters.interval)} interval"

    def value(thing: int) -> str:
        n = chosen[thing]
        return with_interval(summary.median[n], summary.lower[n], summary.upper[n], interval)

    return of_values(summary.median[chosen], lambda thing: results.names[chosen[thing]], value)


def _draw_trace(axes: Axes, posterior: Posterior, chains: Floats) -> None:
    kept = np.arange(0, chains.shape[1], -(-chains.shape[1] // _TRACE_POINTS))
    for chain, colour in zip(chains, colours(len(chains)), strict=True):
        axes.plot(kept, chain[kept], color=colour, lw=0.4, alpha=0.7)
    if len(diverged := np.flatnonzero(posterior.diverged.any(axis=0))):
        axes.plot(diverged, np.full(len(diverged), chains.min()), "^", color=ALERT, ms=4, mew=0)
    axes.margins(x=0)


def _group_effects(results: Results, groups: Groups) -> Picture:
    effects, blocks = groups.effects, results.fits[0].model.layout
    factor, place = groups.grouping.name, {name: n for n, name in enumerate(results.names)}
    chosen = np.array([place[name] for name in blocks[effects.key("r")].names])
    order = np.argsort(-results.parameters.median[chosen[: effects.levels]], kind="stable")
    labels = tuple(np.array(groups.grouping.labels, dtype=object)[order])
    columns = tuple(predictor.qualified(name) for predictor, name in groups.columns)
    layout = Layout(
        PlotGrouping(factor, labels, np.tile(np.argsort(order), effects.width)),
        ungrouped(len(chosen)),
        PlotGrouping("", columns, np.repeat(np.arange(effects.width), effects.levels)),
    )
    figure = _intervals(results, chosen, layout, "Effect")
    subtitle = f"How each of {counted(effects.levels, 'group')} differs from the typical one"
    title = f"Group effects: {groups.varying.bar.groups_text}"
    return figure.picture(f"groups-{effects.number}-{factor}", "parameters", title, subtitle)


def _intervals(results: Results, chosen: Indices, layout: Layout, label: str) -> FigureGrid:
    summary, finding = results.parameters, _finding(results, chosen)
    if len(layout.labels) > _MOST_NAMED:
        shown, layout = ranked(layout, summary.median[chosen], _MOST_GROUPS)
        chosen = chosen[shown]
    axis = CategoricalAxis(layout, Scale(label), 0.18, upright=False)
    axis.intervals(Spans(summary.median[chosen], summary.lower[chosen], summary.upper[chosen]))
    axis.rule(0)
    axis.figure.findings.append(finding)
    axis.figure.shared = "y"
    axis.figure.notes.append(f"Dot: median. Bar: {percentage(summary.interval)} interval.")
    return axis.figure
