"""Numbers as people write them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cache

from bayescli.immutable import immutable

MARKS = (".", ",")
NUMBER_LIKE = re.compile(r"[-+−($€£¥\s]*+[.,]?[0-9][0-9.,'’\s]*+(?:[eE][-+]?[0-9]++)?[\s%$€£¥)]*+")
UNITS = re.compile(r"[%$€£¥]")
ITEM_CODE = re.compile(r"[1-9][0-9]*(?:\.(0|[1-9][0-9]*))?")
_CELLS_POLLED = 500


@immutable
class Notation:
    """How a file writes its cells. `marks_seen` are the decimal marks that its columns show beyond doubt.

    The rest is of one column: `doubts` has a complaint and a remedy for each cell that its reader mistrusts,
    and `missing_codes` the numbers whose value labels say that there was no answer.
    """

    decimal: str | None = None
    separator: str | None = None
    marks_seen: frozenset[str] = frozenset()
    na: tuple[str, ...] = ("NA",)
    doubts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    missing_codes: tuple[float, ...] = ()

    @property
    def known_mark(self) -> str | None:
        return self.decimal or (next(iter(self.marks_seen)) if len(self.marks_seen) == 1 else None)

    @property
    def possible_marks(self) -> tuple[str, ...]:
        if self.decimal:
            return (self.decimal,)
        return (".",) if self.separator == "," and self.known_mark != "," else MARKS

    def settle(self, sign: str) -> str | None:
        """The decimal mark for a column such as 1.234 or 1,234, which shows only `sign`; None if in doubt."""
        if self.marks_seen:
            return None if (self.separator, self.known_mark, sign) == (",", ",", ".") else self.known_mark
        if self.separator == ";":
            return "," if sign == "," else None
        return "." if sign == "." else None


IN_A_SPEC = Notation(decimal=".")


def parse_number(text: str, mark: str = ".") -> float | None:
    """Allows thousands separators, a currency sign, a percentage, and brackets for a negative amount."""
    plain, grouped = _patterns(mark)
    if plain.fullmatch(text):
        return float(text.replace(",", "."))
    if not NUMBER_LIKE.fullmatch(text):
        return None
    bare = UNITS.sub("", text, count=1).replace("−", "-").strip()
    if bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1].strip()
    bare = re.sub(r"^([-+])\s+", r"\1", bare)
    if grouped.fullmatch(bare):
        bare = re.sub(rf"[^-+0-9{mark}]", "", bare)
    if not plain.fullmatch(bare):
        return None
    return float(bare.replace(",", ".")) / (100 if "%" in text else 1)


def parse_numbers(texts: Sequence[str], mark: str) -> list[float | None]:
    """As `parse_number`, but quicker for the many plain numbers of a long column."""
    is_plain = _patterns(mark)[0].fullmatch
    return [float(text.replace(",", ".")) if is_plain(text) else parse_number(text, mark) for text in texts]


def merged_code(texts: Collection[str], rows: int) -> str | None:
    """A code such as 1.10, in a column that also has 1.1. Measurements seldom repeat, and run up to 1.99."""
    if not all(map(ITEM_CODE.fullmatch, texts)):
        return None
    ends = [text.partition(".")[2] for text in texts]
    if rows < 3 * len(texts) and not all(len(end) < 2 or (len(end) == 2 and end <= "30") for end in ends):
        return None
    known = set(texts)
    return next(
        (t for t, end in zip(texts, ends, strict=True) if end[1:].endswith("0") and t[:-1] in known), None
    )


def marks_shown(columns: Iterable[Sequence[str]]) -> frozenset[str]:
    """The decimal marks of those columns of numbers that can be read in only one way."""
    marks = set()
    for texts in columns:
        polled = texts[:_CELLS_POLLED]
        numerals = [text for text in polled if NUMBER_LIKE.fullmatch(text)]
        point, comma = ({text for text in numerals if parse_number(text, mark) is not None} for mark in MARKS)
        lead = len(point) - len(comma)
        if 2 * len(point | comma) > len(polled) and (lead > 0 or lead < -1):  # one 12,5 may be a slip
            marks.add("." if lead > 0 else ",")
    return frozenset(marks)


@cache
def _patterns(mark: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    other = "," if mark == "." else "."
    plain = rf"[-+]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    thousands = rf"[1-9][0-9]{{0,2}}([{other}'’\s])[0-9]{{3}}(?:\1[0-9]{{3}})*"
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    whole = f"{thousands}|{lakhs}" if mark == "." else thousands
    return re.compile(plain), re.compile(rf"[-+]?(?:{whole})(?:[{mark}][0-9]*)?")
