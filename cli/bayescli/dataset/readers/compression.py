"""A file's bytes or text, whether or not it is compressed."""

import importlib
import io
from pathlib import Path
from typing import IO

from bayescli.dataset.readers.cells import Unreadable
from bayescli.errors import listing

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# R compresses its files without saying so in their names, so the first bytes decide.
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ": "lzma",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "zip",
}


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
