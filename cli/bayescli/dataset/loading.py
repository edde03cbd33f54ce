"""A spec's `dataset`, step by step: read, longer, join, filter, recode, derive, levels."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.derivations import Derivation, derive, passes
from bayescli.dataset.expressions import Recipe, in_final_form
from bayescli.dataset.files import ROW_NAMES, read_table
from bayescli.dataset.inference import infer, with_readings
from bayescli.dataset.joins import Lookup, join
from bayescli.dataset.lags import Lag, lag_calls, with_lags_of
from bayescli.dataset.longer import lengthen
from bayescli.dataset.missing import Suspects, suspected_codes, suspected_summaries
from bayescli.dataset.recoding import declare_levels, recode, reread_faulty, spelling_notes
from bayescli.dataset.stacked import ROW_IDENTIFIERS, Stack, arrange
from bayescli.dataset.table import Table
from bayescli.dataset.texts import text_column, tidied
from bayescli.errors import Located, UserError
from bayescli.immutable import immutable
from bayescli.language.nodes import Constant, Name, Node
from bayescli.language.parser import parse
from bayescli.language.values import Indices, Mask, Value
from bayescli.spec.tables import Contrast, DatasetSpec, Source


@immutable(eq=False)
class Dataset:
    """`table` still has its missing values. With stacked imputations it is the first of `imputed`."""

    spec: DatasetSpec
    table: Table
    rows_read: int
    rows_filtered_out: int
    fingerprint: str
    contrasts: Mapping[str, Contrast]
    recipe: Recipe
    imputed: tuple[Table, ...] = ()
    original: Table | None = None
    group_labels: frozenset[str] = frozenset()

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.table.notes))

    @property
    def bookkeeping(self) -> tuple[str, ...]:
        """Columns that only name rows, imputations or the segment, or hold a lag: `y ~ .` leaves them."""
        stacked_by, segmented_by = self.spec.imputations, self.spec.segmented_by
        numbering = (stacked_by.text, *ROW_IDENTIFIERS) if stacked_by else ()
        return (ROW_NAMES, *self.recipe.lags, *numbering, *filter(None, [segmented_by]))

    def notes_on(self, columns: Collection[str]) -> tuple[str, ...]:
        """The notes, without those that are only about some other column."""
        subjects = self.table.subjects
        return tuple(note for note in self.notes if note not in subjects or subjects[note] in columns)

    def sources_of(self, name: str) -> tuple[str, ...]:
        """The columns that this one is derived from; itself if it is not derived, or was overwritten."""
        return self.recipe.sources_of(name)

    def with_group_labels(self, names: Collection[str]) -> "Dataset":
        """In these columns, unless others come from them, a new number such as 999 is only a new label."""
        sources = {s for name in self.table.columns for s in self.sources_of(name) if s != name}
        return replace(self, group_labels=frozenset(names) - sources)

    def rederive(self, table: Table, changed: Mapping[str, Value]) -> Table:
        """Sets these columns, and computes the joined and derived ones that depend on them. Lags stay."""
        return self.recipe.refresh(table.with_columns(changed), changed)


@immutable(eq=False)
class Filtered:
    """A dataset as far as its filter. `unfiltered` has the rows before that, and `table` those after."""

    table: Table
    unfiltered: Table
    lookups: tuple[Lookup, ...]
    stack: Stack
    fingerprint: str


def load_dataset(spec: DatasetSpec) -> Dataset:
    return finish_dataset(spec, read_and_filter(spec))


def read_and_filter(spec: DatasetSpec) -> Filtered:
    table = _own_table(spec, spec.source)
    others = [read_table(each.source, named=labels_named(spec)) for each in spec.joins]
    fingerprint = fingerprint_of([table, *others])
    lookups = []
    for each, other in zip(spec.joins, others, strict=True):
        table, lookup = join(table, other, each)
        lookups.append(_recoded(lookup, spec))
    table, stack = arrange(table, spec.imputations) if spec.imputations else (table, Stack())
    _refuse_lags_of_imputations(spec, map(parse, (*spec.filters, *spec.derive.values())))
    return Filtered(_filtered(table, spec, stack), table, tuple(lookups), stack, fingerprint)


def finish_dataset(spec: DatasetSpec, filtered: Filtered, learned: Sequence[Derivation] = ()) -> Dataset:
    """The steps after the filter. Those of derive that were `learned` on other rows are only replayed."""
    table, stack, replayed = filtered.table, filtered.stack, {step.name: step for step in learned}
    rows_read = len(filtered.unfiltered) // stack.size
    has_lags = spec.filters and lag_calls(map(parse, spec.derive.values()))
    for name, changes in spec.recode.items():
        table = recode(table, name, changes)
    whole = _mended(filtered.unfiltered, spec, table) if has_lags else None
    suspects = _suspects(table, spec)
    for column in suspects.keys() & table.faults.keys():  # a summary explains its own stray cells
        table = suspects[column].marked_in(table, column)
    derivations, lags = [], dict[str, Lag]()
    for name, text in spec.derive.items():
        node = parse(text)
        lags, table, lagged = with_lags_of([node], lags, table, table if whole is None else whole)
        _refuse_overwriting(name, lags)
        for lag in lags.values():
            suspects.update((lag.name, suspects[n]) for n in lag.inputs if n in suspects)
        before, known = table, replayed.get(name.text)
        table, step = (
            (known.apply(table), known) if known else derive(table, name, node, stack.counted(table))
        )
        whole = None if whole is None else step.apply(lagged)
        derivations.append(step)
        inherited = [
            suspects[n] for n in step.inputs if n in suspects and not step.mends(before, suspects[n].rows)
        ]
        suspects.pop(step.name, None)
        suspects |= dict.fromkeys([step.name], inherited[0]) if inherited else {}
    for column, found in suspects.items():
        if column not in {name.text for name in spec.levels}:
            table = found.marked_in(table, column)
    for name, levels in spec.levels.items():
        table = declare_levels(table, name, levels)
    table = table.without_empty_levels()
    table = table.with_column_notes(spelling_notes(table))
    for name in spec.missing.using:
        table.column(name.text, name.place)
    labels = {name: value.take([]) for name, value in table.columns.items() if value.kind == "label"}
    final = tuple(in_final_form(each, derivations) for each in filtered.lookups)
    recipe = Recipe(final, tuple(derivations), labels, lags)
    tables = stack.split(table)
    original = tables.pop(0) if stack.has_original else None
    return Dataset(
        spec=spec,
        table=tables[0],
        rows_read=rows_read,
        rows_filtered_out=rows_read - len(tables[0]),
        fingerprint=filtered.fingerprint,
        contrasts=_contrasts(table, spec),
        recipe=recipe,
        imputed=tuple(tables) if spec.imputations else (),
        original=original,
    )


def with_formula_lags(dataset: Dataset, formulas: Iterable[Located]) -> Dataset:
    """With a column for each lag that the formulas have, so that rows without one are dropped as any are."""
    nodes, recipe, table = [parse(text) for text in formulas], dataset.recipe, dataset.table
    if not lag_calls(nodes, recipe.lags):
        return dataset
    _refuse_lags_of_imputations(dataset.spec, nodes)
    whole = table if len(table) == dataset.rows_read else all_rows(dataset, dataset.spec.source)[0]
    lags, table, _ = with_lags_of(nodes, recipe.lags, table, whole)
    labels = {name: table.columns[name].take([]) for name in lags if table.columns[name].kind == "label"}
    return replace(
        dataset, table=table, recipe=replace(recipe, lags=lags, labels={**labels, **recipe.labels})
    )


def all_rows(dataset: Dataset, source: Source | None) -> tuple[Table, tuple[str, ...]]:
    """The dataset's own file after every step but the filter, and the names of the file's columns."""
    spec, recipe = dataset.spec, dataset.recipe
    table = _own_table(spec, source)
    given = tuple(table.columns)
    for each in spec.joins:
        table = join(table, read_table(each.source, named=labels_named(spec)), each)[0]
    table, steps = _mended(table, spec, dataset.table), recipe.in_order()
    derived = steps.index(recipe.derivations[-1]) + 1 if recipe.derivations else 0
    for step in steps[:derived]:
        table = step.apply(table, tells=True) if isinstance(step, Lag) else step.apply(table)
    for name in spec.levels:
        if table.columns[name.text].kind == "label":
            table = table.with_columns({name.text: table.columns[name.text]})
    table = recipe.with_final_levels(table, list(table.columns))
    return recipe.refresh(table, (), with_lags=True) if steps[derived:] else table, given


def with_suspects_as_faults(
    table: Table, spec: DatasetSpec, own: Table, labels: Collection[str] = ()
) -> Table:
    """For rows beyond the dataset's `own`. A code that those hold has been looked into already."""
    usual = own.sound_columns
    for name in (table.columns.keys() & usual.keys()).difference(labels):
        if not usual[name].is_categorical and (found := _codes_in(table, name, spec, usual[name])):
            table = found.marked_in(table, name)
    return table


