"""What a reader hands back."""

from dataclasses import dataclass
from typing import Literal

from bayescli.language.values import Indices, Value


@dataclass(frozen=True, eq=False)
class Column:
    """`form` is "written" for text that may mean anything, and "string" for text in a typed file."""

    header: str
    value: Value
    form: Literal["written", "string", "typed"] = "typed"


@dataclass(frozen=True, eq=False)
class Cells:
    """`marks_seen` are the decimal marks of text columns that the reader has already turned into numbers."""

    columns: list[Column]
    source_rows: Indices | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    marks_seen: frozenset[str] = frozenset()


class Unreadable(Exception):
    """A problem and a remedy. The caller adds which file it is and where the spec names it."""
