"""Which mean a call asks for: the outcome's, the probability of some categories, or a mean score."""

from collections.abc import Callable, Mapping

import numpy as np

from bayescli.analysis.questions.outcomes import outcome_like
from bayescli.errors import UserError, listing
from bayescli.language.conversions import as_kind_of
from bayescli.language.evaluator import choices, constants
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Value
from bayescli.model.prediction.measure import mean_outcome
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.view import Point

Mean = Callable[[Point], Floats]


def chosen_mean(bound: Mapping[str, Node], scenario: Scenario) -> tuple[Mean, tuple[str, ...]]:
    """The mean, and the categories that it has."""
    outcome = scenario.model.outcome
    if not (node := bound.get("category") or bound.get("scores")):
        return mean_outcome, outcome.categories
    if not outcome.labels:
        raise UserError(node.place, f"{outcome.name} has no categories in this model", "Take this out.")
    if "category" in bound and "scores" in bound:
        raise UserError(node.place, "both categories and scores are given", "Keep one of them.")
    scores = _scores(node, outcome.labels) if "scores" in bound else _indicators(node, scenario)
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
    listed = [as_kind_of(choice, like, node.place) for choice in choices(node)]
    if not listed or any(choice.missing for choice in listed):
        raise UserError(node.place, f"{node.text} is no category", f"Choose from {listing(outcome.labels)}.")
    return [int(choice.numbers) for choice in listed]


def _indicators(node: Node, scenario: Scenario) -> Floats:
    return np.isin(np.arange(len(scenario.model.outcome.labels)), positions(node, scenario)).astype(float)


def _scores(node: Node, labels: tuple[str, ...]) -> Floats:
    scores = constants(node)
    if len(scores) != len(labels) or not np.isfinite(scores).all():
        remedy = f"Give a finite number for each of {listing(labels)}, in that order."
        raise UserError(node.place, f"{len(labels)} scores are needed", remedy)
    return scores
