"""The rows on which models are compared: those that all of them use, and their groups."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.analysis.comparison.comparable import refuse_incomparable
from bayescli.analysis.loo.metrics import scoring_notes
from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError, counted
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Mask, Value
from bayescli.spec.records import Spec
from bayescli.workflow.prepare import Prepared, prepare

_LEAST_ROWS = 2


@immutable(eq=False)
class SharedRows:
    """All hold the same rows. `scored` marks those with a weight, in which none of them imputed a value."""

    prepared: tuple[Prepared, ...]
    scored: Mask
    notes: tuple[str, ...]


def on_shared_rows(specs: Sequence[Spec], in_time: bool = False) -> SharedRows:
    return shared_rows([prepare(spec) for spec in specs], in_time)


def shared_rows(own: Sequence[Prepared], in_time: bool) -> SharedRows:
    specs = [each.spec for each in own]
    shared = reduce(np.intersect1d, [each.model.table.source_rows for each in own])
    _refuse_too_few(len(shared), specs)
    larger = [each for each in own if not np.isin(each.model.table.source_rows, shared).all()]
    notes = [
        f"{each.spec.name} uses {counted(len(each.model.table), 'row')} by itself. "
        f"It was refitted to the {len(shared):,} that all the models share."
        for each in larger
    ]
    prepared = [
        restricted(each, lambda table: np.isin(table.source_rows, shared)) if each in larger else each
        for each in own
    ]
    if len({len(each.model.table) for each in prepared}) > 1:
        problem = "only some of these models write out the counts of weights() to impute each case"
        raise UserError(specs[-1].dataset.place, problem, "Compare them with missing: drop.")
    masks = [mask for each in prepared if (mask := each.completion.complete) is not None]
    scored = np.all([np.ones(len(prepared[0].model.table), dtype=bool), *masks], axis=0)
    notes += [] if in_time else scoring_notes(scored)
    if in_time and not scored.all():
        notes.append("A row in which some model imputes a value is not forecast.")
    for other in prepared[1:]:
        refuse_incomparable(
            prepared[0].model, specs[0].name, other.model, other.spec.formulas[0].place, scored
        )
    scored &= prepared[0].model.rows.row_weights > 0
    scored &= ~np.all([each.gaps for each in prepared[0].model.rows.outcomes], axis=0)
    _refuse_too_few(int(scored.sum()), specs)
    return SharedRows(tuple(prepared), scored, tuple(notes))


def column_of(shared: SharedRows, column: str, what: str) -> Value:
    """From the first of the datasets that has it. `what` says what it holds."""
    place, tables = Place(key="--cv"), [each.model.table for each in shared.prepared]
    table = next((table for table in tables if column in table), tables[0])
    if (found := table.column(column, place)).missing.any():
        problem = f'"{column}" is missing in {table.name_rows(found.missing)} of {table.name}'
        raise UserError(place, problem, f"Fill in their {what}, or filter those rows out.")
    return found


def groups_of(shared: SharedRows, column: str) -> Indices:
    place, groups = Place(key="--cv"), column_of(shared, column, "groups").as_labels()
    if len(np.unique(groups.codes[shared.scored])) < 2:
        problem = f'"{column}" has only one group in the rows compared'
        raise UserError(place, problem, "Name another column, or use --cv kfold.")
    return groups.codes


def restricted(prepared: Prepared, keeps: Callable[[Table], Mask]) -> Prepared:
    """The questions are left behind: they may name labels that the rows kept lack."""

    def kept(table: Table) -> Table:
        return table.take(keeps(table))

    whole = prepared.dataset
    original = None if whole.original is None else kept(whole.original)
    dataset = replace(
        whole, table=kept(whole.table), imputed=tuple(map(kept, whole.imputed)), original=original
    )
    return prepare(replace(prepared.spec, questions=(), newdata={}, plots={}), dataset=dataset)


def _refuse_too_few(rows: int, specs: Sequence[Spec]) -> None:
    if rows < _LEAST_ROWS:
        problem = f"these models have {counted(rows, 'row')} with no missing value in common"
        raise UserError(specs[-1].dataset.place, problem, "Give them the same dataset and filter.")
