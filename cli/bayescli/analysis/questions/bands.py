"""cut() and factor() in questions, by the rules that they have in formulas."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.context import is_written_out
from bayescli.analysis.questions.quantity import Quantity, Reader, fixed
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constants
from bayescli.language.nodes import Call, Member, Name, Node
from bayescli.language.values import Indices, Value

BANDS = ("cut", "factor", "as.factor")


@immutable
class _Scope(ColumnScope):
    given: Callable[[Node], Value | None] = lambda _: None

    def resolve(self, node: Node) -> Value | None:
        return self.given(node) or super().resolve(node)


def banded(call: Call, read: Reader) -> Quantity:
    is_cut = call.function == "cut"
    bound = bind(call, "x breaks", "labels right include.lowest") if is_cut else bind(call, "x", "levels")
    x = read(bound["x"])

    def column(node: Node) -> Value:
        quantity = read(node)
        if not quantity.is_fixed or quantity.rows not in (1, x.rows):
            problem = f"{node.text} is not a column of the same rows as {bound['x'].text}"
            raise UserError(node.place, problem, "Write the breaks out, as in c(0, 18, 65).")
        return quantity.column()

    def labelled(values: Value) -> Value:
        def given(node: Node) -> Value | None:
            return values if node is bound["x"] else column(node) if isinstance(node, Name | Member) else None

        return _Scope(Table("these rows", {}, np.arange(len(values.numbers)) + 1), given=given).column(call)

    if x.is_fixed:
        return fixed(labelled(x.column()), x.layout)
    if not (is_cut and is_written_out(bound["breaks"]) and len(set(constants(bound["breaks"]))) > 1):
        problem = f"{bound['x'].text} varies from draw to draw, so its bands must be stated"
        raise UserError(call.place, problem, "Write them out, as in cut(x, c(-Inf, 0, 10, Inf)).")

    def compute(draws: slice, rows: Indices) -> Value:
        values = x.at(draws, rows)
        bands = labelled(replace(values, numbers=values.numbers.ravel()))
        return replace(bands, numbers=bands.numbers.reshape(values.numbers.shape))

    return Quantity(compute, x.layout, x.categories, x.inputs, outcome=x.outcome)
