"""Filters, derived and joined columns: learned once, and replayed on other rows or after a change."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from bayescli.dataset.conforming import conform, with_levels_of
from bayescli.dataset.inference import finite, with_readings
from bayescli.dataset.joins import Lookup
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError, listing
from bayescli.language.columns import ColumnScope, Frozen
from bayescli.language.evaluator import evaluate_truths
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.parser import parse
from bayescli.language.values import Kind, Mask, Value, numbers


@dataclass(frozen=True, eq=False)
class Counted:
    """The rows that statistics are taken over (all, if None), and how many copies of the data they are."""

    rows: Mask | None = None
    copies: int = 1


@dataclass(frozen=True)
class _Scope(ColumnScope):
    copies: int = 1

    def resolve(self, node: Node) -> Value | None:
        value = super().resolve(node)
        if value is not None and isinstance(node, Call) and node.function == "sum":
            return numbers(value.numbers / self.copies)
        return value


@dataclass(frozen=True, eq=False)
class Derivation:
    """`inputs` gives the kind of each column at the time, as `levels` may since have made labels of it."""

    name: str
    node: Node
    inputs: Mapping[str, Kind]
    overwrites: bool
    copies: int
    frozen: Frozen = field(default_factory=dict)

    def apply(self, table: Table) -> Table:
        """The table with this column computed. What goes wrong is raised only if the column is used."""
        try:
            value = self.compute(table)
        except UserError as error:
            unknown = table.with_columns({self.name: numbers(np.full(len(table), np.nan))})
            return unknown.with_fault(
                self.name, f'cannot derive "{self.name}": {error.problem}', error.remedy
            )
        return with_readings(table, {self.name: finite(table, self.name, value)})

    def mends(self, table: Table, rows: Mask) -> bool:
        """Whether the expression treats these rows apart, as `ifelse(age < 0, NA, age)` does."""
        for node in self.node.walk():
            with suppress(UserError):  # a part such as c(1, 2) has no value of its own
                part = _Scope(table, dict(self.frozen), self.copies).column(node)
                known = part.numbers[~part.missing] if part.kind == "logical" else None
                if known is not None and any(np.array_equal(known, r[~part.missing]) for r in (rows, ~rows)):
                    return True
        return bool(_declared_labels(self.node)) or bool(self.compute(table).missing[rows].all())

    def compute(self, table: Table) -> Value:
        for name, kind in self.inputs.items():
            if table.columns[name].kind == "label" != kind and name not in table.faults:
                reading = conform(replace(table, notations={}), name, Value(np.empty(0), kind))
                table = with_readings(table, {name: reading})
        if declared := _declared_labels(self.node):
            table = table.with_columns({declared: table.columns[declared]})
        value = _Scope(table, self.frozen, self.copies).column(self.node)
        return replace(value, numbers=np.array(value.numbers))


def derive(table: Table, name: Located, text: Located, counted: Counted) -> tuple[Table, Derivation]:
    node = parse(text)
    for used in node.names():
        if used.name not in table and used.name != "pi":
            table.column(used.name, used.place)
    inputs = {used.name: table.columns[used.name].kind for used in node.names() if used.name in table}
    step = Derivation(name.text, node, inputs, name.text in table, counted.copies)
    if counted.rows is not None:
        step.compute(table.take(counted.rows))
    value = step.compute(table)
    lost = value.missing & ~np.logical_or.reduce([table.columns[used].missing for used in inputs])
    if lost.any():
        table = table.with_notes(
            f'The expression for "{name.text}" gives no value in {table.name_rows(lost)}.'
        )
    return with_readings(table, {name.text: finite(table, name.text, value)}), step


def passes(table: Table, filters: Sequence[Located], counted: Counted) -> tuple[Mask, Mask]:
    """The rows where every filter is true, and those that fail only for want of a value."""
    kept, possible = np.ones(len(table), dtype=bool), np.ones(len(table), dtype=bool)
    for text in filters:
        node = parse(text)
        frozen: Frozen = {}
        if counted.rows is not None:
            evaluate_truths(node, _Scope(table.take(counted.rows), frozen, counted.copies))
        truths = evaluate_truths(node, _Scope(table, frozen, counted.copies))
        kept &= truths == 1
        possible &= truths != 0
        if not kept.any():
            raise UserError(text.place, f"this filter leaves no rows of {table.name}", "Loosen or remove it.")
    return kept, possible & ~kept


def _declared_labels(node: Node) -> str | None:
    """`factor(x)` says that x holds labels, which ends any doubt about how to read it."""
    if isinstance(node, Call) and node.function in ("factor", "as.factor") and node.positional:
        return node.positional[0].name if isinstance(node.positional[0], Name) else None
    return None


@dataclass(frozen=True, eq=False)
class Recipe:
    """`lookups` hold their columns in final form. `labels` has the final levels of each label column."""

    lookups: tuple[Lookup, ...]
    derivations: tuple[Derivation, ...]
    labels: Mapping[str, Value]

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

    def refresh(self, table: Table, given: Collection[str]) -> Table:
        """Computes what depends on the given columns, or is absent. Those themselves stay as they are."""
        changed = set(given)
        for lookup in self.lookups:
            names = [name for name in lookup.added if name not in given]
            if changed.intersection(lookup.by) and all(key in table for key in lookup.by):
                table = self.with_final_levels(lookup.apply(table, names), names)
                changed.update(names)
        for step in self.derivations:
            is_stale = bool(changed.intersection(step.inputs))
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
