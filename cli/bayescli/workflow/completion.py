"""A dataset's gaps: the rows are dropped or refused, or the gaps are filled several times over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.missing import complete_rows
from bayescli.dataset.table import Table
from bayescli.errors import UserError, listing
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.values import Mask
from bayescli.model.formulas import Formulas
from bayescli.model.outcome import outcome_columns
from bayescli.randomness import stream


@dataclass(frozen=True, eq=False)
class Complete:
    """`tables` all hold the same source rows. See `Prepared` for the rest."""

    tables: tuple[Table, ...]
    scored: Mask | None
    dropped: Mapping[str, int]
    imputed: Mapping[str, int]
    notes: tuple[str, ...]


def complete_tables(dataset: Dataset, formulas: Formulas, seed: int) -> Complete:
    required = formulas.required_columns(dataset.table)
    tables = list(dataset.imputed) or [dataset.table]
    if dataset.spec.missing.policy == "impute" and not dataset.imputed:
        tables = _imputations(dataset, formulas, seed)
    refuse_at = dataset.spec.place if dataset.spec.missing.policy == "error" else None
    if len(tables) == 1:
        table, dropped = complete_rows(tables[0], required, refuse_at)
        _refuse_no_rows(len(table), dataset, dropped)
        return Complete((table,), None, dropped, {}, ())
    if refuse_at:
        for table in tables:
            complete_rows(table, required, refuse_at)
    gaps = {name: np.any([table.columns[name].missing for table in tables], axis=0) for name in required}
    kept = ~np.any(list(gaps.values()), axis=0)
    _refuse_no_rows(int(kept.sum()), dataset, _counts(gaps))
    original = dataset.original if dataset.imputed else dataset.table
    filled = {name: _filled(name, tables, original)[kept] for name in required}
    unobserved = np.any([filled.get(n.name, ~kept[kept]) for n in outcome_columns(formulas.outcome)], axis=0)
    tables = _with_shared_levels([table.take(kept) for table in tables], formulas.columns(dataset.table))
    notes = (_NO_ORIGINAL,) if original is None else ()
    return Complete(
        (*tables,), ~unobserved if unobserved.any() else None, _counts(gaps), _counts(filled), notes
    )


_NO_ORIGINAL = (
    "The imputations come without the original, so a value counts as imputed only where they differ."
)


def _imputations(dataset: Dataset, formulas: Formulas, seed: int) -> list[Table]:
    """Raw columns are imputed and the derived ones follow, so that x and its square always agree."""
    from bayescli.imputation.chained import impute

    table, missing = dataset.table, dataset.spec.missing
    required = formulas.required_columns(table)
    if not any(table.columns[name].missing.any() for name in required):
        return [table]
    wanted = [*required, *(column.text for column in missing.using)]
    sources = list(dict.fromkeys(source for name in wanted for source in dataset.sources_of(name)))
    factors = {name: table.columns[name].as_labels() for name in _factors(formulas) if name in sources}
    filled = impute(table.with_columns(factors), sources, missing.imputations, stream(seed, "imputation"))
    with_gaps = [name for name in sources if table.columns[name].missing.any()]
    tables = []
    for each in filled:
        changed = {name: each.columns[name] for name in with_gaps}
        for name in factors.keys() & changed.keys():
            # Back from a label to the value of a row that has it.
            codes, rows = np.unique(factors[name].codes, return_index=True)
            changed[name] = table.columns[name].take(rows[np.searchsorted(codes, changed[name].codes)])
        tables.append(dataset.rederive(table, changed))
    return tables


def _factors(formulas: Formulas) -> list[str]:
    """The columns that the formulas use as labels, though they may hold numbers."""
    sides = [side for side in (formulas.main, *dict(formulas.others).values()) if isinstance(side, Expansion)]
    nodes: list[Node] = [factor for side in sides for bar in side.bars for factor in bar.factors]
    for call in (node for side in sides for variable in side.variables() for node in variable.walk()):
        if isinstance(call, Call) and call.function == "factor":
            nodes += call.positional[:1]
    return [node.name for node in nodes if isinstance(node, Name)]


def _filled(name: str, tables: Sequence[Table], original: Table | None) -> Mask:
    if original is not None:
        return original.columns[name].missing
    return np.any([t.columns[name].numbers != tables[0].columns[name].numbers for t in tables], axis=0)


def _with_shared_levels(tables: Sequence[Table], columns: Sequence[str]) -> list[Table]:
    """Without the labels that no imputation has any rows of."""
    for name in columns:
        values = [table.columns[name] for table in tables]
        if values[0].kind == "label":
            used = {level for value in values for level in value.without_empty_levels().levels}
            levels = [x for x in dict.fromkeys(x for value in values for x in value.levels) if x in used]
            tables = [table.with_columns({name: table.columns[name].relevelled(levels)}) for table in tables]
    return list(tables)


def _counts(masks: Mapping[str, Mask]) -> dict[str, int]:
    return {name: int(mask.sum()) for name, mask in masks.items() if mask.any()}


def _refuse_no_rows(rows: int, dataset: Dataset, dropped: Mapping[str, int]) -> None:
    if not rows:
        problem = f"every row of {dataset.table.name} lacks a value in one of {listing(list(dropped))}"
        raise UserError(dataset.spec.place, problem, "Leave out the emptiest column, or set missing: impute.")
