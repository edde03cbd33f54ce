"""A model's means and simulated outcomes as quantities."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, STRICT_LIMIT, USUAL_LIMIT
from bayescli.analysis.questions.quantity import Quantity, layout_of, with_depth
from bayescli.families.categories import Ordinal
from bayescli.language.values import Floats, Indices, Value, numbers
from bayescli.model.prediction.measure import Measure, mean_outcome
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.simulation import Simulation

# Student's t has no sd up to a nu of 2, and a little above that the draws cannot find it.
_SMALL_NU = 2.5
# So few groups leave their sd a tail that falls like a low power, and a log link exponentiates it.
_FEW_GROUPS = 6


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
    return replace(mean, on_outcome_scale=not categories, tail_limits=lambda: _tail_limits(scenario, False))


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
        tail_limits=lambda: _tail_limits(scenario, True),
    )


def _tail_limits(scenario: Scenario, with_noise: bool) -> Floats | float:
    outcome, blocks = scenario.model.outcome, scenario.source.posterior.blocks
    family, curves = outcome.family, [step.kind for step in outcome.transform.curves]
    if outcome.categories or "trials" in family.wrappers or "logit" in curves or family.bounds == (0, 1):
        return NO_LIMIT
    if with_noise and "nu" in blocks and np.quantile(blocks["nu"], 0.1) <= _SMALL_NU:
        return STRICT_LIMIT
    limits = np.full(len(scenario), USUAL_LIMIT)
    if "mu" in scenario.inputs and (
        family.link.name == "log" or "log" in curves or "lognormal" in family.name
    ):
        for unseen in scenario.inputs["mu"].new + scenario.inputs["mu"].averaged:
            if unseen.part.effects.levels <= _FEW_GROUPS:
                limits[unseen.values.any(axis=1)] = STRICT_LIMIT
    return limits


def outcome_like(scenario: Scenario) -> Value:
    """One row of the kind that the model simulates."""
    outcome = scenario.model.outcome
    if not outcome.categories:
        return numbers(np.zeros(1))
    raw = scenario.model.scope(scenario.model.table).column(outcome.raw)
    is_ordered = isinstance(outcome.family, Ordinal) or raw.kind != "label" or raw.order == "declared"
    return Value(np.zeros(1), "label", outcome.categories, "declared" if is_ordered else "sorted", raw.coding)
