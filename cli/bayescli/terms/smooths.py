"""Calls of `s()` and `t2()`, read into smooths."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.factored_matrix import refuse_large_design
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constant, constants, whole_constant
from bayescli.language.formula import Product
from bayescli.language.nodes import Call, Constant, Node
from bayescli.language.values import Floats
from bayescli.terms.by import By, curves_by
from bayescli.terms.encoding import Encoding, finite_numbers, varying_numbers
from bayescli.terms.smooth_bases import MOST_KNOTS, Basis, Cycle, Tensor, ThinPlate, distinct_points

_USUAL_SIZE = {1: 10, 2: 30}  # by the number of inputs
_USUAL_MARGIN, _LARGEST_MARGIN, _LARGEST_TENSOR = 5, 30, 1000
# Past this ratio of the inputs' spreads, a surface with one smoothness ignores the narrower.
_MOST_UNEQUAL = 20


@immutable(eq=False)
class Smooth(Encoding):
    """As an encoding it gives the straight parts; `penalised` gives the rest.

    Each of `lines` is a product of some of the inputs, by their places.
    """

    name: str
    inputs: tuple[Node, ...]
    centres: Floats
    spreads: Floats
    basis: Basis
    lines: tuple[tuple[int, ...], ...] = ()
    by: By | None = None
    with_constant: bool = False

    @property
    def size(self) -> int:
        return self.basis.columns(np.zeros((1, len(self.inputs)))).shape[1]

    def names(self) -> list[str]:
        is_plane = len(self.inputs) > 1 and isinstance(self.basis, ThinPlate)
        which = [f" {self.texts(line)[0]}" * is_plane for line in self.lines]
        return [f"{self.name}[constant]"] * self.with_constant + [f"{self.name}[linear{x}]" for x in which]

    def texts(self, line: Sequence[int]) -> list[str]:
        return [self.inputs[place].text for place in line]

    def matrix(self, scope: ColumnScope) -> Floats:
        x, lines = self.standardised(scope), [*[()] * self.with_constant, *self.lines]
        return self._multiplied(np.column_stack([x[:, list(line)].prod(axis=1) for line in lines]), scope)

    def penalised(self, scope: ColumnScope) -> Floats:
        return self._multiplied(self.basis.columns(self.standardised(scope)), scope)

    def standardised(self, scope: ColumnScope) -> Floats:
        return (
            np.column_stack([finite_numbers(x, scope) for x in self.inputs]) - self.centres
        ) / self.spreads

    def _multiplied(self, columns: Floats, scope: ColumnScope) -> Floats:
        return columns if self.by is None else columns * self.by.multiplier(scope)[:, None]


def learn_smooths(calls: Sequence[Call], scope: ColumnScope, products: Sequence[Product]) -> list[Smooth]:
    """A predictor's smooths, beside its `products`. A straight part that is there already is left out."""
    sloped = {_product(*(node.text for node in product)) for product in products}
    smooths = [smooth for call in calls for smooth in _of_call(call, scope, sloped)]
    for number, smooth in sorted(enumerate(smooths), key=lambda pair: pair[1].by is not None):
        by, lines = smooth.by, []
        # The lines of all labels add up to one line, so the first label's stands for that.
        is_overall = by is None or (by.levels and by.level == 0)
        for line in smooth.lines:
            texts = smooth.texts(line)
            if not (
                (by and _product(*texts, by.node.text) in sloped)
                or (is_overall and _product(*texts) in sloped)
            ):
                lines.append(line)
            if is_overall:
                sloped.add(_product(*texts))
        smooths[number] = replace(smooth, lines=tuple(lines))
    return smooths


def _product(*texts: str) -> tuple[str, ...]:
    return tuple(sorted(texts))


def _of_call(call: Call, scope: ColumnScope, terms: set[tuple[str, ...]]) -> list[Smooth]:
    """Once, or once for each level of `by`."""
    inputs, is_tensor = call.positional, call.function == "t2"
    options = bind(replace(call, positional=()), "", "k by" if is_tensor else "x k by bs period")
    inputs = (*([options["x"]] if "x" in options else []), *inputs)
    if len(inputs) not in ((2, 3) if is_tensor else (1, 2)) or not all(x.names() for x in inputs):
        problem = f"{call.function}() takes {'two or three' if is_tensor else 'one or two'} variables"
        raise UserError(
            call.place, problem, f"Name the other arguments: {call.function}(x, z, k = 8, by = g)."
        )
    if len({x.text for x in inputs}) < len(inputs):
        raise UserError(call.place, "this smooth has the same variable twice", "Give each one once.")
    learn = _tensor if is_tensor else _cycle if _is_cyclic(options) else _thin_plate
    parts, found = learn(call, inputs, options, scope), []
    curves = curves_by(call, options.get("by"), scope)
    refuse_large_design(len(scope.table), len(curves) * sum(part.size for part in parts), call.place)
    for name, by in curves.items():
        for part in parts:
            if isinstance(basis := part.basis, ThinPlate):
                weights = by.multiplier(scope) if by else np.ones(len(scope.table))
                basis = basis.decorrelated(part.standardised(scope), weights)
            constant = bool(by and not by.levels and (by.node.text,) not in terms and part is parts[0])
            found.append(replace(part, name=name + part.name, basis=basis, by=by, with_constant=constant))
    return found


