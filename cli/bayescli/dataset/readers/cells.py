"""What a reader hands back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bayescli.errors import listing
from bayescli.language.values import Indices, Value


@dataclass(frozen=True, eq=False)
class Column:
    """`form` is "written" for text that may mean anything, and "string" for text in a typed file."""

    header: str
    value: Value
    form: Literal["written", "string", "typed"] = "typed"
    note: str | None = None


@dataclass(frozen=True, eq=False)
class Cells:
    """`marks_seen` are the decimal marks of text columns that the reader has already turned into numbers."""

    columns: list[Column]
    source_rows: Indices | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    marks_seen: frozenset[str] = frozenset()


def plain_columns(found: Sequence[tuple[str, Column | None]]) -> Cells:
    """None stands for a column of lists, matrices or the like."""
    skipped = [name for name, column in found if column is None]
    notes = (f"what holds no plain values is skipped: {listing(skipped)}",) if skipped else ()
    return Cells([column for _, column in found if column], notes=notes)


class Unreadable(Exception):
    """A problem and a remedy. The caller adds which file it is and where the spec names it."""
