"""Labels as indicator columns or contrasts."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy

from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.degrees import Degrees
from bayescli.language.values import Floats
from bayescli.spec.tables import Contrast
from bayescli.terms.catalog.polynomial import orthogonal_recurrence, orthogonal_values
from bayescli.terms.encoding import Encoding


@immutable(eq=False)
class Categorical(Encoding):
    labelled = True

    coding: Contrast | Literal["indicators"]

    @property
    def reads_alone(self) -> bool:
        return self.coding in ("indicators", "treatment")

    def with_every_level(self) -> "Categorical":
        return replace(self, coding="indicators")

    def names(self) -> list[str]:
        count = len(self.levels)
        if self.coding in ("indicators", "treatment"):
            return self._indexed(self.levels[self.coding == "treatment" :])
        if self.coding == "poly":
            return self._indexed(["L", "Q", "C", *(f"^{power}" for power in range(4, count))][: count - 1])
        return self._indexed(range(1, count))

    def degrees(self) -> list[Degrees]:
        return [Counter([self.node.text])] * len(self.names())

    def matrix(self, scope: ColumnScope) -> Floats:
        return self._contrasts()[self.positions(scope)]

    def lookup(self, fewest: int) -> Any:
        if len(self.levels) < fewest or self.coding in ("helmert", "poly"):
            return None
        return self._sparse_contrasts

    @cached_property
    def _sparse_contrasts(self) -> Any:
        return scipy.sparse.csr_array(self._contrasts())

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
