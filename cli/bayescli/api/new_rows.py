"""Rows to ask about, read as the commands read a file of them."""

from dataclasses import replace

from bayescli.api.answers import are_equal
from bayescli.api.cautions import warn_of_rows
from bayescli.api.tables import Given
from bayescli.dataset.files import read_table
from bayescli.dataset.loading import all_rows
from bayescli.dataset.newdata import is_file_of
from bayescli.dataset.table import Table
from bayescli.spec.tables import Held, Source
from bayescli.workflow.predict import notes_on_changed_columns
from bayescli.workflow.score import source_of
from bayescli.workflow.stored.saved import Saved


def final_values(saved: Saved, rows: Given) -> Table:
    """The fit's own table goes through the dataset's steps. Any other is taken to have been through them."""
    dataset, own = saved.dataset, saved.spec.dataset.source
    if own and _is_the_table_of(own, rows):
        table, names = all_rows(
            dataset, own if isinstance(rows.origin, Held) else source_of(rows.origin, own)
        )
        return replace(table, columns={name: table.columns[name] for name in names if name in table})
    source = replace(source_of(rows.origin, own), totals="keep" if isinstance(rows.origin, Held) else None)
    table = read_table(source, like=dataset.table.sound_columns)
    warn_of_rows(notes_on_changed_columns(table, saved))
    return table


def _is_the_table_of(own: Source, rows: Given) -> bool:
    if not isinstance(rows.origin, Held):
        return is_file_of(own, rows.origin)
    ours, theirs = own.held.cells.columns if own.held else (), rows.origin.cells.columns
    return len(ours) == len(theirs) and all(
        one.header == other.header and are_equal(one.value, other.value)
        for one, other in zip(ours, theirs, strict=True)
    )
