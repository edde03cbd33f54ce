"""What `set` puts in a column of a table of cases: one value, or an expression."""

import re
from collections.abc import Callable

import numpy as np

from bayescli.dataset.conforming import read_written
from bayescli.dataset.lineage import Expression
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import COMMON_FUNCTIONS
from bayescli.language.nodes import Binary, Call, Node
from bayescli.language.parser import parse
from bayescli.language.values import Value


def set_value(
    table: Table, name: Located, cell: Located, data: Table, refreshed: Callable[[], Table]
) -> tuple[Value, Expression | None]:
    """`data` says what kind of column this is. An expression reads the `refreshed` table."""
    known = {**table.columns, **data.columns}
    like = data.sound_columns.get(name.text)
    kind = (like or known[name.text]).kind
    if kind in ("number", "date") and (node := _expression(cell, kind, known)):
        expression = Expression(node, refreshed())
        value = ColumnScope(expression.table, expression.frozen).column(node)
        if value.kind == "label" or (value.kind == "date") != (kind == "date"):
            problem = f'"{name.text}" holds {kind}s, but {node.text} gives {value.kind}s'
            raise UserError(node.place, problem, f"Write an expression such as {name.text} + 1.")
        if (infinite := np.isinf(value.numbers)).any():
            problem = f"{node.text} is infinite in {table.name_rows(infinite)} of {table.name}"
            raise UserError(node.place, problem, "Filter those rows out, or change the expression.")
        return Value(np.array(value.numbers), kind), expression
    return read_written(table.name, name, [cell], like).take(np.zeros(len(table), dtype=np.intp)), None


def _expression(cell: Located, kind: str, columns: dict[str, Value]) -> Node | None:
    """None for a single value. Among numbers, words such as `new-person` may name a new group."""
    try:
        node = parse(cell)
    except UserError:
        if (word := re.match(r"([\w.]+) *[-+*/^]", cell.text)) and word[1] in columns:
            raise
        return None
    functions = [*COMMON_FUNCTIONS, *ColumnScope.function_names()]
    for part in node.walk():
        if isinstance(part, Call) and part.function in functions:
            return node
        # A slash may also part a date, or stand in n/a.
        if isinstance(part, Binary) and part.operator in ("*", "^"):
            return node
    has_sign = kind == "number" and re.search(r" [-+/] ", cell.text)
    return node if has_sign or any(used.name in columns for used in node.names()) else None