def _is_cyclic(options: Mapping[str, Node]) -> bool:
    if (node := options.get("bs")) is None:
        return "period" in options
    if not isinstance(node, Constant) or node.value not in ("tp", "cc"):
        remedy = 'Leave it out for a thin plate spline, or write bs = "cc" for a cycle.'
        raise UserError(node.place, f"there is no basis {node.text}", remedy)
    if node.value == "tp" and "period" in options:
        raise UserError(node.place, "only a cycle has a period", 'Write bs = "cc".')
    return node.value == "cc"


def _thin_plate(call: Call, inputs: Product, options: Mapping[str, Node], scope: ColumnScope) -> list[Smooth]:
    count = len(inputs)
    size = whole_constant(options["k"], count + 2, MOST_KNOTS[count] // 2) if "k" in options else None
    raw = np.column_stack([varying_numbers(x, scope, size or 3 if count == 1 else 2) for x in inputs])
    centres, spreads = np.array([(x.mean(), x.std()) for x in np.ascontiguousarray(raw.T)]).T
    if spreads.max() > _MOST_UNEQUAL * spreads.min():
        names = [x.text for x in inputs]
        problem = (
            f"{call.text} is equally smooth along both axes, but one of {listing(names, quote='')} spreads "
            f"{spreads.max() / spreads.min():,.0f} times as far as the other"
        )
        raise UserError(call.place, problem, f"For columns in different units, write t2({', '.join(names)}).")
    x = (raw - centres) / (spreads := np.full(count, spreads.max()))
    points = len(distinct_points(x)[0])
    if points < (size or count + 2) or np.linalg.matrix_rank(x.T @ x, rtol=1e-12) < count:
        problem = f"the {points:,} distinct points of {call.text} are too few for it, or lie on one line"
        raise UserError(call.place, problem, "Ask for a smaller k, or smooth one variable.")
    basis = ThinPlate.learn(x, size or min(_USUAL_SIZE[count], points))
    return [Smooth(call, "", inputs, centres, spreads, basis, tuple((n,) for n in range(count)))]


def _cycle(call: Call, inputs: Product, options: Mapping[str, Node], scope: ColumnScope) -> list[Smooth]:
    if len(inputs) > 1:
        raise UserError(call.place, "a cycle has one variable", "Give the other a smooth of its own.")
    if "period" not in options:
        # The data's own range would make December the same as January.
        remedy = "Add its length: period = 12 for months, 24 for hours, or 365.25 for dates."
        raise UserError(call.place, "a cycle needs a period", remedy)
    if not 0 < (period := constant(options["period"])) < np.inf:
        raise UserError(options["period"].place, "this is no period", "Give a number above 0.")
    x = varying_numbers(inputs[0], scope, 3)[:, None] / period
    size = whole_constant(options["k"], 3, MOST_KNOTS[1] // 2) if "k" in options else None
    if (phases := len(np.unique((x % 1).round(9) % 1))) < (size or 3):
        problem = f"{inputs[0].text} falls on {phases} points of its cycle, and this curve needs {size or 3}"
        raise UserError(call.place, problem, "Check the period, ask for a smaller k, or use factor().")
    basis = Cycle.learn(x, max(2, (size or min(_USUAL_SIZE[1], phases)) // 2))
    return [Smooth(call, "", inputs, np.zeros(1), np.array([period]), basis)]


def _tensor(call: Call, inputs: Product, options: Mapping[str, Node], scope: ColumnScope) -> list[Smooth]:
    """A part for each set of inputs along which the surface bends."""
    count, node = len(inputs), options.get("k")
    sizes = constants(node) if node else np.full(1, _USUAL_MARGIN)
    allowed = len(sizes) in (1, count) and np.isin(sizes, range(3, _LARGEST_MARGIN + 1)).all()
    if not allowed or (sizes := np.broadcast_to(sizes, count).astype(int)).prod() > _LARGEST_TENSOR:
        remedy = (
            f"Give one whole number from 3 to {_LARGEST_MARGIN}, or one for each variable. "
            f"Their product may be {_LARGEST_TENSOR:,}."
        )
        raise UserError((node or call).place, "this is no size for t2()", remedy)
    raw = [varying_numbers(x, scope, size if node else 3) for x, size in zip(inputs, sizes, strict=True)]
    centres, spreads = np.array([(x.mean(), x.std()) for x in raw]).T
    margins = [
        ThinPlate.learn(x[:, None], min(size, len(np.unique(x)))).decorrelated(x[:, None], np.ones(len(x)))
        for x, size in zip((np.column_stack(raw) - centres).T / spreads[:, None], sizes, strict=True)
    ]
    subsets = [subset for n in range(count) for subset in combinations(range(count), n + 1)]
    return [
        Smooth(
            call, f"[{':'.join(inputs[n].text for n in subset)}]", inputs, centres, spreads,
            Tensor(tuple(margin if n in subset else None for n, margin in enumerate(margins))), (subset,),
        )
        for subset in subsets
    ]  # fmt: skip
