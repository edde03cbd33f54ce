"""A study of any size, made of copies of the dataset's rows or of its whole groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError, counted, listing, nearest
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.model import Model
from bayescli.model.outcome import outcome_columns
from bayescli.terms.catalog.groups import Groups

ROWS = "rows"
_GROW = Place(key="--grow")
_TRIES_FOR_BALANCE = 12
_MOST_LABELS = 12  # a column with more values is balanced in this many ranges


@immutable(eq=False)
class Design:
    """`table` is the pattern, and `units` has the unit of each of its rows: the row itself, or its group.

    The units are the groups of `column`, if there is one. Each copy of one has new labels in `renamed`.
    `traits` are the columns in which a study keeps the pattern's balance.
    """

    table: Table
    units: Indices
    column: str | None
    renamed: tuple[str, ...]
    traits: tuple[str, ...]

    @property
    def size(self) -> int:
        return int(self.units.max()) + 1

    def units_for(self, rows: int) -> int:
        return round(rows * self.size / len(self.table))

    def study(self, units: int, rng: np.random.Generator) -> Table:
        """As many whole copies of the pattern as fit, and then a balanced choice of its units."""
        whole, rest = divmod(units, self.size)
        last = np.flatnonzero(np.isin(self.units, self._balanced(rest, rng)))
        rows = np.append(np.tile(np.arange(len(self.table)), whole), last)
        table, copies = self.table.take(rows), np.arange(len(rows)) // len(self.table)
        renamed = {name: _numbered(table.columns[name], copies) for name in self.renamed}
        table = replace(table.with_columns(renamed), name="a simulated study", doubtful_rows={})
        return replace(table, source_rows=np.arange(len(rows)) + 1)

    def notes(self) -> list[str]:
        if self.column is None:
            return [
                f"Each study is made of copies of the dataset's {counted(self.size, 'row')}, kept in balance."
            ]
        sizes = np.bincount(self.units)
        each = f"{sizes.min():,} to " * bool(np.ptp(sizes)) + counted(int(sizes.max()), "row")
        return [
            f"Rows are added by adding groups of {self.column}, each a copy of one of the dataset's "
            f"{self.size:,}, with its {each}. --grow chooses what is added."
        ]

    @cached_property
    def _kinds(self) -> list[Indices]:
        """For each trait, every unit's class. The traits with the fewest classes come first."""
        counts, found = np.bincount(self.units), []
        means = [np.bincount(self.units, self.table.columns[name].numbers) / counts for name in self.traits]
        for values in (counts.astype(float), *means):
            if (classes := _classes(values)).any():
                found.append(classes)
        return sorted(found, key=np.max)

    def _balanced(self, count: int, rng: np.random.Generator) -> Indices:
        """Of several systematic samples, the one whose traits' shares are nearest to the pattern's."""

        def imbalance(chosen: Indices) -> float:
            wanted = ((own, np.bincount(own) * count / self.size) for own in self._kinds)
            return sum(np.ptp(np.bincount(own[chosen], minlength=len(x)) - x) / len(x) for own, x in wanted)

        tries = _TRIES_FOR_BALANCE if count and len(self._kinds) > 1 else 1
        return min((self._systematic(count, rng) for _ in range(tries)), key=imbalance)

    def _systematic(self, count: int, rng: np.random.Generator) -> Indices:
        """Evenly spaced among the units, which are sorted into cells. Every unit has the same chance."""
        keys, cell = [], np.zeros(self.size, dtype=np.intp)
        for classes in self._kinds:
            cell = np.unique(cell * (classes.max() + 1) + classes, return_inverse=True)[1]
            keys.append(rng.random(cell.max() + 1)[cell])
        order = np.lexsort([rng.random(self.size), *reversed(keys)])
        return order[((np.arange(count) + rng.random()) * self.size / max(count, 1)).astype(np.intp)]


def design_of(model: Model, grow: str | None) -> Design:
    """`grow` is "rows" or a column of groups. By default it is the first that lies within no other."""
    table = model.table
    grouped = [name for each in model.groups if not _is_tied(each, model) for name in each.grouping.columns]
    series = [name for each in model.components for name in each.open_columns()]
    columns = list(dict.fromkeys([*series, *grouped]))
    column = _unit_column(model, columns, grow)
    units = np.arange(len(table)) if column is None else _codes(table, column)
    renamed = [name for name in columns if column and _lies_within(table, name, column)]
    outcomes = {name.name for each in model.outcomes for name in outcome_columns(each.left.written)}
    traits = [name for name in model.columns if name not in outcomes and (name not in columns or not column)]
    design = Design(table, units, column, tuple(renamed), tuple(traits))
    _refuse_shared_labels(model, design)
    return design


def _is_tied(groups: Groups, model: Model) -> bool:
    """By a matrix, or by rows that belong to several."""
    design = model.rows.designs[groups.effects.predictors[0]][groups]
    return bool(groups.matrix_hash) or len(list(design.lookups())) > 1


def _unit_column(model: Model, columns: Sequence[str], grow: str | None) -> str | None:
    if grow is not None and grow not in (choices := [*columns, ROWS]):
        problem = f'"{grow}" is no column of groups that can be added to this model'
        raise UserError(_GROW, problem, nearest(grow, choices))
    if grow is not None:
        return grow if grow in columns else None
    for term in (term for term in model.groups if _is_tied(term, model)):
        problem = f"more groups of {term.grouping.name} cannot be made up, as they are tied to each other"
        raise UserError(term.place, problem, "To keep these groups and add rows to them, use --grow rows.")

    def is_inner(name: str) -> bool:
        others = (other for other in columns if _lies_within(model.table, name, other))
        return not all(_lies_within(model.table, other, name) for other in others)

    return next((name for name in columns if not is_inner(name)), None)


def _refuse_shared_labels(model: Model, design: Design) -> None:
    factors = (f for effect in model.coefficients.all_effects for f in effect.factors)
    fixed = {name.name for factor in factors for name in factor.node.names()}
    tied = {name for each in model.groups if _is_tied(each, model) for name in each.grouping.columns}
    if both := [name for name in design.renamed if name in fixed | tied]:
        problem = f"groups of {design.column} cannot be added, as another term also reads {listing(both, '')}"
        raise UserError(_GROW, problem, "Name another column of groups, or use --grow rows.")


def _codes(table: Table, name: str) -> Indices:
    return np.unique(table.columns[name].numbers, return_inverse=True)[1]


def _lies_within(table: Table, inner: str, outer: str) -> bool:
    own, other = _codes(table, inner), _codes(table, outer)
    return bool(len(np.unique(own * (other.max() + 1) + other)) == own.max() + 1)


def _classes(values: Floats) -> Indices:
    distinct, classes = np.unique(values.round(12), return_inverse=True)
    return classes * min(_MOST_LABELS, len(distinct)) // len(distinct)


def _numbered(value: Value, copies: Indices) -> Value:
    """Labels such as "Leeds #2", which no fit has seen."""
    labelled = value.as_labels()
    count = len(labelled.levels)
    pairs, codes = np.unique(copies * count + labelled.codes, return_inverse=True)
    levels = tuple(f"{labelled.levels[pair % count]} #{pair // count + 1}" for pair in pairs.tolist())
    return Value(codes.astype(float), "label", levels, "file")