def _mended(table: Table, spec: DatasetSpec, own: Table) -> Table:
    for name, changes in spec.recode.items():
        table = recode(table, name, changes, strict=False)
    return with_suspects_as_faults(table, spec, own)


def _refuse_lags_of_imputations(spec: DatasetSpec, nodes: Iterable[Node]) -> None:
    if spec.imputations and (calls := lag_calls(nodes)):
        remedy = "Make the lagged column before you impute, so that the imputations know of it."
        raise UserError(calls[0].place, "lag() does not work on stacked imputations", remedy)


def _refuse_overwriting(name: Located, lags: Mapping[str, Lag]) -> None:
    """Other rows give only final values, in which the lag could not be looked up."""
    for lag in (lag for lag in lags.values() if name.text in lag.inputs):
        problem = f'"{name.text}" cannot be overwritten once {lag.name} has read it'
        raise UserError(name.place, problem, "Derive it under another name, or before the lag.")


def labels_named(spec: DatasetSpec) -> set[str]:
    nodes = (node for text in spec.filters for node in parse(text).walk())
    tested = {node.value for node in nodes if isinstance(node, Constant) and isinstance(node.value, str)}
    listed = (*spec.levels.values(), *spec.recode.values())
    return tested | {label.text for labels in listed for label in labels}


