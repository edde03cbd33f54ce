"""A study's outcomes, simulated and written into its table as a data file would hold them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.analysis.scoring.dependence import outcome_lags
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.dataset.table import Cases, Table
from bayescli.errors import NOWHERE, Located, Place, UserError
from bayescli.language.nodes import Name, names_in
from bayescli.language.parser import parse
from bayescli.language.values import Floats, Value, numbers
from bayescli.model.model import Model
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.observed import EXACT, RIGHT
from bayescli.model.prediction.dependence import right_sides
from bayescli.model.prediction.drawn_columns import label_code
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.spec.records import Spec

_OWN_COLUMN = "Derive a column that says which rows are censored, and give that to cens()."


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
        if follow_up is not None and "cens" in left.calls:
            _try_censoring(own, follow_up)
    for lag in outcome_lags(model, dataset):
        problem = f"{lag.name} is made from an outcome, so it cannot be simulated beforehand"
        raise UserError(lag.x.node.place, problem, "Take it out of the model.")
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
    for name in sorted({*names_in(_censoring_columns(outcome))} & {*names_in(right_sides(model))}):
        problem = f"{name} is a predictor too, so power cannot rewrite it to say which rows are censored"
        raise UserError(place, problem, _OWN_COLUMN)
    if outcome.is_open_ended and outcome.is_past_follow_up(np.array(follow_up)):
        problem = f"the {outcome.family.name} family knows nothing past {outcome.last_follow_up:g}"
        raise UserError(Place(key="--follow-up"), problem, "Stop sooner, or use a family such as weibull.")


def _refuse_columns_made_from(outcome: Outcome, model: Model, dataset: Dataset) -> None:
    """They would keep the values that the dataset's own outcomes gave them."""
    for name in (name for name in model.columns if name != outcome.name):
        sources = with_sources([name], dataset)
        lagged = [x for each in sources if (lag := dataset.recipe.lags.get(each)) for x in lag.inputs]
        is_censoring = any(n.name == name for n in _censoring_columns(outcome))
        if outcome.name in with_sources([*sources, *lagged], dataset) and not is_censoring:
            problem = f"{name} is made from the outcome {outcome.name}, so it cannot be simulated beforehand"
            raise UserError(outcome.left.written.place, problem, f"Take {name} out of the model.")


def _censoring_columns(outcome: Outcome) -> list[Name]:
    return node.names() if (node := outcome.left.arguments.get("censoring")) else []


def _rule_at(outcome: Outcome, follow_up: float | None) -> str | None:
    """Censoring that is told from the time alone, as by `t >= 150`, moves to the end of follow-up."""
    if follow_up is None or set(names_in(_censoring_columns(outcome))) != {outcome.name}:
        return None
    return f"`{outcome.name}` >= {follow_up!r}"


def as_followed(spec: Spec, model: Model, follow_up: float | None) -> Spec:
    """The spec by which the studies are analysed."""

    rules = {
        outcome.left.calls["cens"].text: rule
        for outcome in model.outcomes
        if (rule := _rule_at(outcome, follow_up))
    }

    def moved(formula: Located) -> Located:
        for node in parse(formula).walk():
            if node.text in rules and (span := node.place.span):
                before, after = formula.text[: span[0]], formula.text[span[1] :]
                return replace(formula, text=f"{before}cens({rules[node.text]}){after}")
        return formula

    outcomes = (replace(each, formulas=tuple(map(moved, each.formulas))) for each in spec.outcomes)
    return replace(spec, outcomes=tuple(outcomes))


def with_outcomes(table: Table, source: DrawSource, follow_up: float | None) -> Table:
    """`source` has one draw, which is the truth.

    Each pass has the same random numbers, and carries the outcomes one step further into those that they
    predict. So the last pass is one draw of them all.
    """
    drawn: dict[Model, Floats] = {}
    for _ in source.model.outcomes:
        before, cases = table, Cases(table, groups="new")
        for own in source.by_outcome:
            simulation = Simulation(Scenario(own, cases), "study", from_table=False)
            drawn[own.model] = y = simulation.at(slice(0, 1), np.arange(len(table)))[0]
            table = table.with_columns(_columns(own.model, y, before, follow_up))
        names = [each.name for each in source.model.outcomes]
        if all(np.array_equal(table.columns[x].numbers, before.columns[x].numbers) for x in names):
            break
    for model, y in drawn.items():
        _refuse_misread(model.outcome, _read_back(model, table, follow_up), y, follow_up)
    return table


def _read_back(model: Model, table: Table, follow_up: float | None) -> Observed:
    """As the study's fit will read it."""
    outcome = model.outcome
    if rule := _rule_at(outcome, follow_up):
        arguments = {**outcome.left.arguments, "censoring": parse(Located(rule))}
        outcome = replace(outcome, left=replace(outcome.left, arguments=arguments))
    return outcome.observe(model.scope(table))


def _refuse_misread(outcome: Outcome, read: Observed, y: Floats, follow_up: float | None) -> None:
    if follow_up is not None and (call := outcome.left.calls.get("cens")):
        if (read.row_censoring != np.where(y > follow_up, RIGHT, EXACT)).any():
            problem = f"{call.text} would not mark just the rows that outlast a follow-up of {follow_up:g}"
            raise UserError(call.place, problem, _OWN_COLUMN)
        y = np.minimum(y, follow_up)
    if not np.allclose(read.y, y):
        problem = f"power cannot write simulated outcomes so that {outcome.text} gives them back"
        raise UserError(outcome.left.written.place, problem, "Derive the outcome as a column of its own.")


def _try_censoring(model: Model, follow_up: float) -> None:
    """Before any study, on each side of the end of follow-up."""
    last = np.floor(follow_up) if model.outcome.family.discrete else np.nextafter(follow_up, -np.inf)
    for y in (np.full(len(model.table), each) for each in (last, follow_up + 1)):
        table = model.table.with_columns(_columns(model, y, model.table, follow_up))
        try:
            read = _read_back(model, table, follow_up)
        except UserError:  # such a time is past some row's bounds, so the studies must tell
            continue
        _refuse_misread(model.outcome, read, y, follow_up)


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
