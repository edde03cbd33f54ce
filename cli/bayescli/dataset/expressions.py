"""The recipe for joined, derived and lagged columns, replayed on other rows or after a change."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from bayescli.dataset.conforming import with_levels_of
from bayescli.dataset.derivations import Derivation
from bayescli.dataset.joins import Lookup
from bayescli.dataset.lags import Lag, lag_calls
from bayescli.dataset.table import Table
from bayescli.errors import listing
from bayescli.language.values import Indices, Value


@dataclass(frozen=True, eq=False)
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
            if step.overwrites or step.name in given or (step.name in table and not is_stale):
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
