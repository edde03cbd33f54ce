"""`mo(x)`: an effect that only rises or only falls along ordered levels, by steps of any size."""

from dataclasses import dataclass

import numpy as np

from bayescli import limits
from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats, Indices, number_text
from bayescli.terms.categorical import levels_of
from bayescli.terms.encoding import Encoding, present


@dataclass(frozen=True, eq=False)
class Monotonic(Encoding):
    """Its column is the effect with equal steps; the fitted steps take that column's place."""

    x: Node
    levels: tuple[str, ...]

    def positions(self, scope: ColumnScope) -> Indices:
        return known_labels(present(self.x, scope), self.levels, self.x).codes

    def matrix(self, scope: ColumnScope) -> Floats:
        return self.positions(scope)[:, None].astype(float)


def learn_monotonic(call: Call, scope: ColumnScope) -> Monotonic:
    x = bind(call, "x")["x"]
    value = present(x, scope)
    levels = levels_of(value, x)
    if value.kind == "label" and value.order == "sorted":
        remedy = f"State it, lowest first: dataset: {{levels: {{{x.text}: [...]}}}}."
        raise UserError(x.place, f"mo() needs the order of the labels of {x.text}", remedy)
    span = len(levels) if value.kind == "label" else np.ptp(value.numbers)
    if span > limits.CATEGORIES or (value.numbers % 1).any():
        problem = f"mo() needs up to {limits.CATEGORIES} ordered labels or whole numbers in a row"
        raise UserError(
            x.place, problem, "Use factor() to make each value a level, or s() for a smooth curve."
        )
    if value.kind == "number":
        levels = tuple(map(number_text, np.arange(value.numbers.min(), value.numbers.max() + 1)))
    return Monotonic(call, x, levels)


def heights(shares: Floats) -> Floats:
    """The height of each level (levels by draws), in average steps, from each step's share of the rise."""
    return len(shares) * np.cumsum(np.vstack([np.zeros_like(shares[:1]), shares]), axis=0)
