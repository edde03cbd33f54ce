"""The keys of a table in `newdata`."""

import math
from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.containers import Either, Key, Named, Record, Several, Then
from bayescli.spec.dataset_shape import FILTER, SOURCE
from bayescli.spec.rows import ROWS, some_columns
from bayescli.spec.scalars import Choice, Text, Whole
from bayescli.spec.tables import GroupMeaning, NewdataSpec, Range
from bayescli.spec.tree import Node, Scalar

_POINTS = 50
_VALUE = Text("a single value")
_MEANING = Choice(*get_args(GroupMeaning))

_RANGE = Record(
    lambda _, start, stop, points=_POINTS: Range(start, stop, points),
    {
        "from": Key(_VALUE, "The first value.", required=True, field="start"),
        "to": Key(_VALUE, "The last value.", required=True, field="stop"),
        "points": Key(Whole(2, limits.NEWDATA_ROWS), f"How many evenly spaced values; {_POINTS} by default."),
    },
)


def _values_or_all(values: tuple[Located, ...], node: Node) -> tuple[Located, ...] | str:
    return "all" if isinstance(node, Scalar) and node.text == "all" else values


_AXIS = Either(_RANGE, Then(Several(_VALUE, may_be_empty=False), _values_or_all))


def _least_rows(table: NewdataSpec) -> int:
    """What can be counted before any file is read."""
    if table.rows:
        return len(next(iter(table.rows.values())))
    axes = [axis for axis in (table.grid or {}).values() if axis != "all"]
    return math.prod(axis.points if isinstance(axis, Range) else len(axis) for axis in axes)


def _table(place: Place, **fields: Any) -> NewdataSpec:
    table = NewdataSpec(place, **fields)
    if _least_rows(table) * (1 if table.filters else table.repeat) > limits.NEWDATA_ROWS:
        problem = f"this table passes the limit of {limits.NEWDATA_ROWS:,} rows"
        raise UserError(place, problem, "Use fewer points, values or repeats.")
    return table


_TABLE = Record(
    _table,
    {
        "rows": Key(ROWS, "The cases, by columns or as a list of rows."),
        "grid": Key(
            Then(Named(_AXIS), some_columns),
            "Every combination of these columns: each a list, a range, or `all` of its labels.",
        ),
        "file": Key(SOURCE, "A data file of cases."),
        "from": Key(Text("the name of a table"), "`data`, or another table, to start from.", field="origin"),
        "filter": FILTER,
        "set": Key(Named(_VALUE), "Columns that get one value in every row."),
        "repeat": Key(Whole(1, limits.NEWDATA_ROWS), "How many copies of the rows."),
        "groups": Key(Either(Named(_MEANING), _MEANING), "What a left-out or unknown group stands for."),
    },
    short="rows",
    short_mappings=True,
    one_of=("rows", "grid", "file", "from"),
    advice="Beside filter, set, repeat or groups, and if named like these keys, columns go under `rows`.",
)


def _by_name(tables: dict[Located, NewdataSpec], _: Node) -> dict[str, NewdataSpec]:
    for name in tables:
        if name.text == "data":
            raise UserError(
                name.place, '"data" already names the fitted rows', "Give this table another name."
            )
    return {name.text: table for name, table in tables.items()}


NEWDATA = Then(Named(_TABLE), _by_name)
