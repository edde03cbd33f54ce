"""The functions that ask the model about a table."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.context import QuestionContext, is_written_out, word
from bayescli.analysis.questions.follow_up import refuse_extrapolation
from bayescli.analysis.questions.membership import membership
from bayescli.analysis.questions.outcomes import (
    Mean,
    chosen_mean,
    expected_outcome,
    measured,
    of_columns,
    outcome_like,
    positions,
    predicted_outcome,
)
from bayescli.analysis.questions.quantity import (
    Quantity,
    Reader,
    RowLayout,
    fixed,
    joint_inputs,
    layout_of,
    with_depth,
)
from bayescli.analysis.questions.survival import check_times, hazard, restricted_mean
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.errors import UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import known_labels
from bayescli.language.evaluator import choices, constants, numbers_of
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.values import Floats, Value, numbers
from bayescli.model.lazy import Lazy
from bayescli.model.prediction.measure import Measure, Point
from bayescli.model.prediction.scenario import Scenario


def slope_of(
    mean: Mean, categories: tuple[str, ...], scenario: Scenario, name: Name, dataset: Dataset
) -> Quantity:
    level = Measure(mean, scenario)
    column = _numeric_column(scenario, name, dataset)
    step = _step(column.numbers, scenario.model.table.columns[name.name].numbers)
    width = (column.numbers + step) - (column.numbers - step)

    def between(step: Floats) -> Measure:
        ends = (replace(column, numbers=column.numbers + move) for move in (step, -step))
        tables = (dataset.rederive(scenario.cases.table, {name.name: end}) for end in ends)
        sides = (scenario.nudged(table, name) for table in tables)
        return Measure(lambda high, low: (mean(high) - mean(low)) / width[high.view.rows], *sides)

    try:
        slope, closer = between(step), between(step / 8)
    except UserError as error:
        problem = f"the mean has no slope in {name.name} here, as after a small step {error.problem}"
        raise UserError(name.place, problem, "Subtract the expected values of two tables instead.") from None
    count, lags = len(level.inputs), dataset.recipe.lags.values()
    lagged = [lag.name for lag in lags if name.name in with_sources(lag.x.inputs, dataset)]
    pairs = zip(slope.inputs[:count], slope.inputs[count:], strict=False)
    if lagged and all(np.array_equal(high, low, equal_nan=True) for high, low in pairs):
        problem = f"the mean follows {name.name} only through its lag, which slope() holds fixed"
        raise UserError(name.place, problem, f"For the slope in the lag, write `{lagged[0]}`, in backticks.")
    if (jumps := _jumps(slope, closer, level)).any():
        table = scenario.cases.table
        problem = f"the mean jumps as {name.name} changes in {table.name_rows(jumps)} of {table.name}"
        raise UserError(name.place, problem, "Subtract the expected values of two tables instead.")
    return replace(measured(slope, scenario, categories), inputs=[*slope.inputs, width])


def _numeric_column(scenario: Scenario, name: Name, dataset: Dataset) -> Value:
    read = with_sources(scenario.model.columns, dataset)
    if name.name not in read:
        raise UserError(name.place, f'the model does not read "{name.name}"', nearest(name.name, read))
    column = scenario.cases.table.column(name.name, name.place)
    if column.kind not in ("number", "date"):
        remedy = "Subtract the expected values of two tables instead."
        raise UserError(name.place, f"{name.name} holds no numbers, so it has no slope", remedy)
    if column.missing.any():
        rows = scenario.cases.table.name_rows(column.missing)
        raise UserError(
            name.place, f"{name.name} is missing in {rows}", "Filter those rows out of the table."
        )
    return column


def _step(x: Floats, fitted: Floats) -> Floats:
    """Small beside the column's spread, and beside the value too, where a logarithm may bend sharply."""
    spread = float(np.nanstd(fitted)) or 1.0
    step = np.where(np.abs(x) > 1e-9 * spread, np.minimum(1e-5 * spread, 1e-3 * np.abs(x)), 1e-5 * spread)
    return np.maximum(step, 1e-12 * np.abs(x))


