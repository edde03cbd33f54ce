"""The functions that ask the model about a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.cumulative import cumulative
from bayescli.analysis.questions.indexing import Reader
from bayescli.analysis.questions.means import chosen_mean
from bayescli.analysis.questions.outcomes import expected_outcome, measured, outcome_like, predicted_outcome
from bayescli.analysis.questions.quantity import Quantity
from bayescli.analysis.questions.slopes import slope_of
from bayescli.analysis.questions.subject import Subject
from bayescli.errors import UserError, nearest
from bayescli.language.arguments import bind
from bayescli.language.nodes import Call, Constant, Name, Node
from bayescli.language.values import numbers
from bayescli.model.prediction.measure import Measure
from bayescli.model.prediction.scenario import Scenario


@dataclass(frozen=True)
class _Request:
    bound: Mapping[str, Node]
    scenario: Scenario
    subject: Subject
    read: Reader


def ask_model(call: Call, subject: Subject, read: Reader) -> Quantity:
    function, required, optional = FUNCTIONS[call.function]
    bound = bind(call, required, optional)
    scenario = subject.scenarios[subject.table_named(bound["table"])]
    quantity = function(_Request(bound, scenario, subject, read))
    if not subject.is_rehearsal:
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
    return predicted_outcome(request.scenario, request.bound["table"].text)


def _cdf(request: _Request) -> Quantity:
    return cumulative(request.scenario, request.bound["value"], request.read)


def _slope(request: _Request) -> Quantity:
    column = request.bound["column"]
    name = Name(column.place, _word(column))
    return slope_of(
        *chosen_mean(request.bound, request.scenario), request.scenario, name, request.subject.dataset
    )


def _linear(request: _Request) -> Quantity:
    """A categorical outcome has one for each category but the first."""
    scenario, means = request.scenario, request.scenario.model.outcome.family.means
    measure = Measure(lambda point: np.stack([point.values.predictor(key) for key in means], 1), scenario)
    return measured(measure, scenario, () if "mu" in means else tuple(means.values()))


def _parameter(request: _Request) -> Quantity:
    scenario, node = request.scenario, request.bound["name"]
    model, name = scenario.model, _word(node)
    of_family = [key for key in model.outcome.links if key == "mu" or key not in model.outcome.family.means]
    named = {p.prefix: p.key for p in model.predictors.values() if p.prefix and p.role != "family"}
    if name in of_family:
        return measured(Measure(lambda point: point.values[name], scenario), scenario)
    if name in named:
        return measured(Measure(lambda point: point.linear[named[name]], scenario), scenario)
    problem = f'this {model.outcome.family.name} model has no parameter "{name}" for a row'
    raise UserError(node.place, problem, nearest(name, [*of_family, *named]))


def _word(node: Node) -> str:
    """A name, with or without quotes."""
    return node.value if isinstance(node, Constant) and isinstance(node.value, str) else node.text


FUNCTIONS: dict[str, tuple[Callable[[_Request], Quantity], str, str]] = {
    "expected": (_expected, "table", "category scores"),
    "predicted": (_predicted, "table", ""),
    "cdf": (_cdf, "table value", ""),
    "linear": (_linear, "table", ""),
    "parameter": (_parameter, "table name", ""),
    "slope": (_slope, "table column", "category scores"),
}
