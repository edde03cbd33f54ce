"""A table of cases to ask about."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, Located, Place
from bayescli.spec.tables import NewLevelPolicy


@dataclass(frozen=True, eq=False)
class Cases:
    """`groups` says what a group that is left out or unknown means: for all factors, or for each.

    `labelled_by` lists the columns that tell the rows apart in outputs: those the user wrote out.
    """

    table: Table
    place: Place = NOWHERE
    groups: NewLevelPolicy | Mapping[Located, NewLevelPolicy] | None = None
    labelled_by: tuple[str, ...] = ()
    is_grid: bool = False
