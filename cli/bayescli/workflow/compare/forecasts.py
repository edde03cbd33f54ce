"""Refits on the past, and the scores of their forecasts.

Each refit is prepared from the earlier rows alone: its knots, centres, bases, default priors and imputations.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.analysis.comparison.forecasting import PLACE, Origin, deal_origins, refuse_leaks
from bayescli.analysis.comparison.records import Forecasts, Method
from bayescli.analysis.questions.context import sources_of
from bayescli.analysis.scoring.pointwise import follow_up_of, observing, rehearse, score_rows
from bayescli.analysis.scoring.records import RowScores
from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError, counted
from bayescli.immutable import immutable
from bayescli.language.calendar import periods_as_dates
from bayescli.language.values import Mask, Value
from bayescli.model.fitted import Fitted, Problem
from bayescli.model.model import Model
from bayescli.progress import part_of_whole
from bayescli.workflow.compare.fits import Store, Waiting, remembered
from bayescli.workflow.compare.rows import SharedRows, column_of, restricted
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared

_MOST_LOST = 0.2  # of the rows that were to be forecast


@immutable(eq=False)
class Refit:
    """A model of the rows up to some time, which `name` gives. `held` is `observing` the `cases`."""

    name: str
    prepared: Prepared
    cases: Cases
    held: Model


@immutable(eq=False)
class ForecastPlan:
    """`refits` has each model's, origin by origin. `scored` marks the shared rows that they forecast."""

    refits: list[list[Refit]]
    origins: list[Origin]
    forecasts: Forecasts
    scored: Mask
    notes: tuple[str, ...]


def plan_forecasts(shared: SharedRows, method: Method) -> ForecastPlan:
    """Every mistake that can be found without draws is found here."""
    column, first, notes = method.column, shared.prepared[0].model, []
    times = periods_as_dates(column_of(shared, column, "times"))
    if times.is_categorical:
        remedy = (
            f"Name a column of dates or numbers. For labels in a stated order, derive as.numeric({column})."
        )
        raise UserError(PLACE, f'"{column}" holds labels, but times are needed here', remedy)
    origins, step = deal_origins(times, column, shared.scored, method.horizon, method.folds or None)
    notes += [f"{column} has no regular step, so each of its distinct times counts as one."] * (not step)
    for each in shared.prepared:
        notes += refuse_leaks(each.model, each.dataset, column, origins, each.spec.name)
    names = [str(text) for text in replace(times, numbers=np.array([own.last for own in origins])).texts()]
    planned, refits, lost = sum(len(own.rows) for own in origins), [], list[UserError]()
    for number, (origin, name) in enumerate(zip(origins, names, strict=True)):
        earlier = partial(
            _earlier, column, origin.last, first.table.source_rows[times.numbers <= origin.last]
        )
        pasts = [_past(each, earlier, f"{column} {name}") for each in shared.prepared]
        for whole, past in zip(shared.prepared, pasts, strict=True):
            origin = origins[number] = _within_reach(origin, whole, past, name, lost)
        ends = follow_up_of([past.model for past in pasts])
        cases = [_cases(whole, origin) for whole in shared.prepared]
        pairs = zip(pasts, cases, strict=True)
        refits.append([Refit(name, past, own, observing(past.model, own.table, ends)) for past, own in pairs])
    rows = np.concatenate([own.rows for own in origins])
    if len(rows) < (1 - _MOST_LOST) * planned:
        raise lost[0]
    if lost:
        notes.append(
            f"{counted(planned - len(rows), 'row')} could not be forecast by every model, and none is scored "
            f"there. For one, {lost[0].problem}."
        )
    order, scored = np.argsort(rows), np.isin(np.arange(len(first.table)), rows)
    numbers = np.repeat(np.arange(len(origins)), [len(own.rows) for own in origins])[order]
    ahead = np.concatenate([own.ahead for own in origins])[order]
    observed = first.rows.outcomes[0]
    history = np.where(shared.scored & ~observed.gaps & ~observed.censored, observed.y, np.nan)
    forecasts = Forecasts(step, tuple(names), numbers, ahead, scored, times, history, observed.row_weights)
    return ForecastPlan(
        [list(own) for own in zip(*refits, strict=True)], origins, forecasts, scored, tuple(notes)
    )


def _earlier(column: str, last: float, rows: np.ndarray, table: Table) -> Mask:
    """Only one of the datasets need have the column."""
    own: Value | None = table.sound_columns.get(column)
    return np.isin(table.source_rows, rows) if own is None or own.is_categorical else own.numbers <= last


def _past(whole: Prepared, earlier: Callable[[Table], Mask], when: str) -> Prepared:
    used = (whole.model.population or whole.model.table).source_rows
    try:
        return restricted(whole, lambda table: earlier(table) & np.isin(table.source_rows, used))
    except UserError as error:
        remedy = f"{error.remedy} Or give fewer --origins, if that lets the first one come later."
        raise UserError(error.place, f"on the rows up to {when}, {error.problem}", remedy) from None


def _cases(whole: Prepared, origin: Origin) -> Cases:
    table = whole.model.table.take(origin.rows)
    return Cases(table, whole.spec.formulas[0].place, "new", recipe=whole.dataset.recipe)


def _within_reach(
    origin: Origin, whole: Prepared, past: Prepared, name: str, lost: list[UserError]
) -> Origin:
    """Without the rows that this refit cannot read, such as those of a label that comes only later."""
    while True:
        cases = _cases(whole, origin)
        try:
            rehearse(past.model, cases)
            observing(past.model, cases.table, {})
        except UserError as error:
            remedy = "A forecast knows only the earlier rows. For a label that comes later, use a group term."
            lost.append(
                UserError(error.place, f"after a refit to the rows up to {name}, {error.problem}", remedy)
            )
            if np.shape(error.rows) != origin.rows.shape or error.rows.all() or not error.rows.any():
                raise lost[-1] from None
            origin = Origin(origin.last, origin.rows[~error.rows], origin.ahead[~error.rows])
        else:
            return origin


def start_forecasts(
    whole: Prepared, refits: Sequence[Refit], plan: ForecastPlan, interval: float, out: Store, pool: Pool
) -> Waiting[RowScores]:
    """Gives a function that waits for the scores, which are in the order of the shared rows."""

    def start() -> Waiting[RowScores]:
        started: list[Callable[[], list[Fitted]]] = [each.prepared.start_fits(pool) for each in refits]

        def wait() -> tuple[RowScores, tuple[Problem, ...]]:
            parts, problems = [], []
            for number, each in enumerate(refits):
                with part_of_whole(f"the forecasts of {whole.spec.name}", number, len(refits)):
                    fits = started.pop(0)()
                    sources = sources_of(fits, whole.spec.sampling.seed)
                    parts.append(score_rows(sources, each.cases, each.held, interval, with_ends=True))
                found = (problem for fit in fits for problem in fit.problems)
                problems += [
                    replace(x, finding=f"In the refit up to {each.name}: {x.finding}") for x in found
                ]
            order = np.argsort(np.concatenate([own.rows for own in plan.origins]))
            return RowScores.joined(parts).take(order), tuple(problems)

        return wait

    dealt = [(own.last, own.rows.tolist()) for own in plan.origins]
    seen = [[array.tolist() for own in each.held.rows.outcomes for array in own.arrays()] for each in refits]
    used = [len(each.prepared.model.table) for each in refits]
    return remembered(whole, out, [dealt, seen, used, interval], RowScores, start)
