"""Adjusted means: the expected outcome, averaged over a population in which some columns are set."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from bayescli import limits
from bayescli.analysis.questions.context import QuestionContext, is_written_out, option, word
from bayescli.analysis.questions.functions import ask_model
from bayescli.analysis.questions.populations import Population, every_combination
from bayescli.analysis.questions.quantity import Quantity, Reader, RowLayout, blocks
from bayescli.analysis.questions.reductions import over_strata
from bayescli.dataset.outline import require_rows
from bayescli.dataset.sources import with_sources
from bayescli.dataset.table import Cases
from bayescli.errors import UserError, nearest
from bayescli.families.base import Family
from bayescli.families.links import IDENTITY
from bayescli.language.evaluator import as_kind_of, choices
from bayescli.language.nodes import Call, Member, Name, Node
from bayescli.language.values import Floats, Indices, Value, numbers
from bayescli.model.prediction.checks import check_cases
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.rows import equal_rows
from bayescli.slicing import line_blocks
from bayescli.spec.tables import NewLevelPolicy

_MANY_ROWS, _CACHED_VALUES = 1_000, 2**17
_PASSED_ON = ("outcome", "category", "scores")
_OPTIONS = ("over", "groups", *_PASSED_ON)
_POLICIES: dict[str, NewLevelPolicy] = {"typical": "typical", "average": "average", "new": "new"}


def means(call: Call, context: QuestionContext, read: Reader) -> Quantity:
    if len(dict(call.named)) < len(call.named):
        raise UserError(call.place, "means() is given one name twice", "Keep one.")
    require_rows(context.source.model.table, "means()", call.place)
    options, data = {key: node for key, node in call.named if key in _OPTIONS}, Name(call.place, "data")
    whole = None if "outcome" in options else next(iter(context.parts_of_whole(data).values()), None)
    model = (whole or context.scenario(data, options.get("outcome"), call)).model
    if model.outcome.family.period:
        problem = "angles cannot be averaged as numbers are"
        raise UserError(call.place, problem, "Ask for expected() of a table of cases.")
    fitted = context.dataset.recipe.with_originals(context.tables["data"].table)
    population = Population(model, context.dataset, fitted)
    axes = _axes(call, population, read)
    is_balanced = option(options.get("over"), ("data", "balanced")) == "balanced"
    policy = _policy(options.get("groups"), is_balanced, population, axes)
    without = [name for name in population.of_groups if policy and name not in axes]
    table, weights = (
        population.balanced(axes, without, options["over"].place)
        if is_balanced
        else population.fitted(axes, without)
    )
    count, columns = math.prod(len(axis.numbers) for axis in axes.values()), every_combination(axes)
    expected = Call(
        call.place, "expected", (data,), tuple((k, options[k]) for k in _PASSED_ON if k in options)
    )

    def one(number: int) -> Quantity:
        """The combinations' tables have one identity, and so share their random numbers."""
        given = {name: column.take(np.full(len(table), number)) for name, column in columns.items()}
        changed = context.dataset.rederive(table, {**table.columns, **given} if is_balanced else given)
        kept = {name: column for name, column in changed.columns.items() if name not in without}
        rows = replace(changed, name="the rows of means()", columns=kept)
        cases = Cases(rows, call.place, policy, tuple(axes), origin="data", recipe=context.dataset.recipe)
        check_cases(cases, context.source.model, context.dataset)
        own = replace(context, tables={"data": cases})
        x = ask_model(expected, own, read)
        mean = over_strata("mean", x, RowLayout(), [np.arange(len(table))], weights, context.draws)
        if context.is_rehearsal:
            return mean
        if len(table) > _MANY_ROWS:
            mean = replace(mean, compute=lambda draws, _: _in_small_blocks(x, weights, draws))
        if whole:
            return mean
        scenario = own.scenario(data, options.get("outcome"), call)
        is_linear = _is_linear(scenario) and not {"category", "scores"} & set(options)
        return (
            replace(mean, compute=lambda draws, _: _linear(scenario, weights, draws)) if is_linear else mean
        )

    @cache
    def worked_out(number: int) -> tuple[Floats, float]:
        """Only the figures are kept, so one combination's rows are held at a time."""
        mean = one(number) if number else first
        values = mean.at(slice(0, context.draws), np.arange(1)).numbers
        return values, 0.0 if context.is_rehearsal else mean.row_tail_limits[0]

    def compute(draws: slice, rows: Indices) -> Value:
        return numbers(np.concatenate([worked_out(row)[0][draws] for row in rows.tolist()], axis=-1))

    first, layout = one(0), RowLayout(np.arange(count), columns, tuple(axes), bool(axes))
    for number in range(count * context.is_rehearsal):
        worked_out(number)
    return replace(
        first,
        compute=compute,
        layout=replace(layout, ids=np.column_stack([layout.ids, *(x.numbers for x in columns.values())])),
        tail_limits=lambda: np.array([worked_out(number)[1] for number in range(count)]),
    )


