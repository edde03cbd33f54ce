"""Where the rows of a table of cases came from, and what has been done to them since."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.columns import Frozen
from bayescli.language.nodes import Node
from bayescli.language.values import Indices

if TYPE_CHECKING:
    from bayescli.dataset.table import Table


@immutable(eq=False)
class Expression:
    """One in `set`, with the table that it read and the statistics that it took of that."""

    node: Node
    table: "Table"
    frozen: Frozen = field(default_factory=dict)


@immutable(eq=False)
class Change:
    """A column was given values, or an `expression`. `rows` are the cases' places in the table back then."""

    name: str
    rows: Indices
    expression: Expression | None = None
    is_crossed: bool = False


@immutable(eq=False)
class Lineage:
    """Each case's place in the table that it began in, and the copy that `repeat` has put it in.

    `given` are the columns that were written there. `is_record` tells the data and files, which hold what was
    observed, from the cases that a spec makes up.
    """

    start: "Table"
    given: tuple[str, ...]
    is_record: bool
    rows: Indices
    copies: Indices
    changes: tuple[Change, ...] = ()

    @classmethod
    def beginning(cls, table: "Table", given: tuple[str, ...], is_record: bool) -> Self:
        rows = np.arange(len(table))
        return cls(replace(table, lineage=None), given, is_record, rows, 0 * rows)

    def take(self, rows: Any) -> Self:
        changes = tuple(replace(each, rows=each.rows[rows]) for each in self.changes)
        return replace(self, rows=self.rows[rows], copies=self.copies[rows], changes=changes)

    def changed(self, name: str, expression: Expression | None = None, is_crossed: bool = False) -> Self:
        change = Change(name, np.arange(len(self.rows)), expression, is_crossed)
        return replace(self, changes=(*self.changes, change))

    def repeated(self, times: int) -> Self:
        """Of rows that have just been laid out so many times, one copy after another."""
        copy = np.arange(len(self.rows)) // max(1, len(self.rows) // times)
        return replace(self, copies=self.copies * times + copy)
