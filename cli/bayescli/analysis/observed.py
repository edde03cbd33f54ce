"""The fitted rows as they were observed, and their survival, estimated without a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.analysis.estimates.table import coefficient_effects
from bayescli.analysis.plot_records import ObservedData, Overlay, Trace
from bayescli.analysis.results import Answer
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.model.outcome.observed import EXACT, INTERVAL, LEFT, RIGHT, Observed
from bayescli.model.rows import equal_rows

_MOST_STEPS = 2000
_TIMES = 300
_MOST_TRACES = 100


def observed_data(dataset: Dataset, fits: Sequence[Fitted]) -> ObservedData:
    model = fits[0].model
    table, y = model.table, np.where(model.rows.observed.gaps, np.nan, model.rows.observed.y)
    original = dataset.original or dataset.table
    if len(fits) > 1 and np.isin(table.source_rows, original.source_rows).all():
        # A row of counts is fitted once for each of its cases.
        order = np.argsort(original.source_rows)
        places = order[np.searchsorted(original.source_rows, table.source_rows, sorter=order)]
        table = replace(table, columns=original.take(places).columns)
        y = np.where(table.columns[model.outcome.name].missing, np.nan, y)
    return ObservedData(model, table, y, frozenset(name for name, _, _ in coefficient_effects(model)))


def matching_rows(answer: Answer, table: Table, names: Sequence[str]) -> list[tuple[Indices, Indices]]:
    """For each combination of these columns in the answer: its rows, and the table's rows that have it."""
    first, kind = equal_rows([answer.columns[name].numbers for name in names], answer.rows)
    matches = [np.arange(len(table))] * len(first) if len(first) <= _MOST_TRACES else []
    for name in names:
        asked, own = answer.columns[name], table.columns[name]
        numbers = own.relevelled(asked.levels).numbers if asked.kind == "label" else own.numbers
        matches = [rows[numbers[rows] == asked.numbers[n]] for n, rows in zip(first, matches, strict=False)]
    return [(np.flatnonzero(kind == number), rows) for number, rows in enumerate(matches)]


def survival_steps(answer: Answer, data: ObservedData, names: Sequence[str]) -> Overlay | None:
    """A curve for each combination of these columns. It ends with its rows' last follow-up."""
    observed, traces = data.model.rows.observed, []
    if observed.is_truncated:
        return None
    usable, used = np.isfinite(data.y) & (observed.row_weights > 0), 0
    for asked, rows in matching_rows(answer, data.table, names):
        if len(rows := rows[usable[rows]]):
            used += len(rows)
            own = observed.take(rows)
            at = np.unique(np.r_[min(0, own.y.min()), own.y, own.known.get("y2", [])])
            at = at[np.isfinite(at)]
            at = at if len(at) <= _TIMES else np.quantile(at, np.linspace(0, 1, _TIMES), method="nearest")
            traces.append(Trace(asked, at, share_above(own, at)))
    is_turnbull = bool(np.isin(observed.row_censoring, (LEFT, INTERVAL)).any())
    subset = used if used < usable.sum() else None
    return Overlay(data.model.outcome.name, traces, is_turnbull, subset=subset) if traces else None


def share_above(observed: Observed, at: Floats) -> Floats:
    """The share of a censored outcome that lies above each value, estimated without a model."""
    censoring, weights = observed.row_censoring, observed.row_weights
    if np.isin(censoring, (EXACT, RIGHT)).all():
        return kaplan_meier(observed.y, censoring == EXACT, weights, at)
    lower = np.where(censoring == LEFT, -np.inf, observed.y)
    upper = np.where(censoring == INTERVAL, observed.known.get("y2", np.nan), observed.y)
    return turnbull(lower, np.where(censoring == RIGHT, np.inf, upper), weights, at)


def kaplan_meier(times: Floats, ended: np.ndarray, weights: Floats, at: Floats) -> Floats:
    """A row that has not `ended` was censored at its time."""
    distinct, place = np.unique(times, return_inverse=True)
    at_risk = np.bincount(place, weights)[::-1].cumsum()[::-1]
    hazard = np.bincount(place, weights * ended) / np.where(at_risk > 0, at_risk, 1)
    return np.append(1.0, np.cumprod(1 - hazard))[np.searchsorted(distinct, at, "right")]


def turnbull(lower: Floats, upper: Floats, weights: Floats, at: Floats) -> Floats:
    """For outcomes in (lower, upper], by self-consistency, with the mass held in the gaps of `at`."""
    gaps, last = len(at) + 1, np.searchsorted(at, upper)
    first = np.minimum(np.searchsorted(at, lower, "right"), last)
    kinds, place = np.unique(first * gaps + last, return_inverse=True)
    (first, last), weights = np.divmod(kinds, gaps), np.bincount(place, weights) / weights.sum()
    mass = np.full(gaps, 1 / gaps)
    for _ in range(_MOST_STEPS):
        below = np.append(0, mass.cumsum())
        share = weights / np.maximum(below[last + 1] - below[first], 1e-300)
        pull = (np.bincount(first, share, gaps + 1) - np.bincount(last + 1, share, gaps + 1)).cumsum()[:-1]
        mass, previous = mass * pull, mass
        if np.abs(mass - previous).max() < 1e-7:
            break
    return 1 - mass.cumsum()[:-1]
