"""A dataset split by the labels of one column. Each part is what a filter on that label would leave."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescli import limits
from bayescli.dataset.derivations import Derivation
from bayescli.dataset.loading import Dataset, Filtered, finish_dataset, only_rows, read_and_filter
from bayescli.dataset.missing import complete_rows
from bayescli.dataset.table import Table
from bayescli.errors import Located, UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, rows_by_level
from bayescli.language.evaluator import evaluate_truths
from bayescli.language.parser import parse
from bayescli.language.values import Indices, Value
from bayescli.spec.tables import DatasetSpec


@immutable(eq=False)
class Segment:
    """`condition` is an expression that is true in its `rows`, which are places in the whole dataset."""

    label: str
    condition: Located
    rows: Indices


@immutable(eq=False)
class Split:
    column: str
    whole: Dataset
    segments: tuple[Segment, ...]
    notes: tuple[str, ...]
    filtered: Filtered

    def dataset_of(self, segment: Segment) -> Dataset:
        """Derived columns are learned on its own rows, except those that say which segment a row is in."""
        own, filtered = self.whole.spec, self.filtered
        spec = replace(own, filters=(*own.filters, segment.condition), segmented_by=self.column)
        rows = (np.arange(filtered.stack.size)[:, None] * len(self.whole.table) + segment.rows).ravel()
        part = replace(filtered, table=only_rows(filtered.table, rows, spec))
        return finish_dataset(spec, part, self._behind_the_labels())

    def _behind_the_labels(self) -> list[Derivation]:
        needed, steps = {self.column}, []
        for step in reversed(self.whole.recipe.derivations):
            if step.name in needed:
                needed.update(step.inputs)
                steps.append(step)
        return steps


def split_dataset(spec: DatasetSpec, by: Located) -> Split:
    """By the column's final labels, after `recode` and `derive`, and in their order."""
    filtered = read_and_filter(spec)
    whole = finish_dataset(spec, filtered)
    table, value = whole.table, whole.table.column(by.text, by.place)
    if spec.missing.policy == "error":
        complete_rows(table, [by.text], by.place)
    if any(other.columns[by.text].texts() != value.texts() for other in whole.imputed[1:]):
        problem = f'"{by.text}" differs between the imputations'
        raise UserError(by.place, problem, "Split by a column that was not imputed.")
    labels = replace(value.as_labels(), order="file").without_empty_levels()
    if not labels.levels:
        raise UserError(by.place, f'"{by.text}" is missing in every row', "Name another column.")
    if len(labels.levels) > limits.SEGMENTS:
        problem = f'"{by.text}" has {len(labels.levels):,} labels, and the limit is {limits.SEGMENTS:,}'
        raise UserError(by.place, problem, f"So many belong in one model, as a group term: (1 | {by.text}).")
    segments = tuple(
        Segment(label, Located(_condition(by.text, label, value.take(rows[:1])), by.place), rows)
        for label, rows in zip(labels.levels, rows_by_level(labels), strict=True)
    )
    notes = [note for note in whole.notes if table.subjects.get(note) == by.text]
    if value.missing.any():
        notes.append(f'No segment has {table.name_rows(value.missing)}, where "{by.text}" is missing.')
    return Split(by.text, whole, segments, tuple(notes), filtered)


def notes_on_other_segments(table: Table, spec: DatasetSpec) -> list[str]:
    """For cases given to one segment's fit, whose condition is its last filter."""
    if spec.segmented_by not in table.sound_columns:
        return []
    condition = spec.filters[-1]
    with suppress(UserError):  # a column of another kind has none of its rows
        if not (evaluate_truths(parse(condition), ColumnScope(table)) == 0).any():
            return []
    return [
        f"This fit is only of rows with {condition.text}. It is used for the other rows of {table.name} too."
    ]


def _condition(column: str, label: str, first: Value) -> str:
    name = column if re.fullmatch(r"[A-Za-z][\w.]*", column, re.ASCII) else f"`{column}`"
    if first.kind == "number":
        return f"{name} == {repr(float(first.numbers[0])).removesuffix('.0')}"
    quoted = '"{}"'.format(re.sub(r'(["\\])', r"\\\1", label))
    return f"{name} == {label if first.kind == 'logical' else quoted}"
