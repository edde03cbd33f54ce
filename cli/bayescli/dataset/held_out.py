"""A file of held-out rows. It is laid out as the dataset's own file is, and goes through the same steps."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayescli.dataset.files import read_table
from bayescli.dataset.joins import join
from bayescli.dataset.lags import Lag, with_lags_of
from bayescli.dataset.loading import Dataset, labels_named, with_suspects_as_faults
from bayescli.dataset.longer import lengthen
from bayescli.dataset.outline import Outline
from bayescli.dataset.raw_values import changed_columns
from bayescli.dataset.recoding import recode, reread_faulty
from bayescli.dataset.table import Table
from bayescli.errors import UserError, listing
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import evaluate_truths
from bayescli.language.nodes import Name
from bayescli.language.parser import parse
from bayescli.language.values import Mask
from bayescli.spec.tables import DatasetSpec, Source


def read_held_out(source: Source, dataset: Dataset, filtered: bool) -> tuple[Table, int]:
    """The rows that pass the filter, and how many were read. A step whose columns are absent is skipped."""
    return _through_the_steps(source, dataset, filtered)[:2]


def read_raw(source: Source, dataset: Dataset) -> tuple[Table, tuple[str, ...]]:
    """Every row, and the names of the file's columns."""
    table, _, given = _through_the_steps(source, dataset, filtered=False)
    return table, given


def _through_the_steps(
    source: Source, dataset: Dataset, filtered: bool
) -> tuple[Table, int, tuple[str, ...]]:
    spec, recipe, changed = dataset.spec, dataset.recipe, set(changed_columns(dataset))
    changed |= {name.text for name in spec.levels} & {
        n.name for text in spec.filters for n in parse(text).names()
    }
    like = {name: value for name, value in dataset.table.sound_columns.items() if name not in changed}
    wide = [name.text for name in spec.longer.columns] if spec.longer else []
    if spec.longer and spec.longer.values.text in like:
        like |= dict.fromkeys(wide, like[spec.longer.values.text])
    table = read_table(source, like, labels_named(spec))
    if (
        spec.longer
        and spec.longer.names.text not in table.columns.keys() - wide
        and {*wide} & {*table.columns}
    ):
        table = lengthen(table, spec.longer, strict=False)
    if not (count := len(table)):
        raise UserError(source.place, f"{table.name} has no rows", "Give at least one.")
    given, gone = tuple(table.columns), dict[str, tuple[str, str]]()
    for each, lookup in zip(spec.joins, recipe.lookups, strict=True):
        if all(key in table for key in lookup.by) and not all(name in table for name in lookup.added):
            if isinstance(dataset.table, Outline):  # whose joined columns say that their table is gone
                table = lookup.apply(table, absent := [name for name in lookup.added if name not in table])
                gone |= {name: table.faults[name] for name in absent}
            else:
                table = join(table, read_table(each.source, named=labels_named(spec)), each)[0]
    table, kept = _passing(table, spec) if filtered else (table, np.ones(count, dtype=bool))
    if not recipe.lags:  # which also read the rows that the filter drops
        table, kept = table.take(kept), kept[kept]
        table = reread_faulty(table, [name for name in table.columns if name not in changed])
    for name, changes in spec.recode.items():
        table = recode(table, name, changes, strict=False) if name.text in table else table
    table = replace(table, faults={**table.faults, **gone})  # those steps would mend them, into gaps
    table = with_suspects_as_faults(table, spec, dataset.table, dataset.group_labels)
    table = _derived(table, dataset, tuple(table.columns))
    return recipe.with_final_levels(table, list(table.columns)).take(kept), count, given


def _derived(table: Table, dataset: Dataset, given: Collection[str]) -> Table:
    for step in dataset.recipe.in_order():
        if isinstance(step, Lag):
            table = table if step.name in given else step.apply(table, tells=True)
        elif all(name in table for name in step.inputs):
            table = step.apply(table)
        elif step.name in table and step.name in step.inputs:  # which would pass for its final value
            absent = listing([name for name in step.inputs if name not in table])
            problem = f'cannot derive "{step.name}", as {table.name} lacks {absent}'
            table = table.with_fault(step.name, problem, "Give all the columns that it comes from.")
    return table


def _passing(table: Table, spec: DatasetSpec) -> tuple[Table, Mask]:
    """A condition that no row meets is taken for the one that set these rows aside, such as year < 2020."""
    kept, notes = np.ones(len(table), dtype=bool), []
    # A label that the filter names may be in the dataset's rows alone.
    named = sorted(labels_named(spec))
    labels = {name: own for name, own in table.sound_columns.items() if spec.filters and own.kind == "label"}
    known = table.with_columns(
        {
            name: replace(own, levels=tuple(dict.fromkeys((*own.levels, *named))))
            for name, own in labels.items()
        }
    )
    for text in spec.filters:
        node = parse(text)
        read = (part.name for part in node.walk() if isinstance(part, Name) and part.name != "pi")
        if absent := [name for name in dict.fromkeys(read) if name not in table]:
            notes.append(f"The filter {text.text} is not applied, as {table.name} lacks {listing(absent)}.")
            continue
        truths = evaluate_truths(node, ColumnScope(with_lags_of([node], {}, known, known)[1]))
        if (truths == 1).any():
            kept &= truths == 1
        else:
            notes.append(f"The filter {text.text} is not applied, as no row of {table.name} meets it.")
    if not kept.any():
        remedy = "Add --no-filter to score them all the same."
        raise UserError(spec.filters[0].place, f"the filter leaves no rows of {table.name}", remedy)
    return table.with_notes(*notes), kept
