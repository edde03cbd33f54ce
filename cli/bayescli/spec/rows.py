"""A table written in a spec: by columns, or as a list of rows."""

from collections.abc import Mapping
from typing import Any

from bayescli import limits
from bayescli.errors import Located, UserError
from bayescli.spec.containers import Either, Named, Several, Then
from bayescli.spec.scalars import Cell
from bayescli.spec.tables import WrittenRows
from bayescli.spec.tree import Entries, Items, Node


def _from_columns(columns: WrittenRows, node: Node) -> WrittenRows:
    assert isinstance(node, Entries)
    listed = [name for name in columns if isinstance(node.entries[name.text].value, Items)]
    count = len(columns[listed[0]]) if listed else 1
    for name in listed:
        if len(columns[name]) != count:
            problem = f'this list has length {len(columns[name])}, but "{listed[0].text}" has length {count}'
            remedy = (
                "Make them equally long, or give one value without brackets. `grid` makes all combinations."
            )
            raise UserError(name.place, problem, remedy)
    if count * len(columns) > limits.SPEC_VALUES:
        problem = f"this table passes the limit of {limits.SPEC_VALUES:,} values"
        raise UserError(node.place, problem, "Keep it in a data file.")
    return {name: cells * (count // len(cells)) for name, cells in columns.items()}


def _from_rows(rows: tuple[dict[Located, Located | None], ...], node: Node) -> WrittenRows:
    assert isinstance(node, Items)
    by_name = [{name.text: cell for name, cell in row.items()} for row in rows]
    for row, item in zip(by_name, node.items, strict=True):
        if odd := sorted(row.keys() ^ by_name[0].keys()):
            problem = f'only one of this row and the first has "{odd[0]}"'
            raise UserError(item.place, problem, "Give every row the same columns; null is a missing value.")
    return {name: tuple(row[name.text] for row in by_name) for name in rows[0]}


def some_columns(columns: Mapping[Located, Any], node: Node) -> Mapping[Located, Any]:
    if not columns:
        raise UserError(node.place, "this table has no columns", "Give at least one.")
    return columns


# An empty mapping is one row with no columns: all that an intercept needs.
ROWS = Either(
    mapping=Then(Named(Several(Cell(), may_be_empty=False), takes_null=True), _from_columns),
    other=Then(Several(Then(Named(Cell(), takes_null=True), some_columns), may_be_empty=False), _from_rows),
)
