"""Which gaps of a dataset are carried within a group, which are imputed, and which rows are left out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import permutations

import numpy as np

from bayescli import limits
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.errors import UserError, counted, listing
from bayescli.factored_matrix import refuse_large_design
from bayescli.immutable import immutable
from bayescli.imputation.groupings import Grouping, by_group, factor_columns, groupings_in, groups_of
from bayescli.imputation.outcomes import OutcomeColumns, downstream, sources
from bayescli.imputation.series import Series, calls_in, series_in
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name, Node, names_in
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.formulas import Formulas
from bayescli.model.model import Model
from bayescli.terms.catalog.latent import ENCODINGS as LATENT_FUNCTIONS
from bayescli.terms.catalog.latent_series import FUNCTIONS as SERIES_FUNCTIONS

# For each imputed column, the values of its gaps, in the rows' order.
Cells = Mapping[str, Floats]

_MOST_CASES = 200_000
_GOLDEN = (5**0.5 - 1) / 2


@immutable(eq=False)
class Gaps:
    """`table` has the rows that are kept, and `fitted` marks those among them that enter the likelihood.

    `imputed` columns are filled, and the derived ones follow. Each is among the `predictors` or the
    `outcomes`, and a mediator is among both. `sides` has every outcome's columns. `constant_in` gives the
    grouping of each column that belongs to groups and not to rows.
    """

    dataset: Dataset
    table: Table
    fitted: Mask
    required: tuple[str, ...]
    predictors: tuple[str, ...]
    auxiliary: tuple[str, ...]
    imputed: tuple[str, ...]
    outcomes: tuple[str, ...]
    sides: tuple[OutcomeColumns, ...]
    series: tuple[Series, ...]
    labelled: frozenset[str]
    groupings: tuple[Grouping, ...]
    constant_in: Mapping[str, Grouping]
    dropped: Mapping[str, int]
    notes: tuple[str, ...]

    @cached_property
    def where(self) -> dict[str, Mask]:
        masks = {name: self.table.columns[name].missing for name in self.imputed}
        return {name: mask & self.fitted if name in self.outcomes else mask for name, mask in masks.items()}

    def outcome_numbers(self, model: Model) -> dict[str, int]:
        """The place among the model's outcomes of each one that is imputed."""
        names = [names_in([outcome.left.response])[0] for outcome in model.outcomes]
        return {name: names.index(name) for name in self.outcomes}

    def held_with(self, name: str) -> set[str]:
        """The mediators that must not predict a column: those that depend on it, and those with mi()."""
        kept_gaps = (each.gives for each in self.sides if each.left.gaps)
        read = {other for each in self.sides for other in each.reads}
        return downstream(self.sides, [name]).union(*kept_gaps) & read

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


def find_gaps(
    dataset: Dataset, formulas: Formulas, required: Sequence[str], undrawn: Collection[str] = ()
) -> Gaps:
    """`undrawn` are outcomes whose gaps must not be imputed."""
    table, sides = dataset.table, [OutcomeColumns.of(each, dataset, required) for each in formulas.outcomes]
    response = [name for each in sides for name in each.response]
    beside = [name for each in sides for name in each.beside if name not in response]
    # Of several outcomes, one may also be another's number of trials or bound.
    inputs = {*names_in(formulas.variables())}
    inputs |= {n for a, b in permutations(sides, 2) for n in a.response if n in a.gives & b.reads}
    read = [name for name in required if name in inputs or name not in (*response, *beside)]
    own = {*required, *sources(dataset, required), *(name for each in sides for name in each.gives)}
    auxiliary = [
        name for name in dict.fromkeys(c.text for c in dataset.spec.missing.using) if name not in own
    ]
    labelled = {*factor_columns(formulas), *(n for n, value in table.columns.items() if value.is_categorical)}
    groupings = groupings_in(table, formulas, [name for name in (*read, *auxiliary) if name in labelled])
    in_groupings = [name for each in groupings for name in each if name in (*required, *auxiliary)]
    auxiliary = [name for name in auxiliary if name not in in_groupings]
    carriable = [*sources(dataset, [*in_groupings, *read, *beside]), *auxiliary]
    table, constant_in, notes = _carried(
        dataset, [n for n in carriable if n not in response], groupings, required
    )
    dataset, lacking = replace(dataset, table=table), partial(_lacking, table)
    # A group that is drawn for a row would clash with what the row says of its group.
    kept = ~lacking(name for grouping in constant_in.values() for name in grouping if name in required)
    for name in read:
        # A lag is another row's value, which a draw of its own would contradict.
        origins = dataset.sources_of(name)
        kept &= (lacking(origins) & ~lacking(dataset.recipe.lags.keys() & origins)) | ~lacking([name])
    for name, call in _never_imputed(formulas, sides).items():
        if name in required and (count := int(lacking([name]).sum())):
            kept &= ~lacking([name])
            notes.append(f"{name} is never imputed, as {call} reads it. That drops {counted(count, 'row')}.")
    fitted, outcomes, lost = _fitted(table, sides, kept, auxiliary, undrawn)
    if lost.any():
        notes.append(
            f"A gap in {listing([name for name in (*response, *beside) if lacking([name])[lost].any()])} "
            f"cannot be imputed. That drops {counted(int(lost.sum()), 'row')} with another outcome."
        )
    mediators = [name for a, b in permutations(sides, 2) for name in a.gives & b.reads if name in required]
    kept &= ~lost & (fitted | ~lacking(mediators))
    if not (outcomes or (fitted & lacking(read)).any()):
        kept &= ~lacking(read)
    for grouping in [*groupings, *((name,) for name in read if name in labelled)]:
        if set(grouping) <= set(required):
            groups = groups_of(table, grouping)
            kept &= np.isin(groups, groups[fitted]) | lacking(grouping)
    gappy = [name for name in read if (lacking([name]) & kept).any()]
    raw = (source for name in gappy for source in ([name] if name in outcomes else dataset.sources_of(name)))
    predictors = tuple(dict.fromkeys([*raw, *(name for name in read if name not in gappy)]))
    imputed = dict.fromkeys([*(name for name in predictors if (lacking([name]) & kept).any()), *outcomes])
    if count := int((kept & ~fitted).sum()):
        notes.append(
            f"{counted(count, 'row')} with no outcome can say nothing about the parameters, and "
            f"{'is' if count == 1 else 'are'} left out of the fit. Questions about data still cover them."
        )
    dropped = {name: count for name in required if (count := int((lacking([name]) & ~kept).sum()))}
    gaps = Gaps(
        dataset, table.take(kept), fitted[kept], tuple(required), predictors, tuple(auxiliary),
        tuple(imputed), tuple(outcomes), tuple(sides), tuple(series_in(formulas)), frozenset(labelled),
        tuple(groupings), constant_in, dropped, tuple(notes),
    )  # fmt: skip
    _refuse_unusable(gaps)
    weights = sides[0].left.arguments.get("weights")
    return (
        _written_out(gaps, weights, [*predictors, *response, *auxiliary])
        if weights and gaps.imputed
        else gaps
    )


