"""How one variable of a formula becomes columns of numbers."""

from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.degrees import Degrees, degrees
from bayescli.language.nodes import LAG, Call, Node
from bayescli.language.values import Floats, Indices, Value


@immutable(eq=False)
class Encoding:
    """A number stands for itself. Other kinds of variable override the three methods."""

    steady: ClassVar[bool] = True  # whether its columns are the same in every draw
    written: ClassVar[str] = ""  # how messages name one that is not steady
    labelled: ClassVar[bool] = False  # whether each level has coefficients of its own

    node: Node
    levels: tuple[str, ...] = field(
        default=(), kw_only=True
    )  # the only values that it takes, if it is discrete

    @property
    def subject(self) -> Node:
        """What its effect is an effect of."""
        return self.node

    @property
    def reads_alone(self) -> bool:
        """Whether each of its coefficients is the effect of one unit or one label, as a basis's is not."""
        return len(self.names()) == 1

    def names(self) -> list[str]:
        return [self.node.text]

    def degrees(self) -> list[Degrees]:
        return [degrees(self.node)] * len(self.names())

    def matrix(self, scope: ColumnScope) -> Floats:
        return finite_numbers(self.node, scope)[:, None]

    def lookup(self, fewest: int) -> Any:
        """The row of `matrix` for each level, as a sparse array, if it has `fewest` that are mostly zeros."""
        return None

    def turns(self, scope: ColumnScope) -> float:
        """How many waves it can make across these rows, if that is more than any curve does."""
        return 0.0

    def positions(self, scope: ColumnScope) -> Indices:
        """Of each row among the levels."""
        return known_labels(present(self.node, scope), self.levels, self.node).codes

    def with_every_level(self) -> "Encoding":
        """For where no other term stands for the first level."""
        return self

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
        rows = scope.table.name_rows(bad)
        problem = f"{node.text} is missing, infinite or undefined in {rows} of {scope.table.name}"
        remedy = "Mend or filter out those rows, or change the expression."
        if any(isinstance(part, Call) and part.function == LAG for part in node.walk()):
            remedy += " A lag needs the earlier time's value, from the dataset or from a row of this table."
        raise UserError(node.place, problem, remedy).in_rows(bad)


def levels_of(value: Value, node: Node) -> tuple[str, ...]:
    levels = ("FALSE", "TRUE") if value.kind == "logical" else value.as_labels().without_empty_levels().levels
    if len(levels) < 2:
        problem = f'{node.text} has only the label "{levels[0]}" in the rows used'
        raise UserError(node.place, problem, "Take it out of the formula, or widen the filter.")
    return levels
