"""Columns looked up in a table that has one row for each key."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.conforming import plain_spelling
from bayescli.dataset.table import Table
from bayescli.dataset.texts import renamed
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value
from bayescli.spec.tables import Join


@immutable(eq=False)
class Lookup:
    """The last row of `table` starts out empty and serves rows without a partner, so steps can fill it."""

    table: Table
    by: tuple[str, ...]

    @property
    def added(self) -> list[str]:
        return [name for name in self.table.columns if name not in self.by]

    def rows_for(self, table: Table) -> Indices:
        """Each row's partner here, or -1 if it has none or several."""
        theirs, ours = _shared_keys(table, self.table, self.by)
        ours = ours[:-1]
        partners = np.full(max(theirs.max(initial=0), ours.max(initial=0)) + 2, -1)
        partners[ours] = np.arange(len(ours))
        partners[np.flatnonzero(np.bincount(ours[ours >= 0]) > 1)] = -1
        partners[-1] = -1
        return partners[theirs]

    def apply(self, table: Table, names: Sequence[str]) -> Table:
        rows = self.rows_for(table)
        wanted = {name: self.table.columns[name] for name in names}
        found = {name: replace(v, numbers=v.numbers[rows]) for name, v in wanted.items()}
        faults = {name: fault for name, fault in self.table.faults.items() if name in found}
        table = table.with_columns(found)
        return replace(
            table, faults={**table.faults, **faults}, notations={**self.table.notations, **table.notations}
        )


def join(table: Table, other: Table, spec: Join) -> tuple[Table, Lookup]:
    by = tuple(key.text for key in spec.by)
    for key in spec.by:
        for side in (table, other):
            if key.text not in side:
                side.column(key.text, key.place)
    _refuse_repeated_keys(other, by, spec)
    notes = list(other.notes)
    if shared := [name for name in other.columns if name in table and name not in by]:
        notes.append(f"{listing(shared)} in {other.name} is left out, as {table.name} has it already.")
    columns = {
        n: replace(v, numbers=np.append(v.numbers, np.nan))
        for n, v in other.columns.items()
        if n not in shared
    }
    lookup = Lookup(replace(other, columns=columns, source_rows=np.append(other.source_rows, 0)), by)
    unmatched = lookup.rows_for(table) < 0
    if unmatched.all():
        problem = f"no row of {table.name} has a partner in {other.name}"
        remedy = f"Spell the keys alike: one starts with {_key(table, by, 0)}, one {_key(other, by, 0)}."
        raise UserError(spec.by[0].place, problem, remedy)
    if unmatched.any():
        example = _key(table, by, int(unmatched.argmax()))
        notes.append(
            f"{other.name} has nothing for {table.name_rows(unmatched)} of {table.name} ({example})."
        )
    joined = lookup.apply(table, lookup.added).with_notes(*notes)
    return replace(joined, subjects={**table.subjects, **other.subjects}), lookup


def _refuse_repeated_keys(other: Table, by: Sequence[str], spec: Join) -> None:
    keys = _shared_keys(other, other, by)[0]
    for key, count in Counter(keys[keys >= 0].tolist()).most_common(1):
        if count > 1:
            rows = keys == key
            problem = f"{other.name} has {_key(other, by, int(rows.argmax()))} in {other.name_rows(rows)}"
            raise UserError(spec.by[0].place, problem, "Keep one row for each key, or join by more columns.")


def _key(table: Table, by: Sequence[str], row: int) -> str:
    return ", ".join(f'{name} "{table.columns[name].take([row]).texts()[0] or "NA"}"' for name in by)


def _shared_keys(left: Table, right: Table, by: Sequence[str]) -> tuple[Indices, Indices]:
    """Numbers that are equal where the keys are, and -1 where any part of a key is missing."""
    keys, missing = np.zeros(len(left) + len(right), dtype=np.intp), np.zeros(len(left) + len(right), bool)
    for name in by:
        parts = _comparable(left.columns[name], right.columns[name])
        missing |= np.isnan(parts)
        distinct, codes = np.unique(parts, return_inverse=True)
        keys = np.unique(keys * len(distinct) + codes, return_inverse=True)[1]
    keys[missing] = -1
    return keys[: len(left)], keys[len(left) :]


def _comparable(left: Value, right: Value) -> np.ndarray:
    if "label" not in (left.kind, right.kind):
        return np.concatenate([left.numbers, right.numbers])
    sides = [left.as_labels(), right.as_labels()]
    if left.kind != right.kind:
        # One file may hold 007 as text or a value label, and the other as the number 7.
        spelt = [[plain_spelling(str(dict(s.coding).get(level, level))) for level in s.levels] for s in sides]
        if all(len(set(names)) == len(names) for names in spelt):
            sides = [renamed(side, names) for side, names in zip(sides, spelt, strict=True)]
    levels = list(dict.fromkeys(sides[0].levels + sides[1].levels))
    return np.concatenate([side.relevelled(levels).numbers for side in sides])
