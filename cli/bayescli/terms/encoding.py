"""How one variable of a formula becomes columns of numbers."""

from dataclasses import dataclass

import numpy as np

from bayescli.errors import UserError, row_listing
from bayescli.language.columns import ColumnScope
from bayescli.language.degrees import Degrees, degrees
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Value


@dataclass(frozen=True, eq=False)
class Encoding:
    """A number stands for itself. Other kinds of variable override the three methods."""

    node: Node

    def names(self) -> list[str]:
        return [self.node.text]

    def degrees(self) -> list[Degrees]:
        return [degrees(self.node)] * len(self.names())

    def matrix(self, scope: ColumnScope) -> Floats:
        return finite_numbers(self.node, scope)[:, None]

    def _indexed(self, suffixes: "range | list[str] | tuple[str, ...]") -> list[str]:
        return [f"{self.node.text}[{suffix}]" for suffix in suffixes]


def finite_numbers(node: Node, scope: ColumnScope) -> Floats:
    values = scope.numbers(node)
    _refuse_rows(~np.isfinite(values), node, scope)
    return values


def present(node: Node, scope: ColumnScope) -> Value:
    value = scope.column(node)
    _refuse_rows(value.missing, node, scope)
    return value


def varying_numbers(node: Node, scope: ColumnScope, least: int) -> Floats:
    """Numbers with enough distinct values to carry a curve."""
    values = finite_numbers(node, scope)
    if (distinct := len(np.unique(values))) < least:
        problem = f"{node.text} has {distinct} distinct values, and this curve needs {least}"
        raise UserError(node.place, problem, "Ask for a simpler curve, or use factor().")
    return values


def _refuse_rows(bad: np.ndarray, node: Node, scope: ColumnScope) -> None:
    if bad.any():
        rows = row_listing(scope.table.source_rows[bad].tolist())
        problem = f"{node.text} is missing, infinite or undefined in {rows} of {scope.table.name}"
        remedy = "Mend or filter out those rows, or change the expression."
        raise UserError(node.place, problem, remedy).in_rows(bad)
