"""Arithmetic, comparisons and functions of quantities, whose rows pair up; and `x[2]`, for some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, STRICT_LIMIT, USUAL_LIMIT
from bayescli.analysis.questions.context import is_written_out
from bayescli.analysis.questions.quantity import Quantity, Reader, RowLayout, blocks, joint_inputs
from bayescli.errors import UserError, counted, listing
from bayescli.language.evaluator import constants, evaluate
from bayescli.language.nodes import Binary, Call, Constant, Node, Parenthesised, Sum, Unary
from bayescli.language.values import Floats, Indices, Mask, Value

_ONLY_ROW = np.zeros(1, dtype=np.intp)


def combine(node: Node, operands: Mapping[Node, Quantity], functions: Sequence[str], draws: int) -> Quantity:
    """`operands` are the parts of the expression that the common rules do not cover."""
    layout, categories = _shared_layout(node, operands), _shared_categories(node, operands)
    operands = {**operands, **_compared_with_text(node, operands)}

    def of(part: Node) -> Quantity:
        return Quantity(
            lambda some, rows: evaluate(part, _Block(operands, functions, some, rows)),
            layout,
            categories,
            joint_inputs(operands.values()),
            all(operand.is_fixed for operand in operands.values()),
        )

    def tail_limits(part: Node) -> Floats | float:
        """Sums and products keep their parts' tails. In a ratio or a function, those may cancel or grow."""
        if not varies(part):
            return NO_LIMIT
        if operand := operands.get(part):
            return operand.row_tail_limits
        match part:
            case Binary(operator="/") if varies(part.right):
                nears_zero = _nears_zero(of(part.right), draws, tail_limits(part.right))
                return np.where(nears_zero, STRICT_LIMIT, USUAL_LIMIT)
            case Sum() | Parenthesised() | Unary() | Binary(operator="*" | "/") | Call(function="abs"):
                return reduce(np.minimum, map(tail_limits, part.children))
            case Binary(operator="^" | "%%" | "%/%"):
                return USUAL_LIMIT
            case Binary() | Call(function="inv_logit"):
                return NO_LIMIT  # true or false, or a probability
        return USUAL_LIMIT

    def varies(part: Node) -> bool:
        return not operands[part].is_fixed if part in operands else any(map(varies, part.children))

    asked = sorted((each for each in operands.values() if each.outcome), key=lambda each: not each.categories)
    return replace(of(node), tail_limits=lambda: tail_limits(node), outcome=asked[0].outcome if asked else "")


def _nears_zero(denominator: Quantity, draws: int, tail_limits: Floats | float) -> Mask:
    """The rows where it often has each sign, or is so like a normal near 0 that with more draws it might."""
    crosses, might = np.zeros((2, denominator.rows), dtype=bool)
    for some in blocks(denominator.rows, draws * denominator.depth):
        values = denominator.at(slice(0, draws), np.arange(some.start, some.stop)).numbers
        least, low, middle, high, most = np.quantile(values, [0.002, 0.025, 0.5, 0.975, 0.998], axis=0)
        # A skewed value, such as an sd or a rate, thins out before it reaches 0.
        is_even = np.abs(low + high - 2 * middle) < (high - low) / 8
        crosses[some] = ((least < 0) & (most > 0)).any(axis=0)
        might[some] = (is_even & (np.abs(middle) < high - low)).any(axis=0)
    return crosses | (might & (np.asarray(tail_limits) < NO_LIMIT))


@dataclass(frozen=True, eq=False)
class _Block:
    operands: Mapping[Node, Quantity]
    functions: Sequence[str]
    draws: slice
    rows: Indices

    def resolve(self, node: Node) -> Value | None:
        if not (operand := self.operands.get(node)):
            return None
        return operand.at(self.draws, self.rows if operand.rows > 1 else _ONLY_ROW)

    def function_names(self) -> list[str]:
        return list(self.functions)


def _shared_layout(node: Node, operands: Mapping[Node, Quantity]) -> RowLayout:
    """The columns on which the operands agree still describe the rows."""
    rows = max((operand.rows for operand in operands.values()), default=1)
    for part, operand in operands.items():
        if operand.rows not in (1, rows):
            longest = next(other for other in operands if operands[other].rows == rows)
            problem = f"{longest.text} has {rows:,} rows, but {part.text} has {operand.rows:,}"
            raise UserError(node.place, problem, "Combine values with equally many rows, or with one row.")
    layouts = [q.layout for q in operands.values() if q.rows == rows and q.layout.columns]
    layouts = layouts or [q.layout for q in operands.values() if q.rows == rows] or [RowLayout()]
    columns = {name: value for layout in layouts for name, value in layout.columns.items()}
    agreed = {
        name: value
        for name, value in columns.items()
        if all(_same(value, layout.columns.get(name, value)) for layout in layouts)
    }
    labelled_by = dict.fromkeys(name for layout in layouts for name in layout.labelled_by if name in agreed)
    return RowLayout(layouts[0].ids, agreed, tuple(labelled_by), any(layout.over_grid for layout in layouts))


def _same(first: Value, second: Value) -> bool:
    if first is second or first.kind != second.kind:
        return first is second
    coded = second.relevelled(first.levels) if first.levels != second.levels else second
    return np.array_equal(first.numbers, coded.numbers, equal_nan=True)


def _shared_categories(node: Node, operands: Mapping[Node, Quantity]) -> tuple[str, ...]:
    first, *others = list(dict.fromkeys(q.categories for q in operands.values() if q.categories)) or [()]
    if others:
        problem = f"one value has the categories {listing(first)}, and another {listing(others[0])}"
        raise UserError(node.place, problem, 'Pick one category of each, as in expected(t, "label").')
    return first


def _compared_with_text(node: Node, operands: Mapping[Node, Quantity]) -> dict[Node, Quantity]:
    """An outcome of two labels is simulated as 0 or 1, and may still be compared with a label."""
    found = {}
    for test in node.walk():
        if isinstance(test, Binary) and test.operator in ("==", "!=", "%in%"):
            for side, other in (test.children, test.children[::-1]):
                while isinstance(side, Parenthesised):
                    side = side.inner
                has_text = any(isinstance(n, Constant) and isinstance(n.value, str) for n in other.walk())
                if side in operands and operands[side].labelled and has_text and not other.names():
                    found[side] = _as_labels(operands[side])
    return found


def _as_labels(outcome: Quantity) -> Quantity:
    def compute(draws: slice, rows: Indices) -> Value:
        return Value(outcome.at(draws, rows).numbers, "label", outcome.labelled)

    return replace(outcome, compute=compute)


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
