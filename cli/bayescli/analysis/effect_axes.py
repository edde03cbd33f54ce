"""The columns that a model's mean depends on: the values to show each over, and the one to hold it at."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.questions.subject import unfitted
from bayescli.dataset.cases import Cases
from bayescli.dataset.loading import Dataset
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Value
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns
from bayescli.model.prediction.measure import Measure, mean_outcome
from bayescli.model.prediction.scenario import TypicalScenario
from bayescli.terms.base import Predictor
from bayescli.terms.catalog import term_functions

_POINTS = 50
_MOST_LABELS = 30


@dataclass(frozen=True, eq=False)
class Axis:
    """`grid` is None for a column that is only held: an offset, a bound, or one of very many labels."""

    name: str
    held: Value
    grid: Value | None

    @property
    def held_text(self) -> str:
        number = float(self.held.numbers[0])
        is_rounded = self.held.kind == "number" and number != round(number)
        text = np.format_float_positional(number, 4, fractional=False, trim="-")
        return f"{self.name} = {text if is_rounded else self.held.texts()[0]}"


def read_axes(model: Model, dataset: Dataset) -> list[Axis]:
    """A derived column gives way to those it comes from, so that x and its square move together."""
    predictors = _behind_the_mean(model)
    factors = [
        factor
        for p in predictors
        for effect in model.coefficients.effects[p.key]
        for factor in effect.factors
    ]
    covariates = list(model.nonlinear.covariates.values()) if model.nonlinear else []
    bounds = [node for name, node in model.outcome.left.arguments.items() if name in ("lb", "ub")]

    def sources(nodes: Iterable[Node]) -> list[str]:
        names = [name.name for node in nodes for name in node.names() if name.name in model.table]
        return list(dict.fromkeys(source for name in names for source in _sources(name, model, dataset)))

    of_terms = [call for predictor in predictors for call in predictor.calls(term_functions())]
    shown = sources([*covariates, *(factor.node for factor in factors), *of_terms])
    only_held = sources(
        [*bounds, *(node for predictor in predictors for node in predictor.expansion.offsets)]
    )
    stepwise = sources(factor.node for factor in factors if factor.levels)
    return [
        _axis(name, model.table.columns[name], name in shown, name in stepwise)
        for name in dict.fromkeys([*shown, *only_held])
    ]


def _behind_the_mean(model: Model) -> list[Predictor]:
    scenario = TypicalScenario(unfitted(model), Cases(model.table.take(np.arange(1))))
    read = Measure(mean_outcome, scenario).predictors
    return [predictor for key, predictor in model.predictors.items() if key in read]


def _sources(name: str, model: Model, dataset: Dataset) -> tuple[str, ...]:
    """Itself, if it comes from the labels of groups or from the outcome, which a typical case lacks."""
    sources = dataset.sources_of(name)
    lacking = {*group_columns(model), *(found.name for found in model.outcome.raw.names())}
    return (name,) if lacking.intersection(sources) else sources


def _axis(name: str, column: Value, is_shown: bool, is_stepwise: bool) -> Axis:
    present = column.numbers[np.isfinite(column.numbers)]
    values, counts = np.unique(present if present.size else column.numbers, return_counts=True)
    held, grid = values[np.argmax(counts)], values
    if column.is_categorical:
        is_shown &= len(values) <= _MOST_LABELS
    elif is_stepwise and len(values) > _POINTS:
        held, grid = _nearest(values, np.mean(present)), np.unique(_nearest(values, _evenly(values)))
    elif not is_stepwise and present.size:
        held, grid = np.mean(present), _evenly(values) if len(values) > 2 else values
    shown = replace(column, numbers=grid) if is_shown and len(values) > 1 else None
    return Axis(name, replace(column, numbers=np.array([held])), shown)


def _evenly(values: Floats) -> Floats:
    return np.linspace(values[0], values[-1], _POINTS)


def _nearest(values: Floats, targets: Floats | np.floating) -> Floats:
    """Only values that occur are sure to be among a factor's levels."""
    return values[np.rint(np.interp(targets, values, np.arange(len(values)))).astype(np.intp)]
