"""The origins from which models forecast, and what would let them see past an origin."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescli.analysis.scoring.dependence import outcome_lags, outcome_sources, predictor_columns
from bayescli.dataset.derivations import derivation
from bayescli.dataset.lags import Lag
from bayescli.dataset.loading import Dataset, all_rows
from bayescli.dataset.sources import with_all_sources
from bayescli.errors import Place, UserError, counted
from bayescli.immutable import immutable
from bayescli.language.calendar import periods_as_dates
from bayescli.language.nodes import Call, Name
from bayescli.language.statistics import STATISTICS
from bayescli.language.time_steps import learn_time_step
from bayescli.language.values import Floats, Indices, Mask, Value, numbers
from bayescli.model.model import Model
from bayescli.slicing import evenly_spaced

ORIGINS, _LEAST_ORIGINS = 10, 3
PLACE = Place(key="--cv")
_LEARNED = (*STATISTICS, "center", "scale")
_LATEST = "the latest time that is read"


@immutable(eq=False)
class Origin:
    """The `last` time that a refit sees, and the `rows` that it forecasts, each so many steps `ahead`."""

    last: float
    rows: Indices
    ahead: Indices


def deal_origins(
    times: Value, column: str, scored: Mask, horizon: int, wanted: int | None
) -> tuple[list[Origin], str]:
    """Also the step in words, unless the times have none, and each distinct time is a step.

    No row is forecast twice. The origins are spread over the later half of the times, if they fit there.
    """
    distinct, place = np.unique(times.numbers, return_inverse=True)
    positions, words, node = np.arange(len(distinct)), "", Name(PLACE, column)
    with suppress(UserError):
        step = learn_time_step(own := replace(times, numbers=distinct), node)
        regular = step.positions(own, node)
        # Any times lie on a step that is fine enough.
        if np.median(np.diff(regular)) <= 1:
            positions, words = regular, step.description
    found, ends, steps = [], np.unique(place[scored]), positions[place]
    while len(ends):
        start = positions[ends[-1]] - horizon
        known = int(np.searchsorted(positions, start, "right"))
        if known < max(2, len(distinct) // 4):
            break
        found.append((known, start))
        ends = ends[: np.searchsorted(ends, known)]
    late = sum(2 * known >= len(distinct) for known, _ in found)
    count = wanted or min(ORIGINS, max(late, _LEAST_ORIGINS))
    if len(found) < count:
        problem = (
            f'"{column}" has {counted(len(distinct), "time")}, which leave room for '
            f"{counted(len(found), 'origin')} of {counted(horizon, 'step')}, and not for {count}"
        )
        remedy = "The first quarter is kept to learn from. Give a shorter --horizon, or fewer --origins."
        raise UserError(PLACE, problem, remedy)
    origins = []
    for number in evenly_spaced(count, max(late, count))[::-1]:
        known, start = found[number]
        rows = np.flatnonzero(scored & (steps > start) & (steps <= start + horizon))
        origins.append(Origin(float(distinct[known - 1]), rows, steps[rows] - start))
    return origins, words


def refuse_leaks(model: Model, dataset: Dataset, column: str, origins: list[Origin], name: str) -> list[str]:
    """Gives notes on what is learned from all the rows and does no great harm. `name` is the model's."""
    if dataset.imputed:
        problem = "these imputations were made with the later rows in view, so they cannot test a forecast"
        raise UserError(dataset.spec.place, problem, "Give the data with its gaps, and set missing: impute.")
    if lags := outcome_lags(model, dataset):
        _refuse_late_lags(model, dataset, column, origins, lags)
    read, notes = with_all_sources(model.columns, dataset), []
    carriers, known = set(outcome_sources(model, dataset)), predictor_columns(model)
    for step in (step for step in dataset.recipe.derivations if step.name in read):
        for call in (n for n in step.node.walk() if isinstance(n, Call) and n.function in _LEARNED):
            sources = with_all_sources([each.name for each in call.names()], dataset)
            # An outcome that is itself rescaled may still have its own lags.
            is_predictor = step.name in with_all_sources(
                known, dataset, through_lags=step.name not in carriers
            )
            if is_predictor and not carriers.isdisjoint(sources):
                problem = (
                    f"{call.text} is taken over all the rows, so it would show a forecast its own outcomes"
                )
                raise UserError(
                    call.place, problem, "Write it in the formula, where each refit learns it anew."
                )
            notes.append(f"In {name}, derive takes {call.text} over all the rows, later ones included.")
    return notes


def _refuse_late_lags(
    model: Model, dataset: Dataset, column: str, origins: list[Origin], lags: list[Lag]
) -> None:
    """Follows each column back to the latest time at which it reads an outcome."""
    table = all_rows(dataset, dataset.spec.source)[0]
    times, never = periods_as_dates(table.column(column, PLACE)).numbers, np.full(len(table), np.nan)
    own, lagged = dict.fromkeys(outcome_sources(model, dataset), times), dict[str, Floats]()

    def latest(found: dict[str, Floats], names: list[str]) -> Floats:
        return np.fmax.reduce([never, *(found.get(name, never) for name in names)])

    for step in dataset.recipe.in_order():
        if isinstance(step, Lag):
            inputs = list(step.x.inputs)
            probed = table.with_columns(
                {_LATEST: numbers(np.fmax(latest(own, inputs), latest(lagged, inputs)))}
            )
            x, past = (
                derivation(probed, step.name, Name(PLACE, _LATEST)),
                np.full_like(step.past.numbers, np.nan),
            )
            probe = replace(step, x=x, past=numbers(past))
            lagged[step.name] = probe.apply(probed, tells=True).column(step.name, PLACE).numbers
        else:
            own[step.name] = np.fmax(own.get(step.name, never), latest(own, list(step.inputs)))
            lagged[step.name] = latest(lagged, list(step.inputs))
    reach, known = latest(lagged, predictor_columns(model)), model.table.source_rows
    for origin in origins:
        if (late := np.isin(table.source_rows, known[origin.rows]) & (reach > origin.last)).any():
            lag = min(
                (each for each in lags if (lagged[each.name][late] > origin.last).any()),
                key=lambda x: x.steps,
            )
            problem = f"at this horizon, {lag.name} would show a forecast outcomes from after its origin"
            length = f"{counted(lag.steps, 'step')} of {lag.step.description}"
            remedy = f"Give a --horizon no longer than the lag ({length}). Or use a longer lag, or ar()."
            raise UserError(lag.x.node.place, problem, remedy)
