"""Rows that follow each other in time. A predictor is then often like its neighbours too."""

from collections.abc import Collection

import numpy as np

from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.imputation.regression import group_sums
from bayescli.language.calendar import periods_as_dates
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call, Node, names_in
from bayescli.language.values import Floats, Indices
from bayescli.model.formulas import Formulas
from bayescli.terms.catalog.latent_series import FUNCTIONS

_SHORT, _MANY = 10, 10


@immutable(eq=False)
class Series:
    """The labels in `columns` together name a series. With no `time`, the rows are in order."""

    time: Node | None
    columns: tuple[str, ...]


def calls_in(formulas: Formulas, functions: Collection[str]) -> list[Call]:
    nodes = (node for root in formulas.variables() for node in root.walk())
    return [node for node in nodes if isinstance(node, Call) and node.function in functions]


def series_in(formulas: Formulas) -> list[Series]:
    found = {}
    for call in calls_in(formulas, FUNCTIONS):
        given = dict(call.named)
        given |= zip([key for key in ("time", "gr") if key not in given], call.positional, strict=False)
        time, columns = given.get("time"), tuple(names_in([given["gr"]] if "gr" in given else []))
        found[time and time.text, columns] = Series(time, columns)
    return list(found.values())


class Neighbours:
    """The rows before and after each one in its series. `labels` number the series.

    A short series' own effect and a row's neighbours would together give the row's value away. So there, the
    mean of the series' other rows takes the effect's place.
    """

    def __init__(self, series: Series, labels: Indices, table: Table) -> None:
        time = series.time and periods_as_dates(ColumnScope(table).column(series.time))
        times = time.numbers if time else np.arange(len(table))
        order = np.lexsort((times, labels))
        follows = labels[order[1:]] == labels[order[:-1]]
        self._earlier, self._later = order[:-1][follows], order[1:][follows]
        self._next = np.arange(len(table))
        self._next[self._earlier] = self._later
        self._labels, self._sizes = labels, np.bincount(labels)
        self._is_short = self._sizes.mean() < _SHORT
        self._has_means = self._is_short and len(self._sizes) >= _MANY

    def replaces(self, groups: Indices) -> bool:
        """Whether these groups must have no effects: each lies within one short series."""
        return bool(self._is_short and len({*zip(groups, self._labels, strict=True)}) == groups.max() + 1)

    def means(self, columns: Floats) -> Floats:
        """For each row, those of the rows next to it, and perhaps of all the others in its series."""
        columns = np.column_stack([np.ones(len(columns)), columns - columns.mean(axis=0)])
        beside = np.zeros_like(columns)
        beside[self._earlier] += columns[self._later]
        beside[self._later] += columns[self._earlier]
        sums = [beside, group_sums(columns, self._labels)[self._labels] - columns][: 1 + self._has_means]
        return np.hstack([each[:, 1:] / np.maximum(each[:, :1], 1) for each in sums])

    def claimed_by(self, rows: Indices) -> Indices:
        """Two rows' claims overlap if one's value is among the other's `means`."""
        if self._has_means:
            return np.flatnonzero(np.isin(self._labels, self._labels[rows]))
        return np.append(rows, self._next[rows])
