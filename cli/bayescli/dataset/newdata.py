"""A spec's `newdata`, and the file given to `predict`, as tables of cases."""

import filecmp
import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bayescli.dataset.conforming import read_written
from bayescli.dataset.derivations import Counted, passes
from bayescli.dataset.files import read_table
from bayescli.dataset.grids import combinations, refuse_too_many
from bayescli.dataset.held_out import read_raw
from bayescli.dataset.loading import Dataset, all_rows, with_suspects_as_faults
from bayescli.dataset.numerals import parse_number
from bayescli.dataset.outline import BESIDE_THE_DATA, require_rows
from bayescli.dataset.raw_values import changed_columns, with_raw_as_faults, with_written_raw_as_faults
from bayescli.dataset.recoding import recode
from bayescli.dataset.setting import set_value
from bayescli.dataset.table import Cases, Table
from bayescli.errors import NOWHERE, Located, Place, UserError, listing, nearest
from bayescli.language.values import Indices, Value
from bayescli.spec.tables import Held, Holds, NewdataSpec, NewLevelPolicy, Source

Groups = NewLevelPolicy | Mapping[Located, NewLevelPolicy] | None


def build_cases(
    specs: Mapping[str, NewdataSpec],
    dataset: Dataset,
    fitted: Table,
    wanted: Collection[str] | None = None,
) -> dict[str, Cases]:
    """The `wanted` tables, or else every table of the spec and "data": the rows that were fitted."""
    wanted, built = ("data", *specs) if wanted is None else wanted, dict[str, Cases]()
    waiting = list(wanted)
    for name in waiting:
        lineage = _lineage(name, specs, ["data", *built])
        if "data" not in built and "data" in (name, *(o.text for x in lineage if (o := specs[x].origin))):
            require_rows(fitted, 'the table "data"' if name == "data" else f'the table "{name}"')
            data = fitted.as_start((), is_record=True)
            built["data"] = Cases(data, dataset.spec.place, origin="data", recipe=dataset.recipe)
        for needed in reversed(lineage):
            built[needed] = _build(needed, specs[needed], dataset, built, fitted)
            if isinstance(others := specs[needed].simulate, Mapping):
                waiting += [each.text for each in others.values() if each.text in ("data", *specs)]
    return {name: _with_simulations(name, specs, built) for name in wanted}


def _with_simulations(
    name: str, specs: Mapping[str, NewdataSpec], built: Mapping[str, Cases], asking: tuple[str, ...] = ()
) -> Cases:
    """With the other tables that it draws outcomes in, as it or the tables that it starts from say."""
    cases, others = built[name], dict[str, Located]()
    for spec in (specs[each] for each in reversed(_lineage(name, specs, ["data"]))):
        for outcome in spec.simulate:
            others[outcome.text] = (
                spec.simulate[outcome] if isinstance(spec.simulate, Mapping) else Located(name)
            )
    found = {}
    for outcome in (each for each in cases.simulate if others[each.text].text != name):
        if (other := others[outcome.text]).text not in built:
            raise UserError(
                other.place, f'there is no table "{other.text}"', nearest(other.text, ["data", *specs])
            )
        if other.text in asking:
            problem = f'"{name}" and "{other.text}" draw outcomes in each other'
            raise UserError(other.place, problem, "Name a table that draws its own.")
        if built[other.text].identity != cases.identity:
            remedy = "Make both from one table, with the same filter, cross and repeat."
            raise UserError(other.place, f'"{other.text}" does not have the same rows as "{name}"', remedy)
        own = _with_simulations(other.text, specs, built, (*asking, name))
        found[outcome.text] = own.simulate_in.get(outcome.text, own)
    return replace(cases, simulate_in=found)


def cases_from_file(
    source: Source,
    dataset: Dataset,
    groups: Groups = None,
    holds: Holds | None = None,
    insist: bool = False,
) -> Cases:
    """The dataset's own file goes through the dataset's steps, as does one that `holds` raw values.

    Any other holds final values. With `insist`, it must be evident that it does.
    """
    own = dataset.spec.source
    is_own = bool(
        own and (is_file_of(own, source.path) or is_table_of(own, source)) and source.part == own.part
    )
    if is_own and holds == "final" and changed_columns(dataset):
        problem = "this is the dataset's own table, so it holds raw values"
        raise UserError(source.place, problem, "Leave out holds.")
    if is_own and own and (own.path or own.held):
        table, given = all_rows(dataset, source)
    elif is_own or holds == "raw":
        table, given = read_raw(source, dataset)
    else:
        table = read_table(source, like=dataset.table.sound_columns)
        return cases_from_table(table, dataset, source.place, groups, holds == "final", insist)
    return Cases(table.as_start(given, is_record=True), source.place, groups, given, recipe=dataset.recipe)


