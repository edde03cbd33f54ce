"""`cdf(t, value)`: the probability of an outcome up to a value."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.indexing import Reader
from bayescli.analysis.questions.means import positions
from bayescli.analysis.questions.outcomes import measured, outcome_like
from bayescli.analysis.questions.quantity import (
    Quantity,
    RowLayout,
    fixed,
    is_written_out,
    joint_inputs,
    layout_of,
)
from bayescli.errors import UserError
from bayescli.language.columns import known_labels
from bayescli.language.evaluator import choices, constants
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Value, numbers
from bayescli.model.prediction.measure import Measure
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.view import Point


def cumulative(scenario: Scenario, node: Node, read: Reader) -> Quantity:
    if (like := outcome_like(scenario)).kind == "label" and like.order == "sorted":
        raise UserError(node.place, "these categories have no order", 'Ask for expected(t, "label").')
    limit = _written(node, scenario) if is_written_out(node) else read(node)
    if limit.categories or (limit.rows not in (1, len(scenario)) and len(scenario) > 1):
        problem = f"{node.text} does not fit the {len(scenario):,} rows of {scenario.cases.table.name}"
        raise UserError(node.place, problem, "Give one value, or one for each row.")
    layout = limit.layout if limit.rows > len(scenario) else layout_of(scenario.cases)
    if limit.rows > len(scenario):
        copies = scenario.cases.table.take(np.zeros(limit.rows, dtype=np.intp))
        scenario = Scenario(scenario.source, replace(scenario.cases, table=copies))

    def below(point: Point) -> Floats:
        view = point.view
        at = limit.at(view.span, view.rows % limit.rows)
        return view.model.outcome.cdf(view.conditions, point.values, _as_outcome(at, node, scenario)[:, 0])

    probability = measured(Measure(below, scenario), scenario)
    return replace(
        probability, layout=layout, inputs=joint_inputs([probability, limit]), tail_limits=lambda: NO_LIMIT
    )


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
