"""Effects drawn from a normal distribution whose scale is fitted: those of groups, and a smooth's wiggles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from bayescli.errors import Place
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats, Indices
from bayescli.terms.grouping import Group, Grouping
from bayescli.terms.products import Term, matrix_of
from bayescli.terms.smooth import Smooth


@dataclass(frozen=True)
class EffectColumn:
    """One thing that varies. `predictor` is the key of the predictor it enters, `prefix` its name."""

    predictor: str
    prefix: str
    name: str

    def qualified(self, text: str) -> str:
        return f"{self.prefix}~{text}" if self.prefix else text


@dataclass(frozen=True, eq=False)
class Effects:
    """A table of effects, levels by columns, stored column after column. A smooth has one column."""

    number: int
    place: Place
    columns: tuple[EffectColumn, ...]
    levels: int
    grouping: Grouping | None = None
    correlated: bool = False

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def size(self) -> int:
        return self.levels * self.width

    def key(self, kind: str) -> str:
        """The block, and Stan variable, of its "r" (effects), "sd" or "cor"."""
        return f"{kind}_{self.number}"

    def sd_names(self) -> list[str]:
        if self.grouping is None:
            return [column.qualified(f"sds({column.name})") for column in self.columns]
        return [column.qualified(f"sd({column.name}|{self.grouping.name})") for column in self.columns]

    def cor_names(self) -> list[str]:
        if not (self.correlated and self.grouping):
            return []
        factor = self.grouping.name
        return [
            first.qualified(f"cor({first.name},{second.name}|{factor})")
            if first.prefix == second.prefix
            else f"cor({first.qualified(first.name)},{second.qualified(second.name)}|{factor})"
            for first, second in combinations(self.columns, 2)
        ]

    def effect_names(self) -> list[str]:
        if self.grouping is None:
            return [c.qualified(f"{c.name}[{n + 1}]") for c in self.columns for n in range(self.levels)]
        factor, labels = self.grouping.name, self.grouping.labels
        return [c.qualified(f"{c.name}|{factor}[{label}]") for c in self.columns for label in labels]

    def covariance(self, blocks: Mapping[str, Floats]) -> Floats:
        """Shaped (draws, columns, columns)."""
        sd = blocks[self.key("sd")].T
        correlation = np.tile(np.eye(self.width), (len(sd), 1, 1))
        if self.correlated:
            above, beside = np.triu_indices(self.width, 1)
            correlation[:, above, beside] = correlation[:, beside, above] = blocks[self.key("cor")].T
        return correlation * sd[:, :, None] * sd[:, None, :]


@dataclass(frozen=True, eq=False)
class PartDesign:
    """For groups, each row's group and what its effects multiply. For a smooth, its basis and no index."""

    index: Indices | None
    values: Floats
    unknown: tuple[Group, ...] = ()

    def take(self, rows: Any) -> "PartDesign":
        return replace(self, index=None if self.index is None else self.index[rows], values=self.values[rows])


@dataclass(frozen=True, eq=False)
class Part:
    """The `columns` of some effects that enter one predictor."""

    effects: Effects
    columns: slice
    source: tuple[Term, ...] | Smooth

    def design(self, scope: ColumnScope) -> PartDesign:
        if isinstance(self.source, Smooth):
            return PartDesign(None, self.source.wiggles(scope))
        assert self.effects.grouping is not None
        index, unknown = self.effects.grouping.locate(scope)
        return PartDesign(index, matrix_of(self.source, scope), tuple(unknown))

    def add_to(self, total: Floats, design: PartDesign, blocks: Mapping[str, Floats]) -> None:
        """`total` is shaped (rows, draws). The block may hold more groups than the fit saw."""
        block = blocks[self.effects.key("r")]
        if design.index is None:
            total += design.values @ block
            return
        by_column = block.reshape(self.effects.width, -1, block.shape[-1])[self.columns]
        for effects, values in zip(by_column, design.values.T, strict=True):
            total += effects[design.index] if (values == 1).all() else effects[design.index] * values[:, None]
