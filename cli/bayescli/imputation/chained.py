"""Chained equations that are compatible with the model being fitted (Bartlett and others 2015).

A sweep draws the model's parameters given the filled-in data, and then each column's gaps given those. Values
are proposed from the other predictors, and weighed by the model's own likelihood of the row's outcome. An
auxiliary column is regressed on the model's columns and its outcome, and only adds a factor to that weight.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.fitting.convergence import effective_size
from bayescli.imputation.columns import MOST_INDICATORS, Column, learn_column
from bayescli.imputation.conditionals import Conditional, pick
from bayescli.imputation.gaps import Cells, Gaps, Grouping, groups_of, with_values
from bayescli.imputation.group_effects import Shifted, shifted
from bayescli.imputation.parameters import ParameterChain
from bayescli.imputation.regression import group_means, standardised
from bayescli.imputation.regressors import Given, varies
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.progress import Progress
from bayescli.slicing import evenly_spaced
from bayescli.terms.base import Design
from bayescli.terms.catalog.groups import Groups

_TUNINGS = (0, 1, 12)
_BURN_IN, _BURN_IN_SHARE = 20, 0.15
_LEAST_SPACING, _MOST_SPACING = 4, 60
# With fewer effective sweeps, their number cannot itself be judged.
_LEAST_EFFECTIVE = 20
_GROWTH = 1.5
_KEPT_FOR_AN_IMPUTATION = 8
_LEAST_PROPOSALS, _MOST_PROPOSALS, _ROWS_AT_ONCE = 3, 12, 20_000
# Of a score, as powers of 10: an outcome may tell a value loosely, or to within a thousandth.
_STEP_SIZES = (-2.5, 0.0)
# The test of whether this share of the gaps lies past a column's ends. No one row's log-likelihood passes it.
_SHARE_BEYOND, _MOST_GAIN = 0.1, 5.0
# The name under which the outcome, as it is modelled, predicts auxiliary columns. No column can have it.
_OUTCOME = ""


_UNSETTLED_ADVICE = (
    "The data say very little about the missing values. Leave out the emptiest column, name columns that "
    "predict it under using, or tighten the priors."
)


def impute(
    gaps: Gaps,
    model: Model,
    start: Cells,
    count: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> tuple[list[Cells], tuple[Problem, ...]]:
    """One chain, which runs until it is worth `count` independent sweeps, and is thinned to that many."""
    chain, wanted = _Chain(gaps, model, start, rng), max(count, _LEAST_EFFECTIVE)
    names = [name for name, main in zip(model.names, model.is_main, strict=True) if main]
    length, longest = _BURN_IN + _LEAST_SPACING * wanted, _MOST_SPACING * wanted
    traces: list[Floats] = []
    kept: dict[int, Cells] = {}
    stride, tunings = 1, set(_TUNINGS)
    while True:
        for sweep in range(len(traces), length):
            if progress:
                progress("Imputing", sweep / length)
            traces.append(chain.sweep(sweep in tunings))
            if sweep % stride == 0:
                kept[sweep] = chain.cells()
            if len(kept) > 2 * _KEPT_FOR_AN_IMPUTATION * count:
                stride *= 2
                kept = {number: cells for number, cells in kept.items() if number % stride == 0}
        first = max(_BURN_IN, int(_BURN_IN_SHARE * length))
        worth = _effective_sweeps(np.array(traces[first:]).T)
        if worth.min() >= wanted or length >= longest:
            break
        tunings.add(length)
        length = min(int(_GROWTH * length), longest)
    settled = [cells for number, cells in kept.items() if number >= first]
    chosen = [settled[place] for place in evenly_spaced(count, len(settled))]
    slowest = int(worth[: len(names)].argmin())
    if worth[slowest] >= wanted / 2:
        return chosen, ()
    finding = (
        f"the imputations did not settle: for {names[slowest]}, {length:,} sweeps are worth only "
        f"{worth[slowest]:.0f} independent ones"
    )
    return chosen, (Problem(finding, _UNSETTLED_ADVICE),)


@np.errstate(all="ignore")
def _effective_sweeps(traces: Floats) -> Floats:
    """The two halves count as two chains, so that a drift lowers it. A constant needs no sweeps."""
    half = traces.shape[1] // 2
    sizes = effective_size(traces[:, -2 * half :].reshape(len(traces), 2, half))
    return np.where((np.ptp(traces, axis=1) > 0) & np.isfinite(sizes), sizes, np.inf)


@dataclass(frozen=True, eq=False)
class _Gap:
    """A column's `rows` with gaps. They share values by `unit`, and `first` has one row for each value.

    The effects in `moving` are shifted against any change of value.
    """

    name: str
    rows: Indices
    unit: Indices
    first: Indices
    moving: Sequence[Groups] = ()


class _Chain:
    """`_values` holds every column that takes part. A whole number is kept as it was drawn, unrounded."""

    def __init__(self, gaps: Gaps, model: Model, start: Cells, rng: np.random.Generator) -> None:
        self._gaps, self._model, self._rng = gaps, model, rng
        self._blank = _needed_columns(gaps, model)
        self._parameters = ParameterChain(rng)
        self._blocks: Blocks | None = None if model.prior_only else model.start
        self._swept = False
        table, observed = gaps.filled(start), model.rows.observed
        names = [*gaps.predictors, *gaps.auxiliary, *gaps.imputed]
        self._values = {name: table.columns[name].numbers.astype(float) for name in names}
        self._values[_OUTCOME] = np.full(len(table), np.nan)
        self._values[_OUTCOME][gaps.fitted] = observed.modelled
        self._censored = np.zeros((len(table), int(observed.censored.any())))
        self._censored[gaps.fitted] = observed.row_censoring[:, None]
        self._informed = gaps.fitted.copy()
        self._informed[gaps.fitted] = observed.row_weights > 0
        # Weights may count rows or only compare them, and the second is the cautious reading.
        self._weights = np.ones(len(table))
        self._weights[gaps.fitted] = np.maximum(observed.row_weights / observed.row_weights.mean(), 1e-6)
        self._columns = self._learned_columns()
        self._units = {name: gaps.units(name) for name in self._values}
        self._conditionals: dict[str, Conditional] = {}
        self._incomplete = [self._gap(name) for name in gaps.imputed]
        self._groups = {each: groups_of(table, each) for each in gaps.groupings}
        self._table = self._filled(slice(None), {})
        self._given: dict[str, Given] = {}
        labels = [n for n, c in self._columns.items() if not c.continuous and c.classes <= MOST_INDICATORS]
        self._strata = groups_of(
            table, tuple(n for n in labels if n in gaps.predictors and n not in gaps.where)
        )

    def sweep(self, retune: bool) -> Floats:
        """Gives what should have settled: the main parameters, and the mean of each column's gaps."""
        if self._blocks is not None:
            self._blocks = self._drawn_parameters(retune)
            for gap in () if self._swept else self._incomplete:
                self._open_if_cut_off(gap)
            for name in self._auxiliary:
                rows = self._rows_with(name)
                self._update(name, self._for_auxiliary(name, rows, {}), rows)
        for gap in self._incomplete:
            if gap.name != self._gaps.outcome:
                self._redraw_predictor(gap)
                if moving := self._effects_beside(gap):
                    self._redraw_predictor(replace(gap, moving=moving))
            elif self._blocks is not None:
                self._redraw_outcome(gap, self._blocks)
        self._swept = True
        blocks = self._blocks or self._model.start
        main = np.concatenate([blocks[key][:, 0] for key in self._model.layout])[self._model.is_main]
        means = [
            self._encoded(g.name, g.first).mean(axis=0) for g in self._incomplete if g.name in self._columns
        ]
        return np.concatenate([main, *means])

    def cells(self) -> Cells:
        return {g.name: self._recorded(g.name, self._values[g.name][g.rows]) for g in self._incomplete}

    # What is learned once.

    def _learned_columns(self) -> dict[str, Column]:
        gaps, outcome, columns = self._gaps, self._model.outcome, {}
        for name in [*gaps.predictors, *gaps.auxiliary]:
            value = gaps.table.column(name, gaps.dataset.spec.place)
            observed = value.numbers[~value.missing]
            if observed.size and np.isfinite(observed).all():
                columns[name] = learn_column(observed, name in gaps.labelled, value.kind == "date")
        is_free = outcome.family.support.lower == -np.inf
        columns[_OUTCOME] = learn_column(self._model.rows.observed.modelled, bool(outcome.labels), is_free)
        return columns

    def _gap(self, name: str) -> _Gap:
        rows = np.flatnonzero(self._gaps.where[name])
        _, first, unit = np.unique(self._units[name][rows], return_index=True, return_inverse=True)
        return _Gap(name, rows, unit, rows[first])

    def _effects_beside(self, gap: _Gap) -> list[Groups]:
        wanted = self._blocks is not None and self._informed[gap.rows].any()
        grouping = self._gaps.constant_in.get(gap.name)
        separable = (each for each in self._model.groups if each.separable)
        return [each for each in separable if wanted and each.grouping.columns == grouping]

    @property
    def _auxiliary(self) -> list[str]:
        """The fullest first, as each is regressed on those before it."""
        usable = [
            name for name in self._gaps.auxiliary if name in self._columns and self._rows_with(name).size
        ]
        return sorted(usable, key=lambda name: np.isnan(self._values[name]).sum())

    def _rows_with(self, auxiliary: str) -> Indices:
        return np.flatnonzero(self._gaps.fitted & ~np.isnan(self._values[auxiliary]))

    # The model's parameters, and the regressions of columns on each other.

    def _drawn_parameters(self, retune: bool) -> Blocks:
        model = self._model.on(self._table.take(self._gaps.fitted))
        if not self._swept:
            # The stand-ins blur every relation. Rows without any start the chain much nearer its goal.
            whole = np.flatnonzero(~np.any(list(self._gaps.where.values()), axis=0)[self._gaps.fitted])
            if len(whole) >= 5 + 2 * sum(model.is_main):
                with suppress(UserError):
                    some = replace(model, table=model.table.take(whole), rows=model.rows.take(whole))
                    return self._parameters.draw(some, retune=True)
        return self._parameters.draw(model, retune, catch_up=any(map(self._effects_beside, self._incomplete)))

    def _encoded(self, name: str, rows: Indices | slice, values: Floats | None = None) -> Floats:
        return self._columns[name].as_predictors(self._values[name][rows] if values is None else values)

    def _regressors(self, target: str) -> list[str]:
        grouping = {name for each in self._groups if len(each) == 1 for name in each}
        return [n for n in self._gaps.predictors if n in self._columns and n != target and n not in grouping]

    def _groupings_of(self, name: str) -> dict[Grouping, Indices]:
        """Those that can give a column effects: it is no part of them, and varies within them."""
        units = self._units[name].max()
        return {
            each: groups for each, groups in self._groups.items() if name not in each and groups.max() < units
        }

    def _for_predictor(self, name: str) -> Given:
        """The other columns, and the model's design with this one held at a single value.

        That leaves every term which does not involve it, and whatever multiplies it in the others.
        """
        rows, groupings = np.arange(len(self._weights)), self._groupings_of(name)
        observed = self._gaps.table.columns[name].numbers
        held = np.full(len(rows), observed[np.nanargmax(np.abs(observed))])
        # All that is derived from it must follow, in the rows where it was observed too.
        table = with_values(self._gaps.dataset, self._table, {name: held}, required=())
        usable = np.isfinite(self._by_row(table, self._predictable)[0])
        designs, covariates = self._designs(table.take(usable))

        def in_all_rows(columns: Floats) -> Floats:
            whole = np.tile(columns.sum(axis=0) / max(len(columns), 1), (len(rows), 1))
            whole[usable] = columns
            return group_means(whole, self._units[name]) if name in self._gaps.constant_in else whole

        parts = [np.ones((len(rows), 1)), *(self._encoded(n, rows) for n in self._regressors(name))]
        parts += [in_all_rows(x[:, None]) for x in covariates.values()]
        varying = [(groups, np.ones(len(rows))) for groups in groupings.values()]
        for term, own in (pair for design in designs for pair in design.items()):
            parts.append(columns := in_all_rows(own.values))
            if isinstance(term, Groups) and (grouping := term.grouping.columns) in groupings:
                varying += [(groupings[grouping], x) for x in standardised(columns).T[varies(columns)]]
        design = np.hstack(parts)
        if name in self._gaps.constant_in:
            return Given(group_means(design, self._units[name]), varying, self._strata)
        # With the groups' means, a relation within groups may differ from that between them.
        means = (group_means(design, groups) for groups in groupings.values())
        return Given(np.hstack([design, *means]), varying, self._strata)

    def _for_auxiliary(self, name: str, rows: Indices, changed: Mapping[str, Floats]) -> Given:
        parts: list[np.ndarray] = [self._censored[rows]]
        parts += [self._encoded(n, rows, changed.get(n)) for n in [_OUTCOME, *self._regressors(name)]]
        for earlier in self._auxiliary[: self._auxiliary.index(name)]:
            parts += [self._encoded(earlier, rows), np.isnan(self._values[earlier][rows, None])]
        varying = [(groups[rows], np.ones(len(rows))) for groups in self._groupings_of(name).values()]
        return Given(np.hstack(parts), varying, self._strata[rows])

    def _update(self, name: str, given: Given, rows: Indices) -> Conditional:
        """`given` is for these rows. Those of a group that shares one value count as one between them."""
        values, units = self._values[name][rows], self._units[name][rows]
        weights = self._weights[rows] / np.bincount(units)[units]
        if name not in self._conditionals:
            known = ~self._gaps.table.columns[name].missing[rows]
            self._conditionals[name] = Conditional(self._columns[name], given, values, known)
            for _ in range(_BURN_IN):
                self._conditionals[name].update(given.take(known), values[known], weights[known], self._rng)
        else:
            self._conditionals[name].update(given, values, weights, self._rng)
        return self._conditionals[name]

    # The gaps.

    def _open_if_cut_off(self, gap: _Gap) -> None:
        """Whole numbers that look like a closed scale are none, if the outcomes call for values past it."""
        column, value = self._columns.get(gap.name), self._gaps.table.columns[gap.name]
        observed = value.numbers[~value.missing]
        if not column or not column.atoms.size or gap.name in self._gaps.labelled or (observed % 1).any():
            return
        inside = np.unique(np.quantile(observed, np.linspace(0, 1, 30), method="nearest"))
        beyond = np.append(inside[-1] + np.arange(1, 4), inside[0] - np.arange(1, 4))
        beyond = beyond[(beyond >= 0) | (inside[0] < 0)]
        best_inside, best_beyond = (
            np.fmax.reduce(self._evidence(gap, np.repeat(each[:, None], len(gap.first), axis=1)))
            for each in (inside, beyond)
        )
        with np.errstate(invalid="ignore"):
            gains = np.exp(np.minimum(best_beyond - best_inside, _MOST_GAIN))
        if len(inside) > 2 and np.nansum(np.log(1 + _SHARE_BEYOND * (gains - 1))) > _MOST_GAIN:
            self._columns[gap.name] = learn_column(observed, labelled=False, cut_off=True)

    def _redraw_predictor(self, gap: _Gap) -> None:
        """Each move picks among proposals and the present value, so it is exact however few they are."""
        name, rng, column = gap.name, self._rng, self._columns[gap.name]
        if name not in self._given or len(self._incomplete) > 1:
            self._given[name] = self._for_predictor(name)
        given, each_unit = self._given[name], np.unique(self._units[name], return_index=True)[1]
        conditional = self._update(name, given.take(each_unit), each_unit)
        given, count = given.take(gap.first), self._proposals(gap)
        if not column.continuous and column.classes <= MOST_INDICATORS:
            atoms = np.repeat(column.atoms[:, None], len(gap.first), axis=1)
            never = np.full(len(gap.first), -np.inf)  # the present value is among the atoms
            self._move(gap, atoms, np.vstack([never, conditional.log_density(given, atoms)]))
            return
        self._move(gap, conditional.draw(given, count, rng), 0.0)
        if column.continuous:
            # Steps from a point near the present value (Tjelmeland 2004) reach where proposals seldom do.
            present = self._values[name][gap.first]
            size = 10 ** rng.uniform(*_STEP_SIZES, len(present))
            noise = rng.standard_normal((count + 1, len(present))) * size
            near = column.values(column.scores(present) + noise[0] + noise[1:])
            near[:, column.class_of(present) < len(column.atoms)] = np.nan
            self._move(gap, near, conditional.log_density(given, np.vstack([present, near])))

    def _redraw_outcome(self, gap: _Gap, blocks: Blocks) -> None:
        """The model proposes, and only the auxiliary columns weigh."""
        model, count = self._model.on(self._table.take(gap.rows)), self._proposals(gap)
        outcome, rows = model.outcome, model.rows
        drawn = model.likelihood.draw(
            rows.observed, model.values_on(rows, blocks), self._rng, (count, len(rows))
        )
        if outcome.labels:
            column = self._gaps.table.columns[gap.name]
            number_of = dict(zip(column.texts(), column.numbers, strict=True))
            drawn = np.array([number_of.get(label, np.nan) for label in outcome.labels])[
                drawn.astype(np.intp)
            ]
        self._move(gap, drawn.astype(float), 0.0)
        self._values[_OUTCOME][gap.rows] = self._model.on(self._table.take(gap.rows)).rows.observed.modelled

    def _proposals(self, gap: _Gap) -> int:
        return int(np.clip(_ROWS_AT_ONCE // len(gap.rows), _LEAST_PROPOSALS, _MOST_PROPOSALS))

    def _move(self, gap: _Gap, proposals: Floats, log_weights: Floats | float) -> None:
        """`log_weights` are for the present values and then the proposals."""
        options = np.vstack([self._values[gap.name][gap.first], proposals])
        total = self._evidence(gap, options) + log_weights
        chosen = pick(np.where(np.isnan(total), -np.inf, total), self._rng)
        self._values[gap.name][gap.rows] = options[chosen, np.arange(len(chosen))][gap.unit]
        before, self._table = self._table, self._filled(slice(None), {})
        if gap.moving:
            rows = gap.rows[self._informed[gap.rows]]
            model = self._model.on(self._table.take(rows))
            self._blocks = self._shifted(gap, model, before.take(rows), self._units[gap.name][rows]).blocks
        for grouping in self._groups:
            if gap.name in grouping:
                self._groups[grouping] = groups_of(self._table, grouping)

    def _evidence(self, gap: _Gap, options: Floats) -> Floats:
        """The log-likelihood of the outcome and the auxiliary columns, for each option and unit."""
        if len(options) > (step := max(1, _ROWS_AT_ONCE // len(gap.rows))):
            return np.vstack(
                [self._evidence(gap, options[at : at + step]) for at in range(0, len(options), step)]
            )
        rows, values = np.tile(gap.rows, len(options)), options[:, gap.unit].ravel()
        total = np.full(len(rows), -np.inf)
        possible = np.flatnonzero(np.isfinite(values))
        table, changed = self._filled(rows[possible], {gap.name: values[possible]}), {gap.name: values}
        places = (np.arange(len(options))[:, None] * options.shape[1] + gap.unit).ravel()
        informed, table = self._informed[rows[possible]], replace(table, source_rows=possible)
        total[possible[~informed]] = self._by_row(table.take(~informed), self._predictable)[0]
        total[possible[informed]], modelled = self._by_row(
            table.take(informed), partial(self._likelihood, gap, rows, places)
        )
        if gap.name == self._gaps.outcome:
            total[np.isfinite(total)] = 0
            changed[_OUTCOME] = np.zeros(len(rows))
            changed[_OUTCOME][possible[informed]] = modelled
        for name in filter(self._conditionals.__contains__, self._auxiliary):
            told = np.flatnonzero(np.isin(rows, self._rows_with(name)) & np.isfinite(total))
            given = self._for_auxiliary(name, rows[told], {n: x[told] for n, x in changed.items()})
            density = self._conditionals[name].log_density(given, self._values[name][None, rows[told]])[0]
            units = self._units[name]
            total[told] += density / np.bincount(units)[units[rows[told]]]
        return np.bincount(places, total).astype(float).reshape(options.shape)

    def _by_row(self, table: Table, compute: Callable[[Table], Floats]) -> Floats:
        """Minus infinity for the rows that a term or the outcome refuses."""
        found, rows = np.full((2, len(table)), -np.inf), np.arange(len(table))
        while rows.size:
            try:
                found[:, rows] = compute(table)
                break
            except UserError as error:
                if np.shape(error.rows) != rows.shape:
                    raise
                table, rows = table.take(~error.rows), rows[~error.rows]
        return found

    @np.errstate(all="ignore")
    def _likelihood(self, gap: _Gap, rows: Indices, cases: Indices, table: Table) -> Floats:
        """Also the outcome as it is modelled. The table's `source_rows` are places in `rows` and `cases`."""
        model = self._model.on(table)
        observed = model.rows.observed
        if self._blocks is None:
            return np.array([np.zeros(len(table)), observed.modelled])
        # A weight says how many rows there are, not how sure each one is.
        once = replace(observed, known={key: x for key, x in observed.known.items() if key != "weights"})
        if gap.moving:
            moved = self._shifted(
                gap, model, self._table.take(rows[table.source_rows]), cases[table.source_rows]
            )
            values, log_prior = (
                model.values(moved.linear, model.rows.covariates, self._blocks),
                moved.log_prior,
            )
        else:
            values, log_prior = model.values_on(model.rows, self._blocks), np.zeros(1)
        return np.array([model.likelihood.log_likelihood(once, values)[0] + log_prior, observed.modelled])

    def _shifted(self, gap: _Gap, model: Model, before: Table, cases: Indices) -> Shifted:
        assert self._blocks is not None
        linear = model.linear(model.on(before).rows.designs, self._blocks)
        return shifted(model, self._blocks, gap.moving, linear, cases)

    def _designs(self, table: Table) -> tuple[list[Design], Mapping[str, Floats]]:
        model, scope = self._model, self._model.scope(table)
        covariates = model.covariates(scope)
        return [model.design(predictor, scope) for predictor in model.predictors], covariates

    def _predictable(self, table: Table) -> Floats:
        self._designs(table)
        return np.zeros((2, len(table)))

    def _recorded(self, name: str, values: Floats) -> Floats:
        return self._columns[name].recorded(values) if name in self._columns else values

    def _filled(self, rows: Indices | slice, changed: Mapping[str, Floats]) -> Table:
        gaps = self._gaps
        columns = {n: self._recorded(n, changed.get(n, self._values[n][rows])) for n in gaps.imputed}
        return with_values(gaps.dataset, self._blank.take(rows), columns, gaps.required)


def _needed_columns(gaps: Gaps, model: Model) -> Table:
    """A wide table would be slow to copy for every proposal."""
    recipe, table = gaps.dataset.recipe, gaps.table
    names = {*model.columns, *gaps.imputed, *(name for grouping in gaps.groupings for name in grouping)}
    names |= {name for step in recipe.derivations for name in (step.name, *step.inputs)}
    names |= {name for lookup in recipe.lookups for name in (*lookup.by, *lookup.added)}
    return replace(table, columns={name: value for name, value in table.columns.items() if name in names})
