"""The one error that users see: a place, a problem and a remedy; and phrases for messages."""

import difflib
import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bayescli.immutable import immutable
from bayescli.privacy import without_secrets

_EXCERPT_WIDTH = 100
_NAMES_LISTED = 8
_CHOICES_LISTED = 80


@immutable
class Place:
    """Where something was written: a file, a line, the key above it, and a stretch of its text."""

    file: str = ""
    line: int | None = None
    key: str = ""
    text: str = ""
    span: tuple[int, int] | None = None

    def marking(self, start: int, end: int) -> "Place":
        return replace(self, span=(start, end))

    @property
    def marked(self) -> str:
        return self.text[slice(*self.span)] if self.span else ""

    def heading(self) -> str:
        file = f"{self.file}:{self.line}" if self.line else self.file
        return "".join(f"{part}: " for part in (file, self.key) if part)

    def excerpt(self) -> list[str]:
        if self.span is None:
            return []
        text = without_secrets(self.text)
        start, end = (min(len(text), len(without_secrets(self.text[:place]))) for place in self.span)
        first = max(0, start - _EXCERPT_WIDTH // 2) if end > _EXCERPT_WIDTH else 0
        shown = "".join(c if c.isprintable() else " " for c in text[first : first + _EXCERPT_WIDTH])
        carets = max(1, min(end, first + _EXCERPT_WIDTH) - start)
        return [f"    {shown}", "    " + " " * (start - first) + "^" * carets]


NOWHERE = Place()


@immutable
class Located:
    """A scalar's text, as it was typed, with its place."""

    text: str
    place: Place = NOWHERE


class UserError(Exception):
    """A wrong spec, data file or usage. Printed without a traceback; the exit status is 2."""

    def __init__(self, place: Place, problem: str, remedy: str = "") -> None:
        super().__init__(place, problem, remedy)
        self.place, self.problem, self.remedy = place, problem, remedy
        self.rows: Any = None

    def in_rows(self, mask: Any) -> "UserError":
        """Marks the table's rows that are at fault, for a caller that can do without them."""
        self.rows = mask
        return self

    def __str__(self) -> str:
        opening, remedy = map(without_secrets, (self.place.heading() + self.problem, self.remedy))
        lines = [opening, *self.place.excerpt(), remedy]
        return "\n".join(line for line in lines if line)


def listing(items: Sequence[object], quote: str = '"', most: int = _NAMES_LISTED) -> str:
    """The first few items, and how many more there are. One more takes no more room than saying so."""
    most += len(items) == most + 1
    shown = ", ".join(f"{quote}{item}{quote}" for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the closest known one, or else the choices. Of very many, the closest."""
    by_folded, wanted = {choice.casefold(): choice for choice in known}, name.casefold()[:200]
    if close := difflib.get_close_matches(wanted, by_folded, n=1):
        return f'Did you mean "{by_folded[close[0]]}"?'
    if len(by_folded) <= _CHOICES_LISTED:
        return f"Choose from {listing(list(by_folded.values()), most=_CHOICES_LISTED)}." * bool(by_folded)
    likeness = difflib.SequenceMatcher(b=wanted)

    def shared_letters(choice: str) -> float:
        likeness.set_seq1(choice)
        return likeness.quick_ratio()

    closest = [by_folded[choice] for choice in heapq.nlargest(_NAMES_LISTED, by_folded, key=shared_letters)]
    return f"Choose from {len(by_folded):,} names, of which the closest are {listing(closest)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1 and not noun.endswith('s'))}"


def row_listing(numbers: Sequence[int]) -> str:
    """Such as "rows 3, 8"."""
    return f"row{'s' * (len(numbers) != 1)} {listing(numbers, quote='')}"