def cases_from_table(
    table: Table,
    dataset: Dataset,
    place: Place,
    groups: Groups = None,
    is_final: bool = False,
    insist: bool = False,
) -> Cases:
    """It holds final values, read like the dataset's columns. That is checked, unless it `is_final`."""
    for name, changes in dataset.spec.recode.items():
        # A number that stands for a missing value is no final value.
        news = {new.text for new in changes.values() if new}
        codes = {old: None for old, new in changes.items() if new is None and old.text not in news}
        if name.text in table.sound_columns and table.columns[name.text].kind == "number":
            table = recode(table, name, {old: None for old in codes if parse_number(old.text)}, strict=False)
        elif name.text in table.sound_columns and table.columns[name.text].kind == "label":
            table = _with_old_labels_recoded(table, name, changes, dataset)
    table = with_suspects_as_faults(table, dataset.spec, dataset.table, dataset.group_labels)
    table, given = table if is_final else with_raw_as_faults(table, dataset, insist), tuple(table.columns)
    table = _completed(table, given, dataset, place).as_start(given, is_record=True)
    return Cases(table, place, groups, given, recipe=dataset.recipe)


def _with_old_labels_recoded(
    table: Table, name: Located, changes: Mapping[Located, Located | None], dataset: Dataset
) -> Table:
    """Only if none of the labels that are replaced could be a final value."""
    final, own = dataset.table.sound_columns.get(name.text), table.columns[name.text].without_empty_levels()
    olds = {old.text for old, new in changes.items() if new is None or new.text != old.text}
    if (
        final is None
        or olds.isdisjoint(own.levels)
        or any(step.name == name.text for step in dataset.recipe.derivations)
    ):
        return table
    finals = {*final.levels, *(new.text for new in changes.values() if new)}
    if olds & finals or (final.kind != "label" and any(parse_number(old) is not None for old in olds)):
        return table
    return dataset.recipe.with_final_levels(recode(table, name, changes, strict=False), [name.text])


def is_file_of(source: Source, path: Path | None) -> bool:
    """Or a copy of it, as from a pipe. A fit that stands alone may know its file by a hash."""
    if source.sha256 and not (source.path or source.url) and path and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == source.sha256
    with suppress(OSError):
        if source.path and path:
            return path.samefile(source.path) or filecmp.cmp(path, source.path, shallow=False)
    return False


def is_table_of(own: Source, source: Source) -> bool:
    """Whether both are tables in memory, with the same cells."""
    if not (own.held and source.held):
        return False
    ours, theirs = own.held.cells.columns, source.held.cells.columns
    return len(ours) == len(theirs) and all(
        (one.header, one.value.kind, one.value.levels) == (other.header, other.value.kind, other.value.levels)
        and np.array_equal(one.value.numbers, other.value.numbers, equal_nan=True)
        for one, other in zip(ours, theirs, strict=True)
    )


def like_the_dataset(path: Path, own: Source | None) -> Source:
    """The dataset's own file is read as the spec says. Another shares only its words for missing."""
    if own and is_file_of(own, path):
        return replace(own, place=NOWHERE, path=own.path or path)
    return Source(NOWHERE, path, na=own.na if own else None)


def source_of(rows: Path | Held, own: Source | None) -> Source:
    """`own` is the dataset's."""
    if isinstance(rows, Path):
        return like_the_dataset(rows, own)
    return Source(NOWHERE, na=own.na if own else None, held=rows)


def _lineage(name: str, specs: Mapping[str, NewdataSpec], built: Collection[str]) -> list[str]:
    """The table and those it starts from, as far as they are not yet built."""
    lineage: list[str] = []
    while name not in built:
        lineage.append(name)
        if (origin := specs[name].origin) is None:
            break
        name = origin.text
        if name in lineage:
            raise UserError(origin.place, f'"{name}" starts from itself', "Start from data or another table.")
        if name not in specs and name not in built:
            raise UserError(origin.place, f'there is no table "{name}"', nearest(name, ["data", *specs]))
    return lineage


