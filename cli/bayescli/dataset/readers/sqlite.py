"""A table or view of an SQLite database. Nothing is written to it or beside it."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayescli import limits
from bayescli.dataset.readers.cells import Cells, Unreadable, plain_columns, record_column
from bayescli.dataset.readers.sizes import check_bytes, check_shape
from bayescli.errors import listing, nearest
from bayescli.spec.tables import Source

_LOG_FLAG, _HAS_LOG = 18, b"\x02"  # in the file's header
_STEPS_BETWEEN_CHECKS = 10_000
_CELLS_AT_ONCE = 2_000
_TABLES = r"""SELECT name, type FROM sqlite_master
WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"""


def read(path: Path, source: Source) -> Cells:
    with _address(path.resolve()) as address, closing(sqlite3.connect(address, uri=True)) as database:
        database.text_factory = (lambda text: text.decode(source.encoding)) if source.encoding else str
        database.execute("PRAGMA trusted_schema = OFF")
        database.execute("BEGIN")  # so that the rows counted are the rows read
        kinds = dict(database.execute(_TABLES))
        name = _chosen(list(kinds), source.table)
        names, columns = _cells(database, name, kinds[name] == "view")
    found = [
        (name, record_column(name, cells, source.decimal)) for name, cells in zip(names, columns, strict=True)
    ]
    if all(column and column.form == "string" for _, column in found):  # as SQLite imports a CSV file
        found = [(name, column and replace(column, form="written")) for name, column in found]
    return plain_columns(found)


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A database with a write-ahead log needs two files beside it, which even a reader would create."""
    with path.open("rb") as file:
        has_log = file.read(_LOG_FLAG + 1)[_LOG_FLAG:] == _HAS_LOG
    log, index = (path.with_name(path.name + ending) for ending in ("-wal", "-shm"))
    if not has_log or (log.exists() and index.exists()):
        yield f"{path.as_uri()}?mode=ro"
        return
    # Nobody has it open, so there are no locks to take part in.
    before = path.stat().st_mtime_ns
    if log.exists() and log.stat().st_size:  # with rows that the database itself lacks
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for each in (path, log):
                shutil.copyfile(each, Path(folder, each.name))
            yield f"{Path(folder, path.name).as_uri()}?mode=ro"
    else:
        yield f"{path.as_uri()}?mode=ro&immutable=1"
    if path.stat().st_mtime_ns != before:
        raise Unreadable("it changed while it was being read", "Run the command again.")


def _chosen(names: list[str], wanted: str | None) -> str:
    if not names:
        raise Unreadable("it holds no table", "Check that this is the right database.")
    if wanted is None and len(names) > 1:
        raise Unreadable(f"it holds several tables: {listing(names)}", "Choose one with table.")
    alike = [name for name in names if wanted is None or name.lower() == wanted.lower()]
    if not alike:
        raise Unreadable(f'it holds no table "{wanted}"', nearest(wanted or "", names))
    return wanted if wanted in alike else alike[0]


def _cells(database: sqlite3.Connection, name: str, is_view: bool) -> tuple[list[str], list[list[Any]]]:
    """`name` is one that the database itself lists."""
    # An index could give the rows in its own order.
    rows = 'SELECT * FROM "{}"{}'.format(name.replace('"', '""'), "" if is_view else " NOT INDEXED")
    deadline = time.monotonic() + limits.VIEW_SECONDS
    if is_view:
        database.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE_BYTES)
    try:
        names = [column[0] for column in database.execute(f"{rows} LIMIT 0").description]
        most = min(limits.DATA_ROWS, limits.LOOSE_CELLS // len(names)) + 1
        (count,) = database.execute(f"SELECT count(*) FROM ({rows} LIMIT ?)", [most]).fetchone()
        check_shape(count, len(names), is_loose=True)
        return names, _columns(database.execute(f"{rows} LIMIT ?", [most]), len(names))
    except sqlite3.OperationalError:
        if not is_view or time.monotonic() <= deadline:
            raise
    problem = f'the view "{name}" passes the limit of {limits.VIEW_SECONDS} seconds'
    raise Unreadable(problem, "Store its rows in a table, with CREATE TABLE ... AS SELECT.")


def _columns(cursor: sqlite3.Cursor, width: int) -> list[list[Any]]:
    columns: list[list[Any]] = [[] for _ in range(width)]
    characters, size = 0, 1
    while batch := cursor.fetchmany(size):
        for cells, new in zip(columns, zip(*batch, strict=True), strict=True):
            if {str, bytes} & set(map(type, new)):
                new = tuple(b"" if type(cell) is bytes else cell for cell in new)  # a blob is only noted
                characters += sum(len(cell) for cell in new if type(cell) is str)
            cells.extend(new)
        check_bytes(characters, is_whole=True)
        size = min(2 * size, max(20, _CELLS_AT_ONCE // width))
    return columns
