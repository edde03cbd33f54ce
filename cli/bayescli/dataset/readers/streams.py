"""A file's bytes or text, whatever its compression and encoding."""

import codecs
import importlib
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from bayescli import limits
from bayescli.dataset.readers.cells import Unreadable
from bayescli.dataset.readers.sizes import check_bytes, check_shape, check_values
from bayescli.errors import listing
from bayescli.immutable import immutable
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
_BLOCK_BYTES = 1 << 19


def ending_of(path: Path) -> str:
    """Before any that names a compression: csv, for Data.CSV.gz."""
    return (path.with_suffix("") if path.suffix.lower() in SUFFIXES else path).suffix.lower()[1:]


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


def blocks_of(path: Path, is_whole: bool) -> Iterator[bytes]:
    """Its content, unpacked. That ends at the limit, however well it was compressed."""
    check_bytes(path.stat().st_size, is_whole)
    size = 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            check_bytes(size := size + len(block), is_whole)
            yield block


@immutable
class Survey:
    lines: int
    is_utf8: bool


def survey(path: Path, is_json: bool) -> Survey:
    """One quick pass over a text file, which holds none of it and stops as soon as a limit is passed."""
    lines = unbroken = records = values = 0
    decoder, is_utf8 = codecs.getincrementaldecoder("utf-8")(), True
    for block in blocks_of(path, is_whole=is_json):
        ending = b"\n" if b"\n" in block else b"\r"
        lines += _count(block, ending)
        if is_json:
            records, values = records + _count(block, b"{"), values + _count(block, b",")
            check_shape(records - 1, 0)
            check_values(values)
        else:
            check_shape(lines - 1, 0)
            unbroken = len(block) - block.rfind(ending) - 1 + unbroken * (ending not in block)
            if unbroken > limits.LINE_BYTES:
                problem = f"line {lines + 1:,} passes the limit of {limits.LINE_BYTES // 10**6} MB"
                raise Unreadable(problem, "Check that this is a table, with each row on a line of its own.")
        if is_utf8 and (not block.isascii() or decoder.getstate()[0]):
            try:
                decoder.decode(block)
            except UnicodeError:
                is_utf8 = False
    return Survey(lines + 1, is_utf8 and not decoder.getstate()[0])


def _count(block: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))  # quicker than bytes.count


def with_encoding(path: Path, source: Source) -> tuple[Source, tuple[str, ...]]:
    """Unless the text is UTF-8, a note shows its words as read, so that a garbled label is seen."""
    with open_bytes(path) as file:
        content = file.read()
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
