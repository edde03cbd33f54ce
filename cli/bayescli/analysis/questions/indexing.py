"""`x[2]`, `x[c(1, 3)]` and `x[t$age > 30]`: some rows of a quantity."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.quantity import Quantity, is_written_out
from bayescli.errors import UserError, counted
from bayescli.language.evaluator import constants
from bayescli.language.nodes import Binary, Node
from bayescli.language.values import Indices

Reader = Callable[[Node], Quantity]


def some_rows(node: Binary, read: Reader) -> Quantity:
    whole = read(node.left)
    if is_written_out(node.right):
        chosen = _numbered(node, whole.rows)
    else:
        chosen = _passing(node.right, read(node.right), whole.rows)
    return replace(
        whole,
        compute=lambda draws, rows: whole.at(draws, chosen[rows]),
        layout=whole.layout.take(chosen),
        inputs=None if whole.inputs is None else [array[chosen] for array in whole.inputs],
        tail_limits=lambda: whole.row_tail_limits[chosen],
    )


def _numbered(node: Binary, count: int) -> Indices:
    rows = constants(node.right)
    if not rows.size or ((rows < 1) | (rows > count) | (rows != np.floor(rows))).any():
        problem = f"{node.left.text} has {counted(count, 'row')}, so no row {node.right.text}"
        raise UserError(node.right.place, problem, "Rows are numbered from 1.")
    return rows.astype(np.intp) - 1


def _passing(node: Node, test: Quantity, count: int) -> Indices:
    if not (test.is_fixed and test.rows == count and test.column().kind == "logical"):
        remedy = f"Give row numbers, or a test of a table with {count:,} rows, as in x[t$age > 30]."
        raise UserError(node.place, f"{node.text} does not pick rows", remedy)
    rows = np.flatnonzero(test.column().numbers == 1)
    if not rows.size:
        raise UserError(node.place, f"no row has {node.text}", "Widen the test.")
    return rows