def _axes(call: Call, population: Population, read: Reader) -> dict[str, Value]:
    """The values that each column is set to, in the order that they are written."""
    asked: list[tuple[str, Node, Node | None]] = [
        (node.column.name if isinstance(node, Member) else word(node), node, None) for node in call.positional
    ]
    asked += [(key.strip("`"), node, node) for key, node in call.named if key not in _OPTIONS]
    axes: dict[str, Value] = {}
    for name, node, listed in sorted(asked, key=lambda each: each[1].place.span or (0, 0)):
        _refuse_unread(name, node, population, listed is not None)
        for other in axes:
            if population.are_tied(name, other):
                raise UserError(node.place, f"{name} cannot be set apart from {other}", "Keep one of them.")
        column, every = population.table.column(name, node.place), population.values_of(name)
        if listed is None and not (population.is_factor(name) or len(every.numbers) <= 2):
            ends = every.take([0, -1]).texts()
            example = ", ".join(f'"{end}"' if column.kind == "date" else str(end) for end in ends)
            remedy = f"Write means({name} = c({example})), or {name} = all for every value in the data."
            raise UserError(node.place, f"{name} holds {column.kind}s, so say which to set it to", remedy)
        axes[name] = every if listed is None or listed.text == "all" else _listed(listed, column, read)
    if (count := math.prod(len(axis.numbers) for axis in axes.values())) > limits.MEANS:
        problem = f"this makes {count:,} combinations, above the limit of {limits.MEANS:,}"
        raise UserError(call.place, problem, "Set fewer columns, or list fewer values.")
    return axes


def _refuse_unread(name: str, node: Node, population: Population, is_named: bool) -> None:
    """Every mean would be the same, which would pass for a finding of no effect."""
    if name in population.read:
        return
    model, dataset = population.model, population.dataset
    lags = [lag.name for lag in dataset.recipe.lags.values() if name in with_sources(lag.x.inputs, dataset)]
    remedy = nearest(name, [*population.read, *_OPTIONS * is_named]) or "Write means() alone."
    if lags := [lag for lag in lags if lag in population.read]:
        remedy = f"It reads only its lag, which means() holds fixed. Set `{lags[0]}`, in backticks."
    elif name != model.outcome.name and len((model.whole or model).outcomes) > 1 and name in model.columns:
        remedy = "For an effect through another outcome, use a table with simulate."
    raise UserError(node.place, f'the mean of {model.outcome.name} does not follow from "{name}"', remedy)


def _listed(node: Node, column: Value, read: Reader) -> Value:
    if is_written_out(node):
        singles = choices(node)
    elif (quantity := read(node)).is_fixed and quantity.rows <= limits.LISTED_VALUES:
        singles = list(map(quantity.column().take, range(quantity.rows)))
    else:
        raise UserError(node.place, f"{node.text} is not a list of values", "Write one such as c(1, 2).")
    values = [float(as_kind_of(single, column, node.place).numbers) for single in singles]
    if not (values and np.isfinite(values).all()) or (column.kind == "logical" and set(values) - {0, 1}):
        raise UserError(
            node.place, f"{node.text} will not do as values", "List some that the column can have."
        )
    return replace(column, numbers=np.array(list(dict.fromkeys(values))))


def _policy(
    node: Node | None, is_balanced: bool, population: Population, axes: Mapping[str, Value]
) -> NewLevelPolicy | None:
    """None leaves each row in its own groups."""
    default = "typical" if is_balanced else "fitted"
    policy = _POLICIES.get(option(node, tuple(dict.fromkeys([default, "fitted", *_POLICIES]))))
    if node and not population.model.groups:
        raise UserError(node.place, "the model has no group terms", "Take groups out.")
    for grouping in (groups.grouping for groups in population.model.groups if node and policy):
        if all(name in population.ordinary and name not in axes for name in grouping.columns):
            problem = f"{grouping.name} is a predictor too, so the rows cannot leave their groups"
            remedy = "Derive a copy of the column, and use that in the group term."
            raise UserError((node or grouping.factors[0]).place, problem, remedy)
    return policy


def _in_small_blocks(x: Quantity, weights: Floats, draws: slice) -> Value:
    """They stay in the processor's cache, which counts for much over many rows."""
    first, kind = x.distinct(np.arange(x.rows))
    shares = np.bincount(kind, weights) / weights.sum()
    some = line_blocks(len(first), (draws.stop - draws.start) * x.depth, _CACHED_VALUES)
    return numbers(
        sum((x.at(draws, first[own]).numbers @ shares[own] for own in some), np.zeros(()))[..., None]
    )


def _is_linear(scenario: Scenario) -> bool:
    """Whether the mean of the rows' means is that of their mean inputs."""
    outcome, family = scenario.model.outcome, scenario.model.outcome.family
    if type(family).mean is not Family.mean or family.link is not IDENTITY or family.link_overreaches:
        return False
    if outcome.transform.curves or outcome.nonlinear or "trunc" in outcome.left.calls:
        return False
    return not (scenario.drawn.columns or scenario.inputs[outcome.key("mu")].new)


def _linear(scenario: Scenario, weights: Floats, draws: slice) -> Value:
    """A term is linear in its inputs, so those of the rows that look up the same levels are added first."""
    key, at = scenario.model.outcome.key("mu"), scenario.source.posterior.at(draws)
    total = np.zeros(draws.stop - draws.start)
    for term, design in scenario.inputs[key].design.items():
        first, kind = equal_rows(design.indices(), len(weights))
        sums = np.zeros((len(first), design.values.shape[1]))
        if len(first) == 1:
            sums[0] = weights / weights.sum() @ design.values
        else:
            np.add.at(sums, kind, design.values * (weights / weights.sum())[:, None])
        summed = replace(design.take(first), values=sums)
        for some in blocks(len(first), len(total)):
            total += np.atleast_2d(term.value(key, summed.take(some), at)).sum(axis=0)
    return numbers(scenario.model.outcome.transform.inverse(total)[:, None, None])
