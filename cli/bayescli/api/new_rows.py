"""Rows to ask about, read as the commands read a file of them."""

from dataclasses import replace

from bayescli.api.specs import argument, groups_of
from bayescli.api.tables import Given
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import cases_from_file, is_table_of, source_of
from bayescli.dataset.table import Cases
from bayescli.spec.scalars import choice
from bayescli.spec.tables import Held, Holds, NewLevelPolicy


def cases_of(rows: Given, dataset: Dataset, groups: NewLevelPolicy | None, holds: Holds | None) -> Cases:
    """A note is easily missed here. So values that could be raw or final are an error."""
    source = source_of(rows.origin, own := dataset.spec.source)
    if isinstance(rows.origin, Held):
        source = own if own and is_table_of(own, source) else replace(source, totals="keep")
    holds = argument("holds", holds, choice("raw", "final"))
    return cases_from_file(source, dataset, groups_of(groups), holds, insist=True)