def _suspects(table: Table, spec: DatasetSpec) -> dict[str, Suspects]:
    """Codes and totals that the filter and recode have left in. A filter that lets a code in is wrong."""
    if not spec.source:
        return {}
    codes = {name: found for name in table.columns if (found := _codes_in(table, name, spec))}
    for name in _tested_names(spec):
        if name.name in codes and not codes[name.name].unusual:
            raise UserError(name.place, codes[name.name].problem, codes[name.name].remedy)
    return codes | suspected_summaries(table)


def _codes_in(table: Table, name: str, spec: DatasetSpec, usual: Value | None = None) -> Suspects | None:
    news = (new for column, changes in spec.recode.items() if column.text == name for new in changes.values())
    return suspected_codes(table, name, {new.text for new in news if new}, usual)


def _own_table(spec: DatasetSpec, source: Source | None) -> Table:
    table = read_table(source, named=labels_named(spec)) if source else _written_table(spec)
    return lengthen(table, spec.longer) if spec.longer else table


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
    tested = _tested_columns(table, spec)
    # A filter on one spelling of a label drops the others, so they are pointed out first.
    table = table.with_column_notes(spelling_notes(replace(table, columns=tested)))
    lagged = with_lags_of(map(parse, spec.filters), {}, table, table)[1]
    kept, undecided = passes(lagged, spec.filters, stack.counted(table))
    undecided[: len(table) - len(table) // stack.size] = False  # one data set speaks for all
    if undecided.any():
        table = table.with_notes(f"The filter also drops {table.name_rows(undecided)}, for a missing value.")
    return only_rows(table, stack.same_rows(table, kept, spec.filters), spec)


def only_rows(table: Table, rows: Mask | Indices, spec: DatasetSpec) -> Table:
    """A column's stray cells may have gone with the other rows."""
    table = table.take(rows)
    mended_later = {name.text for name in (*spec.recode, *spec.levels)}
    return reread_faulty(table, [name for name in table.columns if name not in mended_later])


def _tested_names(spec: DatasetSpec) -> list[Name]:
    return [node for text in spec.filters for node in parse(text).walk() if isinstance(node, Name)]


def _tested_columns(table: Table, spec: DatasetSpec) -> dict[str, Value]:
    names = _tested_names(spec)
    derived = {name.text for name in spec.derive}
    for name in names:
        if name.name in derived and name.name not in table:
            problem = f'"{name.name}" is derived, and the filter runs before derive'
            raise UserError(name.place, problem, "Write its expression in the filter.")
    return {name.name: table.columns[name.name] for name in names if name.name in table}


def _recoded(lookup: Lookup, spec: DatasetSpec) -> Lookup:
    table = lookup.table
    for name, changes in spec.recode.items():
        if name.text in table:
            table = recode(table, name, changes, strict=False)
    declared = {name.text: table.columns[name.text] for name in spec.levels if name.text in table}
    return replace(lookup, table=table.with_columns(declared))


def _contrasts(table: Table, spec: DatasetSpec) -> dict[str, Contrast]:
    for name in spec.contrasts:
        if not table.column(name.text, name.place).is_categorical:
            remedy = f"Make it categorical with levels, or with derive: {{{name.text}: factor({name.text})}}."
            raise UserError(name.place, f'"{name.text}" holds no labels, so it has no contrasts', remedy)
    return {name.text: contrast for name, contrast in spec.contrasts.items()}


def fingerprint_of(tables: Sequence[Table]) -> str:
    """Of the values alone: not of the file's format, nor of the order of its columns."""
    digest = hashlib.sha256()
    for table in tables:
        for name in sorted(table.columns):
            value = table.columns[name].without_empty_levels()
            digest.update(ascii((name, value.kind, value.levels, len(table))).encode())
            digest.update(value.canonical_bytes())
    return digest.hexdigest()
