"""The `by` and `weights` of a statistic."""

import numpy as np

from bayescli.analysis.questions.indexing import Reader
from bayescli.analysis.questions.quantity import RowLayout
from bayescli.errors import UserError
from bayescli.language.nodes import Call, Member, Node
from bayescli.language.values import Floats, Indices, Value


def read_strata(by: Node | None, read: Reader, rows: int) -> tuple[RowLayout, list[Indices]]:
    """One stratum for each label that occurs, or each combination of them in `c(t$a, t$b)`, and its rows."""
    if by is None:
        return RowLayout(), [np.arange(rows)]
    nodes = by.positional if isinstance(by, Call) and by.function == "c" and by.positional else (by,)
    names = [node.column.name if isinstance(node, Member) else node.text for node in nodes]
    columns = {name: _column(n, read, rows).in_listing_order() for name, n in zip(names, nodes, strict=True)}
    order = np.lexsort([column.numbers for column in reversed(columns.values())])
    ordered = np.array([column.numbers[order] for column in columns.values()])
    starts = np.flatnonzero([True, *(ordered[:, 1:] != ordered[:, :-1]).any(axis=0).tolist()])
    labels = {name: column.take(order[starts]) for name, column in columns.items()}
    over_grid = any(read(node).layout.over_grid for node in nodes)
    return RowLayout(ordered[:, starts].T, labels, tuple(labels), over_grid), np.split(order, starts[1:])


def read_weights(node: Node, read: Reader, rows: int, members: list[Indices]) -> Floats:
    weights = _column(node, read, rows)
    if weights.kind == "label" or ((weights.numbers < 0) | np.isinf(weights.numbers)).any():
        raise UserError(node.place, f"{node.text} will not do as weights", "Use finite numbers of 0 or more.")
    if not all(weights.numbers[stratum].any() for stratum in members):
        problem = "the weights are all zero" + " for some label" * (len(members) > 1)
        raise UserError(node.place, problem, "Filter those rows out of the table.")
    return weights.numbers


def _column(node: Node, read: Reader, rows: int) -> Value:
    quantity = read(node)
    if not quantity.is_fixed:
        raise UserError(node.place, f"{node.text} varies from draw to draw", "Use a column, as in t$column.")
    if quantity.rows not in (1, rows):
        problem = f"{node.text} has {quantity.rows:,} rows, but the value has {rows:,}"
        raise UserError(node.place, problem, "Take both from the same table.")
    column = quantity.column()
    if column.missing.any():
        raise UserError(node.place, f"{node.text} is undefined in some rows", "Filter them out of the table.")
    return column.take(np.arange(rows) % quantity.rows)
