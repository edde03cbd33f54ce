"""The times that rows were observed at, and how far residuals follow their neighbours there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from bayescli.analysis.checks.significance import f_deviate, one_sided, two_sided
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns
from bayescli.spec.records import Spec

_MOST_TIMES, _MOST_CANDIDATES = 3, 12
_LEAST_PAIRS, _LEAST_LENGTH = 10, 3
_LAGS = (1, 2)
# Either correlation makes the variance of a mean over the rows half as large again as the model has it.
_LEAST_CORRELATION, _LEAST_SHARED = 0.2, 0.5
_MOST_PERSISTENCE = 0.95


@immutable
class Dependence:
    """Between rows `lag` times apart; at 0, between the rows of one time."""

    lag: int
    correlation: float
    p: float
    matters: bool


@immutable(eq=False)
class Timeline:
    """`steps` ranks each row's time, and is -1 where it is missing.

    If times repeat, `series` may tell their rows apart, by the columns `series_names`.
    """

    name: str
    column: Value
    steps: Indices
    series: Indices | None = None
    series_names: tuple[str, ...] = ()

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self._keys, kind="stable")

    @cached_property
    def _keys(self) -> Indices:
        room = self.steps.max() + 2 + max(_LAGS)
        return self.steps if self.series is None else self.series * room + self.steps

    def take(self, rows: Indices) -> "Timeline":
        series = None if self.series is None else self.series[rows]
        return replace(self, column=self.column.take(rows), steps=self.steps[rows], series=series)

    def dependences(self, values: Floats, leverage: float) -> list[Dependence]:
        """Fitting sets residuals against each other, so a negative correlation must be larger to matter."""
        known = self.steps >= 0
        if known.sum() <= _LEAST_PAIRS:
            return []
        values = values[known] - values[known].mean()
        values = values / values.std()
        keys, sums, counts = _totals(self._keys[known], values)
        scores, found = sums / np.sqrt(counts), []
        for lag in _LAGS:
            earlier = np.flatnonzero(np.isin(keys + lag, keys))
            if len(earlier) >= _LEAST_PAIRS:
                products = scores[earlier] * scores[np.searchsorted(keys, keys[earlier] + lag)]
                # Means that a term for each time has shrunk to nothing are harmless, however they line up.
                correlation = float(products.mean() / max(1.0, np.mean(scores**2)))
                matters = not -_LEAST_CORRELATION - 2 * leverage < correlation < _LEAST_CORRELATION
                found.append(
                    Dependence(lag, correlation, two_sided(correlation * len(earlier) ** 0.5), matters)
                )
        return [*_shared(self.steps[known], values), *found]

    def inflation(self, scores: Floats, spent: int) -> float:
        """How far dependence in time raises the variance of the sums of `scores`, shaped (sums, rows).

        `spent` parameters were fitted to the residuals in them, which hides some of their correlation.
        """
        by_time = np.array([np.bincount(self.steps + 1, each) for each in scores])[:, 1:]
        squares, of_rows = float((by_time**2).sum()), float((scores**2).sum())
        if not squares:
            return 1.0
        lagged = float((by_time[:, 1:] * by_time[:, :-1]).sum()) / squares
        lagged += spent * (1 + lagged) / max(1, int(np.count_nonzero(by_time[0])))
        found = max(1.0, squares / of_rows * _long_run(lagged))
        if self.series is None:
            return found
        # A panel has few times to learn this from, but many pairs within its series.
        order = self.order
        pairs = np.flatnonzero(np.diff(self._keys[order]) == 1)
        return max(
            found, _long_run(float((scores[:, order[pairs]] * scores[:, order[pairs + 1]]).sum()) / of_rows)
        )


def _long_run(correlation: float) -> float:
    """The variance of a long sum of an AR(1), over that of independent values."""
    correlation = min(max(correlation, 0), _MOST_PERSISTENCE)
    return (1 + correlation) / (1 - correlation)


def _totals(keys: Indices, values: Floats) -> tuple[Indices, Floats, Indices]:
    distinct, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return distinct, np.bincount(place, values).astype(float), counts


def _shared(steps: Indices, values: Floats) -> Iterator[Dependence]:
    """By analysis of variance."""
    times, sums, counts = _totals(steps, values)
    if len(times) < _LEAST_LENGTH or (spare := len(values) - len(times)) < _LEAST_PAIRS:
        return
    between = float(sums**2 @ (1 / counts))
    ratio = between / (len(times) - 1) / max((len(values) - between) / spare, 1e-12)
    correlation = (ratio - 1) / (ratio - 1 + len(values) / len(times))
    p = one_sided(f_deviate(ratio, len(times) - 1, spare))
    yield Dependence(0, correlation, p, between / (len(times) - 1) > 1 + _LEAST_SHARED)


def check_time(spec: Spec, table: Table) -> None:
    if (time := spec.checks.time) and table.column(time.text, time.place).is_categorical:
        remedy = "Name a column of dates or numbers, or derive one: as.Date() reads months such as 2024-01."
        raise UserError(time.place, f"{time.text} holds labels, but times are needed here", remedy)


def timelines(spec: Spec, dataset: Dataset, model: Model, read: Sequence[str]) -> list[Timeline]:
    """The stated time, and the dates that the columns `read` are or come from."""
    columns = model.table.sound_columns
    dates = [name for name in with_sources(read, dataset) if name in columns and columns[name].kind == "date"]
    names = dict.fromkeys([*([spec.checks.time.text] if spec.checks.time else []), *dates])
    return [_timeline(name, model) for name in list(names)[:_MOST_TIMES] if name in columns]


def _timeline(name: str, model: Model) -> Timeline:
    column = model.table.columns[name]
    steps = np.where(column.missing, -1, np.unique(column.numbers, return_inverse=True)[1])
    known = steps >= 0
    if not known.any() or (busiest := np.bincount(steps[known]).max()) == 1:
        return Timeline(name, column, steps)
    for names in _candidates(name, model):
        series = np.zeros(len(steps), dtype=np.intp)
        for each in names:
            codes = np.unique(model.table.columns[each].numbers, return_inverse=True)[1]
            series = np.unique(series * len(steps) + codes, return_inverse=True)[1]
        could_be = busiest <= series.max() + 1 <= len(steps) / _LEAST_LENGTH
        if could_be and len(np.unique((series * len(steps) + steps)[known])) == known.sum():
            return Timeline(name, column, steps, series, names)
    return Timeline(name, column, steps)


def _candidates(time: str, model: Model) -> list[tuple[str, ...]]:
    """Columns that might name a panel's series, the model's own first."""
    columns, outcomes = model.table.sound_columns, [each.name for each in (model.whole or model).outcomes]
    names = [
        name
        for name in dict.fromkeys([*group_columns(model), *model.columns, *columns])
        if name in columns and name not in (time, *outcomes) and columns[name].kind != "date"
        if not (columns[name].numbers % 1).any()  # nor is any missing
    ][:_MOST_CANDIDATES]
    return [*((name,) for name in names), *combinations(names[:4], 2)]
