"""The caller's tables to what the workflow reads, and its columns to DataFrames."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from bayescli.api.wording import in_python
from bayescli.dataset.table import Table, cells_in_file
from bayescli.errors import Place, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Indices, Value
from bayescli.outputs.csv_table import CsvColumn
from bayescli.spec.tables import Held

if TYPE_CHECKING:  # pandas takes as long to import as a small model does to fit
    import pandas as pd


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Location: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = "pd.DataFrame | ArrowStream | Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | Location"


@immutable(eq=False)
class Given:
    """A file or a copy of a table, and the index that the caller knows its rows by."""

    origin: Path | Held
    index: "pd.Index | None" = None
    stacked: tuple[str, ...] = ()

    def read_as(self, table: Table) -> "Given":
        return replace(self, stacked=table.stacked)

    def index_of(self, source_rows: Indices) -> "pd.Index":
        """A file's rows are numbered from 1. After `longer`, a second level names the stacked column."""
        import pandas as pd

        rows, places = cells_in_file(source_rows, self.stacked)
        index = pd.Index(rows, name="row") if self.index is None else self.index.take(rows - 1)
        return with_level(index, "column", places, self.stacked) if self.stacked else index


def with_level(index: "pd.Index", name: str, codes: Indices, labels: Sequence[str]) -> "pd.Index":
    import pandas as pd

    levels = [*map(index.get_level_values, range(index.nlevels)), pd.Categorical.from_codes(codes, labels)]
    return pd.MultiIndex.from_arrays(levels, names=[*index.names, name])


def is_frame(value: object) -> bool:
    """Of pandas, Polars, Arrow or the like. A Series is not one."""
    frame = getattr(sys.modules.get("pandas"), "DataFrame", ())  # another thread may be importing it
    is_stream = hasattr(value, "__arrow_c_stream__") and hasattr(type(value), "schema")
    return is_stream or isinstance(value, frame)


def given(rows: Rows, key: str, name: str, with_row_names: bool = False) -> Given:
    """`key` is the argument or the spec's key that has them, and `name` is what messages call them."""
    if isinstance(rows, str | os.PathLike):
        return Given(location(rows, key))
    import pandas as pd
    import pyarrow as pa

    from bayescli.dataset.readers.arrow import cells_of
    from bayescli.dataset.readers.frames import frame_cells

    try:
        if is_frame(rows) and not isinstance(rows, pd.DataFrame):
            table = pa.table(rows)
            return Given(Held(name, cells_of(table)), pd.RangeIndex(len(table)))
        frame = _as_frame(rows, key)
        return Given(Held(name, frame_cells(frame, with_row_names)), frame.index.copy(deep=True))
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        raise UserError(Place(key=key), f"cannot read {name}: {str(error)[:200]}") from None


def _as_frame(rows: Any, key: str) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, Mapping):
        return pd.DataFrame([rows] if all(map(pd.api.types.is_scalar, rows.values())) else dict(rows))
    if isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows):
        return pd.DataFrame(list(rows))
    remedy = "Give a DataFrame, an Arrow table, a dict of columns, a list of dicts or the path of a file."
    raise UserError(
        Place(key=key), f"expected a table, found a value of the type {type(rows).__name__}", remedy
    )


def location(path: object, key: str, absolute: bool = True) -> Path:
    """An absolute one stays right if the working folder changes."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise UserError(Place(key=key), f"expected the path of a file, found {repr(path)[:60]}")
    found = Path(os.path.expanduser(path))  # noqa: PTH111
    return found.absolute() if absolute else found


def frame_of(
    columns: Iterable[tuple[str, CsvColumn]], index: "pd.Index | None" = None, notes: Iterable[str] = ()
) -> "pd.DataFrame":
    """It shares no memory with them. What a command would print beside it is in `attrs["notes"]`."""
    import pandas as pd

    frame = pd.DataFrame({name: array_of(column) for name, column in columns}, copy=True)
    if index is not None:
        frame.index = index.copy()
    frame.attrs["notes"] = tuple(map(in_python, notes))
    return frame


def rows_frame(
    columns: Sequence[tuple[str, Any]], rows: Given, source_rows: Indices, notes: Iterable[str] = ()
) -> "pd.DataFrame":
    """The first columns say where each row is in a file, and give way to the caller's index."""
    return frame_of(columns[1 + bool(rows.stacked) :], rows.index_of(source_rows), notes)


def array_of(column: CsvColumn) -> Any:
    import pandas as pd

    if not isinstance(column, Value):
        return column if isinstance(column, np.ndarray) else list(column)
    if column.kind == "label":
        return pd.Categorical.from_codes(column.codes, column.levels)
    if column.kind == "date":
        return pd.to_datetime(np.round(column.numbers * 86_400), unit="s")
    return pd.array(column.numbers).astype("boolean") if column.kind == "logical" else column.numbers
