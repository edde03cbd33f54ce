"""A model's means and simulated outcomes as quantities."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.quantity import Quantity, layout_of, with_depth
from bayescli.families.categories import Ordinal
from bayescli.language.values import Indices, Value, numbers
from bayescli.model.prediction.measure import Measure, mean_outcome
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.simulation import Simulation


def measured(measure: Measure, scenario: Scenario, categories: tuple[str, ...] = ()) -> Quantity:
    return Quantity(
        lambda draws, rows: numbers(with_depth(measure.at(draws, rows))),
        layout_of(scenario.cases),
        categories,
        measure.inputs,
    )


def expected_outcome(scenario: Scenario) -> Quantity:
    categories = scenario.model.outcome.categories
    mean = measured(Measure(mean_outcome, scenario), scenario, categories)
    return replace(mean, on_outcome_scale=not categories)


def predicted_outcome(scenario: Scenario, name: str) -> Quantity:
    simulation, outcome = Simulation(scenario, name), scenario.model.outcome
    like = outcome_like(scenario)

    def compute(draws: slice, rows: Indices) -> Value:
        return replace(like, numbers=with_depth(simulation.at(draws, rows)))

    return Quantity(
        compute,
        layout_of(scenario.cases),
        on_outcome_scale=not outcome.categories,
        labelled=outcome.labels if outcome.event else (),
    )


def outcome_like(scenario: Scenario) -> Value:
    """One row of the kind that the model simulates."""
    outcome = scenario.model.outcome
    if not outcome.categories:
        return numbers(np.zeros(1))
    raw = scenario.model.scope(scenario.model.table).column(outcome.raw)
    is_ordered = isinstance(outcome.family, Ordinal) or raw.kind != "label" or raw.order == "declared"
    return Value(np.zeros(1), "label", outcome.categories, "declared" if is_ordered else "sorted", raw.coding)
