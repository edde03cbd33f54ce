"""A value's rows set against each other: contrasts, the best, and how far each falls short of it."""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np

from bayescli import limits
from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.context import flag, option, word
from bayescli.analysis.questions.labels import in_order, of_sides
from bayescli.analysis.questions.operators import combine
from bayescli.analysis.questions.quantity import (
    BLOCK_VALUES,
    Quantity,
    Reader,
    RowLayout,
    blocks,
    remembered,
    taken,
)
from bayescli.analysis.questions.reductions import over_strata, read_strata
from bayescli.dataset.grids import refuse_too_many
from bayescli.errors import UserError, nearest
from bayescli.language.arguments import bind
from bayescli.language.evaluator import numbers_of
from bayescli.language.nodes import Binary, Call, Member, Name, Node, Sum
from bayescli.language.values import Floats, Indices, Value, logical, numbers
from bayescli.model.rows import equal_rows

_AVERAGE_FIRST = "Average first, as in means({0}) or mean(x, by = {0})."


def contrast(call: Call, read: Reader, draws: int) -> Quantity:
    bound = bind(call, "x", "column against ratio")
    x = remembered(_of_numbers(bound["x"], read), draws, BLOCK_VALUES)
    against = option(bound.get("against"), ("first", "previous", "pairs", "mean"))
    name, is_ratio = _contrasted(bound, x.layout), flag(bound.get("ratio"))
    table = _rows_by_label(x.layout, name, bound["x"])
    if against == "mean":
        if (table < 0).any():
            problem = f"some labels of {name} are absent beside the other labels of {bound['x'].text}"
            raise UserError(bound["against"].place, problem, 'Use against = "pairs", or means().')
        rows, strata = table.ravel(), np.repeat(np.arange(len(table)), table.shape[1])
        means = over_strata("mean", x, RowLayout(np.arange(len(table))), list(table), None, draws)
        base, base_labels = taken(means, strata), in_order(["mean"]).take(0 * strata)
    else:
        rows, others = _pairs(table, against, call)
        if not len(rows):
            problem = f"no two rows of {bound['x'].text} differ in {name} alone"
            raise UserError(call.place, problem, _AVERAGE_FIRST.format(name))
        base, base_labels = taken(x, others), x.layout.columns[name].take(others)
    own, sign = x.layout.take(rows), "/" if is_ratio else "-"
    columns = {n: own.columns[n] for n, value in x.layout.columns.items() if _is_shared(value, table)}
    columns[name] = of_sides([own.columns[name], base_labels], sign)
    layout = replace(own, columns=columns, labelled_by=tuple(dict.fromkeys([*own.labelled_by, name])))
    left, right = Name(call.place, "left"), Name(call.place, "right")
    node = Binary(call.place, "/", left, right) if is_ratio else Sum(call.place, (("+", left), ("-", right)))
    sides: dict[Node, Quantity] = {left: taken(x, rows), right: base}
    combined = combine(node, {part: replace(q, layout=layout) for part, q in sides.items()}, (), draws)
    return replace(combined, null=float(is_ratio))


def _of_numbers(node: Node, read: Reader) -> Quantity:
    numbers_of((x := read(node)).at(slice(0, 1), np.arange(1)), node)
    return x


def _contrasted(bound: dict[str, Node], layout: RowLayout) -> str:
    x, node = bound["x"], bound.get("column")
    if node is None:
        varying = [name for name in layout.labelled_by if len(np.unique(layout.columns[name].numbers)) > 1]
        if len(varying) != 1:
            remedy = f"Name it, as in contrast({x.text}, {[*varying, 'arm'][0]})."
            raise UserError(x.place, "it is not clear which label to contrast", remedy)
        return varying[0]
    name = node.column.name if isinstance(node, Member) else word(node)
    if name not in layout.columns:
        remedy = nearest(name, layout.labelled_by or layout.columns) or f"Start from means({name})."
        raise UserError(node.place, f'the rows of {x.text} have no label "{name}"', remedy)
    return name


