"""Which gaps of a dataset are carried within a group, which are imputed, and which rows are left out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.errors import UserError, counted, listing
from bayescli.imputation.columns import MOST_INDICATORS
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import columns_of
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.formulas import Formulas
from bayescli.model.outcome.syntax import LeftSide, read_left_side
from bayescli.model.outcome.transform import learn_transform

# The columns whose labels together name a group.
Grouping = tuple[str, ...]
# For each imputed column, the values of its gaps, in the rows' order.
Cells = Mapping[str, Floats]

# Minus the log of the chance that the values in every group agree by accident.
_NO_ACCIDENT = 5.0
_MOST_CASES = 200_000
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Gaps:
    """`table` has the rows that are kept, and `fitted` marks those among them that enter the likelihood.

    `imputed` columns are filled, and the derived ones follow. They are among the `predictors`, but for the
    `outcome`. `constant_in` gives the grouping of each column that belongs to groups and not to rows.
    """

    dataset: Dataset
    table: Table
    fitted: Mask
    required: tuple[str, ...]
    predictors: tuple[str, ...]
    auxiliary: tuple[str, ...]
    imputed: tuple[str, ...]
    outcome: str | None
    labelled: frozenset[str]
    groupings: tuple[Grouping, ...]
    constant_in: Mapping[str, Grouping]
    dropped: Mapping[str, int]
    notes: tuple[str, ...]

    @cached_property
    def where(self) -> dict[str, Mask]:
        masks = {name: self.table.columns[name].missing for name in self.imputed}
        return {name: mask & self.fitted if name == self.outcome else mask for name, mask in masks.items()}

    def filled(self, cells: Cells) -> Table:
        columns = {name: self.table.columns[name].numbers.copy() for name in self.imputed}
        for name, numbers in columns.items():
            numbers[self.where[name]] = cells[name]
        return with_values(self.dataset, self.table, columns, self.required)

    def stand_ins(self, attempts: Indices) -> Cells:
        """Observed values, spread evenly over their quantiles and unrelated to their rows.

        They serve for learning terms and priors, which thus depend on no seed. Where a row's `attempts` is
        raised, it gets other values.
        """
        cells = {}
        for number, (name, gaps) in enumerate(self.where.items(), 1):
            numbers, units = self.table.columns[name].numbers, self.units(name)
            observed = np.sort(numbers[~np.isnan(numbers)])
            tries = np.bincount(units, attempts)[units][gaps]
            shares = (
                (np.unique(units[gaps], return_inverse=True)[1] + tries) * _GOLDEN + number * 2**0.5
            ) % 1
            cells[name] = observed[(shares * len(observed)).astype(np.intp)]
        return cells

    def units(self, name: str) -> Indices:
        """Rows with the same number share their value of this column."""
        grouping = self.constant_in.get(name)
        return groups_of(self.table, grouping) if grouping else np.arange(len(self.table))


def with_values(dataset: Dataset, table: Table, columns: Cells, required: Iterable[str]) -> Table:
    """Sets these columns and derives the others again. A value of `required` that was there stays."""
    after = dataset.rederive(table, {n: replace(table.columns[n], numbers=x) for n, x in columns.items()})
    kept = {}
    for name in required:
        old, new = table.columns[name], after.columns[name]
        if name not in columns and new is not old:
            kept[name] = replace(new, numbers=np.where(old.missing, new.numbers, old.numbers))
    return after.with_columns(kept)


def groups_of(table: Table, grouping: Grouping) -> Indices:
    """Each row's group, numbered from 0. A row that lacks a label is a group by itself."""
    groups = np.zeros(len(table), dtype=np.intp)
    for name in grouping:
        codes = np.unique(table.columns[name].numbers, return_inverse=True, equal_nan=False)[1]
        groups = np.unique(groups * len(table) + codes, return_inverse=True)[1]
    return groups


def factor_columns(formulas: Formulas, functions: Sequence[str] = ("factor", "as.factor")) -> list[str]:
    """The columns that the formulas use as labels, though they may hold numbers."""
    nodes: list[Node] = [
        factor for side in formulas.expansions for bar in side.bars for factor in bar.factors
    ]
    for side in formulas.expansions:
        for call in (node for variable in side.variables() for node in variable.walk()):
            if isinstance(call, Call) and call.function in functions:
                nodes += call.positional[:1]
    return [node.name for node in nodes if isinstance(node, Name)]


