"""The values along one side of a grid."""

from dataclasses import replace
from typing import Literal

import numpy as np

from bayescli.dataset.conforming import read_written
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.language.values import Value
from bayescli.spec.tables import Range

GridAxis = tuple[Located, ...] | Range | Literal["all"]


def grid_axis(title: str, name: Located, axis: GridAxis, like: Value | None, fitted: Table) -> Value:
    if isinstance(axis, Range):
        return _evenly_spaced(title, name, axis, like)
    if axis == "all":
        column = fitted.column(name.text, name.place)
        if column.kind == "label":
            value = replace(column, numbers=np.arange(len(column.levels), dtype=float))
        else:
            value = replace(column, numbers=np.unique(column.numbers[~column.missing]))
    else:
        value = read_written(title, name, axis, like)
    if not value.numbers.size:
        raise UserError(name.place, f'"{name.text}" has no values for the grid', "List at least one.")
    return value


def _evenly_spaced(title: str, name: Located, axis: Range, like: Value | None) -> Value:
    ends = read_written(title, name, [axis.start, axis.stop], like)
    if ends.kind not in ("number", "date") or ends.missing.any():
        remedy = "A range runs between two numbers or dates. For labels, list them or write all."
        raise UserError(
            axis.start.place, f'"{name.text}" cannot run from {axis.start.text} to {axis.stop.text}', remedy
        )
    points = np.linspace(ends.numbers[0], ends.numbers[1], axis.points)
    # Rounded, so that the fourth of eleven points from 0 to 1 is the 0.3 of a filter.
    return replace(ends, numbers=np.array([float(f"{point:.15g}") for point in points]))