def _rows_by_label(layout: RowLayout, name: str, x: Node) -> Indices:
    """Shaped (sets of the other labels, labels of this column), both as they first come; -1 if absent."""
    count, others = len(layout), [layout.columns[n].numbers for n in layout.labelled_by if n != name]
    labels, label = equal_rows([layout.columns[name].numbers], count)
    # The copies that `cross` makes of one row have its id in common.
    for keys in (others, [*others, *layout.ids.reshape(count, -1).T]):
        strata, stratum = equal_rows(keys, count)
        if len(equal_rows([stratum, label], count)[0]) == count and len(strata) * len(labels) <= 100 * count:
            table = np.full((len(strata), len(labels)), -1)
            table[stratum, label] = np.arange(count)
            if len(labels) > 1:
                return table
    problem = f"the rows of {x.text} are not one for each of two or more labels of {name}"
    raise UserError(x.place, problem, _AVERAGE_FIRST.format(name))


def _pairs(table: Indices, against: str, call: Call) -> tuple[Indices, Indices]:
    """The rows, and those that they are set against."""
    labels = range(table.shape[1])
    if against == "pairs":
        refuse_too_many(table.size * (len(labels) - 1) // 2, call.place)
        pairs = list(combinations(labels, 2))
    else:
        pairs = list(pairwise(labels)) if against == "previous" else [(0, label) for label in labels[1:]]
    others, rows = (table[:, side].ravel() for side in np.array(pairs).T)
    present = (rows >= 0) & (others >= 0)
    return rows[present], others[present]


def _is_shared(column: Value, table: Indices) -> bool:
    """Whether the rows that are contrasted agree in it."""
    rows = np.where(table < 0, table.max(axis=1, keepdims=True), table)
    return np.array_equal(column.numbers[rows[:, 1:]], column.numbers[rows[:, :-1]], equal_nan=True)


def against_the_best(call: Call, read: Reader, draws: int) -> Quantity:
    """best() and loss()."""
    bound = bind(call, "x", "by lowest")
    x, sign = _of_numbers(bound["x"], read), -1 if flag(bound.get("lowest")) else 1
    members = read_strata(bound.get("by"), read.within(x.layout), x.rows)[1]
    if (most := max(map(len, members))) == 1:
        problem = f"{call.function}() needs at least two rows" + " with one label" * ("by" in bound)
        raise UserError(call.place, problem, "Give it a value such as means(arm) or c(x, y).")
    if most > limits.RIVALS:
        problem = f"this sets {most:,} rows against each other, above the limit of {limits.RIVALS:,}"
        raise UserError(call.place, problem, "Pick fewer rows, or add by =.")
    stratum, order = np.empty(x.rows, dtype=np.intp), np.concatenate(members)
    stratum[order] = np.repeat(np.arange(len(members)), [len(rows) for rows in members])

    @lru_cache(maxsize=1)
    def shortfalls(start: int, stop: int, strata: tuple[int, ...]) -> tuple[Indices, Floats]:
        """Rivals are computed together and equal ones once, so that rounding never decides who is best."""
        rows = np.concatenate([members[each] for each in strata])
        first, kind = x.distinct(rows, stratum[rows])
        starts = np.searchsorted(stratum[rows[first]], strata)
        found, own = np.empty((stop - start, x.depth, len(first))), np.diff([*starts, len(first)])
        for some in blocks(stop - start, len(first) * x.depth):
            values = sign * x.at(slice(start + some.start, start + some.stop), rows[first]).numbers
            with np.errstate(invalid="ignore"):
                found[some] = np.repeat(np.maximum.reduceat(values, starts, axis=-1), own, axis=-1) - values
        place = np.zeros(x.rows, dtype=np.intp)
        place[rows] = kind
        return place, found

    def compute(some: slice, rows: Indices) -> Value:
        place, found = shortfalls(some.start, some.stop, tuple(np.unique(stratum[rows]).tolist()))
        short = found[..., place[rows]]
        return numbers(short) if call.function == "loss" else logical(short == 0, np.isnan(short))

    def tail_limits() -> Floats | float:
        least = np.array([x.row_tail_limits[rows].min() for rows in members])
        return least[stratum] if call.function == "loss" else NO_LIMIT

    return Quantity(
        compute, x.layout, x.categories, None, x.is_fixed, tail_limits=tail_limits, outcome=x.outcome,
        estimate="mean",
    )  # fmt: skip
