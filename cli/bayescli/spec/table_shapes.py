"""The keys of `dataset` and `newdata`, and of any file or written table in them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.containers import Key, by_name, either, record, several, then
from bayescli.spec.scalars import CELL, FILE_PATH, VALUE, VERBATIM, choice, located, matching, whole
from bayescli.spec.tables import (
    FORMATS,
    Contrast,
    DatasetSpec,
    Join,
    Longer,
    Missing,
    NewdataSpec,
    NewLevelPolicy,
    Range,
    Source,
    WrittenRows,
)
from bayescli.spec.tree import Entries, Items, Node, Scalar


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
    texts = [{name.text: cell for name, cell in row.items()} for row in rows]
    for row, item in zip(texts, node.items, strict=True):
        if odd := sorted(row.keys() ^ texts[0].keys()):
            problem = f'only one of this row and the first has "{odd[0]}"'
            raise UserError(item.place, problem, "Give every row the same columns; null is a missing value.")
    return {name: tuple(row[name.text] for row in texts) for name in rows[0]}


def _some_columns(columns: Mapping[Located, Any], node: Node) -> Mapping[Located, Any]:
    if not columns:
        raise UserError(node.place, "this table has no columns", "Give at least one.")
    return columns


# An empty mapping is one row with no columns: all that an intercept needs.
_ROWS = either(
    mapping=then(by_name(several(CELL, may_be_empty=False), takes_null=True), _from_columns),
    other=then(several(then(by_name(CELL, takes_null=True), _some_columns), may_be_empty=False), _from_rows),
)


EXPRESSION = located("an expression")
COLUMN = located("the name of a column")
_FILTER = Key(several(EXPRESSION), "Keeps the rows for which every expression is true.", field="filters")

_SHA256 = then(matching("[0-9a-fA-F]{64}", "64 hexadecimal digits"), lambda digits, _: digits.lower())
SOURCE_KEYS = {
    "path": Key(
        FILE_PATH, "A data file or a folder of Parquet files, relative to this spec.", displaces=("sha256",)
    ),
    "url": Key(matching(r"https?://\S+", "an http or https address"), "A download.", displaces=("sha256",)),
    "sha256": Key(_SHA256, "The SHA-256 hash that the file must have."),
    "sheet": Key(VERBATIM, "The sheet of a workbook."),
    "object": Key(VERBATIM, "The data frame in an .rda file."),
    "table": Key(VERBATIM, "The table or view of an SQLite database."),
    "encoding": Key(VERBATIM, "The encoding of a text file."),
    "separator": Key(VERBATIM, "The character between the cells of a text file."),
    "decimal": Key(choice(".", ","), "The decimal mark."),
    "na": Key(several(VERBATIM), "The cells that mean a missing value."),
    "format": Key(choice(*FORMATS), "The kind of file, if the end of its name does not say."),
    "header": Key(
        several(whole(1, limits.HEADER_LINES), may_be_empty=False), "The lines that hold the column names."
    ),
    "skip": Key(whole(0, limits.HEADER_LINES), "How many lines after the names are not data."),
    "totals": Key(choice("skip", "keep"), "What to do with rows that look like summaries of others."),
}

SOURCE = record(Source, SOURCE_KEYS, short="path", one_of=("path", "url"))

_JOIN = record(
    lambda place, by, **reading: Join(Source(place, **reading), by),
    {**SOURCE_KEYS, "by": Key(several(COLUMN, may_be_empty=False), "The key columns.", required=True)},
    one_of=("path", "url"),
)

_MISSING = either(
    mapping=record(
        lambda _, **fields: Missing("impute", **fields),
        {
            "impute": Key(
                whole(2, limits.IMPUTATIONS), "How many data sets to fill in.", field="imputations"
            ),
            "using": Key(several(COLUMN), "Columns outside the model that help to predict missing values."),
        },
    ),
    other=then(choice("drop", "error", "impute"), lambda policy, _: Missing(policy)),
)


def _distinct(labels: tuple[Located, ...], _: Node, what: str = "label") -> tuple[Located, ...]:
    seen = set()
    for label in labels:
        if label.text in seen:
            raise UserError(label.place, f'the {what} "{label.text}" is listed twice', "List it once.")
        seen.add(label.text)
    return labels


def _dataset(place: Place, **fields: Any) -> DatasetSpec:
    reading = {name: fields.pop(name) for name in SOURCE_KEYS if name in fields}
    if "rows" in fields and reading:
        raise UserError(place, f'"{next(iter(reading))}" is for a file, not for `rows`', "Remove it.")
    dataset = DatasetSpec(place, Source(place, **reading) if reading else None, **fields)
    if dataset.imputations and dataset.missing.policy == "impute":
        problem = "these data are imputed already, but `missing` asks to impute them"
        raise UserError(dataset.imputations.place, problem, "Keep one of `imputations` and `missing`.")
    return dataset


_LABELS = then(several(located("a label"), may_be_empty=False), _distinct)


def _longer(
    place: Place, columns: tuple[Located, ...], names: Located | None = None, values: Located | None = None
) -> Longer:
    longer = Longer(columns, names or Located("name", place), values or Located("value", place))
    if longer.names.text == longer.values.text:
        problem = f'`names` and `values` are both "{longer.names.text}"'
        raise UserError(longer.values.place, problem, "Give the two new columns different names.")
    return longer


_LONGER = record(
    _longer,
    {
        "columns": Key(
            then(several(COLUMN, may_be_empty=False), partial(_distinct, what="column")),
            "The columns to stack, in order.",
            required=True,
        ),
        "names": Key(COLUMN, "The new column that says which of them a row is from; `name` by default."),
        "values": Key(COLUMN, "The new column of their values; `value` by default."),
    },
)

DATASET = record(
    _dataset,
    {
        **SOURCE_KEYS,
        "rows": Key(then(_ROWS, _some_columns), "A small table.", displaces=tuple(SOURCE_KEYS)),
        "longer": Key(_LONGER, "Stacks some columns into one, with a row for each cell."),
        "join": Key(several(_JOIN), "Tables with one row for each key, to add columns from.", field="joins"),
        "filter": _FILTER,
        "recode": Key(by_name(by_name(CELL, takes_null=True)), "For each column, old values and new ones."),
        "derive": Key(by_name(EXPRESSION), "New columns and their expressions, in order."),
        "levels": Key(by_name(_LABELS), "For each column, its labels in order; the first is the reference."),
        "contrasts": Key(by_name(choice(*get_args(Contrast))), "For each column, how its labels are coded."),
        "missing": Key(_MISSING, "What to do with rows that have missing values."),
        "imputations": Key(COLUMN, "The column that numbers stacked data sets, imputed elsewhere."),
    },
    short="path",
    one_of=("path", "url", "rows"),
)


_POINTS = 50
_MEANING = choice(*get_args(NewLevelPolicy))


def _range(place: Place, start: Located, stop: Located, points: int = 0, by: Located | None = None) -> Range:
    if points and by:
        raise UserError(by.place, "a range cannot have both `points` and `by`", "Keep one of them.")
    return Range(start, stop, points or _POINTS, by)


_RANGE = record(
    _range,
    {
        "from": Key(VALUE, "The first value.", required=True, field="start"),
        "to": Key(VALUE, "The last value.", required=True, field="stop"),
        "points": Key(
            whole(2, limits.NEWDATA_ROWS),
            f"How many evenly spaced values; {_POINTS} by default.",
            displaces=("by",),
        ),
        "by": Key(
            VALUE,
            "The step: a number, or for dates day, week, month, 3 months or year.",
            displaces=("points",),
        ),
    },
)


def _values_or_all(values: tuple[Located, ...], node: Node) -> tuple[Located, ...] | str:
    return "all" if isinstance(node, Scalar) and node.text == "all" else values


_AXIS = either(_RANGE, then(several(VALUE, may_be_empty=False), _values_or_all))


def _least_rows(table: NewdataSpec) -> int:
    """What can be counted before any file is read."""
    if table.rows:
        return len(next(iter(table.rows.values())))
    axes = [axis for axis in (table.grid or {}).values() if axis != "all"]
    axes = [axis for axis in axes if not (isinstance(axis, Range) and axis.by)]
    return math.prod(axis.points if isinstance(axis, Range) else len(axis) for axis in axes)


def _table(place: Place, **fields: Any) -> NewdataSpec:
    table = NewdataSpec(place, **fields)
    if table.holds == "raw" and not table.file:
        remedy = "Write final values here, or derive the new column under another name."
        raise UserError(place, "only a file can hold raw values", remedy)
    if _least_rows(table) * (1 if table.filters else table.repeat) > limits.NEWDATA_ROWS:
        problem = f"this table passes the limit of {limits.NEWDATA_ROWS:,} rows"
        raise UserError(place, problem, "Use fewer points, values or repeats.")
    return table


_TABLE = record(
    _table,
    {
        "rows": Key(_ROWS, "The cases, by columns or as a list of rows."),
        "grid": Key(
            then(by_name(_AXIS), _some_columns),
            "Every combination of these columns: each a list, a range, or `all` of its labels.",
        ),
        "file": Key(SOURCE, "A data file of cases."),
        "from": Key(
            located("the name of a table"), "`data`, or another table, to start from.", field="origin"
        ),
        "filter": _FILTER,
        "cross": Key(by_name(_AXIS), "Each row once for every combination of these columns' values."),
        "set": Key(by_name(VALUE), "Columns that get one value, or for numbers and dates an expression."),
        "repeat": Key(whole(1, limits.NEWDATA_ROWS), "How many copies of the rows."),
        "simulate": Key(
            either(by_name(located("the name of a table")), several(COLUMN)),
            "Outcomes to draw before they predict others; or for each, the table to draw it in.",
        ),
        "groups": Key(either(by_name(_MEANING), _MEANING), "What a left-out or unknown group stands for."),
        "holds": Key(
            choice("raw", "final"), "Whether columns that recode or derive changes are given before or after."
        ),
    },
    short="rows",
    short_mappings=True,
    one_of=("rows", "grid", "file", "from"),
    advice="Beside keys such as filter, set or groups, and if named like them, columns go under `rows`.",
)


def _keyed_by_text(tables: dict[Located, NewdataSpec], _: Node) -> dict[str, NewdataSpec]:
    for name in tables:
        if name.text == "data":
            remedy = "Give this table another name."
            raise UserError(name.place, '"data" already names the fitted rows', remedy)
    return {name.text: table for name, table in tables.items()}


NEWDATA = then(by_name(_TABLE), _keyed_by_text)
