"""Arithmetic, comparisons and functions of quantities, whose rows pair up; `x[2]`; and `c(x, y)`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, STRICT_LIMIT, USUAL_LIMIT
from bayescli.analysis.questions.context import is_written_out
from bayescli.analysis.questions.labels import shared_layout, stacked_layout
from bayescli.analysis.questions.quantity import (
    Quantity,
    Reader,
    RowLayout,
    blocks,
    fixed,
    joint_inputs,
    taken,
)
from bayescli.errors import UserError, counted, listing
from bayescli.immutable import immutable
from bayescli.language.columns import with_dates
from bayescli.language.evaluator import constants, evaluate, numbers_of
from bayescli.language.nodes import Binary, Call, Constant, Node, Parenthesised, Sum, Unary
from bayescli.language.values import Floats, Indices, Mask, Value, numbers

_ONLY_ROW = np.zeros(1, dtype=np.intp)


def combine(node: Node, operands: Mapping[Node, Quantity], functions: Sequence[str], draws: int) -> Quantity:
    """`operands` are the parts of the expression that the common rules do not cover."""
    layout, categories = shared_layout(node, operands), _shared_categories(node, operands)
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
    return replace(
        of(node),
        tail_limits=lambda: tail_limits(node),
        outcome=asked[0].outcome if asked else "",
        estimate="mean" if any(each.estimate == "mean" for each in operands.values()) else "median",
    )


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


@immutable(eq=False)
class _Block:
    operands: Mapping[Node, Quantity]
    functions: Sequence[str]
    draws: slice
    rows: Indices

    def resolve(self, node: Node) -> Value | None:
        if not (operand := self.operands.get(node)):
            return with_dates(node, self)
        return operand.at(self.draws, self.rows if operand.rows > 1 else _ONLY_ROW)

    def function_names(self) -> list[str]:
        return list(self.functions)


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
        return taken(whole, _numbered(node, whole.rows))
    return taken(whole, _passing(node.right, read.within(whole.layout)(node.right), whole.rows))


def _numbered(node: Binary, count: int) -> Indices:
    rows = constants(node.right)
    if not rows.size or ((rows < 1) | (rows > count) | (rows != np.floor(rows))).any():
        problem = f"{node.left.text} has {counted(count, 'row')}, so no row {node.right.text}"
        raise UserError(node.right.place, problem, "Rows are numbered from 1.")
    return rows.astype(np.intp) - 1


def _passing(node: Node, test: Quantity, count: int) -> Indices:
    if not (test.is_fixed and test.rows == count and test.column().kind == "logical"):
        remedy = f"Give row numbers, or a test of its {count:,} rows, as in x[arm == 'A']."
        raise UserError(node.place, f"{node.text} does not pick rows", remedy)
    rows = np.flatnonzero(test.column().numbers == 1)
    if not rows.size:
        raise UserError(node.place, f"no row has {node.text}", "Widen the test.")
    return rows


def stacked(call: Call, read: Reader) -> Quantity:
    """The rows of each part after those of the one before."""
    if is_written_out(call) and call.children and not call.named:
        listed = constants(call)
        return fixed(numbers(listed), RowLayout(np.arange(len(listed))))
    named = [
        *((node.text, node) for node in call.positional),
        *((n.strip("`"), node) for n, node in call.named),
    ]
    if not named:
        raise UserError(call.place, "this list is empty", "Give at least one value.")
    named.sort(key=lambda each: each[1].place.span or (0, 0))
    parts = {node: read(node) for _, node in named}
    categories, every, first = _shared_categories(call, parts), list(parts.values()), parts[named[0][1]]
    firsts = {node: part.at(slice(0, 1), np.arange(1)) for node, part in parts.items()}
    for node, value in firsts.items():
        numbers_of(value, node)
    kinds, starts = {value.kind for value in firsts.values()}, np.cumsum([0, *(part.rows for part in every)])

    def compute(draws: slice, rows: Indices) -> Value:
        found = np.empty((draws.stop - draws.start, len(categories) or 1, len(rows)))
        for start, part in zip(starts, every, strict=False):
            if (own := (rows >= start) & (rows < start + part.rows)).any():
                found[..., own] = part.at(draws, rows[own] - start).numbers
        return Value(found, "logical" if kinds == {"logical"} else "number")

    def agree(field: str) -> bool:
        return len({getattr(part, field) for part in every}) == 1

    return Quantity(
        compute,
        stacked_layout([part.layout for part in every], [name for name, _ in named], bool(call.named)),
        categories,
        is_fixed=all(part.is_fixed for part in every),
        on_outcome_scale=agree("outcome") and all(part.on_outcome_scale for part in every),
        tail_limits=lambda: np.concatenate([part.row_tail_limits for part in every]),
        outcome=next((part for part in every if part.categories), first).outcome,
        estimate=first.estimate if agree("estimate") else "median",
        null=first.null if agree("null") else None,
    )
