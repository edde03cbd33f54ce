"""Data sets imputed elsewhere and stacked in one file."""

from dataclasses import replace

import numpy as np

from bayescli.dataset.derivations import Counted
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Mask, number_text

ROW_IDENTIFIERS = (".id", "_mi_id")  # from mice and Stata


@immutable
class Stack:
    """A table seen as equally long data sets, one after another. An ordinary table is a stack of one."""

    size: int = 1
    has_original: bool = False

    def counted(self, table: Table) -> Counted:
        rows = np.arange(len(table)) >= len(table) // self.size if self.has_original else None
        return Counted(rows, self.size - self.has_original)

    def same_rows(self, table: Table, kept: Mask, filters: tuple[Located, ...]) -> Mask:
        """The rows to keep, which must be the same in every imputation. The original follows them."""
        by_set = kept.reshape(self.size, -1)[int(self.has_original) :]
        if (differs := (by_set != by_set[0]).any(axis=0)).any():
            problem = f"the filter keeps {table.name_rows(np.flatnonzero(differs))} in some imputations only"
            remedy = "Filter on columns that were not imputed, or before imputing."
            raise UserError(filters[0].place, problem, remedy)
        if not by_set.any():
            raise UserError(filters[0].place, "the filter keeps no imputed rows", "Loosen or remove it.")
        return np.tile(by_set[0], self.size)

    def split(self, table: Table) -> list[Table]:
        length = len(table) // self.size
        return [table.take(slice(start, start + length)) for start in range(0, len(table), length)]


def arrange(table: Table, column: Located) -> tuple[Table, Stack]:
    """Sorts the rows by data set, aligned. Each takes the row numbers of the first data set."""
    value = table.column(column.text, column.place)
    if value.kind != "number" or not (value.numbers >= 0).all() or not value.numbers.any():
        problem = f'"{column.text}" does not number the imputations'
        raise UserError(column.place, problem, "Every row needs 1, 2, ..., or 0 for the incomplete original.")
    numbers, counts = np.unique(value.numbers, return_counts=True)
    if (odd := np.flatnonzero(counts != counts[0])).size:
        first, other = (f"number {number_text(numbers[n])} has {counts[n]:,}" for n in (0, odd[0]))
        problem = f"the stacked data sets differ in their rows: {first} and {other}"
        raise UserError(column.place, problem, 'Stack whole data sets, as mice::complete(x, "long") does.')
    rows = np.argsort(value.numbers, kind="stable").reshape(len(numbers), -1)
    if identifier := next((name for name in ROW_IDENTIFIERS if name in table), None):
        rows = _aligned(rows, table.columns[identifier].numbers[rows], identifier, column)
    arranged = replace(table.take(rows.ravel()), source_rows=np.tile(table.source_rows[rows[0]], len(rows)))
    return arranged, Stack(len(numbers), bool(numbers[0] == 0))


def _aligned(rows: np.ndarray, identifiers: np.ndarray, name: str, column: Located) -> np.ndarray:
    order = np.argsort(identifiers, axis=1, kind="stable")
    in_order = np.take_along_axis(identifiers, order, axis=1)
    if not all(np.array_equal(each, in_order[0], equal_nan=True) for each in in_order):
        problem = f'the stacked data sets have different values of "{name}"'
        raise UserError(column.place, problem, "Give each the same rows.")
    return np.take_along_axis(rows, order, axis=1)[:, np.argsort(order[0])]
