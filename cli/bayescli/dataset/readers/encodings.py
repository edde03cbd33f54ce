"""The encoding of a text file for which none is stated."""

import re
from dataclasses import replace
from pathlib import Path

from bayescli.dataset.readers.compression import open_bytes
from bayescli.errors import listing
from bayescli.spec.tables import Source

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]{1,3}")
_SEPARATOR = re.compile(r'[,;|"\t\r\n]')
_REACH = 15


def with_encoding(path: Path, source: Source) -> tuple[Source, tuple[str, ...]]:
    """Unless the text is UTF-8, a note shows its words as read, so that a garbled label is seen."""
    with open_bytes(path) as file:
        content = file.read()
    if content.isascii():  # most files, and the library takes a tenth of a small job to load
        return source, ()
    from bs4.dammit import UnicodeDammit

    # A byte-order mark decides, or else the first that fits. Statistics misjudge a table's few words.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    encoding = decoded.original_encoding
    if encoding in (None, "utf-8"):
        return source, ()
    note = f"the text is not UTF-8 and is read as {encoding}"
    if words := _unusual_words(decoded.unicode_markup or ""):
        note += f", as in {listing(words)}; if that looks wrong, state its encoding or save it as UTF-8"
    return replace(source, encoding=encoding), (note,)


def _unusual_words(text: str) -> list[str]:
    """A cell for each run of characters beyond ASCII. Garbled text has the longest, so those come first."""
    first: dict[str, int] = {}
    for run in _BEYOND_ASCII.finditer(text):
        first.setdefault(run[0], run.start())
    places = [first[run] for run in sorted(first, key=len, reverse=True)]
    return list(dict.fromkeys(_word_at(text, place) for place in places))


def _word_at(text: str, place: int) -> str:
    before = _SEPARATOR.split(text[max(0, place - _REACH) : place])[-1]
    return before + _SEPARATOR.split(text[place : place + _REACH])[0]
