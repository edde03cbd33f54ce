"""Rows to ask about, read as the commands read a file of them."""

from dataclasses import replace

from bayescli.api.answers import are_equal
from bayescli.api.cautions import DataWarning, warn
from bayescli.api.tables import Given
from bayescli.dataset.files import read_table
from bayescli.dataset.loading import all_rows
from bayescli.dataset.newdata import is_file_of
from bayescli.dataset.table import Table
from bayescli.errors import listing
from bayescli.spec.tables import Held, Source
from bayescli.workflow.score import source_of
from bayescli.workflow.stored.saved import Saved


def final_values(saved: Saved, rows: Given) -> Table:
    """The fit's own table goes through the dataset's steps. Any other is taken to have been through them."""
    dataset, own = saved.dataset, saved.spec.dataset.source
    changed = [step.name for step in dataset.recipe.derivations if step.overwrites]
    changed += [name.text for name, news in dataset.spec.recode.items() if any(news.values())]
    if own and _is_the_table_of(own, rows):
        table, names = all_rows(
            dataset, own if isinstance(rows.origin, Held) else source_of(rows.origin, own)
        )
        return replace(table, columns={name: table.columns[name] for name in names if name in table})
    source = replace(source_of(rows.origin, own), totals="keep" if isinstance(rows.origin, Held) else None)
    table = read_table(source, like=dataset.table.sound_columns)
    if doubtful := [name for name in changed if name in table and table.columns[name].kind != "label"]:
        warn(
            DataWarning(
                f"The spec changes {listing(doubtful)}. In {table.name} that is taken to be done already. "
                "To give values as the data have them, derive the new ones under another name."
            )
        )
    return table


def _is_the_table_of(own: Source, rows: Given) -> bool:
    if not isinstance(rows.origin, Held):
        return is_file_of(own, rows.origin)
    ours, theirs = own.held.cells.columns if own.held else (), rows.origin.cells.columns
    return len(ours) == len(theirs) and all(
        one.header == other.header and are_equal(one.value, other.value)
        for one, other in zip(ours, theirs, strict=True)
    )
