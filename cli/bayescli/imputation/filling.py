"""The data as the chain has filled them in so far."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.imputation.columns import Column, learn_column
from bayescli.imputation.gaps import Cells, Gaps, with_values
from bayescli.imputation.groupings import groups_of
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.terms.catalog.groups import Groups


@immutable(eq=False)
class Gap:
    """Some of a column's `rows` with gaps. They share values by `unit`; `first` has one row for each value.

    The effects in `moving` are shifted against any change of value. If rows are not independent, `near` has
    the fitted rows whose density a value bears on, and `near_unit` says which value that is.
    """

    name: str
    rows: Indices
    unit: Indices
    first: Indices
    moving: Sequence[Groups] = ()
    near: Indices | None = None
    near_unit: Indices | None = None


class Filling:
    """`values` holds every column that takes part. A whole number is kept as it was drawn, unrounded.

    It also holds each outcome as it is modelled, under the keys `modelled`, which no column can have.
    `informed` marks the rows that the likelihood says something about.
    """

    def __init__(self, gaps: Gaps, model: Model, start: Cells) -> None:
        self.gaps, self._blank = gaps, _needed_columns(gaps, model)
        table, weights = gaps.filled(start), model.rows.row_weights
        names = [*gaps.predictors, *gaps.auxiliary, *gaps.imputed]
        self.values = {name: table.columns[name].numbers.astype(float) for name in names}
        self.modelled = ["\0" * (1 + number) for number in range(len(model.outcomes))]
        self.values |= {key: np.full(len(table), np.nan) for key in self.modelled}
        self.observe(np.flatnonzero(gaps.fitted), model.rows.outcomes)
        self.informed = gaps.fitted.copy()
        self.informed[gaps.fitted] = weights > 0
        self.columns = self._learned_columns(model)
        self.units = {name: gaps.units(name) for name in self.values}
        self.groups = {each: groups_of(table, each) for each in gaps.groupings}

    def __len__(self) -> int:
        return len(self.informed)

    @cached_property
    def table(self) -> Table:
        return self.filled(slice(None), {})

    @property
    def fitted_table(self) -> Table:
        return self.table if self.gaps.fitted.all() else self.table.take(self.gaps.fitted)

    def filled(self, rows: Indices | slice, changed: Mapping[str, Floats]) -> Table:
        gaps, blank = self.gaps, self._blank if isinstance(rows, slice) else self._blank.take(rows)
        columns = {n: self.recorded(n, changed.get(n, self.values[n][rows])) for n in gaps.imputed}
        return with_values(gaps.dataset, blank, columns, gaps.required)

    def gap(self, name: str, rows: Indices) -> Gap:
        _, first, unit = np.unique(self.units[name][rows], return_index=True, return_inverse=True)
        return Gap(name, rows, unit, rows[first])

    def put(self, gap: Gap, values: Floats) -> None:
        """One value for each unit."""
        self.values[gap.name][gap.rows] = values[gap.unit]
        vars(self).pop("table", None)
        for grouping in self.groups:
            if gap.name in grouping:
                self.groups[grouping] = groups_of(self.table, grouping)

    def observe(self, rows: Indices, outcomes: Sequence[Observed]) -> None:
        for key, observed in zip(self.modelled, outcomes, strict=True):
            self.values[key][rows] = np.where(observed.gaps, np.nan, observed.modelled)

    def recorded(self, name: str, values: Floats) -> Floats:
        is_regressed = name in self.columns and name not in self.gaps.outcomes
        return self.columns[name].recorded(values) if is_regressed else values

    def encoded(self, name: str, rows: Indices | slice, values: Floats | None = None) -> Floats:
        return self.columns[name].as_predictors(self.values[name][rows] if values is None else values)

    def _learned_columns(self, model: Model) -> dict[str, Column]:
        gaps, columns = self.gaps, {}
        for name in [*gaps.predictors, *gaps.auxiliary]:
            value = gaps.table.column(name, gaps.dataset.spec.place)
            observed = value.numbers[~value.missing]
            if observed.size and np.isfinite(observed).all():
                columns[name] = learn_column(observed, name in gaps.labelled, value.kind == "date")
        for key, outcome, seen in zip(self.modelled, model.outcomes, model.rows.outcomes, strict=True):
            is_free = outcome.family.support.lower == -np.inf
            columns[key] = learn_column(seen.modelled[~seen.gaps], bool(outcome.labels), is_free)
        return columns


def _needed_columns(gaps: Gaps, model: Model) -> Table:
    """A wide table would be slow to copy for every proposal."""
    recipe, table = gaps.dataset.recipe, gaps.table
    names = {*model.columns, *gaps.imputed, *(name for grouping in gaps.groupings for name in grouping)}
    names |= {name for step in recipe.derivations for name in (step.name, *step.inputs)}
    names |= {name for lookup in recipe.lookups for name in (*lookup.by, *lookup.added)}
    return replace(table, columns={name: value for name, value in table.columns.items() if name in names})
