"""A spec's `dataset`, step by step: read, join, filter, recode, derive, levels."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.dataset.expressions import derive, passes
from bayescli.dataset.files import read_table
from bayescli.dataset.inference import infer, with_readings
from bayescli.dataset.joins import Lookup, join
from bayescli.dataset.recoding import case_notes, declare_levels, recode, reread_faulty
from bayescli.dataset.replay import Recipe, in_final_form
from bayescli.dataset.stacked import Stack, arrange
from bayescli.dataset.table import Table
from bayescli.dataset.texts import text_column, tidied
from bayescli.errors import UserError
from bayescli.language.values import Value
from bayescli.spec.tables import Contrast, DatasetSpec


@dataclass(frozen=True, eq=False)
class Dataset:
    """`table` still has its missing values. With stacked imputations it is the first of `imputed`."""

    spec: DatasetSpec
    table: Table
    rows_read: int
    rows_filtered_out: int
    notes: tuple[str, ...]
    fingerprint: str
    contrasts: Mapping[str, Contrast]
    recipe: Recipe
    imputed: tuple[Table, ...] = ()
    original: Table | None = None

    def sources_of(self, name: str) -> tuple[str, ...]:
        """The columns that this one is derived from; itself if it is not derived, or was overwritten."""
        return self.recipe.sources_of(name)

    def rederive(self, table: Table, changed: Mapping[str, Value]) -> Table:
        """Sets these columns, and computes the joined and derived columns that depend on them again."""
        return self.recipe.refresh(table.with_columns(changed), changed)


def load_dataset(spec: DatasetSpec) -> Dataset:
    table = read_table(spec.source) if spec.source else _written_table(spec)
    others = [read_table(each.source) for each in spec.joins]
    fingerprint = _fingerprint([table, *others])
    lookups = []
    for each, other in zip(spec.joins, others, strict=True):
        table, lookup = join(table, other, each)
        lookups.append(_recoded(lookup, spec))
    table, stack = arrange(table, spec.imputations) if spec.imputations else (table, Stack())
    rows_read = len(table) // stack.size
    table = _filtered(table, spec, stack)
    for name, changes in spec.recode.items():
        table = recode(table, name, changes)
    derivations = []
    for name, text in spec.derive.items():
        table, step = derive(table, name, text, stack.counted(table))
        derivations.append(step)
    for name, levels in spec.levels.items():
        table = declare_levels(table, name, levels)
    table = table.without_empty_levels()
    for name in spec.missing.using:
        table.column(name.text, name.place)
    labels = {name: value.take([]) for name, value in table.columns.items() if value.kind == "label"}
    recipe = Recipe(tuple(in_final_form(each, derivations) for each in lookups), tuple(derivations), labels)
    tables = stack.split(table)
    original = tables.pop(0) if stack.has_original else None
    return Dataset(
        spec=spec,
        table=tables[0],
        rows_read=rows_read,
        rows_filtered_out=rows_read - len(tables[0]),
        notes=tuple(dict.fromkeys([*table.notes, *case_notes(table)])),
        fingerprint=fingerprint,
        contrasts=_contrasts(table, spec),
        recipe=recipe,
        imputed=tuple(tables) if spec.imputations else (),
        original=original,
    )


def _written_table(spec: DatasetSpec) -> Table:
    rows = spec.rows or {}
    length = max(map(len, rows.values()), default=0)
    if not length:
        raise UserError(spec.place, "the dataset has no rows", "Give a path, a url, or some rows.")
    texts = {
        name.text: tidied(text_column(c.text if c else None for c in cells), ["NA"])
        for name, cells in rows.items()
    }
    table = Table("the dataset's rows", texts, np.arange(length) + 1)
    return with_readings(table, {name: infer(table, name) for name in texts})


def _filtered(table: Table, spec: DatasetSpec, stack: Stack) -> Table:
    if not spec.filters:
        return table
    kept, undecided = passes(table, spec.filters, stack.counted(table))
    undecided[: len(table) - len(table) // stack.size] = False  # one data set speaks for all
    if undecided.any():
        table = table.with_notes(f"The filter also drops {table.name_rows(undecided)}, for a missing value.")
    table = table.take(stack.same_rows(table, kept, spec.filters))
    mended_later = {name.text for name in (*spec.recode, *spec.levels)}
    return reread_faulty(
        table, [name for name in table.columns if name in table.faults.keys() - mended_later]
    )


def _recoded(lookup: Lookup, spec: DatasetSpec) -> Lookup:
    table = lookup.table
    for name, changes in spec.recode.items():
        if name.text in table:
            table = recode(table, name, changes, strict=False)
    declared = {name.text: table.columns[name.text] for name in spec.levels if name.text in table}
    return replace(lookup, table=table.with_columns(declared))


def _contrasts(table: Table, spec: DatasetSpec) -> dict[str, Contrast]:
    for name in spec.contrasts:
        if table.column(name.text, name.place).kind not in ("label", "logical"):
            remedy = f"Make it categorical with levels, or with derive: {{{name.text}: factor({name.text})}}."
            raise UserError(name.place, f'"{name.text}" holds no labels, so it has no contrasts', remedy)
    return {name.text: contrast for name, contrast in spec.contrasts.items()}


def _fingerprint(tables: Sequence[Table]) -> str:
    """Of the values alone: not of the file's format, nor of the order of its columns."""
    digest = hashlib.sha256()
    for table in tables:
        for name in sorted(table.columns):
            value = table.columns[name].without_empty_levels()
            digest.update(ascii((name, value.kind, value.levels, len(table))).encode())
            # Zero and NaN each have several bit patterns.
            digest.update(np.where(value.missing, np.nan, value.numbers + 0.0).astype("<f8", copy=False).data)
    return digest.hexdigest()
