"""Each predictor's effect on the outcome: set to each value in turn, and averaged over the fitted rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescli.analysis.effect_averages import Averager, Cells
from bayescli.analysis.effect_axes import Axis, read_axes
from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.observed import observed_data, survival_steps
from bayescli.analysis.plot_records import EffectCurve, ObservedData, is_time_to_event
from bayescli.analysis.questions.context import sources_of
from bayescli.analysis.summaries import summarise
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.errors import Located, UserError, counted
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Value
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.rows import equal_rows
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import PlotKind, PlotSpec, QuestionSpec, Spec

_MOST_CURVES, _MOST_OF_ALL_OUTCOMES = 12, 36
_MOST_COLOURS, _MOST_PANELS, _MOST_CELLS = 7, 12, 2_000
_MOST_NAMED = 4
_TIMES, _SIDE, _FINE_SIDE = 24, 24, 40
_NEAR = 0.08  # of a surface's width
_RESIDUAL_ROWS, _RESIDUAL_DRAWS = 10_000, 40


def effect_curves(
    spec: Spec, dataset: Dataset, fits: Sequence[Fitted], outcomes: int = 1
) -> tuple[EffectCurve, ...]:
    """Of one of the model's `outcomes`. Each answer's question is named after its column."""
    model = fits[0].model
    if not (model.outcome.has_mean or is_time_to_event(model)):
        return ()
    axes = read_axes(model, dataset)
    effects = _Effects(spec, dataset, fits, {axis.name: axis for axis in axes})
    names = list(effects.axes)
    drawn = [a for n, a in enumerate(axes) if a.grid and (a.surface not in names[:n] or effects.is_survival)]
    curves = []
    for axis in drawn[: min(_MOST_CURVES, _MOST_OF_ALL_OUTCOMES // outcomes)]:
        # Nobody asked for this picture, so a made-up case that the model cannot take only leaves it out.
        with suppress(UserError):
            curves.append(effects.of(axis))
    return tuple(curve for curve in curves if np.isfinite(curve.draws).all())


@immutable(eq=False)
class _Effects:
    spec: Spec
    dataset: Dataset
    fits: Sequence[Fitted]
    axes: dict[str, Axis]

    @property
    def model(self) -> Model:
        return self.fits[0].model

    @cached_property
    def is_survival(self) -> bool:
        return is_time_to_event(self.model)

    @cached_property
    def averager(self) -> Averager:
        return Averager(sources_of(self.fits, self.spec.sampling.seed), self.dataset, [*self.axes.values()])

    @cached_property
    def data(self) -> ObservedData:
        """With a column for each axis, as it is shown."""
        data = observed_data(self.dataset, self.fits)
        own = {n: data.table.columns[n] if n in data.table else a.column for n, a in self.axes.items()}
        columns = {
            name: axis.shown(
                own[name].relevelled(axis.column.levels).numbers if axis.column.levels else own[name].numbers
            )
            for name, axis in self.axes.items()
        }
        return replace(data, table=data.table.with_columns(columns))

    def of(self, axis: Axis) -> EffectCurve:
        if self.is_survival:
            return self._survival(axis)
        return self._surface(axis, self.axes[axis.surface]) if axis.surface else self._mean(axis)

    def _mean(self, axis: Axis) -> EffectCurve:
        assert axis.grid is not None
        roles = self._roles(
            axis, ["color", "facet"][bool(self.model.outcome.categories) :], len(axis.grid.numbers)
        )
        cells = self._within_data(axis, _crossed({axis.name: axis.grid.numbers}, roles))
        plot = _plot("interval" if axis.is_discrete else "curve", x=axis, **roles)
        curve = self._curve(axis.name, cells, self.averager.means(cells), plot)
        return self._with_data(curve, axis, cells)

    def _surface(self, across: Axis, up: Axis) -> EffectCurve:
        side = _FINE_SIDE if len(self.axes) == 2 else _SIDE
        sides = {
            a.name: np.linspace(a.grid.numbers[0], a.grid.numbers[-1], side) for a in (across, up) if a.grid
        }
        roles = {} if self.model.outcome.categories else self._roles(across, ["facet"], _SIDE**2 // 2, up)
        cells = _crossed(sides, roles)
        near = np.zeros(len(cells[up.name]), dtype=bool)
        for own, rows in self._groups(cells):
            rows = rows[evenly_spaced(min(len(rows), _MOST_CELLS), len(rows))]
            gaps = (
                (cells[n][own, None] - self.axes[n].column.numbers[rows]) / np.ptp(sides[n]) for n in sides
            )
            near[own] = (np.hypot(*gaps) <= _NEAR).any(axis=1)
        cells = {name: numbers[near] for name, numbers in cells.items()}
        plot = _plot("heatmap", x=across, y=up, **roles)
        return self._curve(f"{across.name}-{up.name}", cells, self.averager.means(cells), plot)

    def _survival(self, axis: Axis) -> EffectCurve:
        values, outcome = axis.few_values(), self.model.outcome
        is_coloured = len(values) <= _MOST_COLOURS
        roles = self._roles(axis, ["facet" if is_coloured else "color"], len(values) * _TIMES)
        if len(values) > _MOST_PANELS:
            raise UserError(self.model.place, f"{axis.name} has too many labels to draw")
        cells = self._within_data(axis, _crossed({axis.name: values}, roles))
        # A few long lives must not squeeze the rest, and most curves fall fastest at first.
        late, last = np.nanquantile(self.data.y, [0.95, 1]).tolist()
        times = min(1.3 * late, last, outcome.last_follow_up) * np.linspace(0, 1, _TIMES) ** 1.5
        plot = _plot("curve", **{"color" if is_coloured else "facet": axis}, **roles)
        plot = replace(plot, x=Located(outcome.name), limits=(0, 1.02))
        curve = self._curve(axis.name, cells, self.averager.survival(cells, times), plot, times)
        if not (self._is_alone(cells) and all(self.axes[name].is_discrete for name in cells)):
            return curve
        return replace(curve, overlay=survival_steps(curve, self.data, list(cells)))

    def _roles(self, axis: Axis, free: list[str], cells: int, taken: Axis | None = None) -> dict[str, Axis]:
        """The columns that it interacts with, as far as there is room. Labels come before numbers."""
        roles: dict[str, Axis] = {}
        partners = [own for name in axis.partners if (own := self.axes[name]).grid and own is not taken]
        for partner in sorted(partners, key=lambda each: not each.is_discrete):
            count = len(partner.few_values())
            fitting = [
                r for r in free if r not in roles and count <= (_MOST_COLOURS, _MOST_PANELS)[r == "facet"]
            ]
            if fitting and cells * count <= _MOST_CELLS:
                roles[fitting[0]], cells = partner, cells * count
        return roles

    def _groups(self, cells: Cells) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each combination of labels: its cells, and the fitted rows that have it."""
        labelled = [name for name in cells if self.axes[name].is_discrete]
        first, kind = equal_rows([cells[name] for name in labelled], len(next(iter(cells.values()))))
        groups = []
        for number, cell in enumerate(first):
            rows = np.arange(len(self.model.table))
            for name in labelled:
                rows = rows[self.axes[name].column.numbers[rows] == cells[name][cell]]
            groups.append((np.flatnonzero(kind == number), rows))
        return groups

    def _within_data(self, axis: Axis, cells: Cells) -> Cells:
        """Without combinations of labels that never occur. Each label's curve ends where its rows do."""
        x, kept = cells[axis.name], np.zeros(len(cells[axis.name]), dtype=bool)
        step = np.inf if axis.is_discrete or self.is_survival else np.diff(np.unique(x)).max()
        for own, rows in self._groups(cells):
            if len(seen := axis.column.numbers[rows][~axis.column.missing[rows]]):
                kept[own] = (x[own] > seen.min() - step) & (x[own] < seen.max() + step)
        return {name: numbers[kept] for name, numbers in cells.items()}

    def _curve(
        self, name: str, cells: Cells, draws: Floats, plot: PlotSpec, times: Floats | None = None
    ) -> EffectCurve:
        outcome, report = self.model.outcome, self.spec.report
        each = 1 if times is None else len(times)
        labels = {n: self.axes[n].shown(np.repeat(numbers, each)) for n, numbers in cells.items()}
        rows = len(next(iter(labels.values())).numbers)
        is_probability = bool(outcome.labels or outcome.family.counts_successes)
        label = f"Probability of {outcome.subject}" if is_probability else f"Expected {outcome.subject}"
        if times is not None:
            labels[outcome.name], label = Value(np.resize(times, rows)), "Survival"
        question = QuestionSpec(
            name=Located(name),
            ask=Located("expected(data)"),
            title=f"{label} by {self._in_words([*cells])}",
            subtitle=self._subtitle(cells),
            label=label,
            format="percent" if is_probability or times is not None else None,
            plot=plot,
        )
        return EffectCurve(
            question=question,
            kind="number",
            rows=rows,
            categories=outcome.categories,
            labels=labels,
            columns=labels,
            over_grid=True,
            on_outcome_scale=not outcome.categories and times is None,
            summary=summarise(draws, report.interval, report.kind, (), NO_LIMIT),
            draws=draws,
        )

    def _subtitle(self, cells: Cells) -> str:
        others = [name for name in self.axes if name not in cells]
        named = "other predictors" if len(others) > _MOST_NAMED else self._in_words(others)
        parts = [f"averaged over the data's {named}"] * bool(others)
        parts += ["for a typical group"] * bool(self.model.groups)
        parts += ["in one trial"] * bool({"trials", "failures"} & set(self.model.outcome.left.arguments))
        text = ", ".join(parts)
        if between := [name for name in self.axes if self._follows(name, next(iter(cells)))]:
            text += f"{'. Any' if text else 'any'} effect through {self._in_words(between)} is left out"
        return text[:1].upper() + text[1:]

    def _in_words(self, names: Sequence[str]) -> str:
        lags = self.dataset.recipe.lags
        words = [
            f"{lag.x.node.text} {counted(lag.steps, 'step')} earlier" if (lag := lags.get(name)) else name
            for name in names
        ]
        return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

    def _follows(self, name: str, cause: str) -> bool:
        """Whether it is a lag of that column, or an outcome whose own formula reads it."""
        if lag := self.dataset.recipe.lags.get(name):
            return cause in with_sources(lag.x.inputs, self.dataset)
        mediators = [own for own in (self.model.whole or self.model).by_outcome if own.outcome.name == name]
        return any(axis.name == cause for own in mediators for axis in read_axes(own, self.dataset))

    def _is_alone(self, cells: Cells) -> bool:
        """Whether the picture shows all that the mean depends on."""
        return len(cells) == len(self.axes) and not self.model.groups

    def _with_data(self, curve: EffectCurve, axis: Axis, cells: Cells) -> EffectCurve:
        """The data as they are, if nothing else acts on them; or else adjusted, if effects simply add up."""
        model, outcome, observed = self.model, self.model.outcome, self.model.rows.observed
        is_latent = bool(model.latent_values)
        partners = [self.axes[name] for name in cells if name != axis.name]
        if observed.censored.any() or observed.weights is not None or is_latent:
            return curve
        if not all(partner.is_discrete for partner in partners):
            return curve
        if self._is_alone(cells):
            return replace(curve, data=self.data)
        adds_up = outcome.noise and not (
            outcome.family.exponentiates
            or outcome.transform.steps
            or outcome.nonlinear
            or "trunc" in outcome.left.calls
        )
        if axis.is_discrete or model.prior_only or not adds_up:
            return curve
        y = np.full(len(self.data.y), np.nan)
        for own, rows in self._groups(cells):
            along = np.interp(axis.column.numbers[rows], cells[axis.name][own], curve.summary.median[own])
            y[rows] = along + self._residuals[rows]
        return replace(curve, data=replace(self.data, y=y), is_adjusted=True)

    @cached_property
    def _residuals(self) -> Floats:
        """NaN outside a sample of the rows."""
        model, posterior, total = self.model, self.fits[0].posterior, len(self.data.y)
        rows = evenly_spaced(min(total, _RESIDUAL_ROWS), total)
        own, some = model.rows.take(rows), slice(0, None, max(1, posterior.draws // _RESIDUAL_DRAWS))
        fitted = model.outcome.mean(own.observed, model.values_on(own, posterior.copied_at(some)))
        residuals = np.full(total, np.nan)
        residuals[rows] = self.data.y[rows] - fitted.mean(axis=0)
        return residuals


def _crossed(values: Cells, roles: dict[str, Axis]) -> Cells:
    values = {**values, **{axis.name: axis.few_values() for axis in roles.values()}}
    grids = np.meshgrid(*values.values(), indexing="ij")
    return {name: grid.ravel() for name, grid in zip(values, grids, strict=True)}


def _plot(kind: PlotKind, **roles: Axis) -> PlotSpec:
    named: dict[str, Any] = {role: Located(axis.name) for role, axis in roles.items()}
    return PlotSpec(kind=kind, **named)
