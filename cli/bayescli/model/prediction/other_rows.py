"""Lags and group statistics of a simulated outcome, which carry its draws into the table's other rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bayescli.dataset.derivations import Derivation, derivation
from bayescli.dataset.lags import Lag
from bayescli.dataset.outline import require_rows
from bayescli.dataset.table import Cases
from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope, Frozen, GroupStatistic, group_statistics, rows_by_level
from bayescli.language.nodes import Name
from bayescli.language.statistics import statistic
from bayescli.language.values import Floats, Indices, Value, numbers
from bayescli.model.model import Model
from bayescli.model.prediction.dependence import Dependence, right_sides
from bayescli.model.prediction.drawn_terms import DrawnColumn, DrawnTable, Sampler
from bayescli.model.rows import equal_rows
from bayescli.slicing import line_blocks

_BLOCK_VALUES = 2**22
_UNSIMULATED = "Give the column, and take it out of simulate."


def with_other_rows(drawn: DrawnTable, model: Model, dependence: Dependence) -> DrawnTable:
    """With a drawn column for each that the model's one outcome reads."""
    for step, frozen in _steps(drawn.cases, model, dependence):
        if isinstance(step, Lag):
            name, column = step.name, _lagged(step, drawn)
        else:
            name, column = step.key, _of_groups(step, frozen, drawn, model, dependence)
        if column:
            drawn = drawn.with_column(name, column)
    return drawn


def _steps(
    cases: Cases, model: Model, dependence: Dependence
) -> Iterator[tuple[Lag | GroupStatistic, Frozen]]:
    """Each comes after those that it reads, and with what its expression has learned."""
    read = dependence.with_sources(dependence.reads[model.outcome.name])
    for step in cases.recipe.in_order() if cases.recipe else ():
        if step.name not in read or step.name in dependence.reads:
            continue
        own = step.x if isinstance(step, Lag) else step
        yield from ((each, own.frozen) for each in group_statistics(own.node) if not own.overwrites)
        if isinstance(step, Lag):
            yield step, own.frozen
    yield from ((each, model.frozen) for node in right_sides(model) for each in group_statistics(node))


def stages(cases: Cases, dependence: Dependence) -> Indices | None:
    """Where outcomes feed back on themselves, how many rows must be drawn in turn before each row."""
    links = [_earlier_rows(lag, cases) for lag in dependence.feedback()] if cases.simulate else []
    if not any((each >= 0).any() for each in links):
        return None
    before, found = dict(enumerate(np.transpose(links).tolist())), {-1: -1}
    try:
        for row in TopologicalSorter(before).static_order():
            if row >= 0:
                found[row] = 1 + max(found[other] for other in before[row])
    except CycleError:
        raise UserError(cases.place, "the lags lead from row to row in a circle", _UNSIMULATED) from None
    return np.array([found[row] for row in before])


def _histories(cases: Cases, apart_from: list[str]) -> Indices:
    """Each copy from `repeat`, and each alternative from `cross`, is a world of its own."""
    crossed = {each.name for each in cases.lineage.changes if each.is_crossed}.difference(apart_from)
    columns = [cases.table.columns[name].numbers for name in sorted(crossed) if name in cases.table]
    return equal_rows([1.0 * cases.lineage.copies, *columns], len(cases.table))[1]


def _earlier_rows(lag: Lag, cases: Cases) -> Indices:
    """The table's own row for each row's earlier time, or -1. It is the lag of the rows' numbers."""
    count, x = len(cases.table), Name(lag.x.node.place, lag.x.node.text)
    if not count or not all(name in cases.table for name in lag.keys):
        return np.full(count, -1)
    table = cases.table.with_columns({x.name: numbers(np.arange(count, dtype=float))})
    own = replace(
        lag, x=derivation(table, lag.name, x), past=numbers(np.nan * lag.past.numbers), withheld=None
    )
    found = own.apply(table, tells=True, copies=_histories(cases, lag.keys)).column(lag.name, cases.place)
    return np.nan_to_num(found.numbers, nan=-1).astype(np.intp)


