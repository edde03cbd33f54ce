"""The log-likelihood of many rows at many points, through the few inputs that each row reads.

An input is a predictor, or one parameter that all rows share, such as sigma or a threshold. Each is linear in
its own *coefficients*: those of the predictor's columns, or the parameter on its link's scale.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from bayescli.families.links import IDENTITY
from bayescli.families.slopes import Slopes
from bayescli.families.values import Values
from bayescli.fitting.exact.base import defined
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks
from bayescli.terms.base import Term, TermDesign

T = TypeVar("T")

_VALUES_AT_ONCE, _ROWS_AT_ONCE, _POINTS_AT_ONCE = 2**16, 2**13, 128


@immutable(eq=False)
class Inputs:
    """The predictors come first. `units` has, for each of their terms, a row for each coefficient."""

    model: Model
    units: dict[str, dict[Term, TermDesign]]

    @classmethod
    def of(cls, model: Model) -> "Inputs":
        designs = model.rows.designs.items()
        return cls(model, {key: {t: _units(own) for t, own in design.items()} for key, design in designs})

    @cached_property
    def shared(self) -> list[tuple[str, int]]:
        """The block and the place of each input that is no predictor."""
        model = self.model
        read = model.layout.keys() - self._read_by_terms
        return [
            (key, n) for key, block in model.layout.items() if key in read for n in range(len(block.names))
        ]

    @cached_property
    def _read_by_terms(self) -> set[str]:
        blocks = _Watched(self.model.start)
        self._of_predictors(blocks)
        return blocks.read

    @cached_property
    def places(self) -> list[slice]:
        """Of each input's coefficients among all."""
        sizes = [sum(len(unit.values) for unit in terms.values()) for terms in self.units.values()]
        sizes += [1] * len(self.shared)
        return [slice(stop - size, stop) for size, stop in zip(sizes, accumulate(sizes), strict=True)]

    @property
    def first_shared(self) -> int:
        """Its place among the coefficients."""
        return self.places[len(self.units) - 1].stop

    def coefficients(self, blocks: Blocks) -> Floats:
        """Shaped (coefficients, points)."""
        links = self.model.links
        shared = (links.get(key, IDENTITY).forward(blocks[key][n]) for key, n in self.shared)
        return np.vstack([*self._of_predictors(blocks), *shared])

    def _of_predictors(self, blocks: Blocks) -> list[Floats]:
        count = blocks["b"].shape[1]
        return [
            np.broadcast_to(term.value(key, unit, blocks), (len(unit.values), count))
            for key, terms in self.units.items()
            for term, unit in terms.items()
        ]

    def columns(self, rows: Rows) -> list[Floats]:
        """For each input, what multiplies its coefficients. A shared one has a single row."""
        found = []
        for key, terms in self.units.items():
            parts = [_columns(rows.designs[key][term], len(unit.values)) for term, unit in terms.items()]
            found.append(parts[0] if len(parts) == 1 else np.hstack(parts))
        return found + [np.ones((1, 1))] * len(self.shared)

    def values(self, columns: Sequence[Floats], coefficients: Floats) -> list[Floats]:
        """Each input's, shaped (rows, points), or (1, points) if it is shared."""
        return [own @ coefficients[places] for own, places in zip(columns, self.places, strict=True)]

    @np.errstate(all="ignore")
    def log_likelihood(self, rows: Rows, values: Sequence[Floats]) -> Floats:
        """The model's own, shaped (rows, points). It is NaN where the model is undefined."""
        model, each = self.model, self._each_values(values)
        found = model.joint.log_likelihood(rows.outcomes, each)
        for outcome, given in zip(model.outcomes, each, strict=True):
            if outcome.family.link_overreaches:
                lower, upper = outcome.family.mu_range
                found = np.where((lower < given["mu"]) & (given["mu"] < upper), found, np.nan)
        return found.T

    def slopes(self, rows: Rows, values: Sequence[Floats], counts: Floats) -> Slopes | None:
        """At one point, if the model has them in closed form."""
        if len(parts := self.model.joint.parts) > 1 or self.shared:
            return None
        return parts[0].slopes(rows.observed, self._each_values(values)[0], counts)

    def _each_values(self, values: Sequence[Floats]) -> list[Values]:
        model, points = self.model, values[0].shape[1]
        linear = {key: own.T for key, own in zip(self.units, values, strict=False)}
        blocks = {key: np.empty((len(model.layout[key].names), points)) for key, n in self.shared if not n}
        for (key, n), own in zip(self.shared, values[len(linear) :], strict=True):
            blocks[key][n] = model.links.get(key, IDENTITY).inverse(own[0])
        return model.each_values(linear, blocks)


class _Watched(dict[str, Floats]):
    """Blocks that know which of them were read."""

    def __init__(self, blocks: Blocks) -> None:
        super().__init__(blocks)
        self.read: set[str] = set()

    def __getitem__(self, key: str) -> Floats:
        self.read.add(key)
        return super().__getitem__(key)


def _units(design: TermDesign) -> TermDesign:
    """A term is linear in its design, so its values on these rows are its coefficients."""
    unit = np.eye(design.values.shape[1])
    if design.index is None:
        return TermDesign(unit)
    levels = design.index.max() + 1
    return TermDesign(np.tile(unit, (levels, 1)), np.repeat(np.arange(levels), len(unit)))


def _columns(design: TermDesign, width: int) -> Floats:
    if design.index is None:
        return np.asarray(design.values)
    count, own = design.values.shape
    columns = np.zeros((count, width // own, own))
    columns[np.arange(count), design.index] = design.values
    return columns.reshape(count, width)


@immutable(eq=False)
class RowSum:
    """Each of `rows` stands for `counts`. The blocks are fixed, so the pool's size never changes a sum."""

    inputs: Inputs
    rows: Rows
    counts: Floats
    pool: Executor

    @classmethod
    def of(cls, model: Model, pool: Executor) -> "RowSum":
        """The centred rows are a copy of the design, which the model would keep for good."""
        distinct = model.rows.distinct
        return cls(Inputs.of(model), replace(model, rows=distinct.rows).centred, distinct.counts, pool)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: slice | Indices) -> "RowSum":
        return replace(self, rows=self.rows.take(rows), counts=self.counts[rows])

    @cached_property
    def columns(self) -> list[Floats]:
        return self.inputs.columns(self.rows)

    def in_blocks(self, work: Callable[["RowSum"], T], values_a_row: int) -> Iterator[T]:
        blocks = line_blocks(len(self), max(values_a_row, _VALUES_AT_ONCE // _ROWS_AT_ONCE), _VALUES_AT_ONCE)
        quiet = np.errstate(all="ignore")(lambda some: work(self.take(some)))
        return map(quiet, blocks) if len(blocks) < 2 else self.pool.map(quiet, blocks)

    def total(self, coefficients: Floats) -> Floats:
        """At each point; minus infinity where the model is undefined."""
        points = coefficients.shape[1]
        batches = [coefficients[:, some] for some in line_blocks(points, 1, _POINTS_AT_ONCE)]

        def of_block(block: RowSum) -> Floats:
            return np.concatenate([block.counts @ block.of_each_row(batch) for batch in batches])

        found = sum(self.in_blocks(of_block, min(points, _POINTS_AT_ONCE)), np.zeros(points))
        return defined(found)

    def of_each_row(self, coefficients: Floats) -> Floats:
        return self.inputs.log_likelihood(self.rows, self.inputs.values(self.columns, coefficients))
