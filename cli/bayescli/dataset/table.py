"""Named columns of equal length: data, or cases to ask about."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayescli.dataset.lineage import Lineage
from bayescli.dataset.numerals import IN_A_SPEC, Notation
from bayescli.errors import NOWHERE, Located, Place, UserError, listing, nearest, row_listing
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value
from bayescli.spec.tables import NewLevelPolicy

if TYPE_CHECKING:
    from bayescli.dataset.expressions import Recipe


@immutable(eq=False)
class Table:
    """`name` is for messages. `source_rows` numbers the rows as the file has them, the first data row 1.

    `faults` holds the problem and remedy for each column that cannot be trusted as read. They are raised
    only when the column is used, so that a messy column elsewhere in the file stops nothing. `notes` tell
    the user how the file was read, and `subjects` gives the column of each note that is about only one.
    `notations` keep what is needed to read a mended column again. `doubtful_rows` are the `source_rows` that
    may be summaries of other rows, each with its heading. A table of cases has a `lineage`.

    If `longer` has `stacked` some columns, each row of the file takes one of the `source_rows` for each.
    """

    name: str
    columns: Mapping[str, Value]
    source_rows: Indices
    faults: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    notations: Mapping[str, Notation] = field(default_factory=dict)
    subjects: Mapping[str, str] = field(default_factory=dict)
    doubtful_rows: Mapping[int, str] = field(default_factory=dict)
    lineage: Lineage | None = None
    stacked: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.source_rows)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def column(self, name: str, place: Place) -> Value:
        if name in self.faults:
            raise UserError(place, *self.faults[name])
        if name not in self.columns:
            raise UserError(place, f'no column "{name}" in {self.name}', nearest(name, self.columns))
        return self.columns[name]

    @property
    def sound_columns(self) -> dict[str, Value]:
        """Those with no fault, whose kind is therefore known."""
        return {name: value for name, value in self.columns.items() if name not in self.faults}

    def notation(self, name: str) -> Notation:
        return self.notations.get(name, IN_A_SPEC)

    def take(self, rows: Any) -> "Table":
        columns = {name: value.take(rows) for name, value in self.columns.items()}
        lineage = self.lineage and self.lineage.take(rows)
        return replace(self, columns=columns, source_rows=self.source_rows[rows], lineage=lineage)

    def as_start(self, given: tuple[str, ...], is_record: bool) -> "Table":
        """As the table that some cases begin in."""
        return replace(self, lineage=Lineage.beginning(self, given, is_record))

    def with_columns(self, columns: Mapping[str, Value]) -> "Table":
        faults = {name: fault for name, fault in self.faults.items() if name not in columns}
        return replace(self, columns={**self.columns, **columns}, faults=faults)

    def with_fault(self, name: str, problem: str, remedy: str) -> "Table":
        return replace(self, faults={**self.faults, name: (problem, remedy)})

    def with_notes(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def with_column_notes(self, notes: Mapping[str, str]) -> "Table":
        subjects = {note: name for name, note in notes.items()}
        return replace(self.with_notes(*subjects), subjects={**self.subjects, **subjects})

    def without_empty_levels(self) -> "Table":
        return replace(self, columns={name: v.without_empty_levels() for name, v in self.columns.items()})

    def name_rows(self, chosen: Any) -> str:
        """The chosen rows, for a message."""
        return row_listing(self.row_names(chosen))

    def row_names(self, chosen: Any) -> list[Any]:
        """Their numbers in the file; with the column too, such as 3 (week2), if a row is one of its cells."""
        return names_in_file(self.source_rows[chosen], self.stacked)

    @property
    def file_cells(self) -> tuple[Indices, Indices]:
        return cells_in_file(self.source_rows, self.stacked)


def cells_in_file(source_rows: Indices, stacked: Sequence[str]) -> tuple[Indices, Indices]:
    """Each row's number in the file, and its place among any `stacked` columns."""
    rows, places = divmod(source_rows - 1, len(stacked) or 1)
    return rows + 1, places


def names_in_file(source_rows: Indices, stacked: Sequence[str]) -> list[Any]:
    if not stacked:
        return source_rows.tolist()
    rows, places = (each.tolist() for each in cells_in_file(source_rows, stacked))
    return [f"{row} ({stacked[place]})" for row, place in zip(rows, places, strict=True)]


def headed_rows(headings: Mapping[int, str]) -> str:
    """Such as: rows 7, 8 ("Mean", "SD")."""
    texts = list(dict.fromkeys(filter(None, headings.values())))
    return row_listing(list(headings)) + f" ({listing(texts)})" * bool(texts)


@immutable(eq=False)
class Cases:
    """`groups` says what a group that is left out or unknown means: for all factors, or for each.

    `labelled_by` lists the columns that tell the rows apart in outputs: those the user wrote out.
    `simulate` lists the outcomes that are drawn from their own model before they serve as predictors:
    in these cases, unless `simulate_in` has others. `origin` names the table that they first came from, and
    `recipe` derives their columns again. After the small step of a slope, `unnudged` is the table before it.
    """

    table: Table
    place: Place = NOWHERE
    groups: NewLevelPolicy | Mapping[Located, NewLevelPolicy] | None = None
    labelled_by: tuple[str, ...] = ()
    is_grid: bool = False
    simulate: tuple[Located, ...] = ()
    simulate_in: Mapping[str, "Cases"] = field(default_factory=dict)
    origin: str = ""
    recipe: "Recipe | None" = None
    unnudged: Table | None = None

    @cached_property
    def lineage(self) -> Lineage:
        return self.table.lineage or Lineage.beginning(self.table, self.labelled_by, is_record=False)

    @cached_property
    def identity(self) -> str:
        """Tables that share it hold the same cases, whatever has been set in them."""
        return f"{self.origin} {hashlib.sha256(self.table.source_rows.astype('<i8').tobytes()).hexdigest()}"

    def records(self, name: str) -> bool:
        """Whether the cases began as observations that have this column."""
        return self.lineage.is_record and name in self.lineage.start.sound_columns

    def lacks(self, name: str) -> bool:
        """In any row."""
        table = self.table
        return name not in table.faults and (name not in table or bool(table.columns[name].missing.any()))