def find_gaps(dataset: Dataset, formulas: Formulas) -> Gaps:
    table, left = dataset.table, read_left_side(formulas.outcomes[0].left)
    required = formulas.required_columns(table)
    response, beside = _outcome_side(left, required)
    on_right = {name.name for node in formulas.variables() for name in node.names()}
    read = [name for name in required if name in on_right or name not in (*response, *beside)]
    own = {*required, *_raw(dataset, required)}
    auxiliary = [
        name for name in dict.fromkeys(c.text for c in dataset.spec.missing.using) if name not in own
    ]
    labelled = {*factor_columns(formulas), *(n for n, value in table.columns.items() if value.is_categorical)}
    groupings = _groupings(table, formulas, [name for name in (*read, *auxiliary) if name in labelled])
    in_groupings = [name for grouping in groupings for name in grouping]
    auxiliary = [name for name in auxiliary if name not in in_groupings]
    carriable = [*_raw(dataset, [*in_groupings, *read, *beside]), *auxiliary]
    table, constant_in, notes = _carried(
        dataset, [n for n in carriable if n not in response], groupings, required
    )
    dataset = replace(dataset, table=table)

    def lacking(names: Iterable[str]) -> Mask:
        return np.any([np.zeros(len(table), dtype=bool), *(table.columns[n].missing for n in names)], axis=0)

    # A group that is drawn for a row would clash with what the row says of its group.
    kept = ~lacking(name for grouping in constant_in.values() for name in grouping if name in required)
    for name in read:
        # A lag is another row's value, which a draw of its own would contradict.
        sources = dataset.sources_of(name)
        kept &= (lacking(sources) & ~lacking(dataset.recipe.lags.keys() & sources)) | ~lacking([name])
    fitted, outcome = kept & ~lacking([*response, *beside]), None
    if auxiliary and _can_be_drawn(left, table):
        told = (
            kept & lacking(response) & ~lacking(beside) & ~np.all([lacking([n]) for n in auxiliary], axis=0)
        )
        fitted, outcome = fitted | told, response[0] if told.any() else None
    if not (outcome or (fitted & lacking(read)).any()):
        kept &= ~lacking(read)
    for grouping in [*groupings, *((name,) for name in read if name in labelled)]:
        if set(grouping) <= set(required):
            groups = groups_of(table, grouping)
            kept &= np.isin(groups, groups[fitted]) | lacking(grouping)
    gappy = [name for name in read if (lacking([name]) & kept).any()]
    predictors = tuple(dict.fromkeys([*_raw(dataset, gappy), *(name for name in read if name not in gappy)]))
    imputed = [name for name in predictors if (lacking([name]) & kept).any()] + [outcome] * bool(outcome)
    if count := int((kept & ~fitted).sum()):
        notes.append(
            f"{counted(count, 'row')} with no outcome can say nothing about the parameters, and "
            f"{'is' if count == 1 else 'are'} left out of the fit. Questions about data still cover them."
        )
    dropped = {name: count for name in required if (count := int((lacking([name]) & ~kept).sum()))}
    gaps = Gaps(
        dataset, table.take(kept), fitted[kept], tuple(required), predictors, tuple(auxiliary),
        tuple(filter(None, imputed)), outcome, frozenset(labelled), tuple(groupings), constant_in, dropped,
        tuple(notes),
    )  # fmt: skip
    _refuse_unusable(gaps)
    weights = left.arguments.get("weights")
    return (
        _written_out(gaps, weights, [*predictors, *response, *auxiliary])
        if weights and gaps.imputed
        else gaps
    )


def _written_out(gaps: Gaps, weights: Node, otherwise_used: Sequence[str]) -> Gaps:
    """Whole weights count cases, and each case needs imputed values of its own."""
    table = gaps.table
    counts = ColumnScope(table).column(weights).numbers.astype(float)
    several = np.isfinite(counts) & (counts > 1)
    if not several.any() or (counts[np.isfinite(counts)] % 1).any():
        return gaps
    if not isinstance(weights, Name) or weights.name in otherwise_used:
        problem = (
            f"to impute, the counts in weights({weights.text}) must be a column that serves for nothing else"
        )
        raise UserError(weights.place, problem, "Make one under derive, or set missing: drop.")
    if (cases := counts[several].sum()) > _MOST_CASES:
        problem = (
            f"weights({weights.text}) counts {cases:,.0f} cases, and at most {_MOST_CASES:,} can be imputed"
        )
        remedy = "Set missing: drop, or give the gaps a label with recode. Scale survey weights to average 1."
        raise UserError(weights.place, problem, remedy)
    rows = np.repeat(np.arange(len(table)), np.where(several, counts, 1).astype(np.intp))
    ones = replace(table.columns[weights.name], numbers=np.where(several, 1.0, counts))
    note = (
        f"To impute each case by itself, the counts in {weights.name} are written out as {len(rows):,} rows."
    )
    table = table.with_columns({weights.name: ones}).take(rows)
    dataset = replace(gaps.dataset, rows_read=gaps.dataset.rows_read + len(rows) - len(counts))
    return replace(gaps, dataset=dataset, table=table, fitted=gaps.fitted[rows], notes=(*gaps.notes, note))


