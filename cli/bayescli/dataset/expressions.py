"""The recipe for joined, derived and lagged columns, replayed on other rows or after a change."""

from collections.abc import Collection, Mapping
from dataclasses import field, replace

import numpy as np

from bayescli.dataset.conforming import with_levels_of
from bayescli.dataset.derivations import Derivation
from bayescli.dataset.joins import Lookup
from bayescli.dataset.lags import Lag, lag_calls
from bayescli.dataset.table import Table
from bayescli.errors import listing
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value


@immutable(eq=False)
class Recipe:
    """`lookups` hold their columns in final form. `labels` has the final levels of each label column."""

    lookups: tuple[Lookup, ...]
    derivations: tuple[Derivation, ...]
    labels: Mapping[str, Value]
    lags: Mapping[str, Lag] = field(default_factory=dict)

    def in_order(self) -> list[Derivation | Lag]:
        """Each lag comes before the first derivation that reads it. Those of the formulas come last."""
        steps: list[Derivation | Lag] = []
        for step in self.derivations:
            steps += [*(self.lags[call.text] for call in lag_calls([step.node] if self.lags else [])), step]
        return list(dict.fromkeys([*steps, *self.lags.values()]))

    def lost_inputs(self, step: Derivation) -> list[str]:
        """Inputs that were overwritten later, so that the values this step used are gone."""
        later = self.derivations[self.derivations.index(step) + 1 :]
        return [other.name for other in later if other.name in step.inputs]

    def repeatable(self) -> list[Derivation]:
        return [step for step in self.derivations if not step.overwrites and not self.lost_inputs(step)]

    def overwriting(self) -> list[Derivation]:
        """The steps that overwrite a column with something that also depends on other columns."""
        return [step for step in self.derivations if step.overwrites and set(step.inputs) - {step.name}]

    def with_originals(self, rows: Table) -> Table:
        """Some of the dataset's rows, with what `overwriting` replaced, so that it can be done again.

        An original is left out unless it leads to the rows' present values. Imputed ones have none.
        """
        for step in self.overwriting():
            if step.original is None or not all(name in rows for name in (step.name, *step.inputs)):
                continue
            order = np.argsort(known := step.original.source_rows)
            places = order[np.searchsorted(known, rows.source_rows, sorter=order) % len(order)]
            original = step.original.columns[step.name].take(places)
            again = self._overwritten(step, rows, original).columns[step.name].numbers
            if np.allclose(again, rows.columns[step.name].numbers, rtol=1e-9, atol=0, equal_nan=True):
                rows = rows.with_columns({step.original_name: original})
        return rows

    def _overwritten(self, step: Derivation, table: Table, original: Value) -> Table:
        return self.with_final_levels(step.apply(table.with_columns({step.name: original})), [step.name])

    def _overwritten_again(self, step: Derivation, table: Table) -> Table:
        """Only the dataset's own rows have an original. Other tables give final values, which stay."""
        original, lineage = table.columns.get(step.original_name), table.lineage
        if original is None and lineage and step.original and lineage.start.name == step.original.name:
            if any(change.name == step.name for change in lineage.changes):
                return table
            start = self.with_originals(lineage.start)
            if step.original_name not in start:
                return _out_of_date(table, step.name, step.name)
            original = start.columns[step.original_name].take(lineage.rows)
        if original is None:
            return table
        lost = self.lost_inputs(step)
        if lost or any(name not in table for name in step.inputs if name != step.name):
            return _out_of_date(table, step.name, [*lost, step.name][0])
        return self._overwritten(step, table, original)

    def sources_of(self, name: str) -> tuple[str, ...]:
        sources: dict[str, tuple[str, ...]] = {}
        for step in self.repeatable():
            found = (source for used in step.inputs for source in sources.get(used, (used,)))
            sources[step.name] = tuple(dict.fromkeys(found))
        return sources.get(name, (name,))

    def refresh(
        self, table: Table, given: Collection[str], with_lags: bool = False, copies: Indices | None = None
    ) -> Table:
        """Computes what depends on the given columns, or is absent. Those themselves stay as they are.

        So do lags, which belong to other rows, unless the table is a history of its own: `with_lags`.
        `copies` then numbers the alternative histories in it.
        """
        changed = set(given)
        for lookup in self.lookups:
            names = [name for name in lookup.added if name not in given]
            if changed.intersection(lookup.by) and all(key in table for key in lookup.by):
                table = self.with_final_levels(lookup.apply(table, names), names)
                changed.update(names)
        for step in self.in_order():
            is_stale = bool(changed.intersection(step.inputs))
            if isinstance(step, Lag):
                if with_lags and step.name not in given and (is_stale or step.name not in table):
                    behind = (source for name in step.x.inputs for source in (name, *self.sources_of(name)))
                    tells, moved = any(name in table for name in behind), not changed.isdisjoint(step.keys)
                    table = self.with_final_levels(step.apply(table, tells, moved, copies), [step.name])
                    changed.add(step.name)
                continue
            if step.overwrites:
                if is_stale and step.name not in changed:
                    before, table = table, self._overwritten_again(step, table)
                    changed.update([step.name] * (table is not before))
                continue
            if step.name in given or (step.name in table and not is_stale):
                continue
            absent = [name for name in step.inputs if name not in table]
            if lost := self.lost_inputs(step):
                table = _out_of_date(table, step.name, lost[0])
            elif not absent:
                table = self.with_final_levels(step.apply(table), [step.name])
            elif step.name in table:
                problem = f'"{step.name}" cannot be worked out again, as {table.name} lacks {listing(absent)}'
                table = table.with_fault(step.name, problem, "Give all the columns that it comes from.")
            if step.name in table:
                changed.add(step.name)
        return table

    def with_final_levels(self, table: Table, names: Collection[str]) -> Table:
        sound = [name for name in names if name in self.labels and name not in table.faults]
        return table.with_columns(
            {name: with_levels_of(table.columns[name], self.labels[name]) for name in sound}
        )


def in_final_form(lookup: Lookup, derivations: Collection[Derivation]) -> Lookup:
    """The lookup after the derivations that overwrite its columns."""
    table = lookup.table
    for step in derivations:
        if all(name in table for name in step.inputs):
            table = step.apply(table)
        elif step.name in table:
            for name in lookup.added if step.name in lookup.by else [step.name]:
                table = _out_of_date(table, name, step.name)
    columns = {name: table.columns[name] for name in lookup.table.columns}
    return replace(lookup, table=replace(table, columns=columns))


def _out_of_date(table: Table, name: str, overwritten: str) -> Table:
    problem = f'"{name}" cannot be worked out for {table.name}, as derive overwrites "{overwritten}"'
    return table.with_fault(
        name, problem, f'Give "{name}" itself, or derive the new "{overwritten}" under another name.'
    )
