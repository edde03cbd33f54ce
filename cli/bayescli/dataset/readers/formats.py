"""Which reader a file gets, and what the user is told when it fails."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bayescli.dataset.downloads import check_hash, fetch
from bayescli.dataset.readers.cells import Cells, Unreadable
from bayescli.dataset.readers.streams import ending_of, survey, with_encoding
from bayescli.errors import UserError, nearest
from bayescli.spec.tables import FORMATS, Source

_LFS_POINTER = b"version https://git-lfs."
_SQLITE = b"SQLite format 3\0"


def read_cells(source: Source, as_text: Callable[[str], bool]) -> tuple[str, Cells]:
    """The file's name and cells. In a text file, the columns whose header passes `as_text` stay text."""
    if source.held:
        return source.held.name, source.held.cells
    path = _locate(source)
    if source.format and source.format not in FORMATS:
        remedy = nearest(source.format, FORMATS)
        raise UserError(source.place, f'there is no format "{source.format}"', remedy)
    source = replace(source, format=source.format or _format_of(path))
    reader = FORMATS.get(source.format or "", "delimited")
    if (source.header or source.skip) and reader not in ("delimited", "excel"):
        problem = f"header and skip are for text files and workbooks, and {path.name} names its own columns"
        raise UserError(source.place, problem, "Remove them. A filter leaves out rows.")
    if source.table is not None and reader != "sqlite":
        problem = f"table is for SQLite databases, and {path.name} is not one"
        raise UserError(source.place, problem, "Remove it. A workbook's table is chosen with sheet.")
    if source.is_matrix:
        source = replace(source, header=source.header or (1,), skip=source.skip or 0)
    read = importlib.import_module(f"bayescli.dataset.readers.{reader}").read
    notes: tuple[str, ...] = ()
    try:
        if _start_of(path).startswith(_LFS_POINTER):
            remedy = "Fetch the data with: git lfs pull. In GitHub Actions, give the checkout lfs: true."
            raise Unreadable("it is only a Git LFS pointer to the data", remedy)
        if reader in ("delimited", "json_records"):
            text = survey(path, is_json=reader == "json_records")
            source, notes = (source, ()) if source.encoding or text.is_utf8 else with_encoding(path, source)
        cells = read(path, source, as_text, text.lines) if reader == "delimited" else read(path, source)
        return path.name, replace(cells, notes=notes + cells.notes)
    except Unreadable as error:
        problem, remedy = error.args
    except UnicodeError:
        problem = f"its text is not {source.encoding or 'UTF-8'}"
        remedy = "Save it as UTF-8, or state the encoding that it has."
    except PermissionError:
        problem, remedy = "permission is denied", "Close it in other programs, and check who may read it."
    except Exception as error:  # each library has its own errors for a damaged file
        problem = " ".join(str(error).split())[:200] or "it is damaged"
        remedy = "Check that the file is whole and is what the end of its name says, or save it again as CSV."
    raise UserError(source.place, f"cannot read {path.name}: {problem}", remedy)


def _format_of(path: Path) -> str:
    """Databases go by many names, and a file that ends in .db may be anything."""
    if path.is_dir():
        return "parquet"
    if _start_of(path).startswith(_SQLITE):
        return "sqlite"
    return "" if (ending := ending_of(path)) == "db" else ending


def _start_of(path: Path) -> bytes:
    """What goes wrong here is reported when the reader meets it."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_LFS_POINTER))
    return b""


def _locate(source: Source) -> Path:
    path = source.path
    if path is None:
        return fetch(source)
    try:
        if path.is_file() and not path.stat().st_size:
            raise UserError(source.place, f"{path.name} is empty", "Save the data again.")
        if path.is_file():
            if source.sha256:
                check_hash(path, source)
            return path
        if path.is_dir() and source.sha256:
            raise UserError(source.place, f"{path} is a folder, which has no sha256", "Remove the hash.")
        if path.is_dir() and FORMATS.get(source.format or "parquet") == "parquet":
            return path if path.name.strip(".") else path.resolve()
        if path.exists():
            raise UserError(source.place, f"{path} is not a file", "Give the path of a data file.")
        neighbours = [file.name for file in path.parent.iterdir() if file.suffix not in (".yaml", ".yml")]
    except (OSError, ValueError):
        neighbours = []
    remedy = nearest(path.name, sorted(neighbours)) or "A path in a spec starts from the spec's folder."
    raise UserError(source.place, f"there is no file {path}", remedy)