def _jumps(slope: Measure, closer: Measure, level: Measure) -> np.ndarray:
    """The rows where an input of the model changes as much over a far smaller step."""
    found, count = np.zeros(len(level.scenarios[0]), dtype=bool), len(level.inputs)
    if len(slope.inputs) != 2 * count:  # the step has led to another group
        return ~found
    for place, middle in enumerate(level.inputs):
        far, near = (np.abs(m.inputs[place] - m.inputs[place + count]) for m in (slope, closer))
        with np.errstate(all="ignore"):
            found |= (near > far / 2) & (near > 1e-9 * np.abs(middle).max())
    return found


def cumulative(scenario: Scenario, node: Node, read: Reader) -> Quantity:
    if (like := outcome_like(scenario)).kind == "label" and like.order == "sorted":
        raise UserError(node.place, "these categories have no order", 'Ask for expected(t, "label").')
    scenario, limit, layout = _at_values(scenario, node, read)

    def below(point: Point) -> Floats:
        view = point.view
        at = limit.at(view.span, view.rows % limit.rows)
        return view.model.outcome.cdf(view.conditions, point.forecast, _as_outcome(at, node, scenario)[:, 0])

    probability = measured(Measure(below, scenario.continued()), scenario)
    return replace(
        probability, layout=layout, inputs=joint_inputs([probability, limit]), tail_limits=lambda: NO_LIMIT
    )


def _at_values(scenario: Scenario, node: Node, read: Reader) -> tuple[Scenario, Quantity, RowLayout]:
    """Values of the outcome, and the rows that go with them: a lone case is copied for each."""
    limit = _written(node, scenario) if is_written_out(node) else read(node)
    if limit.categories or (limit.rows not in (1, len(scenario)) and len(scenario) > 1):
        problem = f"{node.text} does not fit the {len(scenario):,} rows of {scenario.cases.table.name}"
        raise UserError(node.place, problem, "Give one value, or one for each row.")
    if limit.rows <= len(scenario):
        return scenario, limit, layout_of(scenario.cases)
    copies = scenario.cases.table.take(np.zeros(limit.rows, dtype=np.intp))
    return Scenario(scenario.source, replace(scenario.cases, table=copies)), limit, limit.layout


def _written(node: Node, scenario: Scenario) -> Quantity:
    outcome = scenario.model.outcome
    if outcome.categories or (outcome.labels and any(choice.kind == "label" for choice in choices(node))):
        values = Value(np.array(positions(node, scenario), dtype=float), "label", outcome.labels, "declared")
    else:
        values = numbers(constants(node))
    if not values.numbers.size:
        raise UserError(node.place, "this list is empty", "Give at least one value.")
    return fixed(values, RowLayout(values.numbers, {outcome.name: values}, (outcome.name,)))


def _as_outcome(value: Value, node: Node, scenario: Scenario) -> Floats:
    outcome = scenario.model.outcome
    if outcome.categories or (outcome.labels and value.kind == "label"):
        return known_labels(value, outcome.labels, node).numbers
    if value.kind == "label":
        raise UserError(node.place, f"{node.text} holds labels, but numbers are needed here", "Give numbers.")
    return value.numbers


@immutable
class _Request:
    bound: Mapping[str, Node]
    scenario: Scenario
    context: QuestionContext
    read: Reader


def ask_model(call: Call, context: QuestionContext, read: Reader) -> Quantity:
    function, required, optional = FUNCTIONS[call.function]
    bound = bind(call, required, f"{optional} outcome")
    if "outcome" in bound or not (parts := context.parts_of_whole(bound["table"])):
        scenario = context.scenario(bound["table"], bound.pop("outcome", None), call)
        return _asked(function, _Request(bound, scenario, context, read))
    choice: dict[str, Node] = {key: bound.pop(key) for key in ("category", "scores") if key in bound}
    each = Lazy(parts, lambda name: _asked(function, _Request(bound, parts[name], context, read)))
    # The columns have their predictors and parameters in common.
    return each[next(iter(parts))] if function in (_linear, _parameter) else of_columns(each, choice)


