"""A study's outcomes, simulated and written into its table as a data file would hold them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases, Table
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.language.nodes import Name
from bayescli.language.values import Floats, Value, numbers
from bayescli.model.model import Model
from bayescli.model.outcome import Outcome
from bayescli.model.outcome.observed import EXACT, RIGHT
from bayescli.model.prediction.checks import behind
from bayescli.model.prediction.drawn_columns import label_code
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.prediction.simulation import Simulation


def refuse_unsimulable(model: Model, dataset: Dataset, follow_up: float | None) -> None:
    """Whatever a study's table could not be given faithfully."""
    for own in model.by_outcome:
        outcome, left = own.outcome, own.outcome.left
        if "weights" in left.calls:
            problem = "weights() multiply the likelihood, so they do not say what a study of more rows is"
            raise UserError(left.calls["weights"].place, problem, "Give the dataset a row for each case.")
        failures = left.arguments.get("failures")
        if failures and not (isinstance(failures, Name) or left.stated_total) and _counts_failures(outcome):
            problem = f"power cannot work {failures.text} out from simulated successes"
            raise UserError(failures.place, problem, "Write successes | trials(n).")
        if "cens" in left.calls:
            _refuse_unexplained_censoring(own, follow_up)
        _refuse_columns_made_from(outcome, model, dataset)
    if follow_up is not None and not any("cens" in each.left.calls for each in model.outcomes):
        remedy = "Write the outcome as in time | cens(censored), or leave --follow-up out."
        raise UserError(Place(key="--follow-up"), "this model has no censored outcome", remedy)


def _counts_failures(outcome: Outcome) -> bool:
    return "failures" in outcome.left.arguments and not outcome.family.takes_columns


def _refuse_unexplained_censoring(model: Model, follow_up: float | None) -> None:
    outcome, place = model.outcome, model.outcome.left.calls["cens"].place
    if follow_up is None:
        remedy = "Say how long each row is followed, as in --follow-up 365. Later times are censored there."
        raise UserError(place, "a spec does not say how censoring arises, so it cannot be simulated", remedy)
    if (
        set(np.unique(model.rows.observed.row_censoring)) != {EXACT, RIGHT}
        or not outcome.transform.increasing
    ):
        remedy = "Give the dataset some rows that are seen exactly, some right-censored, and no others."
        raise UserError(place, "power simulates only right censoring, at the end of follow-up", remedy)
    if outcome.is_open_ended and outcome.is_past_follow_up(np.array(follow_up)):
        problem = f"the {outcome.family.name} family knows nothing past {outcome.last_follow_up:g}"
        raise UserError(Place(key="--follow-up"), problem, "Stop sooner, or use a family such as weibull.")


def _refuse_columns_made_from(outcome: Outcome, model: Model, dataset: Dataset) -> None:
    """They would keep the values that the dataset's own outcomes gave them."""
    for name in (name for name in model.columns if name != outcome.name):
        sources = behind([name], dataset)
        lagged = [x for each in sources if (lag := dataset.recipe.lags.get(each)) for x in lag.inputs]
        is_censoring = any(n.name == name for n in _censoring_columns(outcome))
        if outcome.name in behind([*sources, *lagged], dataset) and not is_censoring:
            problem = f"{name} is made from the outcome {outcome.name}, so it cannot be simulated beforehand"
            raise UserError(outcome.left.written.place, problem, f"Take {name} out of the model.")


def _censoring_columns(outcome: Outcome) -> list[Name]:
    return node.names() if (node := outcome.left.arguments.get("censoring")) else []


def with_outcomes(table: Table, source: DrawSource, follow_up: float | None) -> Table:
    """`source` has one draw, which is the truth.

    Each pass has the same random numbers, and carries the outcomes one step further into those that they
    predict. So the last pass is one draw of them all.
    """
    for _ in source.model.outcomes:
        before, cases = table, Cases(table, groups="new")
        for own in source.by_outcome:
            simulation = Simulation(Scenario(own, cases), "study", from_table=False)
            y = simulation.at(slice(0, 1), np.arange(len(table)))[0]
            table = table.with_columns(_columns(own.model, y, before, follow_up))
        names = [each.name for each in source.model.outcomes]
        if all(np.array_equal(table.columns[x].numbers, before.columns[x].numbers) for x in names):
            break
    return table


def _columns(model: Model, y: Floats, table: Table, follow_up: float | None) -> Mapping[str, Value]:
    outcome, found = model.outcome, {}
    if follow_up is not None and "cens" in outcome.left.calls:
        # The dataset's own rows show how each kind is written.
        exact, censored = (np.argmax(model.rows.observed.row_censoring == kind) for kind in (EXACT, RIGHT))
        like, y = np.where(y > follow_up, censored, exact), np.minimum(y, follow_up)
        found = {each.name: model.table.columns[each.name].take(like) for each in _censoring_columns(outcome)}
    if not np.isfinite(y).all():
        raise UserError(NOWHERE, "the truth gave outcomes too large or too small to compute with")
    if _counts_failures(outcome) and isinstance(failures := outcome.left.arguments["failures"], Name):
        found[failures.name] = numbers(
            table.columns[failures.name].numbers + table.columns[outcome.name].numbers - y
        )
    return found | {outcome.name: _written(model, y)}


def _written(model: Model, y: Floats) -> Value:
    """In the column's own kind, since another formula may read it. A label is kept even if no row has it."""
    column, seen = model.table.columns[model.outcome.name], model.rows.observed.y
    if labels := model.outcome.labels:
        y = np.array([label_code(column, x, seen == place) for place, x in enumerate(labels)])[
            y.astype(np.intp)
        ]
    return replace(column, numbers=y, order="declared" if column.kind == "label" else column.order)
