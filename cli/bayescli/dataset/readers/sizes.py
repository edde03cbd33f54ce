"""The limits on a data file. Each reader checks them before it spends time or memory on the cells."""

from bayescli import limits
from bayescli.dataset.readers.cells import Unreadable

_SMALLER = "Save only the rows and columns that you need."
_ROOMIER = "CSV and Parquet files may be larger."


def check_shape(rows: int, columns: int, is_loose: bool = False) -> None:
    """In a loose format each cell becomes an object of its own, so fewer are allowed."""
    cells = limits.LOOSE_CELLS if is_loose else limits.DATA_CELLS
    if rows > limits.DATA_ROWS:
        raise Unreadable(f"it passes the limit of {limits.DATA_ROWS:,} rows", _SMALLER)
    if columns > limits.DATA_COLUMNS:
        raise Unreadable(f"it has {columns:,} columns, and the limit is {limits.DATA_COLUMNS:,}", _SMALLER)
    if rows * columns > cells:
        remedy = _SMALLER + f" {_ROOMIER}" * is_loose
        raise Unreadable(f"its rows of {columns:,} columns pass the limit of {cells:,} cells", remedy)


def check_bytes(count: int, is_whole: bool = False) -> None:
    """Fewer are allowed if the file is parsed in one piece."""
    if count > (most := limits.WHOLE_BYTES if is_whole else limits.DATA_BYTES):
        remedy = _SMALLER + f" {_ROOMIER}" * is_whole
        raise Unreadable(f"its content passes the limit of {most // 10**6:,} MB", remedy)


def check_values(count: int) -> None:
    """Of a loose format whose shape is not known yet."""
    if count > limits.LOOSE_CELLS:
        raise Unreadable(f"it passes the limit of {limits.LOOSE_CELLS:,} cells", f"{_SMALLER} {_ROOMIER}")
