"""A spec's `newdata`, and the file given to `predict`, as tables of cases."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from bayescli import limits
from bayescli.dataset.conforming import read_written
from bayescli.dataset.expressions import Counted, passes
from bayescli.dataset.files import read_table
from bayescli.dataset.loading import Dataset, all_rows, with_suspects_as_faults
from bayescli.dataset.numerals import parse_number
from bayescli.dataset.recoding import recode
from bayescli.dataset.table import Cases, Table
from bayescli.errors import Located, Place, UserError, listing, nearest
from bayescli.language.values import Value
from bayescli.spec.tables import NewdataSpec, NewLevelPolicy, Range, Source

GridAxis = tuple[Located, ...] | Range | Literal["all"]


def build_cases(specs: Mapping[str, NewdataSpec], dataset: Dataset, fitted: Table) -> dict[str, Cases]:
    """Every table of the spec, and "data": the rows that the model was fitted to."""
    built = {"data": Cases(fitted, dataset.spec.place)}
    for name in specs:
        for needed in reversed(_lineage(name, specs, built)):
            built[needed] = _build(needed, specs[needed], dataset, built)
    return {name: built[name] for name in ("data", *specs)}


def cases_from_file(
    source: Source, dataset: Dataset, groups: NewLevelPolicy | Mapping[Located, NewLevelPolicy] | None = None
) -> Cases:
    """The dataset's own file goes through the dataset's steps. Any other holds final values."""
    own = dataset.spec.source
    if own and is_file_of(own, source.path) and (source.sheet, source.object) == (own.sheet, own.object):
        table, given = all_rows(dataset, source)
        return Cases(table, source.place, groups, given)
    table = read_table(source, like=dataset.table.sound_columns)
    for name, changes in dataset.spec.recode.items():
        # A number that stands for a missing value is no final value.
        news = {new.text for new in changes.values() if new}
        codes = {old: None for old, new in changes.items() if new is None and old.text not in news}
        if name.text in table.sound_columns and table.columns[name.text].kind == "number":
            table = recode(table, name, {old: None for old in codes if parse_number(old.text)}, strict=False)
    table = with_suspects_as_faults(table, dataset)
    return Cases(
        _completed(table, table.columns, dataset, source.place), source.place, groups, (*table.columns,)
    )


def is_file_of(source: Source, path: Path | None) -> bool:
    return bool(source.path and path and path.exists() and path.samefile(source.path))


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


def _build(name: str, spec: NewdataSpec, dataset: Dataset, built: Mapping[str, Cases]) -> Cases:
    title = f'the table "{name}"'
    if spec.origin:
        cases = built[spec.origin.text]
        cases = replace(cases, table=replace(cases.table, name=title))
    elif spec.file:
        cases = cases_from_file(spec.file, dataset)
    else:
        table = _grid(title, spec, dataset, built["data"].table) if spec.grid else _rows(title, spec, dataset)
        completed = _completed(table, table.columns, dataset, spec.place)
        cases = Cases(completed, labelled_by=tuple(table.columns), is_grid=bool(spec.grid))
    table = cases.table
    if spec.filters:
        table = table.take(passes(table, spec.filters, Counted())[0])
    if spec.set:
        changed = {n.text: _set_value(table, n, cell, dataset) for n, cell in spec.set.items()}
        table = _completed(table.with_columns(changed), changed, dataset, spec.place)
    if spec.repeat > 1:
        _refuse_too_many(len(table) * spec.repeat, spec.place)
        table = table.take(np.tile(np.arange(len(table)), spec.repeat))
    labelled_by = tuple(dict.fromkeys([*cases.labelled_by, *(column.text for column in spec.set)]))
    fixed = {column.text for column in spec.set}
    simulate = {n.text: n for n in cases.simulate if n.text not in fixed} | {n.text: n for n in spec.simulate}
    groups = spec.groups or cases.groups
    return Cases(table, spec.place, groups, labelled_by, cases.is_grid, tuple(simulate.values()))


def _rows(title: str, spec: NewdataSpec, dataset: Dataset) -> Table:
    like, rows = dataset.table.sound_columns, spec.rows or {}
    columns = {
        name.text: read_written(title, name, cells, like.get(name.text)) for name, cells in rows.items()
    }
    length = max(map(len, rows.values()), default=1)
    if not length:
        raise UserError(spec.place, f"{title} has no rows", "Give each column at least one value.")
    return Table(title, columns, np.arange(length) + 1)


def _grid(title: str, spec: NewdataSpec, dataset: Dataset, fitted: Table) -> Table:
    like = dataset.table.sound_columns
    axes = {
        n.text: _grid_axis(title, n, axis, like.get(n.text), fitted) for n, axis in (spec.grid or {}).items()
    }
    length = stride = math.prod(len(axis.numbers) for axis in axes.values())
    _refuse_too_many(length, spec.place)
    rows, columns = np.arange(length), {}
    for name, axis in axes.items():
        stride //= len(axis.numbers)
        columns[name] = axis.take(rows // stride % len(axis.numbers))
    return Table(title, columns, rows + 1)


def _set_value(table: Table, name: Located, cell: Located, dataset: Dataset) -> Value:
    known = {**table.columns, **dataset.table.columns}
    if name.text not in known:
        raise UserError(name.place, f'no column "{name.text}" in {table.name}', nearest(name.text, known))
    like = dataset.table.sound_columns.get(name.text)
    return read_written(table.name, name, [cell], like).take(np.zeros(len(table), dtype=np.intp))


def _completed(table: Table, given: Collection[str], dataset: Dataset, place: Place) -> Table:
    """With the joined and derived columns. A derived one that is given must agree with its given sources."""
    table = dataset.recipe.refresh(table, given)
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


def _refuse_too_many(rows: int, place: Place) -> None:
    if rows > limits.NEWDATA_ROWS:
        problem = f"this table would have {rows:,} rows, above the limit of {limits.NEWDATA_ROWS:,}"
        raise UserError(place, problem, "Use fewer points, values or repeats.")


def _grid_axis(title: str, name: Located, axis: GridAxis, like: Value | None, fitted: Table) -> Value:
    if isinstance(axis, Range):
        return _evenly_spaced(title, name, axis, like)
    if axis == "all":
        column = fitted.column(name.text, name.place)
        if column.kind == "label":
            value = replace(column, numbers=np.arange(len(column.levels), dtype=float))
        else:
            value = replace(column, numbers=np.unique(column.numbers[~column.missing]))
    else:
        value = read_written(title, name, axis, like)
    if not value.numbers.size:
        raise UserError(name.place, f'"{name.text}" has no values for the grid', "List at least one.")
    return value


def _evenly_spaced(title: str, name: Located, axis: Range, like: Value | None) -> Value:
    ends = read_written(title, name, [axis.start, axis.stop], like)
    if ends.kind not in ("number", "date") or ends.missing.any():
        remedy = "A range runs between two numbers or dates. For labels, list them or write all."
        raise UserError(
            axis.start.place, f'"{name.text}" cannot run from {axis.start.text} to {axis.stop.text}', remedy
        )
    points = np.linspace(ends.numbers[0], ends.numbers[1], axis.points)
    # Rounded, so that the fourth of eleven points from 0 to 1 is the 0.3 of a filter.
    return replace(ends, numbers=np.array([float(f"{point:.15g}") for point in points]))
