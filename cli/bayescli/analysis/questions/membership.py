"""Each row's probability of belonging to each component of a mixture, given its outcome."""

from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.outcomes import measured
from bayescli.analysis.questions.quantity import Quantity
from bayescli.errors import UserError
from bayescli.families.tails import log_between
from bayescli.language.evaluator import constants
from bayescli.language.nodes import Node
from bayescli.language.values import Floats
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import Distribution
from bayescli.model.prediction.measure import Measure, Point
from bayescli.model.prediction.scenario import Scenario


def membership(scenario: Scenario, table: Node, component: Node | None) -> Quantity:
    """Of every component, as categories; or of any of those listed."""
    outcome = scenario.model.outcome
    count = len(set(map(id, outcome.family.parts.values())))
    if count < 2:
        problem = f"the {outcome.family.name} family has no components"
        raise UserError(
            table.place, problem, "membership() is for a family such as mixture(gaussian, gaussian)."
        )
    numbers, observed = np.arange(1, count + 1), _observed(scenario, table)
    listed = numbers if component is None else constants(component)
    if component is not None and not (listed.size and np.isin(listed, numbers).all()):
        raise UserError(component.place, f"{component.text} is no component", f"Choose from 1 to {count}.")

    def chances(point: Point) -> Floats:
        each = _chances(outcome, observed.take(point.view.rows), point)
        return each if component is None else each[:, np.isin(numbers, listed)].sum(axis=1)

    measure = Measure(chances, scenario)
    if any(scenario.inputs[key].new or scenario.inputs[key].averaged for key in measure.predictors):
        problem = f"{scenario.cases.table.name} has rows whose effects were not fitted, such as new groups"
        remedy = "Their outcomes would bear on those effects too, so add the rows to the data and fit again."
        raise UserError(table.place, problem, remedy)
    quantity = measured(
        measure, scenario, tuple(f"component {n}" for n in numbers) if component is None else ()
    )
    return replace(quantity, inputs=[*measure.inputs, *observed.arrays()], tail_limits=lambda: NO_LIMIT)


def _observed(scenario: Scenario, table: Node) -> Observed:
    outcome, cases = scenario.model.outcome, scenario.cases.table
    if outcome.name not in cases or cases.columns[outcome.name].missing.any():
        problem = f"membership() needs {outcome.name} in every row of {cases.name}"
        remedy = (
            f'Give it. For a share before the outcome is seen, ask for parameter({table.text}, "theta1").'
        )
        raise UserError(table.place, problem, remedy)
    left = outcome.left
    unweighted = {name: node for name, node in left.arguments.items() if name != "weights"}
    return replace(outcome, left=replace(left, arguments=unweighted)).observe(scenario.scope)


def _chances(outcome: Outcome, observed: Observed, point: Point) -> Floats:
    """Shaped (draws, components, rows). Truncation divides all components by one number, which cancels."""
    joint = []
    for log_share, family, values in outcome.family.split(point.values):
        own = Distribution(family, observed, values)
        uncut = log_between(family, *own.bounds, own.values) if own.truncated else 0
        joint.append(log_share + np.nan_to_num(own.log_likelihood() + uncut, nan=-np.inf))
    return np.exp(np.stack(joint, axis=1) - reduce(np.logaddexp, joint)[:, None])
