"""A model's means and simulated outcomes as quantities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT, SMALL_NU, STRICT_LIMIT, USUAL_LIMIT
from bayescli.analysis.questions.quantity import Quantity, blocks, joint_inputs, layout_of, with_depth
from bayescli.dataset.outline import without_rows
from bayescli.errors import UserError, listing
from bayescli.families.links import LOG
from bayescli.language.evaluator import as_kind_of, choices, constants
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices, Mask, Value, numbers
from bayescli.model.prediction.measure import Measure, Point, log_rate, mean_outcome
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.model.rows import equal_rows
from bayescli.terms.random_parts import RandomPart, spread

# So few groups leave their sd a tail that falls like a low power, and a log link exponentiates it.
_FEW_GROUPS = 6
# Past either, the sd of 4,000 draws differs about twofold from seed to seed.
_UNCERTAIN_VARIANCE, _LARGE_VARIANCE = 0.9, 1.5**2
Mean = Callable[[Point], Floats]


def measured(measure: Measure, scenario: Scenario, categories: tuple[str, ...] = ()) -> Quantity:
    def compute(draws: slice, rows: Indices) -> Value:
        return numbers(with_depth(measure.at(draws, rows)))

    return Quantity(compute, layout_of(scenario.cases), categories, measure.inputs)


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
    outcome, draws = scenario.model.outcome, scenario.source.posterior.blocks
    family, curves = outcome.family, [step.kind for step in outcome.transform.curves]
    if outcome.categories or "trials" in family.wrappers or "logit" in curves or family.bounds == (0, 1):
        return NO_LIMIT
    nu = draws.get(outcome.key(family.tail_parameter or ""))
    if with_noise and nu is not None and np.quantile(nu, 0.1) <= SMALL_NU:
        return STRICT_LIMIT
    if outcome.key("mu") in scenario.inputs and (rate := log_rate(outcome)):
        return np.where(_exponentiates_too_much(scenario, rate, with_noise), STRICT_LIMIT, USUAL_LIMIT)
    return USUAL_LIMIT


def _exponentiates_too_much(scenario: Scenario, rate: float, with_noise: bool) -> Mask:
    """The rows whose variance on the log scale, of unseen groups and of noise, is uncertain or large."""
    key = scenario.model.outcome.key
    inputs, posterior = scenario.inputs[key("mu")], scenario.source.posterior
    unseen, found = inputs.new + inputs.averaged, []
    family = scenario.model.outcome.family
    sigma = None if family.link is LOG else posterior.blocks.get(key(family.noise or ""))
    noise = 0 if sigma is None else (rate * sigma.T) ** 2
    first, copy_of = equal_rows([column for term in unseen for column in term.values.T], len(scenario))

    def variance(terms: Sequence[RandomPart], rows: Indices) -> Floats:
        taken = [term.take(rows) for term in terms]
        return (rate * spread([taken], posterior.blocks, (posterior.draws, len(rows)))[0, 0]) ** 2

    for some in blocks(len(first), posterior.draws):
        whole = variance(unseen, first[some]) + noise
        drawn = whole if with_noise else variance(inputs.new, first[some])
        usual, high = np.quantile(whole, [0.5, 0.99], axis=0)
        found.append((high - usual > _UNCERTAIN_VARIANCE) | (np.median(drawn, axis=0) > _LARGE_VARIANCE))
    few = [term.values.any(axis=1) for term in unseen if term.units <= _FEW_GROUPS]
    return np.any([np.concatenate(found)[copy_of], *few], axis=0)


def outcome_like(scenario: Scenario) -> Value:
    """One row of the kind that the model simulates."""
    outcome = scenario.model.outcome
    if not outcome.categories:
        return numbers(np.zeros(1))
    raw = scenario.model.scope(without_rows(scenario.model.table)).column(outcome.raw)
    is_ordered = outcome.family.ordered or raw.kind != "label" or raw.order == "declared"
    return Value(np.zeros(1), "label", outcome.categories, "declared" if is_ordered else "sorted", raw.coding)


def chosen_mean(bound: Mapping[str, Node], scenario: Scenario) -> tuple[Mean, tuple[str, ...]]:
    """The mean, and the categories that it has."""
    outcome = scenario.model.outcome
    if not (node := bound.get("category") or bound.get("scores")):
        return mean_outcome, outcome.categories
    if not outcome.labels:
        raise UserError(node.place, f"{outcome.name} has no categories in this model", "Take this out.")
    scores = _weights(bound, outcome.labels, lambda: positions(node, scenario))
    if outcome.categories:
        return lambda point: scores @ mean_outcome(point), ()

    def of_two_labels(point: Point) -> Floats:
        events, trials = mean_outcome(point), point.view.conditions.known.get("trials", 1.0)
        return scores[0] * (trials - events) + scores[1] * events

    return of_two_labels, ()


def positions(node: Node, scenario: Scenario) -> list[int]:
    """Where each listed label stands among the outcome's."""
    outcome = scenario.model.outcome
    like = outcome_like(scenario) if outcome.categories else Value(np.zeros(1), "label", outcome.labels)
    return _positions(node, like)


def _positions(node: Node, like: Value) -> list[int]:
    listed = [as_kind_of(choice, like, node.place) for choice in choices(node)]
    if not listed or any(choice.missing for choice in listed):
        raise UserError(node.place, f"{node.text} is no category", f"Choose from {listing(like.levels)}.")
    return [int(choice.numbers) for choice in listed]


def of_columns(parts: Mapping[str, Quantity], choice: Mapping[str, Node]) -> Quantity:
    """The columns of a whole as categories; or the sum of the chosen ones, or of all by their scores."""
    names = tuple(parts)
    weights: Floats = np.ones(len(names))
    if node := choice.get("category") or choice.get("scores"):
        weights = _weights(choice, names, lambda: _positions(node, Value(np.zeros(1), "label", names)))
    used = weights != 0 if weights.any() else np.ones(len(names), dtype=bool)
    each = [parts[name] for name, is_used in zip(names, used, strict=True) if is_used]
    if "category" in choice and len(each) == 1:
        return each[0]

    def compute(draws: slice, rows: Indices) -> Value:
        columns = np.concatenate([own.at(draws, rows).numbers for own in each], axis=1)
        return numbers(with_depth(weights[used] @ columns) if choice else columns)

    categories = () if choice else names
    return replace(
        each[0], compute=compute, categories=categories, inputs=joint_inputs(each), on_outcome_scale=False
    )


def _weights(choice: Mapping[str, Node], labels: tuple[str, ...], chosen: Callable[[], list[int]]) -> Floats:
    """Each label's score, or whether it is among the categories that are chosen."""
    if "scores" not in choice:
        return np.isin(np.arange(len(labels)), chosen()).astype(float)
    if node := choice.get("category"):
        raise UserError(node.place, "both categories and scores are given", "Keep one of them.")
    return _scores(choice["scores"], labels)


def _scores(node: Node, labels: tuple[str, ...]) -> Floats:
    scores = constants(node)
    if len(scores) != len(labels) or not np.isfinite(scores).all():
        remedy = f"Give a finite number for each of {listing(labels)}, in that order."
        raise UserError(node.place, f"{len(labels)} scores are needed", remedy)
    return scores
