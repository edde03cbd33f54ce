"""A value in every draw, row and category, computed a block at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cache, cached_property
from typing import Any, Literal, Protocol

import numpy as np

from bayescli.analysis.heavy_tails import USUAL_LIMIT
from bayescli.dataset.table import Cases
from bayescli.immutable import immutable
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.prediction.simulation import STRIP_VALUES, strip
from bayescli.model.rows import equal_rows

BLOCK_VALUES = STRIP_VALUES


@immutable(eq=False)
class RowLayout:
    """A quantity's rows, as `Answer` describes them. `ids` show whether imputations have the same rows."""

    ids: np.ndarray = field(default_factory=lambda: np.zeros(1))
    columns: Mapping[str, Value] = field(default_factory=dict)
    labelled_by: tuple[str, ...] = ()
    over_grid: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Any) -> "RowLayout":
        return replace(self, ids=self.ids[rows], columns={n: v.take(rows) for n, v in self.columns.items()})


def layout_of(cases: Cases) -> RowLayout:
    table = cases.table
    return RowLayout(table.source_rows, table.sound_columns, cases.labelled_by, cases.is_grid)


@immutable(eq=False)
class Quantity:
    """`compute` takes draws and rows, and gives what broadcasts to (draws, categories or 1, rows).

    Rows that are equal in all of `inputs` have equal values; None means that any rows may differ.
    `is_fixed` marks what is the same in every draw. `labelled` reads a 0/1 outcome as its two labels.
    `tail_limits` gives the heaviest tails that leave it a mean and sd: for each row, or once for all.
    `outcome` is the name of the one whose scale or categories it has. `estimate` and `null` are `Answer`'s.
    """

    compute: Callable[[slice, Indices], Value]
    layout: RowLayout = RowLayout()
    categories: tuple[str, ...] = ()
    inputs: Sequence[np.ndarray] | None = None
    is_fixed: bool = False
    on_outcome_scale: bool = False
    labelled: tuple[str, ...] = ()
    tail_limits: Callable[[], Floats | float] = lambda: USUAL_LIMIT
    outcome: str = ""
    estimate: Literal["mean", "median"] = "median"
    null: float | None = None

    @property
    def rows(self) -> int:
        return len(self.layout)

    @property
    def depth(self) -> int:
        return len(self.categories) or 1

    @cached_property
    def row_tail_limits(self) -> Floats:
        return np.broadcast_to(self.tail_limits(), self.rows)

    def at(self, draws: slice, rows: Indices) -> Value:
        value = self.compute(draws, rows)
        shape = draws.stop - draws.start, self.depth, len(rows)
        return replace(value, numbers=np.broadcast_to(value.numbers, shape))

    def column(self) -> Value:
        """The rows of a quantity that is fixed."""
        value = self.at(slice(0, 1), np.arange(self.rows))
        return replace(value, numbers=value.numbers[0, 0])

    def distinct(self, rows: Indices, *also: np.ndarray) -> tuple[Indices, Indices]:
        """Among these rows, the place of the first of each kind, and each row's kind."""
        if self.inputs is None:
            return np.arange(len(rows)), np.arange(len(rows))
        return equal_rows([*(array[rows] for array in self.inputs), *also], len(rows))


class Reader(Protocol):
    def __call__(self, node: Node) -> Quantity: ...

    def within(self, rows: RowLayout) -> "Reader":
        """One that also knows these rows' columns by their bare names."""


def fixed(column: Value, layout: RowLayout) -> Quantity:
    def compute(_: slice, rows: Indices) -> Value:
        return column.take(rows)

    return Quantity(compute, layout, inputs=[column.numbers], is_fixed=True)


def taken(whole: Quantity, chosen: Indices) -> Quantity:
    """Some of its rows, in any order and any number of times."""
    return replace(
        whole,
        compute=lambda draws, rows: whole.at(draws, chosen[rows]),
        layout=whole.layout.take(chosen),
        inputs=None if whole.inputs is None else [array[chosen] for array in whole.inputs],
        tail_limits=lambda: whole.row_tail_limits[chosen],
    )


def joint_inputs(quantities: Iterable[Quantity]) -> list[np.ndarray] | None:
    """The inputs of something computed row by row from these."""
    found: dict[int, np.ndarray] = {}
    for quantity in (each for each in quantities if each.rows > 1):
        if quantity.inputs is None:
            return None
        found |= {id(array): array for array in quantity.inputs}
    return list(found.values())


def blocks(count: int, across: int) -> list[slice]:
    """`count` lines of `across` values each, in blocks that are small enough to hold."""
    step = strip(across, BLOCK_VALUES)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def remembered(quantity: Quantity, draws: int, most_values: int) -> Quantity:
    """Computed once and kept, if it is small enough."""
    if quantity.is_fixed or quantity.rows * quantity.depth * draws > most_values:
        return quantity
    whole = cache(lambda: quantity.at(slice(0, draws), np.arange(quantity.rows)))
    return replace(
        quantity, compute=lambda some, rows: replace(whole(), numbers=whole().numbers[some][..., rows])
    )


def with_depth(values: Floats) -> Floats:
    """(draws, rows) as (draws, 1, rows)."""
    return values if values.ndim == 3 else np.atleast_2d(values)[:, None, :]
