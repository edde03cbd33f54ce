"""How the things in a picture are told apart: by colour, by panel, and by a label on an axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value, number_text
from bayescli.outputs.numbers import estimate
from bayescli.outputs.plots.figure_grid import FigureGrid
from bayescli.outputs.plots.scales import Scale
from bayescli.outputs.plots.style import colours
from bayescli.outputs.plots.text import LegendKey

_RANGES = 4


@immutable(eq=False)
class PlotGrouping:
    """`codes` gives each thing's place in `names`. `ordered` groups get colours that run from dark to light.

    `columns` are those whose values make the groups.
    """

    title: str
    names: tuple[str, ...]
    codes: Indices
    ordered: bool = False
    columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def take(self, things: np.ndarray) -> "PlotGrouping":
        return replace(self, codes=self.codes[things])

    def headings(self) -> list[str]:
        """Names that make sense alone, as a number or TRUE does not."""
        bare = self.ordered or any(n in ("TRUE", "FALSE") or not any(map(str.isalpha, n)) for n in self.names)
        return [f"{self.title}: {name}" if bare and self.title else name for name in self.names]


def ungrouped(count: int) -> PlotGrouping:
    return PlotGrouping("", ("",), np.zeros(count, dtype=np.intp))


def grouped_by(columns: Mapping[str, Value], count: int) -> PlotGrouping:
    """A group for each combination of values that occurs, in their order."""
    if not columns:
        return ungrouped(count)
    codes = np.zeros(count, dtype=np.intp)
    for column in columns.values():
        distinct, own = np.unique(column.numbers, return_inverse=True)
        _, first, codes = np.unique(codes * len(distinct) + own, return_index=True, return_inverse=True)
    names = zip(*(_texts(column.take(first)) for column in columns.values()), strict=True)
    ordered = len(columns) == 1 and not any(column.is_categorical for column in columns.values())
    return PlotGrouping(", ".join(columns), tuple(map(", ".join, names)), codes, ordered, tuple(columns))


def grouped_or_cut(name: str, column: Value, most: int) -> PlotGrouping:
    """Numbers with more than `most` values are cut at their quartiles."""
    if column.is_categorical or len(np.unique(column.numbers)) <= most:
        return grouped_by({name: column}, len(column.numbers))
    cuts = np.quantile(column.numbers, np.arange(1, _RANGES) / _RANGES)
    used, codes = np.unique(np.searchsorted(cuts, column.numbers), return_inverse=True)
    ends = [end(column.numbers[codes == code]) for code in range(len(used)) for end in (np.min, np.max)]
    texts = _texts(replace(column, numbers=np.array(ends)))
    names = [low if low == high else f"{low} to {high}" for low, high in [*pairwise(texts)][::2]]
    return PlotGrouping(name, tuple(names), codes, ordered=True)


def _texts(column: Value) -> list[str]:
    if column.kind == "number" and ((column.numbers % 1 == 0) & (np.abs(column.numbers) < 2**53)).all():
        return [str(number).replace("-", "−") for number in column.numbers.astype(np.int64).tolist()]
    texts = [text or "NA" for text in column.texts()]
    if column.kind != "number" or max(map(len, texts)) < 10:
        return [text.replace("-", "−") for text in texts] if column.kind == "number" else texts
    gap = np.diff(np.unique(column.numbers)).min(initial=np.inf)
    return [number_text(n) if n.is_integer() else estimate(n, gap * 10) for n in column.numbers.tolist()]


@immutable(eq=False)
class Layout:
    """Where each thing goes."""

    labels: PlotGrouping
    colours: PlotGrouping
    panels: PlotGrouping

    @property
    def palette(self) -> list[str]:
        return colours(len(self.colours), self.colours.ordered)

    @property
    def groupings(self) -> Sequence[PlotGrouping]:
        return self.labels, self.colours, self.panels

    def take(self, things: np.ndarray) -> "Layout":
        return Layout(*(grouping.take(things) for grouping in self.groupings))

    def cell_codes(self) -> Indices:
        """The same number for things that share a label, a colour and a panel."""
        codes = [grouping.codes for grouping in self.groupings]
        return np.asarray(np.ravel_multi_index(codes, [len(grouping) for grouping in self.groupings]))

    def cells(self) -> tuple["Layout", list[Indices]]:
        """The layout of the cells that hold something, and the things in each."""
        codes = self.cell_codes()
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        return self.take(order[starts]), np.split(order, starts[1:])

    def figure(self, x: Scale, y: Scale, marker: str = "s", height: float = 0) -> FigureGrid:
        figure = FigureGrid.of(x, y, self.panels.headings(), height)
        if self.colours.title and self.colours.title not in (self.labels.title, self.panels.title):
            figure.legend_title = self.colours.title
            figure.keys += [
                LegendKey(*key, marker) for key in zip(self.colours.names, self.palette, strict=True)
            ]
        return figure


def plain_layout(count: int) -> Layout:
    return Layout(ungrouped(count), ungrouped(count), ungrouped(count))
