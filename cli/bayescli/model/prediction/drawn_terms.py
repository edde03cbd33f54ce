"""The terms that read columns which differ from draw to draw.

Each pair of a draw and a case becomes a row of one long table, so a design is built once for many draws.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property, lru_cache
from typing import Self, TypeVar

import numpy as np

from bayescli.dataset.derivations import Derivation
from bayescli.dataset.table import Cases, Table
from bayescli.errors import Place, UserError, listing
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, group_statistics
from bayescli.language.values import Floats, Indices, Value
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks
from bayescli.terms.base import Term, TermDesign
from bayescli.terms.catalog.coefficients import Coefficients
from bayescli.terms.fixed_effects import FixedEffect
from bayescli.terms.random_parts import CaseContext, RandomPart

Read = TypeVar("Read")
# From the long table's scope, the blocks, the draws and the cases, to an array shaped (draws, cases).
Summand = Callable[[ColumnScope, Blocks, Indices, Indices], Floats]
# Gives an array shaped (draws, rows).
Sampler = Callable[[slice, Indices], Floats]

_PAIRS_AT_ONCE = 2**16


@immutable(eq=False)
class DrawnColumn:
    """`usual` stands in for it where a design is only looked up. Its sampler is made when first needed."""

    usual: Value
    make: Callable[[], Sampler]
    reads_other_rows: bool = False

    @cached_property
    def at(self) -> Sampler:
        """Several predictors may ask for one block in turn."""
        sampler = self.make()

        @lru_cache(1)
        def of(start: int, stop: int, rows: bytes) -> Floats:
            return sampler(slice(start, stop), np.frombuffer(rows, dtype=np.intp))

        return lambda draws, rows: of(draws.start, draws.stop, rows.astype(np.intp).tobytes())


@immutable(eq=False)
class _Watched(Table):
    read: set[str] = field(default_factory=set)

    def column(self, name: str, place: Place) -> Value:
        self.read.add(name)
        return super().column(name, place)


class DrawnTable:
    """`scope` has usual values in the drawn columns, and `changing` adds those that are derived from them."""

    def __init__(self, cases: Cases, scope: ColumnScope, columns: Mapping[str, DrawnColumn]) -> None:
        self.cases, self.columns = cases, columns
        self.table = given = cases.table.with_columns({name: each.usual for name, each in columns.items()})
        if cases.recipe and columns:
            self.table = cases.recipe.refresh(given, columns)
        self.changing = {n for n, own in self.table.columns.items() if own is not cases.table.columns.get(n)}
        self.scope = replace(scope, table=self.table)

    def with_column(self, name: str, column: DrawnColumn) -> "DrawnTable":
        return DrawnTable(self.cases, self.scope, {**self.columns, name: column})

    def inputs_of(self, step: Derivation) -> set[str]:
        return {*step.inputs, *(each.key for each in group_statistics(step.node) if each.key in self.columns)}

    def watch(self, read: Callable[[ColumnScope], Read]) -> tuple[Read, set[str]]:
        """Also the columns that were read, if any of them changes."""
        table = _Watched(**vars(self.table))
        found = read(replace(self.scope, table=table))
        return found, table.read if table.read & self.changing else set()

    def needed(self, read: set[str]) -> set[str]:
        """With all that the changing ones come from. Making their samplers reports any fault in the table."""
        needed, recipe = set(read), self.cases.recipe
        for step in reversed(recipe.derivations) if recipe else ():
            if step.name in needed & self.changing - set(self.columns):
                needed |= self.inputs_of(step)
        for lookup in reversed(recipe.lookups) if recipe else ():
            needed |= set(lookup.by) if needed & self.changing & set(lookup.added) else set()
        _ = [self.columns[name].at for name in needed & set(self.columns)]
        return needed

    def pairs(self, needed: set[str], draws: slice, rows: Indices) -> Iterator[tuple[slice, ColumnScope]]:
        return ((some, replace(self.scope, table=table)) for some, table in self.tables(needed, draws, rows))

    def tables(self, needed: set[str], draws: slice, rows: Indices) -> Iterator[tuple[slice, Table]]:
        """Some of the draws at a time, counted from the first, with each one's rows after another's."""
        drawn = {name: each.at(draws, rows) for name, each in self.columns.items() if name in needed}
        steady = {name: self.table.columns[name] for name in needed - self.changing}
        few = replace(self.table, columns=steady, lineage=None).take(rows)
        is_derived, long = needed & self.changing - set(drawn), few.take(slice(0))
        for some in line_blocks(draws.stop - draws.start, len(rows), _PAIRS_AT_ONCE):
            values = {n: replace(self.columns[n].usual, numbers=x[some].ravel()) for n, x in drawn.items()}
            if len(long) != (count := len(next(iter(values.values())).numbers)):
                long = few.take(np.tile(np.arange(len(rows)), count // len(rows)))
            table = long.with_columns(values)
            if is_derived and self.cases.recipe:
                table = self.cases.recipe.refresh(table, values)
            yield some, table

    def split(
        self, key: str, term: Term, context: CaseContext, seeded: Callable[[RandomPart], RandomPart]
    ) -> tuple[TermDesign, Sequence[RandomPart]]:
        """What `on_cases` gives, with all that reads a changing column moved into one random part."""
        (design, parts), read = self.watch(lambda scope: term.on_cases(key, replace(context, scope=scope)))
        if not read:
            return design, parts
        if isinstance(term, Coefficients):
            steady, summand, read = self._of_coefficients(key, term, design)
        else:
            steady = replace(design, values=0 * design.values)
            summand = self._of_term(key, term, context, [seeded(part) for part in parts], read)
        rows = np.arange(len(self.table))
        own = np.zeros((len(rows), 1)), rows.astype(np.uint64), self, self.needed(read), summand, rows
        return steady, [_DrawnPart("drawn columns", *own, tuple(design.arrays()))]

    def _of_coefficients(
        self, key: str, term: Coefficients, design: TermDesign
    ) -> tuple[TermDesign, Summand, set[str]]:
        """Only the columns that change are built again."""
        values, first, read = design.values.copy(), 0, set[str]()
        moving: list[tuple[FixedEffect, int]] = []
        for effect in term.effects[key]:
            count = len(effect.names())
            if effect.steady and (own := self.watch(effect.matrix)[1]):
                values[:, first : first + count], read = 0, read | own
                moving.append((effect, term.places[key].start + first))
            first += count

        def summand(scope: ColumnScope, blocks: Blocks, draws: Indices, rows: Indices) -> Floats:
            total = np.zeros((len(draws), len(rows)))
            for effect, place in moving:
                for offset, column in enumerate(effect.matrix(scope).T):
                    total += column.reshape(total.shape) * blocks["b"][place + offset, :, None]
            return total

        return replace(design, values=values), summand, read

    def _of_term(
        self, key: str, term: Term, context: CaseContext, parts: Sequence[RandomPart], read: set[str]
    ) -> Summand:
        groups = term.new_levels()
        if parts and (not groups or self.changing.intersection(groups.grouping.columns)):
            problem = (
                f"a term that reads the drawn {listing(sorted(read & self.changing))} is itself new here"
            )
            raise UserError(self.cases.place, problem, "Give the column, or keep to what the fit has seen.")

        def summand(scope: ColumnScope, blocks: Blocks, draws: Indices, rows: Indices) -> Floats:
            design, long = term.on_cases(key, replace(context, scope=scope))
            total = _paired(term, key, design, blocks, (len(draws), len(rows)))
            for part, values in zip(parts, (each.values for each in long), strict=False):
                for unit, column in zip(np.eye(values.shape[1]), values.T, strict=True):
                    alone = replace(part.take(rows), values=np.tile(unit, (len(rows), 1)))
                    total += alone.draw(blocks, draws) * column.reshape(total.shape)
            return total

        return summand


def _paired(term: Term, key: str, design: TermDesign, blocks: Blocks, shape: tuple[int, int]) -> Floats:
    """Each row's value in its own draw. A term is linear in its design, so its weights are found once."""
    if type(design) is not TermDesign or (design.index is not None and design.index.ndim > 1):
        total = np.empty(shape)
        for n, rows in enumerate(np.arange(total.size).reshape(shape)):
            total[n] = term.value(key, design.take(rows), {k: b[:, n : n + 1] for k, b in blocks.items()})[
                :, 0
            ]
        return total
    width = design.values.shape[1]
    levels, place = (None, 0) if design.index is None else np.unique(design.index, return_inverse=True)
    count = 1 if levels is None else len(levels)
    units = TermDesign(np.tile(np.eye(width), (count, 1)), None if levels is None else levels.repeat(width))
    weights = np.broadcast_to(term.value(key, units, blocks), (count * width, shape[0]))
    weights, values = weights.T.reshape(shape[0], count, width), design.values.reshape(*shape, width)
    if levels is not None:
        weights = weights[np.arange(shape[0])[:, None], np.reshape(place, shape)]
    return np.vecdot(values, weights)


@immutable(eq=False)
class _DrawnPart(RandomPart):
    """It is always drawn, and has no spread to report. `inputs` is the design with the usual values."""

    table: DrawnTable
    needed: set[str]
    summand: Summand
    rows: Indices
    inputs: tuple[np.ndarray, ...]

    def take(self, rows: Indices) -> Self:
        return replace(super().take(rows), rows=self.rows[rows], inputs=())

    def arrays(self) -> list[np.ndarray]:
        return [self.rows.astype(float), *self.inputs]

    def draw(self, blocks: Blocks, draws: Indices) -> Floats:
        total = np.zeros((len(draws), len(self.rows)))
        if self.needed and np.isfinite(blocks["b"]).all():  # a rehearsal has no draws
            for some, scope in self.table.pairs(self.needed, slice(draws[0], draws[-1] + 1), self.rows):
                own = {key: block[:, some] for key, block in blocks.items()}
                total[some] = self.summand(scope, own, draws[some], self.rows)
        return total

    def covariance(self, other: Self, blocks: Blocks) -> Floats:
        return np.zeros(())