def _lagged(lag: Lag, drawn: DrawnTable) -> DrawnColumn | None:
    """A lag from a time that the table has no row for stays as it was observed."""
    cases = drawn.cases
    if drawn.changing.intersection(lag.keys):
        raise UserError(cases.place, f"the time or series of {lag.name} is simulated", _UNSIMULATED)
    if drawn.changing.isdisjoint(lag.x.inputs) or (earlier := _earlier_rows(lag, cases)).max(initial=-1) < 0:
        return None
    table = lag.apply(drawn.table, tells=True, moved=False, copies=_histories(cases, lag.keys))
    usual = table.column(lag.name, cases.place)

    def make() -> Sampler:
        x = _sampler(lag.x, drawn, lambda value: value.relevelled(usual.levels) if usual.levels else value)

        def at(draws: slice, rows: Indices) -> Floats:
            values = np.tile(usual.numbers[rows], (draws.stop - draws.start, 1))
            if (own := earlier[rows] >= 0).any():
                values[:, own] = x(draws, earlier[rows[own]])
            return values

        return at

    return DrawnColumn(usual, make, reads_other_rows=True)


def _of_groups(
    step: GroupStatistic, frozen: Frozen, drawn: DrawnTable, model: Model, dependence: Dependence
) -> DrawnColumn | None:
    cases, scope = drawn.cases, ColumnScope(drawn.table, dict(frozen))
    inputs = {key: {name.name for name in node.names()} for key, node in step.bound.items()}
    if drawn.changing.isdisjoint(inputs["x"] | inputs.get("weights", set())):
        return None
    simulated = [name.text for name in cases.simulate]

    def make() -> Sampler:
        if any(drawn.changing & names for key, names in inputs.items() if key != "x"):
            problem = f"the groups or weights of {step.call.text} are simulated"
            raise UserError(cases.place, problem, _UNSIMULATED)
        if (own := model.outcome.name) in simulated and own in dependence.with_sources(
            inputs["x"], simulated
        ):
            problem = f"{own} reads {step.call.text}, which would rest on the draws of {own} itself"
            raise UserError(cases.place, problem, _UNSIMULATED)
        group, members = _whole_groups(step, scope, cases, model)
        weights = scope.numbers(step.bound["weights"]) if "weights" in step.bound else None
        x = _sampler(replace(derivation(drawn.table, step.key, step.bound["x"]), frozen=frozen), drawn)

        def at(draws: slice, rows: Indices) -> Floats:
            wanted, place = np.unique(group[rows], return_inverse=True)
            whole = [members[each] for each in wanted]
            every, ends = np.concatenate(whole), np.cumsum([len(each) for each in whole])
            found = np.empty((draws.stop - draws.start, len(wanted)))
            for some in line_blocks(len(found), len(every), _BLOCK_VALUES):
                values = x(slice(draws.start + some.start, min(draws.start + some.stop, draws.stop)), every)
                for number, part in enumerate(np.split(values, ends[:-1], axis=1)):
                    shares = None if weights is None else weights[whole[number]]
                    found[some, number] = statistic(step.name, part, shares, step.probability)
            return found[:, place]

        return at

    usual = numbers(np.full(len(drawn.table), np.nanmedian(frozen[step.key][1])))
    return DrawnColumn(usual, make, reads_other_rows=True)


def _whole_groups(
    step: GroupStatistic, scope: ColumnScope, cases: Cases, model: Model
) -> tuple[Indices, list[Indices]]:
    """Each row's group within its history, and each group's rows. Some of a group cannot stand for all."""
    require_rows(model.table, f"simulating {step.call.text}", cases.place)
    by = step.bound["by"]
    labels = scope.column(by).as_labels()
    first, group = equal_rows(
        [labels.numbers, 1.0 * _histories(cases, [name.name for name in by.names()])], len(cases.table)
    )
    fitted = replace(scope, table=model.table).column(by).relevelled(labels.levels)
    sizes = np.array([*map(len, rows_by_level(fitted)), np.inf])[labels.codes[first]]
    if (short := (np.bincount(group) < sizes)[group]).any():
        problem = (
            f"{step.call.text} needs the draws of a whole group, but {cases.table.name} has only part of the "
            f"{by.text} of {cases.table.name_rows(short)}"
        )
        raise UserError(cases.place, problem, f"Keep all the rows of each {by.text}, or give the outcome.")
    return group, np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])


def _sampler(x: Derivation, drawn: DrawnTable, coded: Callable[[Value], Value] = lambda x: x) -> Sampler:
    needed = drawn.needed(drawn.inputs_of(x))

    def at(draws: slice, rows: Indices) -> Floats:
        parts = [coded(x.compute(table)).numbers for _, table in drawn.tables(needed, draws, rows)]
        return np.concatenate(parts).reshape(-1, len(rows))

    return at