def refuse_wide_model(gaps: Gaps, model: Model) -> None:
    """The chain tunes the model several times, and regresses each column on its whole design."""
    if (count := len(model.b.names)) > limits.IMPUTED_COLUMNS:
        problem = (
            f"this model has {count:,} coefficients; with imputation the limit is {limits.IMPUTED_COLUMNS:,}"
        )
        remedy = "Put a column with many labels in a group term, as in (1 | g), or set missing: drop."
        raise UserError(model.place, problem, remedy)
    for design in model.rows.designs.values():
        for own in design.values():
            refuse_large_design(len(gaps.table), own.values.shape[1], model.place)


def _lacking(table: Table, names: Iterable[str]) -> Mask:
    return np.any([np.zeros(len(table), dtype=bool), *(table.columns[n].missing for n in names)], axis=0)


def _fitted(
    table: Table, sides: Sequence[OutcomeColumns], kept: Mask, using: Sequence[str], undrawn: Collection[str]
) -> tuple[Mask, list[str], Mask]:
    """The rows to fit, the outcomes to impute in them, and the rows whose outcomes cannot be completed.

    An outcome is imputed where another outcome or an auxiliary column has a value.
    """
    lacking = partial(_lacking, table)
    needed = ([*filter(table.__contains__, names_in([each.left.response])), *each.beside] for each in sides)
    seen = np.any([~lacking(names) for names in needed], axis=0)
    told = kept & np.any([seen, *(~lacking([name]) for name in using)], axis=0)
    fitted = kept.copy()
    for each in sides:
        absent, others = lacking(each.response), (other for other in sides if other is not each)
        wanted = (told & absent).any() and each.response[0] not in undrawn
        fitted &= ~lacking(each.beside) & (~absent | (told & (wanted and each.can_be_drawn(table, others))))
    outcomes = [each.response[0] for each in sides if (fitted & lacking(each.response)).any()]
    return fitted, outcomes, kept & seen & ~fitted


def _never_imputed(formulas: Formulas, sides: Sequence[OutcomeColumns]) -> dict[str, str]:
    """Columns that decide which parameters a model has, each with the call that reads it."""
    items = (each.left.arguments.get("item") for each in sides)
    found = [(name, "thres()") for item in items if item for name in item.names()]
    bars = (bar for side in formulas.expansions for bar in side.bars)
    found += [(name, "gr()") for bar in bars if (by := bar.structure.by) for name in by.names()]
    calls = calls_in(formulas, [*SERIES_FUNCTIONS, *LATENT_FUNCTIONS])
    found += [(name, f"{call.function}()") for call in calls for name in call.names()]
    return {name.name: call for name, call in found}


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


def _carried(
    dataset: Dataset, names: Sequence[str], groupings: Sequence[Grouping], required: Sequence[str]
) -> tuple[Table, dict[str, Grouping], list[str]]:
    """The table with each group's value in all its rows, the columns that are so, and notes on them."""
    table, constant_in, notes = dataset.table, {}, []
    for name in dict.fromkeys(names):
        numbers = table.columns[name].numbers
        for grouping in (each for each in groupings if name not in each):
            if (spread := by_group(numbers, groups_of(table, grouping))) is None:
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
