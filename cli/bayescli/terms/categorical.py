"""Labels as indicator columns or contrasts."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.degrees import Degrees
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices, Value
from bayescli.spec.tables import Contrast
from bayescli.terms.encoding import Encoding, present
from bayescli.terms.polynomial import orthogonal_recurrence, orthogonal_values


@dataclass(frozen=True, eq=False)
class Categorical(Encoding):
    levels: tuple[str, ...]
    coding: Contrast | Literal["indicators"]

    def names(self) -> list[str]:
        count = len(self.levels)
        if self.coding in ("indicators", "treatment"):
            return self._indexed(self.levels[self.coding == "treatment" :])
        if self.coding == "poly":
            return self._indexed(["L", "Q", "C", *(f"^{power}" for power in range(4, count))][: count - 1])
        return self._indexed(range(1, count))

    def degrees(self) -> list[Degrees]:
        return [Counter([self.node.text])] * len(self.names())

    def positions(self, scope: ColumnScope) -> Indices:
        return known_labels(present(self.node, scope), self.levels, self.node).codes

    def matrix(self, scope: ColumnScope) -> Floats:
        return self._contrasts()[self.positions(scope)]

    def _contrasts(self) -> Floats:
        count = len(self.levels)
        identity = np.eye(count)
        match self.coding:
            case "indicators":
                return identity
            case "treatment":
                return identity[:, 1:]
            case "sum":
                return identity[:, :-1] - identity[:, -1:]
            case "helmert":
                return (np.diag(np.arange(count)) - np.triu(np.ones((count, count)), 1))[:, 1:]
            case "poly":
                scores = np.arange(count, dtype=float)
                return orthogonal_values(scores, orthogonal_recurrence(scores, count - 1))


def levels_of(value: Value, node: Node) -> tuple[str, ...]:
    levels = ("FALSE", "TRUE") if value.kind == "logical" else value.as_labels().without_empty_levels().levels
    if len(levels) < 2:
        problem = f'{node.text} has only the label "{levels[0]}" in the rows used'
        raise UserError(node.place, problem, "Take it out of the formula, or widen the filter.")
    return levels