def _build(
    name: str, spec: NewdataSpec, dataset: Dataset, built: Mapping[str, Cases], fitted: Table
) -> Cases:
    title, like = f'the table "{name}"', dataset.table.sound_columns
    if spec.origin:
        cases = built[spec.origin.text]
        cases = replace(cases, table=replace(cases.table, name=title))
    elif spec.file:
        if not (spec.file.path or spec.file.url or spec.file.held):
            problem = f"{title} is read from a file, which a saved fit does not hold"
            raise UserError(spec.place, problem, BESIDE_THE_DATA)
        cases = cases_from_file(spec.file, dataset, holds=spec.holds)
    else:
        table = (
            combinations(title, spec.grid, like, fitted, spec.place)
            if spec.grid
            else _rows(title, spec, dataset)
        )
        table, given = (
            table if spec.holds else with_written_raw_as_faults(table, dataset),
            tuple(table.columns),
        )
        completed = _completed(table, given, dataset, spec.place).as_start(given, is_record=False)
        cases = Cases(completed, labelled_by=given, is_grid=bool(spec.grid))
    table = cases.table
    if spec.filters:
        table = table.take(passes(table, spec.filters, Counted())[0])
    table = _changed(table, spec, dataset, fitted)
    if spec.repeat > 1:
        refuse_too_many(len(table) * spec.repeat, spec.place)
        table = table.take(np.tile(np.arange(len(table)), spec.repeat))
        table = replace(table, lineage=table.lineage and table.lineage.repeated(spec.repeat))
    changed = [column.text for column in (*spec.cross, *spec.set)]
    labelled_by = tuple(dict.fromkeys([*cases.labelled_by, *changed]))
    simulate = {n.text: n for n in cases.simulate if n.text not in changed} | {
        n.text: n for n in spec.simulate
    }
    groups = spec.groups or cases.groups
    return Cases(
        table,
        spec.place,
        groups,
        labelled_by,
        cases.is_grid,
        tuple(simulate.values()),
        origin=cases.origin or name,
        recipe=dataset.recipe,
    )


def _changed(table: Table, spec: NewdataSpec, dataset: Dataset, fitted: Table) -> Table:
    """After `cross` and `set`. As in derive, each expression sees the changes before it."""
    given, copies = [name.text for name in spec.cross], None
    for name in (*spec.cross, *spec.set):
        if name.text not in (known := {**table.columns, **dataset.table.columns}):
            raise UserError(name.place, f'no column "{name.text}" in {table.name}', nearest(name.text, known))
    if spec.cross:
        crossed = combinations(table.name, spec.cross, dataset.table.sound_columns, fitted, spec.place)
        refuse_too_many(len(table) * len(crossed), spec.place)
        rows, copies = np.divmod(np.arange(len(table) * len(crossed)), len(crossed))
        table = table.take(rows).with_columns(crossed.take(copies).columns)
    for column in given:
        table = replace(table, lineage=table.lineage and table.lineage.changed(column, is_crossed=True))
    for name, cell in spec.set.items():
        so_far = partial(dataset.recipe.refresh, table, tuple(given), with_lags=True, copies=copies)
        value, expression = set_value(table, name, cell, dataset.table, so_far)
        lineage = table.lineage and table.lineage.changed(name.text, expression)
        table = replace(table.with_columns({name.text: value}), lineage=lineage)
        given.append(name.text)
    return _completed(table, given, dataset, spec.place, copies) if given else table


def _rows(title: str, spec: NewdataSpec, dataset: Dataset) -> Table:
    like, rows = dataset.table.sound_columns, spec.rows or {}
    columns = {
        name.text: read_written(title, name, cells, like.get(name.text)) for name, cells in rows.items()
    }
    length = max(map(len, rows.values()), default=1)
    if not length:
        raise UserError(spec.place, f"{title} has no rows", "Give each column at least one value.")
    return Table(title, columns, np.arange(length) + 1)


def _completed(
    table: Table, given: Collection[str], dataset: Dataset, place: Place, copies: Indices | None = None
) -> Table:
    """With the joined and derived columns. A derived one that is given must agree with its given sources."""
    table = dataset.recipe.refresh(table, given, with_lags=True, copies=copies)
    for step in dataset.recipe.repeatable():
        sources = [name for name in (*step.inputs, *dataset.sources_of(step.name)) if name in given]
        if step.name not in given or not sources or not all(name in table for name in step.inputs):
            continue
        differs = _differences(table.columns[step.name], step.apply(table).columns[step.name])
        if differs.any():
            problem = f'"{step.name}" does not follow from {listing(sorted(set(sources)))}'
            remedy = "Give the derived column or the columns it comes from, not both."
            raise UserError(place, f"{problem} in {table.name_rows(differs)} of {table.name}", remedy)
    return table


def _differences(given: Value, computed: Value) -> np.ndarray:
    known = ~given.missing & ~computed.missing
    if "label" in (given.kind, computed.kind):
        given = given.as_labels()
        return known & (given.numbers != computed.relevelled(given.levels).numbers)
    return known & ~np.isclose(given.numbers, computed.numbers, rtol=1e-6, atol=1e-12)
