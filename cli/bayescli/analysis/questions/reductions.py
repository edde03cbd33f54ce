"""Statistics over rows within each draw, for all rows or for each label, with or without weights."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from bayescli.analysis.heavy_tails import USUAL_LIMIT
from bayescli.analysis.questions import quantity
from bayescli.analysis.questions.quantity import Quantity, Reader, RowLayout, blocks, remembered
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.nodes import Call, Member, Node
from bayescli.language.statistics import bind_statistic, statistic
from bayescli.language.values import Floats, Indices, Value

_FEW_STRATA = 50


@immutable(eq=False)
class _Plan:
    """The distinct `rows` of some strata, in order, and the weight or count that each stands for."""

    rows: Indices
    totals: Floats
    starts: Indices
    is_weighted: bool


def reduce_rows(call: Call, read: Reader, draws: int) -> Quantity:
    bound, probability = bind_statistic(call)
    x = read(bound["x"])
    if (like := x.at(slice(0, 1), np.arange(1))).kind == "label":
        remedy = f'Compare it with a label, as in {bound["x"].text} == "{like.levels[0]}".'
        raise UserError(bound["x"].place, f"{call.function}() needs numbers, not labels", remedy)
    read = read.within(x.layout)
    layout, members = read_strata(bound.get("by"), read, x.rows)
    weights = read_weights(bound["weights"], read, x.rows, members) if "weights" in bound else None
    if call.function == "sd" and min(map(len, members)) < 2:
        remedy = "A statistic runs over rows. The sd over the draws is in every answer's summary."
        raise UserError(
            call.place, "sd() needs at least two rows" + " for each label" * ("by" in bound), remedy
        )
    return over_strata(call.function, x, layout, members, weights, draws, probability)


def over_strata(
    name: str,
    x: Quantity,
    layout: RowLayout,
    members: list[Indices],
    weights: Floats | None,
    draws: int,
    probability: float = 0.5,
) -> Quantity:
    """The statistic of that name, over each set of `members`."""
    keeps_scale = name not in ("sum", "sd")

    @lru_cache(maxsize=1)
    def plan_for(strata: tuple[int, ...]) -> _Plan:
        return _plan(x, [members[stratum] for stratum in strata], weights)

    def compute(some: slice, strata: Indices) -> Value:
        plan = plan_for(tuple(strata.tolist()))
        result = np.empty((some.stop - some.start, x.depth, len(strata)))
        for block in blocks(len(result), len(plan.rows) * x.depth):
            value = x.at(slice(some.start + block.start, some.start + block.stop), plan.rows)
            result[block] = _by_stratum(name, value.numbers, plan, probability)
        return Value(result, "date" if keeps_scale and value.kind == "date" else "number")

    def tail_limits() -> Floats:
        limits = np.array([x.row_tail_limits[rows].min() for rows in members])
        # A quantile ignores the few far rows that would carry a mean away.
        return np.maximum(limits, USUAL_LIMIT) if name in ("median", "quantile") else limits

    on_scale = x.on_outcome_scale and keeps_scale
    reduced = Quantity(compute, layout, x.categories, None, x.is_fixed, on_scale, tail_limits=tail_limits)
    return remembered(replace(reduced, outcome=x.outcome, estimate=x.estimate), draws, quantity.BLOCK_VALUES)


def _plan(x: Quantity, members: list[Indices], weights: Floats | None) -> _Plan:
    if weights is not None:
        members = [rows[weights[rows] > 0] for rows in members]
    rows, stratum = np.concatenate(members), np.repeat(np.arange(len(members)), [len(m) for m in members])
    first, kind = x.distinct(rows, stratum)
    totals = np.bincount(kind, None if weights is None else weights[rows]).astype(float)
    starts = np.searchsorted(stratum[first], np.arange(len(members)))
    return _Plan(rows[first], totals, starts, weights is not None)


@np.errstate(all="ignore")
def _by_stratum(name: str, x: Floats, plan: _Plan, probability: float) -> Floats:
    if name in ("sum", "mean") and len(plan.starts) > _FEW_STRATA:
        sums = np.add.reduceat(x * plan.totals, plan.starts, axis=-1)
        return sums / np.add.reduceat(plan.totals, plan.starts) if name == "mean" else sums
    within = statistic if plan.is_weighted else _counted
    strata = zip(np.split(x, plan.starts[1:], axis=-1), np.split(plan.totals, plan.starts[1:]), strict=True)
    return np.stack([within(name, values, totals, probability) for values, totals in strata], axis=-1)


def _counted(name: str, x: Floats, counts: Floats, probability: float) -> Floats:
    """The plain statistic of rows that are each there `counts` times."""
    total = counts.sum()
    if total == len(counts):
        return statistic(name, x, None, probability)
    if name not in ("median", "quantile"):
        return statistic(name, x, counts) * (np.sqrt(total / (total - 1)) if name == "sd" else 1)
    below, share = divmod(probability * (total - 1), 1)
    ranks = np.minimum([below + 0.5, below + 1.5], total - 0.5)
    low, high = np.quantile(x, ranks / total, axis=-1, weights=counts, method="inverted_cdf")
    return low + share * (high - low)


def read_strata(by: Node | None, read: Reader, rows: int) -> tuple[RowLayout, list[Indices]]:
    """One stratum for each label that occurs, or each combination of them in `c(t$a, t$b)`, and its rows."""
    if by is None:
        return RowLayout(), [np.arange(rows)]
    nodes = by.positional if isinstance(by, Call) and by.function == "c" and by.positional else (by,)
    names = [node.column.name if isinstance(node, Member) else node.text for node in nodes]
    columns = {name: _column(n, read, rows).in_listing_order() for name, n in zip(names, nodes, strict=True)}
    order = np.lexsort([column.numbers for column in reversed(columns.values())])
    ordered = np.array([column.numbers[order] for column in columns.values()])
    starts = np.flatnonzero([True, *(ordered[:, 1:] != ordered[:, :-1]).any(axis=0).tolist()])
    labels = {name: column.take(order[starts]) for name, column in columns.items()}
    over_grid = any(read(node).layout.over_grid for node in nodes)
    return RowLayout(ordered[:, starts].T, labels, tuple(labels), over_grid), np.split(order, starts[1:])


def read_weights(node: Node, read: Reader, rows: int, members: list[Indices]) -> Floats:
    weights = _column(node, read, rows)
    if weights.kind == "label" or ((weights.numbers < 0) | np.isinf(weights.numbers)).any():
        raise UserError(node.place, f"{node.text} will not do as weights", "Use finite numbers of 0 or more.")
    if not all(weights.numbers[stratum].any() for stratum in members):
        problem = "the weights are all zero" + " for some label" * (len(members) > 1)
        raise UserError(node.place, problem, "Filter those rows out of the table.")
    return weights.numbers


def _column(node: Node, read: Reader, rows: int) -> Value:
    quantity = read(node)
    if not quantity.is_fixed:
        raise UserError(node.place, f"{node.text} varies from draw to draw", "Use a column, as in t$column.")
    if quantity.rows not in (1, rows):
        problem = f"{node.text} has {quantity.rows:,} rows, but the value has {rows:,}"
        raise UserError(node.place, problem, "Take both from the same table.")
    column = quantity.column()
    if column.missing.any():
        raise UserError(node.place, f"{node.text} is undefined in some rows", "Filter them out of the table.")
    return column.take(np.arange(rows) % quantity.rows)
