"""Each predictor's effect on the expected outcome, with the others held at typical values."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.questions.answers import answer
from bayescli.analysis.questions.context import sources_of, unfitted
from bayescli.analysis.questions.outcomes import expected_outcome
from bayescli.analysis.results import Answer
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases, Table
from bayescli.errors import Located, UserError
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Value
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns
from bayescli.model.prediction.measure import Measure, mean_outcome
from bayescli.model.prediction.scenario import DrawSource, TypicalScenario
from bayescli.spec.records import PlotSpec, QuestionSpec, Spec
from bayescli.terms.base import Predictor
from bayescli.terms.encoding import Encoding

_POINTS = 50
_POINTS_IN_A_TURN, _MOST_TURNS = 8, 250
_MOST_LABELS = 30
_MOST_CURVES, _MOST_OF_ALL_OUTCOMES = 12, 36
_MOST_NAMED = 4
_DRAWS = 2_000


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
    effects = (effect for predictor in predictors for effect in model.coefficients.effects[predictor.key])
    factors = [factor for effect in effects for factor in effect.factors]
    covariates = [node for formula in model.nonlinear.values() for node in formula.covariates.values()]
    bounds = [node for name, node in model.outcome.left.arguments.items() if name in ("lb", "ub")]
    items = [node for name, node in model.outcome.left.arguments.items() if name == "item"]

    def sources(nodes: Iterable[Node]) -> list[str]:
        names = [name.name for node in nodes for name in node.names() if name.name in model.table]
        return list(dict.fromkeys(source for name in names for source in _sources(name, model, dataset)))

    functions = [function for term in model.terms if not term.is_noise for function in term.functions]
    of_terms = [call for predictor in predictors for call in predictor.calls(functions)]
    shown = sources([*covariates, *(factor.subject for factor in factors), *of_terms, *items])
    offsets = (node for predictor in predictors for node in predictor.expansion.offsets)
    stepwise = sources([*(factor.node for factor in factors if factor.levels), *items])
    names = dict.fromkeys([*shown, *sources([*bounds, *offsets])])
    turns = dict.fromkeys(names, 0.0)
    for factor in factors:
        for name in sources([factor.node]):
            turns[name] = max(turns[name], _turns(factor, name, model))
    return [_axis(n, model.table.columns[n], n in shown, n in stepwise, turns[n]) for n in names]


def _turns(factor: Encoding, name: str, model: Model) -> float:
    """Labels that follow a date, as weekdays do, make a turn with every two changes."""
    column, scope = model.table.columns[name], model.scope(model.table)
    if not (factor.levels and column.kind == "date"):
        return factor.turns(scope)
    codes = factor.positions(scope)[np.unique(column.numbers, return_index=True)[1]]
    return int(np.count_nonzero(np.diff(codes))) / 2


def _behind_the_mean(model: Model) -> list[Predictor]:
    scenario = TypicalScenario(unfitted(model), Cases(model.table.take(np.arange(1))))
    read = Measure(mean_outcome, scenario).predictors
    return [predictor for key, predictor in model.predictors.items() if key in read]


def _sources(name: str, model: Model, dataset: Dataset) -> tuple[str, ...]:
    """Itself, if it comes from the labels of groups or from the outcome, which a typical case lacks."""
    sources = dataset.sources_of(name)
    lacking = {*group_columns(model), *(found.name for found in model.outcome.raw.names())}
    return (name,) if lacking.intersection(sources) else sources


def _axis(name: str, column: Value, is_shown: bool, is_stepwise: bool, turns: float) -> Axis:
    """With too few points, a cycle would be drawn as a slower one."""
    is_shown &= turns <= _MOST_TURNS
    points = max(_POINTS, int(_POINTS_IN_A_TURN * min(turns, _MOST_TURNS)))
    present = column.numbers[np.isfinite(column.numbers)]
    values, counts = np.unique(present if present.size else column.numbers, return_counts=True)
    held, grid = values[np.argmax(counts)], values
    if column.is_categorical:
        is_shown &= len(values) <= _MOST_LABELS
    elif is_stepwise and len(values) > points:
        held, grid = _nearest(values, np.mean(present)), np.unique(_nearest(values, _evenly(values, points)))
    elif not is_stepwise and present.size:
        held, grid = np.mean(present), _evenly(values, points) if len(values) > 2 else values
    shown = replace(column, numbers=grid) if is_shown and len(values) > 1 else None
    return Axis(name, replace(column, numbers=np.array([held])), shown)


def _evenly(values: Floats, points: int) -> Floats:
    return np.linspace(values[0], values[-1], points)


def _nearest(values: Floats, targets: Floats | np.floating) -> Floats:
    """Only values that occur are sure to be among a factor's levels."""
    return values[np.rint(np.interp(targets, values, np.arange(len(values)))).astype(np.intp)]


def effect_curves(
    spec: Spec, dataset: Dataset, fits: Sequence[Fitted], outcomes: int = 1
) -> tuple[Answer, ...]:
    """Of one of the model's `outcomes`. Each answer's question is named after its column."""
    model = fits[0].model
    if not model.outcome.has_mean:
        return ()
    axes = read_axes(model, dataset)
    step = max(1, sum(fit.posterior.draws for fit in fits) // _DRAWS)
    sources = [_thinned(source, step) for source in sources_of(fits, spec.sampling.seed)]
    curves, most = [], min(_MOST_CURVES, _MOST_OF_ALL_OUTCOMES // outcomes)
    for axis in [axis for axis in axes if axis.grid is not None][:most]:
        # Nobody asked for this picture, so a made-up case that the model cannot take only leaves it out.
        with suppress(UserError):
            cases = _along(axis, axes, dataset)
            parts = [expected_outcome(TypicalScenario(source, cases)) for source in sources]
            curves.append(answer(_question(axis, axes, model), parts, sources, spec.report))
    return tuple(curves)


def _thinned(source: DrawSource, step: int) -> DrawSource:
    posterior = source.posterior
    sampler = {"lp__": posterior.sampler["lp__"].reshape(1, -1)[:, ::step]}
    blocks = posterior.at(slice(0, None, step))
    return replace(source, posterior=Posterior(posterior.layout, blocks, {}, sampler))


def _along(axis: Axis, axes: Sequence[Axis], dataset: Dataset) -> Cases:
    assert axis.grid is not None
    rows = np.arange(len(axis.grid.numbers))
    given = {other.name: other.held.take(0 * rows) for other in axes} | {axis.name: axis.grid}
    table = dataset.rederive(Table("the typical case", {}, rows + 1), given)
    return Cases(table, labelled_by=(axis.name,), is_grid=True)


def _question(axis: Axis, axes: Sequence[Axis], model: Model) -> QuestionSpec:
    outcome = model.outcome
    held = [other.held_text for other in axes if other is not axis]
    if len(held) > _MOST_NAMED:
        held = ["the other predictors at their means or commonest values"]
    held += ["a typical group"] * bool(model.groups)
    held += ["one trial"] * bool({"trials", "failures"} & set(outcome.left.arguments))
    is_probability = outcome.labels or outcome.family.counts_successes
    label = f"Probability of {outcome.subject}" if is_probability else f"Expected {outcome.subject}"
    return QuestionSpec(
        name=Located(axis.name),
        ask=Located(f"expected({axis.name})"),
        title=f"{label} by {axis.name}",
        subtitle=f"With {', '.join(held)}" if held else None,
        label=label,
        plot=PlotSpec(x=Located(axis.name)),
    )
