"""Filters and derived columns: an expression learned on the dataset, and replayed on other rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace

import numpy as np

from bayescli.dataset.conforming import conform
from bayescli.dataset.inference import finite, with_readings
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, Frozen
from bayescli.language.evaluator import evaluate_truths
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.parser import parse
from bayescli.language.values import Kind, Mask, Value, numbers


@immutable(eq=False)
class Counted:
    """The rows that statistics are taken over (all, if None), and how many copies of the data they are."""

    rows: Mask | None = None
    copies: int = 1


@immutable
class _Scope(ColumnScope):
    copies: int = 1

    def resolve(self, node: Node) -> Value | None:
        value = super().resolve(node)
        if value is not None and isinstance(node, Call) and node.function == "sum":
            return numbers(value.numbers / self.copies)
        return value


@immutable(eq=False)
class Derivation:
    """`inputs` gives the kind of each column at the time, as `levels` may since have made labels of it.

    If it `overwrites` a column, `original` has the dataset's rows as they were in that column.
    """

    name: str
    node: Node
    inputs: Mapping[str, Kind]
    overwrites: bool
    copies: int
    frozen: Frozen = field(default_factory=dict)
    original: Table | None = None

    @property
    def original_name(self) -> str:
        return f"{self.name} before derive"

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


def derivation(table: Table, name: str, node: Node, copies: int = 1) -> Derivation:
    for used in node.names():
        if used.name not in table and used.name != "pi":
            table.column(used.name, used.place)
    inputs = {used.name: table.columns[used.name].kind for used in node.names() if used.name in table}
    return Derivation(name, node, inputs, name in table, copies)


def derive(table: Table, name: Located, node: Node, counted: Counted) -> tuple[Table, Derivation]:
    step = derivation(table, name.text, node, counted.copies)
    if step.overwrites:
        step = replace(
            step, original=Table(table.name, {step.name: table.columns[step.name]}, table.source_rows)
        )
    if counted.rows is not None:
        step.compute(table.take(counted.rows))
    value = step.compute(table)
    lost = value.missing & ~np.logical_or.reduce([table.columns[used].missing for used in step.inputs])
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
