"""The data under an answer, matched to its lanes, colours and panels."""

from dataclasses import replace

import numpy as np

from bayescli.errors import UserError
from bayescli.language.values import Floats, Indices
from bayescli.outputs.plots.grouping import Layout, PlotGrouping
from bayescli.outputs.plots.points import Points
from bayescli.outputs.plots.quantities import ROW, Quantities


def data_points(quantities: Quantities, layout: Layout, x: str | None) -> Points:
    """With `x`, the option `y` may name the column to draw. Rows that the answer does not cover are left out.

    For categories there is a point for each row and category, which is 1 for the row's own.
    """
    evidence, answer, plot = quantities.evidence, quantities.answer, quantities.plot
    y = _values(quantities, x is not None)
    rows, category = np.divmod(np.arange(len(y) * (depth := len(answer.categories) or 1)), depth)
    y = (y[rows] == category) + 0 * y[rows] if answer.categories else y

    def matched(grouping: PlotGrouping) -> PlotGrouping:
        return replace(grouping, codes=_codes(quantities, grouping, rows, category))

    own = Layout(*map(matched, layout.groupings))
    across = _in_answers_terms(quantities, x)[rows] if x else np.zeros(len(rows))
    kept = np.isfinite(across) & np.isfinite(y) & (own.panels.codes >= 0)
    if not (x and own.colours.ordered):
        kept &= own.colours.codes >= 0
    if not x:
        kept &= own.lanes.codes >= 0
    for name, column in answer.labels.items():
        if name not in quantities.varying and column.is_categorical and name in evidence.table:
            kept &= _in_answers_terms(quantities, name)[rows] == column.numbers[0]
    if not kept.any():
        raise UserError(plot.place, "no row of the data matches this answer", "Take out `points` and `bins`.")
    if quantities.is_log:
        kept &= y > 0
        y = np.log10(np.where(kept, y, 1))
    censored = evidence.censored[rows][kept] & (not (x and plot.y))
    return Points(across[kept], y[kept], own.take(kept), censored)


def _values(quantities: Quantities, along_x: bool) -> Floats:
    evidence, answer, plot = quantities.evidence, quantities.answer, quantities.plot
    if answer.categories:
        if (along_x and (plot.points or plot.y)) or answer.categories != evidence.model.outcome.categories:
            problem = "probabilities of categories have no points to show"
            raise UserError(plot.place, problem, "Use `bins` alone, with `x`, for the data's shares.")
        return evidence.y
    if plot.y and along_x:
        if (column := evidence.table.column(plot.y.text, plot.y.place)).kind == "label":
            raise UserError(
                plot.y.place, f'"{plot.y.text}" holds labels', "Name a numeric or logical column."
            )
        return column.numbers
    if not answer.on_outcome_scale:
        remedy = "Take out `points` and `bins`" + ", or name the data's column with `y`" * along_x + "."
        raise UserError(
            plot.place, "this answer is not on the outcome's scale, so the data do not fit on it", remedy
        )
    return evidence.y_like(answer.columns, answer.rows)


def _in_answers_terms(quantities: Quantities, name: str) -> Floats:
    asked, column = quantities.column(name), quantities.evidence.table.column(name, quantities.plot.place)
    return column.relevelled(asked.levels).numbers if asked.kind == "label" else column.numbers


def _codes(quantities: Quantities, grouping: PlotGrouping, rows: Indices, category: Indices) -> Indices:
    """The group of each point, or -1."""
    both = np.zeros(len(quantities) + len(rows), dtype=np.intp)
    for name in grouping.columns:
        if name == ROW and name not in quantities.answer.columns:
            problem = "no column tells this answer's rows apart, so the data cannot be matched to them"
            raise UserError(quantities.plot.place, problem, "Take out `points`.")
        data = category if name == quantities.category else _in_answers_terms(quantities, name)[rows]
        together = np.concatenate([quantities.column(name).numbers, data])
        distinct, place = np.unique(together, return_inverse=True)
        both = np.unique(both * len(distinct) + place, return_inverse=True)[1]
    lookup = np.full(both.max() + 1, -1)
    lookup[both[: len(quantities)]] = grouping.codes
    return lookup[both[len(quantities) :]]
