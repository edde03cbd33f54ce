"""A dataset's gaps: the rows are dropped or refused, or the gaps are filled several times over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.missing import complete_rows
from bayescli.dataset.table import Table
from bayescli.errors import UserError, listing
from bayescli.language.nodes import Call
from bayescli.language.values import Floats, Mask
from bayescli.model.fitted import Problem
from bayescli.model.formulas import Formulas
from bayescli.model.model import Model
from bayescli.model.outcome.syntax import read_left_side
from bayescli.progress import Progress
from bayescli.randomness import stream

if TYPE_CHECKING:
    from bayescli.imputation.gaps import Gaps

# A model of a table's rows: by the spec's formulas, or by others given as `formulas`.
Learn = Callable[..., Model]

_TRIES_FOR_STAND_INS = 60
_NO_ORIGINAL = (
    "The imputations come without the original, so a value counts as imputed only where they differ."
)


@dataclass(eq=False)
class Completion:
    """A model for each of `count` complete data sets. Gaps are imputed only when those are first wanted.

    `model` has their terms and priors, and stand-ins for any `gaps`. `cells` are the imputed values.
    `scored` marks the rows whose outcomes were observed and not imputed; it is None if that is all of them.
    `complete` marks those with no imputed value at all. `imputer` is the model that fills the gaps.
    """

    dataset: Dataset
    model: Model
    dropped: Mapping[str, int]
    imputed: Mapping[str, int] = field(default_factory=dict)
    scored: Mask | None = None
    notes: tuple[str, ...] = ()
    count: int = 1
    gaps: "Gaps | None" = None
    stand_ins: Mapping[str, Floats] = field(default_factory=dict)
    cells: Sequence[Mapping[str, Floats]] = ()
    problems: tuple[Problem, ...] = ()
    made: tuple[Model, ...] = ()
    complete: Mask | None = None
    imputer: "tuple[Gaps, Model] | None" = None

    def models(self, seed: int, progress: Progress | None = None) -> tuple[Model, ...]:
        if self.imputer and not self.made:
            from bayescli.imputation.chained import impute

            rng = stream(seed, "imputation")
            cells, self.problems = impute(*self.imputer, self.stand_ins, self.count, rng, progress)
            self.fill(cells)
        return self.made or (self.model,)

    def fill(self, cells: Sequence[Mapping[str, Floats]]) -> None:
        if gaps := self.gaps:
            self.cells = cells
            self.made = tuple(_on_fitted(self.model.on, gaps, gaps.filled(each)) for each in cells)


def complete(dataset: Dataset, formulas: Formulas, learn: Learn) -> Completion:
    if dataset.imputed:
        _refuse_latent(formulas)
    elif dataset.spec.missing.policy == "impute":
        required = _required(formulas, dataset.table)
        if any(dataset.table.columns[name].missing.any() for name in required):
            return _imputed_here(dataset, formulas, required, learn)
    return _from_tables(dataset, formulas, learn)


def _required(formulas: Formulas, table: Table) -> list[str]:
    """An outcome with mi() may have gaps, which only mi() may read."""
    required, calls = formulas.required_columns(table), _latent_calls(formulas)
    sides = [left for each in formulas.outcomes if (left := read_left_side(each.left)).gaps]
    spared = {name.name for left in sides for name in left.response.names()}
    filled = [name for call in calls if call.function == "mi" for name in call.names()]
    for name in (name for each in formulas.outcomes for name in each.names_read(spare_tested=True)):
        if name.name in spared and name not in filled and table.columns[name.name].missing.any():
            remedy = f"Write mi({name.name}), as a term of its own or in a product, to have them filled."
            raise UserError(name.place, f"{name.name} has gaps, which its formula keeps", remedy)
    return [name for name in required if name not in spared]


def _latent_calls(formulas: Formulas) -> list[Call]:
    nodes = (node for root in formulas.variables() for node in root.walk())
    return [node for node in nodes if isinstance(node, Call) and node.function in ("me", "mi")]


def _refuse_latent(formulas: Formulas) -> None:
    wrappers = (call for each in formulas.outcomes if (call := read_left_side(each.left).gaps))
    for call in (*_latent_calls(formulas), *wrappers):
        problem = f"{call.function}() cannot be combined with imputed values that were made elsewhere"
        raise UserError(call.place, problem, "Give the incomplete data, and set missing: impute.")


def _from_tables(dataset: Dataset, formulas: Formulas, learn: Learn) -> Completion:
    required = _required(formulas, dataset.table)
    tables = list(dataset.imputed) or [dataset.table]
    refuse_at = dataset.spec.place if dataset.spec.missing.policy == "error" else None
    if len(tables) == 1:
        table, dropped = complete_rows(tables[0], required, refuse_at)
        _refuse_no_rows(len(table), dataset, dropped)
        return Completion(dataset, learn(table), dropped)
    if refuse_at:
        for table in tables:
            complete_rows(table, required, refuse_at)
    gaps = {name: np.any([table.columns[name].missing for table in tables], axis=0) for name in required}
    kept = ~np.any(list(gaps.values()), axis=0)
    _refuse_no_rows(int(kept.sum()), dataset, _counts(gaps))
    filled = {name: _filled(name, tables, dataset.original)[kept] for name in required}
    unobserved = np.any([filled.get(n.name, ~kept[kept]) for n in formulas.left_columns()], axis=0)
    tables = _with_shared_levels([table.take(kept) for table in tables], formulas.columns(dataset.table))
    model, scored = learn(tables[0]), ~unobserved if unobserved.any() else None
    notes, made = (_NO_ORIGINAL,) * (dataset.original is None), (model, *map(model.on, tables[1:]))
    counts, whole = (_counts(gaps), _counts(filled)), ~np.any([unobserved, *filled.values()], axis=0)
    return Completion(dataset, model, *counts, scored, notes, len(made), made=made, complete=whole)


def _imputed_here(dataset: Dataset, formulas: Formulas, required: Sequence[str], learn: Learn) -> Completion:
    from bayescli.imputation.gaps import find_gaps, refuse_wide_model

    gaps = find_gaps(dataset, formulas, required)
    model, stand_ins, table = _with_stand_ins(gaps, learn)
    # A model that ends with the follow-up cannot say when a later event would have come.
    ends = {name: model.outcomes[n].last_follow_up for name, n in gaps.outcome_numbers(model).items()}
    if undrawn := [name for name, end in ends.items() if end < np.inf]:
        gaps = find_gaps(dataset, formulas, required, undrawn)
        model, stand_ins, table = _with_stand_ins(gaps, learn)
    if not gaps.imputed:
        return Completion(gaps.dataset, model, gaps.dropped, notes=gaps.notes)
    refuse_wide_model(gaps, model)
    filled = {name: gaps.table.columns[name].missing & ~table.columns[name].missing for name in gaps.required}
    unobserved = [gaps.where[name][gaps.fitted] for name in gaps.outcomes]
    scored = ~np.any(unobserved, axis=0) if unobserved else None
    count, whole = dataset.spec.missing.imputations, ~np.any([*filled.values()], axis=0)[gaps.fitted]
    counts, imputer = (gaps.dropped, _counts(filled)), _imputer(gaps, formulas, model, learn)
    return Completion(
        gaps.dataset,
        model,
        *counts,
        scored,
        gaps.notes,
        count,
        gaps,
        stand_ins,
        complete=whole,
        imputer=imputer,
    )


def _imputer(gaps: "Gaps", formulas: Formulas, model: Model, learn: Learn) -> "tuple[Gaps, Model]":
    from bayescli.imputation.widening import widened

    gaps, wider = widened(gaps, formulas)
    try:
        return gaps, model if wider is formulas else learn(model.table, formulas=wider)
    except UserError as error:
        problem = f"to impute, each formula is given the others' predictors, and then {error.problem}"
        remedy = "Give the formulas the same predictors, or set missing: drop."
        raise UserError(gaps.dataset.spec.place, problem, remedy) from None


def _with_stand_ins(gaps: "Gaps", learn: Learn) -> tuple[Model, Mapping[str, Floats], Table]:
    """Others are tried in a row that refuses its own, as one with more successes than trials does."""
    attempts, fitted = np.zeros(len(gaps.table), dtype=np.intp), np.flatnonzero(gaps.fitted)
    has_gap = np.any([np.zeros(len(attempts), dtype=bool), *gaps.where.values()], axis=0)
    while True:
        table = gaps.filled(stand_ins := gaps.stand_ins(attempts))
        try:
            return _on_fitted(learn, gaps, table), stand_ins, table
        except UserError as error:
            refused = fitted[error.rows] if np.shape(error.rows) == fitted.shape else fitted[:0]
            if not has_gap[refused].any() or attempts.max() == _TRIES_FOR_STAND_INS:
                raise
            attempts[refused] += 1


def _on_fitted(model_of: Callable[[Table], Model], gaps: "Gaps", table: Table) -> Model:
    model = model_of(table.take(gaps.fitted).without_empty_levels())
    return replace(model, population=None if gaps.fitted.all() else table.without_empty_levels())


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
