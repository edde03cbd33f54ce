"""The chained equations: what each column is regressed on, and those regressions as they stand."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Table
from bayescli.imputation.columns import MOST_INDICATORS
from bayescli.imputation.conditionals import Conditional
from bayescli.imputation.evidence import by_row, designs_on
from bayescli.imputation.filling import Filling
from bayescli.imputation.gaps import with_values
from bayescli.imputation.groupings import Grouping, groups_of
from bayescli.imputation.regression import group_means, standardised
from bayescli.imputation.regressors import Given, varies
from bayescli.imputation.series import Neighbours
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.model import Model
from bayescli.terms.catalog.groups import Groups

_FIRST_UPDATES = 20


class Equations:
    """An auxiliary column is regressed on the model's columns and outcomes, and others on the predictors."""

    def __init__(self, filling: Filling, model: Model, rng: np.random.Generator) -> None:
        self._filling, self._gaps, self._model, self._rng = filling, filling.gaps, model, rng
        gaps, table, weights = filling.gaps, filling.table, model.rows.row_weights
        marks = [seen.row_censoring for seen in model.rows.outcomes if seen.censored.any()]
        marks += [1.0 * seen.gaps for seen in model.rows.outcomes if seen.gaps.any()]
        self._unseen = np.zeros((len(table), len(marks)))
        self._unseen[gaps.fitted] = np.reshape(marks, (len(marks), len(weights))).T
        # Weights may count rows or only compare them, and the second is the cautious reading.
        self._weights = np.ones(len(table))
        self._weights[gaps.fitted] = np.maximum(weights / weights.mean(), 1e-6)
        self._conditionals: dict[str, Conditional] = {}
        self._given: dict[str, Given] = {}
        self._taken: dict[str, dict[bytes, Given]] = {}
        self._held = {name: gaps.held_with(name) for name in gaps.imputed}
        self._each_unit = {n: np.unique(filling.units[n], return_index=True)[1] for n in gaps.imputed}
        self._neighbours = [Neighbours(each, groups_of(table, each.columns), table) for each in gaps.series]
        labels = [n for n, c in filling.columns.items() if not c.continuous and c.classes <= MOST_INDICATORS]
        changing = {*gaps.where}.union(*self._held.values())
        self._strata = groups_of(
            table, tuple(n for n in labels if n in gaps.predictors and n not in changing)
        )
        usable = [name for name in gaps.auxiliary if name in filling.columns and self._rows_with(name).size]
        # The fullest first, as each is regressed on those before it.
        self._auxiliary = sorted(usable, key=lambda name: np.isnan(filling.values[name]).sum())

    def neighbours(self, name: str) -> list[Neighbours]:
        """Those whose values of a column predict its own."""
        return [] if name in self._gaps.constant_in or name in self._gaps.outcomes else self._neighbours

    def updated(self, name: str) -> Conditional:
        """A predictor's regression, drawn afresh."""
        if name not in self._given or len(self._gaps.imputed) > 1:
            self._given[name], self._taken[name] = self._for_predictor(name), {}
        return self._update(name, self.given(name, self._each_unit[name]), self._each_unit[name])

    def given(self, name: str, rows: Indices) -> Given:
        """What a predictor is regressed on: as when it was last `updated`, but for its own neighbours."""
        if (given := self._taken[name].get(rows.tobytes())) is None:
            given = self._taken[name][rows.tobytes()] = self._given[name].take(rows)
        if not (neighbours := self.neighbours(name)):
            return given
        own = self._filling.encoded(name, slice(None))
        return replace(given, design=np.hstack([given.design, *(n.means(own)[rows] for n in neighbours)]))

    def update_auxiliary(self) -> None:
        for name in self._auxiliary:
            rows = self._rows_with(name)
            self._update(name, self._for_auxiliary(name, rows, {}), rows)

    def add_auxiliary(self, total: Floats, rows: Indices, changed: Mapping[str, Floats]) -> None:
        """Adds the auxiliary columns' log-likelihood in these rows, where some columns have other values."""
        for name in filter(self._conditionals.__contains__, self._auxiliary):
            told = np.flatnonzero(self._has(name)[rows] & np.isfinite(total))
            given = self._for_auxiliary(name, rows[told], {n: x[told] for n, x in changed.items()})
            values, units = self._filling.values[name], self._filling.units[name]
            density = self._conditionals[name].log_density(given, values[None, rows[told]])[0]
            total[told] += density / np.bincount(units)[units[rows[told]]]

    def _rows_with(self, auxiliary: str) -> Indices:
        return np.flatnonzero(self._has(auxiliary))

    def _has(self, auxiliary: str) -> Mask:
        return self._gaps.fitted & ~np.isnan(self._filling.values[auxiliary])

    def _regressors(self, target: str) -> list[str]:
        grouping = {name for each in self._filling.groups if len(each) == 1 for name in each}
        unwanted = {target, *grouping, *self._held.get(target, ())}
        return [n for n in self._gaps.predictors if n in self._filling.columns and n not in unwanted]

    def _groupings_of(self, name: str) -> dict[Grouping, Indices]:
        """Those that can give a column effects: it is no part of them, and varies within them."""
        units, own = self._filling.units[name].max(), {name, *self._held.get(name, ())}
        found = self._filling.groups.items()
        return {each: groups for each, groups in found if own.isdisjoint(each) and groups.max() < units}

    def _held_at_one_value(self, name: str) -> Table:
        """All that is derived from the column must follow, in the rows where it was observed too."""
        table, held = self._filling.table, {}
        for each in (name, *filter(table.__contains__, sorted(self._held[name]))):
            observed = self._gaps.table.columns[each].numbers
            held[each] = np.full(len(table), observed[np.nanargmax(np.abs(observed))])
        return with_values(self._gaps.dataset, table, held, required=())

    def _for_predictor(self, name: str) -> Given:
        """The other columns, and the model's design with this one held at a single value.

        That leaves every term which does not involve it, and whatever multiplies it in the others.
        """
        filling, model, table = self._filling, self._model, self._held_at_one_value(name)
        rows, units, neighbours = np.arange(len(table)), filling.units[name], self.neighbours(name)
        groupings = {
            each: groups
            for each, groups in self._groupings_of(name).items()
            if not any(own.replaces(groups) for own in neighbours)
        }
        usable, found = by_row(len(rows), lambda some: designs_on(model, table.take(some)))
        designs, covariates = found or designs_on(model, table.take(usable))

        def in_all_rows(columns: Floats) -> Floats:
            whole = np.tile(columns.sum(axis=0) / max(len(columns), 1), (len(rows), 1))
            whole[usable] = columns
            return group_means(whole, units) if name in self._gaps.constant_in else whole

        others = [np.ones((len(rows), 1)), *(filling.encoded(n, rows) for n in self._regressors(name))]
        parts = [*others, *(in_all_rows(x[:, None]) for x in covariates.values())]
        varying = [(groups, np.ones(len(rows))) for groups in groupings.values()]
        for term, own in designs:
            parts.append(columns := in_all_rows(own.values))
            if isinstance(term, Groups) and (grouping := term.grouping.columns) in groupings:
                varying += [(groupings[grouping], x) for x in standardised(columns).T[varies(columns)]]
        design = np.hstack(parts)
        if name in self._gaps.constant_in:
            return Given(group_means(design, units), varying, self._strata)
        # With the groups' means, a relation within groups may differ from that between them.
        means = [group_means(design, groups) for groups in groupings.values()]
        means += [each.means(np.hstack(others)) for each in neighbours]
        return Given(np.hstack([design, *means]), varying, self._strata)

    def _for_auxiliary(self, name: str, rows: Indices, changed: Mapping[str, Floats]) -> Given:
        filling = self._filling
        parts: list[np.ndarray] = [self._unseen[rows]]
        parts += [filling.encoded(n, rows, changed.get(n)) for n in filling.modelled + self._regressors(name)]
        for earlier in self._auxiliary[: self._auxiliary.index(name)]:
            parts += [filling.encoded(earlier, rows), np.isnan(filling.values[earlier][rows, None])]
        varying = [(groups[rows], np.ones(len(rows))) for groups in self._groupings_of(name).values()]
        return Given(np.hstack(parts), varying, self._strata[rows])

    def _update(self, name: str, given: Given, rows: Indices) -> Conditional:
        """`given` is for these rows. Those of a group that shares one value count as one between them."""
        values, units = self._filling.values[name][rows], self._filling.units[name][rows]
        weights = self._weights[rows] / np.bincount(units)[units]
        if name not in self._conditionals:
            known = ~self._gaps.table.columns[name].missing[rows]
            self._conditionals[name] = Conditional(self._filling.columns[name], given, values, known)
            given = given.take(known)
            for _ in range(_FIRST_UPDATES):
                self._conditionals[name].update(given, values[known], weights[known], self._rng)
        else:
            self._conditionals[name].update(given, values, weights, self._rng)
        return self._conditionals[name]
