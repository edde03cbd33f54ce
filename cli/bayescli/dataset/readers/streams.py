"""A file's bytes or text, whatever its compression and encoding."""

import importlib
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import IO

from bayescli.dataset.readers.cells import Unreadable
from bayescli.errors import listing
from bayescli.spec.tables import Source

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# R compresses its files without saying so in their names, so the first bytes decide.
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ": "lzma",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "zip",
}
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]{1,3}")
_SEPARATOR = re.compile(r'[,;|"\t\r\n]')
_REACH = 15


def compression_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)


def open_bytes(path: Path) -> IO[bytes]:
    match compression_of(path):
        case None:
            return path.open("rb")
        case "zip":
            return _only_member(path)
        case "zstd":
            import pyarrow as pa

            return pa.input_stream(path, compression="zstd")
        case module:
            return importlib.import_module(module).open(path)


def open_text(path: Path, encoding: str | None) -> IO[str]:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise Unreadable(f'there is no encoding "{encoding}"', "Name one such as windows-1252.") from None
    return io.TextIOWrapper(open_bytes(path), encoding=encoding or "utf-8")


def _only_member(path: Path) -> IO[bytes]:
    import zipfile

    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(names) != 1:
            problem = f"it is an archive of {len(names)} files: {listing(names)}"
            raise Unreadable(problem, "Unpack the one you need. If it is a workbook, add format: xlsx.")
        return archive.open(names[0])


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
