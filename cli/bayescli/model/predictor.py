"""A linear predictor: its terms, their columns on any rows, and its value in each draw."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bayescli.errors import Place
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Part, PartDesign
from bayescli.terms.encoding import finite_numbers
from bayescli.terms.monotonic import heights
from bayescli.terms.products import Term, matrix_of

# Each block of parameters, shaped (parameters, draws).
Blocks = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Steps:
    """A monotonic column: its place in the predictor, the block of its steps, and its levels."""

    column: int
    block: str
    levels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """A predictor's inputs on some rows. `positions` and `multipliers` go with the monotonic columns."""

    matrix: Floats
    offset: Floats | None
    positions: tuple[Indices, ...]
    multipliers: tuple[Floats, ...]
    parts: tuple[PartDesign, ...]

    def take(self, rows: Any) -> "Design":
        return Design(
            self.matrix[rows],
            None if self.offset is None else self.offset[rows],
            tuple(positions[rows] for positions in self.positions),
            tuple(multiplier[rows] for multiplier in self.multipliers),
            tuple(part.take(rows) for part in self.parts),
        )

    def arrays(self) -> list[np.ndarray]:
        """Everything that the predictor's value depends on, one entry for each row."""
        in_parts = [array for part in self.parts for array in (part.index, *part.values.T)]
        arrays = [*self.matrix.T, self.offset, *self.positions, *self.multipliers, *in_parts]
        return [array for array in arrays if array is not None]


@dataclass(frozen=True, eq=False)
class Predictor:
    """`key` is its name in Stan; `prefix` goes before its parameters' names. Monotonic terms come last.

    Its coefficients start at `first` in the model's one vector of them. `has_constant` is also true of an
    ordinal predictor, whose thresholds stand in for the intercept.
    """

    key: str
    prefix: str
    role: Literal["mean", "family", "nonlinear"]
    place: Place
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    parts: tuple[Part, ...]
    first: int
    has_constant: bool
    centred: bool

    def qualified(self, name: str) -> str:
        return f"{self.prefix}~{name}" if self.prefix else name

    @cached_property
    def columns(self) -> list[tuple[Term, str]]:
        return [(term, name) for term in self.terms for name in term.names()]

    @property
    def coefficients(self) -> slice:
        return slice(self.first, self.first + len(self.columns))

    @cached_property
    def steps(self) -> list[Steps]:
        return [
            Steps(column, f"steps_{self.first + column + 1}", term.monotonic.levels)
            for column, (term, _) in enumerate(self.columns)
            if term.monotonic
        ]

    @property
    def plain_columns(self) -> int:
        return len(self.columns) - len(self.steps)

    def design(self, scope: ColumnScope) -> Design:
        positions, multipliers = [], []
        for term in self.terms:
            if term.monotonic:
                others = term.matrix(scope, without=term.monotonic).T
                positions += [term.monotonic.positions(scope)] * len(others)
                multipliers += list(others)
        offset = (
            np.sum([finite_numbers(node, scope) for node in self.offsets], axis=0) if self.offsets else None
        )
        parts = tuple(part.design(scope) for part in self.parts)
        return Design(matrix_of(self.terms, scope), offset, tuple(positions), tuple(multipliers), parts)

    def value(self, design: Design, blocks: Blocks) -> Floats:
        """Shaped (draws, rows), with each row's draws together in memory."""
        b = blocks["b"][self.coefficients]
        total = design.matrix[:, : self.plain_columns] @ b[: self.plain_columns]
        if design.offset is not None:
            total += design.offset[:, None]
        for steps, positions, multiplier in zip(
            self.steps, design.positions, design.multipliers, strict=True
        ):
            total += (heights(blocks[steps.block]) * b[steps.column])[positions] * multiplier[:, None]
        for part, inputs in zip(self.parts, design.parts, strict=True):
            part.add_to(total, inputs, blocks)
        return total.T
