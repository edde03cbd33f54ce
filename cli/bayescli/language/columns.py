"""Expressions over a table's columns. What they learn from the rows is frozen on first use and replayed."""

from collections.abc import Callable
from dataclasses import field, replace
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from bayescli.errors import Place, UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.elementwise import FUNCTIONS
from bayescli.language.evaluator import (
    Scope,
    as_kind_of,
    choices,
    constant,
    constants,
    evaluate,
    evaluate_numbers,
    numbers_of,
    whole_constant,
)
from bayescli.language.nodes import LAG, Call, Constant, Name, Node, Sum
from bayescli.language.statistics import (
    STATISTICS,
    bind_quantile,
    bind_statistic,
    checked_probability,
    statistic,
)
from bayescli.language.values import Floats, Indices, Kind, Value, numbers

Learned = TypeVar("Learned")
Frozen = dict[str, Any]
_DATE = Value(np.empty(0), "date")
# A date less a number as large as this is a count of days from an origin, as in day - 18262.
_LEAST_ORIGIN = 10_000


class Columns(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def source_rows(self) -> Indices: ...
    def row_names(self, chosen: Any) -> list[Any]: ...
    def name_rows(self, chosen: Any) -> str: ...
    def __len__(self) -> int: ...
    def __contains__(self, name: str) -> bool: ...
    def column(self, name: str, place: Place) -> Value: ...


@immutable
class ColumnScope:
    """Pass the same `frozen` with other rows to replay the statistics, levels and cuts learned here."""

    table: Columns
    frozen: Frozen = field(default_factory=dict)

    def column(self, node: Node) -> Value:
        """The expression's value, with an entry for every row."""
        value = evaluate(node, self)
        return replace(value, numbers=np.broadcast_to(value.numbers, len(self.table)))

    def numbers(self, node: Node) -> Floats:
        return np.broadcast_to(evaluate_numbers(node, self), len(self.table))

    @staticmethod
    def function_names() -> list[str]:
        return [LAG, *STATISTICS, "center", "scale", "factor", "cut"]

    def resolve(self, node: Node) -> Value | None:
        match node:
            case Name() if node.name != "pi" or "pi" in self.table:
                return self._named(node)
            case Call() if node.function in STATISTICS:
                bound, probability = bind_statistic(node)
                values = np.asarray(self._statistic(node, node.function, bound, probability), dtype=float)
                return Value(values, self._kind_of_statistic(node, bound["x"]))
            case Call() if node.function == LAG:
                return self._lag(node)
            case Call(function="center" | "scale"):
                return self._standardise(node)
            case Call(function="factor" | "as.factor"):
                return self._factor(node)
            case Call(function="cut"):
                return self._cut(node)
        return with_dates(node, self)

    def _learn(self, key: str, learn: Callable[[], Learned]) -> Learned:
        if key not in self.frozen:
            self.frozen[key] = learn()
        return self.frozen[key]

    def _named(self, node: Name) -> Value:
        """Labels keep the levels first seen, so that comparisons mean the same on fewer rows."""
        value = self.table.column(node.name, node.place)
        if value.kind != "label":
            return value
        levels, order = self._learn(f"levels of {node.name}", lambda: (value.levels, value.order))
        if levels == value.levels:
            return value
        return replace(value.relevelled(list(dict.fromkeys(levels + value.levels))), order=order)

    def _lag(self, call: Call) -> Value:
        if call.text not in self.table:
            problem = f"{call.text} has not been worked out for {self.table.name}"
            raise UserError(call.place, problem, "Give it a name under dataset.derive, and use that here.")
        return self._named(Name(call.place, call.text))

    def _kind_of_statistic(self, call: Call, x: Node) -> Kind:
        """Frozen with the statistic, as the rows that it is replayed on need not have `x`."""
        return (
            "date" if call.function not in ("sd", "sum") and f"dates in {x.text}" in self.frozen else "number"
        )

    def _statistic(self, call: Call, name: str, bound: dict[str, Node], probability: float = 0.5) -> Floats:
        def learn(members: list[Any]) -> Floats:
            x = numbers_of(value := self.column(bound["x"]), bound["x"])
            if value.kind == "date":
                self.frozen[f"dates in {bound['x'].text}"] = True
            weights = self.numbers(bound["weights"]) if "weights" in bound else None
            if weights is not None and ((weights < 0) | np.isinf(weights)).any():
                problem = "some weights are negative or infinite"
                raise UserError(bound["weights"].place, problem, "Use weights of 0 or more.")
            present = [rows[~np.isnan(x[rows])] for rows in members]
            return np.array(
                [statistic(name, x[r], None if weights is None else weights[r], probability) for r in present]
            )

        if (key := _statistic_key(call, name, probability)) in self.table:  # worked out anew for these rows
            return self.table.column(key, call.place).numbers
        if "by" not in bound:
            return np.asarray(self._learn(key, lambda: learn([np.arange(len(self.table))])[0]))
        by = self.column(bound["by"]).as_labels()
        levels, values = self._learn(key, lambda: (by.levels, learn(rows_by_level(by))))
        return np.append(values, np.nan)[known_labels(by, levels, bound["by"]).codes]

    def _standardise(self, call: Call) -> Value:
        bound = bind(call, "x", "by")
        centred = self.numbers(bound["x"]) - self._statistic(call, "mean", bound)
        return numbers(centred / self._statistic(call, "sd", bound) if call.function == "scale" else centred)

    def _factor(self, call: Call) -> Value:
        bound = bind(call, "x", "levels")
        value = self.column(bound["x"]).as_labels()
        if "levels" not in bound:
            levels = self._learn(call.text, lambda: value.levels)
            return value.relevelled(list(dict.fromkeys(levels + value.levels)))
        stated = dict.fromkeys(str(choice.texts()[0]) for choice in choices(bound["levels"]))
        return replace(known_labels(value, tuple(stated), bound["x"]), order="declared")

    def _cut(self, call: Call) -> Value:
        bound = bind(call, "x breaks", "labels right include.lowest")
        x = self.numbers(bound["x"])
        breaks = self._learn(call.text, lambda: self._breaks(bound["breaks"], x))
        right = "right" not in bound or bool(constant(bound["right"]))
        closed_end = "include.lowest" in bound and bool(constant(bound["include.lowest"]))
        names = _interval_names(breaks, right, closed_end)
        if "labels" in bound:
            stated = [str(choice.texts()[0]) for choice in choices(bound["labels"])]
            if len(stated) != len(names) or len(set(stated)) != len(names):
                remedy = f"Give {len(names)} different labels."
                raise UserError(bound["labels"].place, "the labels do not match the intervals", remedy)
            names = stated
        codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
        if closed_end:
            codes = np.where((x == breaks[0]) | (x == breaks[-1]), np.clip(codes, 0, len(names) - 1), codes)
        return Value(
            np.where((codes >= 0) & (codes < len(names)), codes, np.nan), "label", tuple(names), "file"
        )

    def _breaks(self, node: Node, x: Floats) -> Floats:
        """Stated numbers, statistics of the data, several quantiles at once, or a count of intervals."""
        if isinstance(node, Call) and node.function == "quantile":
            bound = bind_quantile(node)
            shares = [checked_probability(share, bound["p"]) for share in constants(bound["p"])]
            breaks = np.array([self._statistic(node, "quantile", bound, share) for share in shares])
            if breaks.ndim > 1 or np.unique(breaks[~np.isnan(breaks)]).size < max(len(shares), 2):
                raise UserError(node.place, "these quantiles are not distinct breaks", "Give other ones.")
            return np.sort(breaks)
        breaks = np.unique(constants(node, self))
        return breaks if breaks.size > 1 else _even_breaks(node, x)


def _statistic_key(call: Call, name: str, probability: float) -> str:
    return f"{name} at {probability} in {call.text}"


@immutable
class GroupStatistic:
    """It is frozen under its `key`, unless a table has a column of that name."""

    call: Call
    name: str
    bound: dict[str, Node]
    probability: float = 0.5

    @property
    def key(self) -> str:
        return _statistic_key(self.call, self.name, self.probability)


def group_statistics(node: Node) -> list[GroupStatistic]:
    """Those that have a `by`, each after any that stands inside it."""
    found = []
    for call in (x for x in reversed(list(node.walk())) if isinstance(x, Call) and "by" in dict(x.named)):
        if call.function in STATISTICS:
            found.append(GroupStatistic(call, call.function, *bind_statistic(call)))
        elif call.function in ("center", "scale"):
            names = ("mean", "sd") if call.function == "scale" else ("mean",)
            found += [GroupStatistic(call, name, bind(call, "x", "by")) for name in names]
    return found


def with_dates(node: Node, scope: Scope) -> Value | None:
    """The arithmetic that can give a date; None for anything else."""
    match node:
        case Sum():
            return _sum(node, scope)
        case Call(function="pmin" | "pmax" | "floor" | "ceiling"):
            return _date_or_number(node, scope)
    return None


def _sum(node: Sum, scope: Scope) -> Value:
    """A date less a date is a number of days, and a date plus a number is a date."""
    values = [evaluate(part, scope) for _, part in node.parts]
    has_dates, total, dates = any(value.kind == "date" for value in values), np.zeros(()), 0
    for (sign, part), value in zip(node.parts, values, strict=True):
        is_written_date = has_dates and isinstance(part, Constant) and value.kind == "label"
        read = as_kind_of(value, _DATE, part.place) if is_written_date else value
        total = (np.add if sign == "+" else np.subtract)(total, numbers_of(read, part))
        is_origin = isinstance(part, Constant) and read.kind == "number" and read.numbers >= _LEAST_ORIGIN
        dates += bool(read.kind == "date" or (is_origin and sign == "-")) * (1 if sign == "+" else -1)
    return Value(np.asarray(total), "date" if dates == 1 else "number")


def _date_or_number(call: Call, scope: Scope) -> Value:
    """The earlier of two dates is a date, and so is the start of a time's day."""
    function = FUNCTIONS[call.function]
    values = {node: evaluate(node, scope) for node in bind(call, function.parameters).values()}
    result = np.asarray(function.compute(*(numbers_of(value, node) for node, value in values.items())))
    return Value(result, "date" if all(value.kind == "date" for value in values.values()) else "number")


def known_labels(value: Value, levels: tuple[str, ...], node: Node) -> Value:
    """The value coded by the levels that were learned. Any other label is an error."""
    coded = value.relevelled(levels)
    if (unknown := coded.missing & ~value.missing).any():
        label = str(value.take(unknown).texts()[0])
        problem = f'{node.text} has the label "{label}", which is not among its levels'
        raise UserError(node.place, problem, nearest(label, levels)).in_rows(unknown)
    return coded


def rows_by_level(labelled: Value) -> list[Any]:
    order = np.argsort(labelled.codes, kind="stable")
    return np.split(order, np.searchsorted(labelled.codes[order], np.arange(len(labelled.levels))))[1:]


def _even_breaks(node: Node, x: Floats) -> Floats:
    finite = x[np.isfinite(x)]
    if not finite.size or finite.min() == finite.max():
        raise UserError(node.place, "there is no range to cut", "Give the breaks, as in c(0, 18, 65).")
    breaks = np.linspace(finite.min(), finite.max(), whole_constant(node, 2, 1000) + 1)
    breaks[[0, -1]] += np.ptp(finite) * np.array([-0.001, 0.001])
    return breaks


def _interval_names(breaks: Floats, right: bool, closed_end: bool) -> list[str]:
    for digits in range(3, 18):
        ends = [f"{end:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed_end and right:
        names[0] = "[" + names[0][1:]
    elif closed_end:
        names[-1] = names[-1][:-1] + "]"
    return names
