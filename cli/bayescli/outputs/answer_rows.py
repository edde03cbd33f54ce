"""Which of an answer's rows a table shows, what they are called, and how their figures are written."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from bayescli.language.values import number_text
from bayescli.outputs.findings import Document
from bayescli.outputs.numbers import ColumnFormat, Style, estimate, spread_of

_LONG_GRID = 24
_GRID_ROWS = 12
_LEAST_POINTS = 3
_LABEL_DIGITS = 7


def spread_over_grid(asked: Document, cells: Sequence[Document]) -> Sequence[Document]:
    """A long grid keeps evenly spaced values of its numeric columns: the same ones for every label."""
    if not asked["over_grid"]:
        return cells
    columns = {name: _numbers(cells, name) for name in cells[0]["labels"]}
    for name, values in sorted(columns.items(), key=lambda column: -len(column[1])):
        if len(cells) > _LONG_GRID and len(values) > _LEAST_POINTS:
            wanted = max(_LEAST_POINTS, math.ceil(_GRID_ROWS * len(values) / len(cells)))
            kept = _evenly(values, wanted)
            cells = [cell for cell in cells if cell["labels"][name] in kept]
    return cells


def row_names(cells: Sequence[Document], equals: str = "=") -> tuple[list[str], str]:
    """What tells each quantity from the others, and the labels that they all share."""
    columns = {name: _label_texts(cells, name) for name in cells[0]["labels"]}
    columns = {name: [f"{name}{equals}{text}" for text in texts] for name, texts in columns.items()}
    varying = [texts for texts in columns.values() if len(set(texts)) > 1]
    shared = ", ".join(texts[0] for texts in columns.values() if len(set(texts)) == 1)
    if cells[0]["category"] is not None:
        varying.append([f"outcome{equals}{cell['category']}" for cell in cells])
    if len(set(zip(*varying, strict=True))) < len(cells):
        varying.insert(0, [f"row {cell['row']}" for cell in cells])
    return [", ".join(texts) for texts in zip(*varying, strict=True)], shared


def figure_column(cells: Sequence[Document], style: Style = None) -> ColumnFormat:
    return ColumnFormat.of([cell["median"] for cell in cells], [spread_of(cell) for cell in cells], style)


def quantile_column(asked: Document, cells: Sequence[Document]) -> ColumnFormat:
    """A count's quantiles are counts."""
    column = figure_column(cells, asked["format"])
    return ColumnFormat(0, column.style) if asked["kind"] == "count" and column.places is not None else column


def probability_column(cells: Sequence[Document], style: Style) -> ColumnFormat:
    """To a tenth of a percent, or finer near 0 and 1."""
    return ColumnFormat.of([0.5], [min(cell["mean"], 10 * (1 - cell["mean"])) for cell in cells], style)


def _is_number(value: object) -> bool:
    return isinstance(value, float | int) and math.isfinite(value)


def _numbers(cells: Sequence[Document], name: str) -> list[float]:
    return sorted({cell["labels"][name] for cell in cells if _is_number(cell["labels"][name])})


def _evenly(values: list[float], wanted: int) -> set[float]:
    """Both ends, and about `wanted` in all: in equal steps, if a count near it allows them."""
    last = len(values) - 1
    near = (wanted - 1 + change for change in (0, -1, 1, -2, 2))
    steps = next((n for n in near if n >= _LEAST_POINTS - 1 and last % n == 0), wanted - 1)
    return {values[round(step * last / steps)] for step in range(steps + 1)}


def _label_texts(cells: Sequence[Document], name: str) -> list[str]:
    """A number with endless decimals gets only enough of them to tell it from its neighbours."""
    gap = min((high - low for low, high in pairwise(_numbers(cells, name))), default=0)

    def text(value: Any) -> str:
        if not _is_number(value):
            return "NA" if value is None or value != value else str(value)
        short = float(f"{value:.{_LABEL_DIGITS}g}")
        if value % 1 == 0 or math.isclose(short, value, rel_tol=1e-12):
            return number_text(short if value % 1 else value)
        return estimate(value, gap or abs(value) / 100).replace(",", "")

    return [text(cell["labels"][name]) for cell in cells]