def _raw(dataset: Dataset, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(source for name in names for source in dataset.sources_of(name)))


def _outcome_side(left: LeftSide, required: Sequence[str]) -> tuple[list[str], list[str]]:
    """The response's columns, and those beside it for which the likelihood is no density."""
    keys = ("weights", "censoring") if left.stated_total else ("weights", "censoring", "failures")
    nodes = [[left.response], [left.arguments[key] for key in keys if key in left.arguments]]
    response, beside = (
        list(dict.fromkeys(n.name for node in some for n in node.names() if n.name in required))
        for some in nodes
    )
    return response, [name for name in beside if name not in response]


def _can_be_drawn(left: LeftSide, table: Table) -> bool:
    """Whether a draw from the model tells what the outcome's column would have held."""
    changes_trials = "failures" in left.arguments and not left.stated_total
    if changes_trials or "censoring" in left.arguments or len({n.name for n in left.response.names()}) > 1:
        return False
    return isinstance(learn_transform(left.response, ColumnScope(table))[0], Name)


def _groupings(table: Table, formulas: Formulas, labelled: Sequence[str]) -> list[Grouping]:
    """Those of the group terms, and any other column with many labels. The coarsest come first."""
    found = [columns_of(bar.factors) for side in formulas.expansions for bar in side.bars]
    for name in labelled:
        if len(np.unique(table.columns[name].numbers)) > MOST_INDICATORS + table.columns[name].missing.any():
            found.append((name,))
    found = [each for each in dict.fromkeys(found) if all(name in table for name in each)]
    return sorted(
        found, key=lambda grouping: math.prod(len(np.unique(table.columns[n].numbers)) for n in grouping)
    )


def _carried(
    dataset: Dataset, names: Sequence[str], groupings: Sequence[Grouping], required: Sequence[str]
) -> tuple[Table, dict[str, Grouping], list[str]]:
    """The table with each group's value in all its rows, the columns that are so, and notes on them."""
    table, constant_in, notes = dataset.table, {}, []
    for name in dict.fromkeys(names):
        numbers = table.columns[name].numbers
        for grouping in (each for each in groupings if name not in each):
            if (spread := _by_group(numbers, groups_of(table, grouping))) is None:
                continue
            constant_in[name] = grouping
            if count := int(np.isnan(numbers).sum() - np.isnan(spread).sum()):
                table = with_values(dataset, table, {name: spread}, required)
                notes.append(
                    f"{name} never varies within a group of {':'.join(grouping)}, "
                    f"so each group's value is carried to its other rows ({count:,} in all)."
                )
            break
    return table, constant_in, notes


def _by_group(numbers: Floats, groups: Indices) -> Floats | None:
    """Each row's group's value, if the column belongs to the groups.

    It does if the values in each group agree, and either too many do for chance, or they are given about
    once a group, which gaps that fell row by row would not be.
    """
    seen, sizes = ~np.isnan(numbers), np.bincount(groups)
    values = np.full(len(sizes), np.nan)
    values[groups[seen]] = numbers[seen]
    if not seen.any() or (values[groups] != numbers)[seen].any():
        return None
    given, share = np.count_nonzero(~np.isnan(values)), seen.mean()
    repeats, by_chance = seen.sum() - given, (sizes * share - 1 + (1 - share) ** sizes).sum()
    agreement = ((np.unique(numbers[seen], return_counts=True)[1] / seen.sum()) ** 2).sum()
    in_most_groups = given >= 0.75 * len(sizes) and sizes.mean() >= 2
    once_each = repeats <= by_chance / 4 and (by_chance > _NO_ACCIDENT or in_most_groups)
    return values[groups] if once_each or -repeats * np.log(agreement) > _NO_ACCIDENT else None


def _refuse_unusable(gaps: Gaps) -> None:
    table, place = gaps.table, gaps.dataset.spec.place
    if not gaps.fitted.any():
        empty = [name for name in gaps.required if gaps.dataset.table.columns[name].missing.any()]
        problem = f"no row of {table.name} can be fitted, for the gaps in {listing(empty)}"
        raise UserError(place, problem, "Check the filter and `na`.")
    for name in gaps.imputed:
        value = table.column(name, place)
        if value.missing[gaps.fitted].all():
            problem = f'column "{name}" of {table.name} has no observed value in the rows with an outcome'
            remedy = (
                "If it belongs to a person or group, add their term, such as (1 | id). Else leave it out."
            )
            raise UserError(place, problem, remedy)
        if np.isinf(value.numbers).any():
            problem = f'column "{name}" of {table.name} has an infinite value, so it cannot be imputed'
            raise UserError(place, problem, "Filter those rows out, or derive the column differently.")