def _asked(function: Callable[[_Request], Quantity], request: _Request) -> Quantity:
    scenario = request.scenario
    quantity = replace(function(request), outcome=scenario.model.outcome.name)
    if not request.context.is_rehearsal:
        return quantity
    stand_in = outcome_like(scenario) if function is _predicted else numbers([0.5])
    return replace(quantity, compute=lambda draws, rows: stand_in)


def _expected(request: _Request) -> Quantity:
    if len(request.bound) == 1:
        return expected_outcome(request.scenario)
    mean, categories = chosen_mean(request.bound, request.scenario)
    chosen = measured(Measure(mean, request.scenario), request.scenario, categories)
    return replace(chosen, tail_limits=lambda: NO_LIMIT)


def _predicted(request: _Request) -> Quantity:
    refuse_extrapolation(request.scenario, request.bound["table"].place)
    return predicted_outcome(request.scenario, request.bound["table"].text)


def _cdf(request: _Request) -> Quantity:
    return cumulative(request.scenario, request.bound["value"], request.read)


def _at_times(request: _Request) -> tuple[Scenario, Floats, RowLayout]:
    node = request.bound["time"]
    scenario, limit, layout = _at_values(request.scenario, node, request.read)
    if not limit.is_fixed:
        raise UserError(node.place, f"{node.text} varies from draw to draw", "Give numbers, or a column.")
    times = np.broadcast_to(limit.column().numbers, len(scenario))
    check_times(scenario, times, node)
    numbers_of(limit.column(), node)
    return scenario.continued(), times, layout


def _hazard(request: _Request) -> Quantity:
    scenario, times, layout = _at_times(request)
    measure, finish = hazard(scenario, times)
    return Quantity(
        lambda *block: numbers(with_depth(finish(measure.at(*block)))),
        layout,
        inputs=[*measure.inputs, times],
    )


def _rmst(request: _Request) -> Quantity:
    scenario, times, layout = _at_times(request)
    measure = restricted_mean(scenario, times)
    quantity = measured(measure, scenario)
    return replace(quantity, layout=layout, inputs=[*measure.inputs, times], tail_limits=lambda: NO_LIMIT)


def _slope(request: _Request) -> Quantity:
    column = request.bound["column"]
    name = Name(column.place, word(column))
    return slope_of(
        *chosen_mean(request.bound, request.scenario), request.scenario, name, request.context.dataset
    )


def _linear(request: _Request) -> Quantity:
    """A categorical outcome has one for each category but the first."""
    scenario, means = request.scenario, request.scenario.model.outcome.family.means
    measure = Measure(lambda point: np.stack([point.values.predictor(key) for key in means], 1), scenario)
    return measured(measure, scenario, () if "mu" in means else tuple(means.values()))


def _parameter(request: _Request) -> Quantity:
    scenario, node = request.scenario, request.bound["name"]
    model, name = scenario.model, word(node)
    of_family = [key for key in model.outcome.links if key == "mu" or key not in model.outcome.family.means]
    named = {p.prefix: p.key for p in model.predictors.values() if p.prefix and p.role != "family"}
    if reported := model.outcome.family.reported().get(name):
        return measured(Measure(lambda point: reported(point.values), scenario), scenario)
    if name in of_family:
        return measured(Measure(lambda point: point.values[name], scenario), scenario)
    if name in named:
        return measured(Measure(lambda point: point.linear[named[name]], scenario), scenario)
    problem = f'this {model.outcome.family.name} model has no parameter "{name}" for a row'
    raise UserError(node.place, problem, nearest(name, [*of_family, *named]))


def _membership(request: _Request) -> Quantity:
    return membership(request.scenario, request.bound["table"], request.bound.get("component"))


FUNCTIONS: dict[str, tuple[Callable[[_Request], Quantity], str, str]] = {
    "expected": (_expected, "table", "category scores"),
    "predicted": (_predicted, "table", ""),
    "cdf": (_cdf, "table value", ""),
    "hazard": (_hazard, "table time", ""),
    "rmst": (_rmst, "table time", ""),
    "linear": (_linear, "table", ""),
    "parameter": (_parameter, "table name", ""),
    "membership": (_membership, "table", "component"),
    "slope": (_slope, "table column", "category scores"),
}
