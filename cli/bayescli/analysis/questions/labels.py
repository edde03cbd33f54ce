"""What the rows of a value are called once it is combined with others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.quantity import Quantity, RowLayout
from bayescli.analysis.results import PART
from bayescli.errors import UserError
from bayescli.language.nodes import Binary, Node, Parenthesised, Sum
from bayescli.language.values import Value
from bayescli.model.rows import equal_rows


def in_order(texts: Sequence[str | None]) -> Value:
    """Labels whose levels are in the order of their first rows."""
    places = {text: place for place, text in enumerate(dict.fromkeys(x for x in texts if x is not None))}
    codes = [np.nan if text is None else places[text] for text in texts]
    return Value(np.array(codes, dtype=float), "label", tuple(places), "file")


def of_sides(sides: Sequence[Value], sign: str) -> Value:
    """Such as "B - A". A side that is itself such a name goes in brackets."""

    def bracketed(text: str | None) -> str:
        is_compound = text and any(f" {each} " in text for each in ("-", "/", sign))
        return f"({text})" if is_compound else text or "NA"

    first, kind = equal_rows([side.numbers for side in sides], len(sides[0].numbers))
    rows = zip(*(side.take(first).texts() for side in sides), strict=True)
    return in_order([f" {sign} ".join(map(bracketed, row)) for row in rows]).take(kind)


def count_distinct(columns: Sequence[Value], rows: int) -> int:
    return len(equal_rows([column.numbers for column in columns], rows)[0])


def shared_layout(node: Node, operands: Mapping[Node, Quantity]) -> RowLayout:
    """The columns on which the operands agree still describe the rows. Others may name both sides."""
    rows = max((operand.rows for operand in operands.values()), default=1)
    for part, operand in operands.items():
        if operand.rows not in (1, rows):
            longest = next(other for other in operands if operands[other].rows == rows)
            problem = f"{longest.text} has {rows:,} rows, but {part.text} has {operand.rows:,}"
            raise UserError(node.place, problem, "Combine values with equally many rows, or with one row.")
    whole = {part: q.layout for part, q in operands.items() if q.rows == rows}
    layouts = [each for each in whole.values() if each.columns] or list(whole.values()) or [RowLayout()]
    columns = {name: value for layout in layouts for name, value in layout.columns.items()}
    shared = {
        name: value
        for name, value in columns.items()
        if all(_same(value, layout.columns.get(name, value)) for layout in layouts)
    }
    named = dict.fromkeys(name for layout in layouts for name in layout.labelled_by)
    are_told_apart = count_distinct([shared[name] for name in named if name in shared], rows) == rows
    for name in [name for name in named if name not in shared]:
        sides = {part: layout for part, layout in whole.items() if name in layout.columns}
        if _needs_both(name, list(sides.values()), are_told_apart):
            values = [layout.columns[name] for layout in sides.values()]
            distinct = [x for n, x in enumerate(values) if not any(_same(x, other) for other in values[:n])]
            shared[name] = of_sides(distinct, _sign_between(node, list(sides)))
    labelled_by = tuple(name for name in named if name in shared)
    return RowLayout(layouts[0].ids, shared, labelled_by, any(layout.over_grid for layout in layouts))


def _needs_both(name: str, sides: Sequence[RowLayout], are_told_apart: bool) -> bool:
    """Not what is set alike in every row, nor the many numbers of a column that was only moved."""
    first, *others = values = [side.columns[name] for side in sides]
    if len(sides[0]) == 1:
        return all(name in side.labelled_by for side in sides)
    if all(_same(first, other, in_any_order=True) for other in others):
        return True
    is_short = first.is_categorical or all(side.over_grid for side in sides)
    return is_short and not are_told_apart and count_distinct(values, len(sides[0])) > 1


def _same(first: Value, second: Value, in_any_order: bool = False) -> bool:
    if first is second or first.kind != second.kind:
        return first is second
    coded = second.relevelled(first.levels) if first.levels != second.levels else second
    arranged = np.sort if in_any_order else np.asarray
    return np.array_equal(arranged(first.numbers), arranged(coded.numbers), equal_nan=True)


def _sign_between(node: Node, sides: Sequence[Node]) -> str:
    """The operator, if it has just these two on its sides."""

    def bare(part: Node) -> Node:
        return bare(part.inner) if isinstance(part, Parenthesised) else part

    for part in node.walk():
        if len(sides) == 2 and [bare(child) for child in part.children] == list(sides):
            if isinstance(part, Binary):
                return part.operator
            if isinstance(part, Sum) and part.parts[0][0] == "+":
                return part.parts[1][0]
    return "vs"


def stacked_layout(layouts: Sequence[RowLayout], names: Sequence[str], are_named: bool) -> RowLayout:
    """The parts' names are a label too, if they were given or if nothing else tells the rows apart."""
    sizes = [len(layout) for layout in layouts]
    labelled_by = tuple(dict.fromkeys(name for layout in layouts for name in layout.labelled_by))
    common = (name for name in layouts[0].columns if all(name in layout.columns for layout in layouts))
    columns = {
        name: _end_to_end([layout.columns.get(name) for layout in layouts], sizes)
        for name in dict.fromkeys([*labelled_by, *common])
    }
    is_clear = all(set(layout.labelled_by) == set(labelled_by) for layout in layouts)
    if (
        are_named
        or not is_clear
        or count_distinct([columns[n] for n in labelled_by], sum(sizes)) < sum(sizes)
    ):
        part = PART
        while part in columns:
            part += "_"
        columns[part] = in_order(names).take(np.repeat(np.arange(len(sizes)), sizes))
        labelled_by = (part, *labelled_by)
    ids = np.concatenate([layout.ids.reshape(len(layout), -1).sum(axis=1) for layout in layouts])
    return RowLayout(ids, columns, labelled_by, all(layout.over_grid for layout in layouts))


def _end_to_end(values: Sequence[Value | None], sizes: Sequence[int]) -> Value:
    """Missing in the rows of a part that lacks the column."""
    first, *others = (value for value in values if value)
    parts = [
        x or replace(first, numbers=np.full(size, np.nan)) for x, size in zip(values, sizes, strict=True)
    ]
    if all((other.kind, other.levels) == (first.kind, first.levels) for other in others):
        return replace(first, numbers=np.concatenate([part.numbers for part in parts]))
    return in_order([text for part in parts for text in part.texts()])
