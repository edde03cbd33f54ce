"""The columns of a large text file that hold nothing but plain numbers, converted block by block."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescli.dataset.numerals import ITEM_CODE, merged_code
from bayescli.dataset.readers.arrow_arrays import as_floats, as_truths
from bayescli.language.values import Floats

_CELLS_POLLED = 200
_MOST_CODES = 5_000


@dataclass
class PlainNumbers:
    """`mark` is the decimal mark once it is known. `polled` has some cells that show it."""

    mark: str | None
    polled: list[str] = field(default_factory=list)
    _stored: bytearray = field(default_factory=bytearray)  # grows in place, unlike an array
    _spellings: set[str] | None = field(default_factory=set)  # while they may be codes such as 1.10

    def add(self, texts: pa.Array, na: pa.Array) -> bool:
        """False if the block needs a closer look, which the whole column then gets as text."""
        return self._add(texts, na) or self._add(pc.ascii_trim_whitespace(texts), na)

    def numbers(self) -> Floats:
        return np.frombuffer(self._stored)

    def _add(self, texts: pa.Array, na: pa.Array) -> bool:
        absent = pc.is_in(texts, value_set=na)
        present = texts.filter(pc.invert(absent)) if absent.true_count else texts
        numbers = self._convert(present)
        if numbers is None or not (np.abs(numbers) < 2**53).all():
            return False
        if not self.polled:
            if self.mark and pc.match_substring(present, self.mark).true_count:
                self.polled = present.unique()[:_CELLS_POLLED].to_pylist()
            elif _has_leading_zeros(present):
                return False
        if self.polled and self._spellings is not None:
            may_be_codes = len(self._spellings) < _MOST_CODES and all(map(ITEM_CODE.fullmatch, self.polled))
            self._spellings = self._spellings.union(present.unique().to_pylist()) if may_be_codes else None
            if self._spellings and merged_code(self._spellings, len(self.numbers()) + len(texts)):
                return False
        block = np.full(len(texts), np.nan)
        block[~as_truths(absent)] = numbers
        self._stored += block.data
        return True

    def _convert(self, texts: pa.Array) -> Floats | None:
        characters = texts.buffers()[2].to_pybytes() if len(texts) and self.mark != "." else b""
        self.mark = self.mark or next((mark for mark in ".," if mark.encode() in characters), None)
        if self.mark == ",":
            if b"." in characters:
                return None
            texts = pc.replace_substring(texts, ",", ".")
        try:
            return as_floats(texts)
        except pa.ArrowInvalid:
            return None


def _has_leading_zeros(texts: pa.Array) -> bool:
    """007 and 7 may be two identifiers."""
    return bool((as_truths(pc.starts_with(texts, "0")) & (as_floats(pc.binary_length(texts)) > 1)).any())
