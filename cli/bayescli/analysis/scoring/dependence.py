"""What ties rows together: time, lags of the outcome, and groups that a fit has not seen."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from bayescli.analysis.scoring.records import Units
from bayescli.dataset.lags import Lag
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import traced, with_all_sources
from bayescli.dataset.table import Table
from bayescli.language.calendar import periods_as_dates
from bayescli.language.nodes import Call, Node, names_in
from bayescli.language.values import Value
from bayescli.model.model import Model
from bayescli.model.outcome import Outcome
from bayescli.model.prediction.checks import group_columns

_LEAST_UNITS = 4


def _carriers(outcome: Outcome) -> list[str]:
    """The columns that say how a row came out: also its failures, its censoring and its interval's end."""
    left = outcome.left
    nodes = [left.arguments[key] for key in ("censoring", "y2") if key in left.arguments]
    return names_in([left.response, *nodes, *(() if left.stated_total else left.columns)])


def predictor_columns(model: Model) -> list[str]:
    """All that is taken as known of a row, which includes its trials and its bounds."""
    own = {name for each in model.outcomes for name in _carriers(each)}
    return [name for name in model.columns if name not in own]


def outcome_sources(model: Model, dataset: Dataset) -> list[str]:
    """The columns that carry the outcomes, and those of the same row that they are derived from."""
    found = _same_row([name for each in model.outcomes for name in _carriers(each)], dataset)
    for left in (each.left for each in model.outcomes):
        if total := left.stated_total or left.arguments.get("trials"):
            # Trials that are wins + losses make the losses tell of the wins.
            parts = _same_row(own := names_in([total]), dataset)
            if not set(found).isdisjoint(parts):
                found += [name for name in parts if name not in own or len(own) > 1]
    return list(dict.fromkeys(found))


def _same_row(columns: list[str], dataset: Dataset) -> list[str]:
    steps = [
        (step.name, [name for name in _values_read(step.node) if name in step.inputs])
        for step in dataset.recipe.derivations
    ]
    return [name for name in traced(columns, steps) if name not in dataset.recipe.lags]


def _values_read(node: Node) -> list[str]:
    """Without the columns that only sort rows into a statistic's groups."""
    keys = [key for call in node.walk() if isinstance(call, Call) for name, key in call.named if name == "by"]
    sorting = {id(name) for key in keys for name in key.names()}
    return [name.name for name in node.names() if id(name) not in sorting]


def lags_read(model: Model, dataset: Dataset) -> list[Lag]:
    read = with_all_sources(predictor_columns(model), dataset)
    return [lag for name, lag in dataset.recipe.lags.items() if name in read]


def outcome_lags(model: Model, dataset: Dataset) -> list[Lag]:
    sources = set(outcome_sources(model, dataset))
    return [
        lag for lag in lags_read(model, dataset) if sources & set(with_all_sources(lag.x.inputs, dataset))
    ]


def time_columns(model: Model, dataset: Dataset) -> list[str]:
    """Those of its series and its lags, and then any date that it reads."""
    found = [name for component in model.components for name in component.time_columns()]
    found += [name for lag in lags_read(model, dataset) for name in lag.time.inputs]
    read, columns = (
        with_all_sources(predictor_columns(model), dataset, through_lags=False),
        dataset.table.sound_columns,
    )
    found += [name for name in read if name in columns and columns[name].kind == "date"]
    present = (name for name in dict.fromkeys(found) if name in columns)
    return [name for name in present if not periods_as_dates(columns[name]).is_categorical]


def dates_of(models: Iterable[tuple[Model, Dataset]], table: Table) -> Value | None:
    """The table's first column of dates that any of the models takes for its time."""
    names, own = (name for each in models for name in time_columns(*each)), table.sound_columns
    return next((own[name] for name in names if name in own and own[name].kind == "date"), None)


def units_of(model: Model, dataset: Dataset, table: Table) -> Units | None:
    """The rows of one new group share its effect, and forecasts of nearby times share their error."""
    for name in (name for name in group_columns(model) if name in table):
        labels = table.columns[name].as_labels().without_empty_levels()
        codes = np.unique(labels.codes, return_inverse=True)[1]
        is_new = labels.relevelled(model.table.columns[name].as_labels().levels).missing
        if is_new.any() and _LEAST_UNITS <= codes.max() + 1 < len(table):
            return Units(codes, f"groups of {name}")
    for name in (name for name in time_columns(model, dataset) if name in table):
        asked, fitted = (periods_as_dates(each.columns[name]).numbers for each in (table, model.table))
        times, place = np.unique(asked, return_inverse=True)
        if len(times) >= _LEAST_UNITS and times[0] > np.nanmax(fitted):
            stretches = max(_LEAST_UNITS, math.isqrt(len(times)))
            return Units(place * stretches // len(times), f"stretches of {name}")
    return None


def coarsest(units: Sequence[Units | None]) -> Units | None:
    return min(filter(None, units), key=lambda each: each.count, default=None)
