"""The columns along which a model's mean can be drawn, and which of them interact."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace

import numpy as np

from bayescli.analysis.questions.context import unfitted
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases
from bayescli.immutable import immutable
from bayescli.language.calendar import PARTS
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import LAG, Call, Name, Node
from bayescli.language.values import Floats, Value
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns
from bayescli.model.prediction.measure import Measure, mean_outcome
from bayescli.model.prediction.scenario import TypicalScenario
from bayescli.terms.base import Predictor
from bayescli.terms.encoding import Encoding

_POINTS, _POINTS_FOR_DETAIL = 40, 100
_POINTS_IN_A_TURN, _MOST_TURNS = 8, 250
_MOST_LABELS = 60


@immutable(eq=False)
class Axis:
    """`column` has its value in each fitted row. `grid` is None if it is only averaged over, as an offset is.

    `stands_for` is the text of the expression that it replaces, such as `weekday(day)`. `partners` are the
    axes that it interacts with, and `surface` is the one with which it makes a smooth surface.
    """

    name: str
    column: Value
    grid: Value | None
    is_discrete: bool
    stands_for: str = ""
    partners: tuple[str, ...] = ()
    surface: str = ""

    def shown(self, numbers: Floats) -> Value:
        """Numbers that only name levels become labels, so that no line joins them."""
        value = replace(self.column, numbers=numbers)
        if not self.is_discrete or value.is_categorical or self.grid is None:
            return value
        return value.relevelled(self.grid.as_labels().levels)

    def few_values(self) -> Floats:
        """All its labels; or a low, a middle and a high number that occur."""
        assert self.grid is not None
        if self.is_discrete:
            return self.grid.numbers
        present = self.column.numbers[~self.column.missing]
        few = np.unique(np.quantile(present, [0.1, 0.5, 0.9], method="nearest"))
        return few if len(few) > 1 else self.grid.numbers[[0, -1]]


@immutable
class ScopeWithParts(ColumnScope):
    """`parts` gives the column that stands for each of some expressions."""

    parts: Mapping[str, str] = field(default_factory=dict)

    def resolve(self, node: Node) -> Value | None:
        if self.parts and node.text in self.parts:
            return self.table.column(self.parts[node.text], node.place)
        return super().resolve(node)


def read_axes(model: Model, dataset: Dataset) -> list[Axis]:
    predictors, tracer = _behind_the_mean(model), _Tracer(model, dataset)
    effects = [effect for predictor in predictors for effect in model.coefficients.effects[predictor.key]]
    factors = [factor for effect in effects for factor in effect.factors]
    covariates = [node for formula in model.nonlinear.values() for node in formula.covariates.values()]
    arguments = model.outcome.left.arguments
    bounds = [node for name, node in arguments.items() if name in ("lb", "ub")]
    items = [node for name, node in arguments.items() if name == "item"]
    functions = [function for term in model.terms if not term.is_noise for function in term.functions]
    calls = [call for predictor in predictors for call in predictor.calls(functions)]
    nodes = [*covariates, *(factor.subject for factor in factors), *calls, *items]
    tracer.part_lone_labels([factor.subject for factor in factors if factor.levels], nodes)
    shown = tracer.sources(nodes)
    offsets = [node for predictor in predictors for node in predictor.expansion.offsets]
    together = [tracer.sources(factor.subject for factor in effect.factors) for effect in effects]
    together += [tracer.sources([call]) for call in calls]
    # A nonlinear formula, or thresholds for each item, can make any effect depend on these.
    together += [[name, *tracer.sources([*covariates, *items])] for name in shown]
    pairs = [tracer.sources(call.positional) for call in calls]
    axes = {}
    for name in dict.fromkeys([*shown, *tracer.sources([*bounds, *offsets])]):
        own = [factor for factor in factors if name in tracer.sources([factor.subject])]
        axis = _axis(
            name,
            tracer.columns[name],
            own,
            name in tracer.sources(items),
            name in tracer.sources(calls),
            tracer,
        )
        partners = (other for each in together if name in each for other in each if other != name)
        axes[name] = replace(
            axis, grid=axis.grid if name in shown else None, partners=tuple(dict.fromkeys(partners))
        )
    for pair in (pair for pair in pairs if len(pair) == 2):
        if all(axes[n].grid and not axes[n].is_discrete and not axes[n].surface for n in pair):
            axes |= {one: replace(axes[one], surface=other) for one, other in (pair, pair[::-1])}
    return list(axes.values())


class _Tracer:
    """Follows expressions back to the columns that can be set one at a time.

    A derived column gives way to those it comes from, so that x and its square move together. But a part of
    a date that recurs, such as its month, is a column of its own: the date then shows only the trend.
    """

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self.dataset, self.scope = dataset, model.scope(model.table)
        self.columns, self.texts = dict(model.table.columns), dict[str, str]()
        self.inputs = {step.name: tuple(step.inputs) for step in dataset.recipe.repeatable()}
        # A typical case has no group, and no outcome.
        self.lacking = {*group_columns(model), *(found.name for found in model.outcome.raw.names())}
        self.traced: dict[str, list[str]] = {}

    def sources(self, nodes: Iterable[Node]) -> list[str]:
        return list(dict.fromkeys(name for node in nodes for name in self._of_node(node)))

    def part_lone_labels(self, labelled: list[Node], nodes: list[Node]) -> None:
        """Labels that are all that the model reads of a date stand for it."""
        for node in labelled:
            own, others = self.sources([node]), self.sources(n for n in nodes if n.text != node.text)
            if len(own) == 1 and self.columns[own[0]].kind == "date" and own[0] not in others:
                is_wrapped = isinstance(node, Call) and node.function in ("factor", "as.factor")
                self._set_apart(node.children[0] if is_wrapped else node)

    def _set_apart(self, node: Node) -> None:
        name = node.text
        if not isinstance(node, Name):
            if isinstance(node, Call) and node.function in PARTS and node.function not in self.columns:
                name = node.function
            self.columns[name], self.texts[name] = self.scope.column(node), node.text
        self.traced[node.text] = [name]

    def _of_node(self, node: Node) -> Iterator[str]:
        if isinstance(node, Name) or (isinstance(node, Call) and node.function == LAG):
            yield from self._of_column(node.text) if node.text in self.columns else ()
            return
        if node.text not in self.traced:
            self.traced[node.text] = sources = self.sources(node.children)
            is_part = isinstance(node, Call) and node.function in PARTS
            if is_part and self._recurs(self.scope.column(node), sources):
                self._set_apart(node)
        yield from self.traced[node.text]

    def _of_column(self, name: str) -> list[str]:
        if name not in self.traced:
            inputs = self.inputs.get(name, ())
            sources = list(dict.fromkeys(source for each in inputs for source in self._of_column(each)))
            is_own = not sources or not self.lacking.isdisjoint(self.dataset.sources_of(name))
            self.traced[name] = [name] if is_own or self._recurs(self.columns[name], sources) else sources
        return self.traced[name]

    def _recurs(self, part: Value, sources: list[str]) -> bool:
        if len(sources) != 1 or (date := self.columns[sources[0]]).kind != "date" or (part.numbers % 1).any():
            return False
        in_turn = part.numbers[np.unique(date.numbers, return_index=True)[1]]
        return part.kind != "date" and int(np.count_nonzero(np.diff(in_turn))) > len(np.unique(in_turn))


def _behind_the_mean(model: Model) -> list[Predictor]:
    if not model.outcome.has_mean:
        return list(model.predictors.values())
    scenario = TypicalScenario(unfitted(model), Cases(model.table.take(np.arange(1))))
    read = Measure(mean_outcome, scenario).predictors
    return [predictor for key, predictor in model.predictors.items() if key in read]


def _axis(
    name: str, column: Value, factors: list[Encoding], is_item: bool, is_smooth: bool, tracer: _Tracer
) -> Axis:
    values = np.unique(column.numbers[np.isfinite(column.numbers)])
    levels = [len(factor.levels) for factor in factors if factor.levels]
    is_discrete = column.is_categorical or is_item or len(values) <= 2 or len(values) in levels
    # With too few points, a cycle would be drawn as a slower one.
    turns = max((factor.turns(tracer.scope) for factor in factors), default=0)
    points = max(_POINTS_FOR_DETAIL if levels or is_smooth else _POINTS, int(_POINTS_IN_A_TURN * turns))
    is_shown = len(values) > 1 and (len(values) <= _MOST_LABELS if is_discrete else turns <= _MOST_TURNS)
    grid = values
    if is_shown and not is_discrete:
        grid = np.linspace(values[0], values[-1], points)
        if levels:  # only values that occur are sure to be among a factor's levels
            grid = np.unique(values[np.rint(np.interp(grid, values, np.arange(len(values)))).astype(np.intp)])
    shown = replace(column, numbers=grid) if is_shown else None
    return Axis(name, column, shown, is_discrete, tracer.texts.get(name, ""))
