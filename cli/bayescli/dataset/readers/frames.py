"""Tables in memory. A column is read as it would be from a Parquet file, wherever Arrow can hold it."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescli.dataset.dates import clock_note
from bayescli.dataset.readers.arrow import arrow_column
from bayescli.dataset.readers.cells import Cells, Column, column_of, plain_columns, seconds_note
from bayescli.dataset.texts import renamed
from bayescli.language.values import Value

_ARROW_HOLDS = ({str}, {bool}, {Decimal}, {date}, {timedelta})


def frame_cells(frame: pd.DataFrame, with_row_names: bool = False) -> Cells:
    """They share no memory with the frame. The named levels of its index are columns too.

    An index with no name gives the row names: always if asked, and else unless it only counts the rows.
    """
    found = [(_header(name), column) for name, column in frame.items()]
    index, taken = frame.index, {name for name, _ in found}
    levels = [(_header(name), index.get_level_values(n)) for n, name in enumerate(index.names)]
    has_row_names = index.nlevels == 1 and (with_row_names or not isinstance(index, pd.RangeIndex))
    kept = [(name, pd.Series(own)) for name, own in levels if name not in taken and (name or has_row_names)]
    return plain_columns([(name, _column(name, column)) for name, column in (*kept, *found)])


def _header(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(str(part) for part in parts if part is not None).strip()


def _column(name: str, series: pd.Series) -> Column | None:
    """None unless it holds plain values."""
    match kind := series.dtype:
        case pd.SparseDtype():
            return _column(name, series.sparse.to_dense())
        case pd.CategoricalDtype():
            return _categories(name, series)
        case pd.DatetimeTZDtype():  # pandas knows zones that have no name
            clock = series.dt.tz_localize(None)
            changes = (clock - series.dt.tz_convert(None)).nunique() > 1
            column = _column(name, clock)
            return column and replace(column, note=clock_note(name) if changes else None)
        case pd.PeriodDtype():
            return _column(name, series.dt.to_timestamp())
        case pd.IntervalDtype():
            return _categories(name, series.astype("category"))
        case np.dtype(kind="O"):
            return _objects(name, series)
        case np.dtype(kind="f") if kind not in (np.float32, np.float64):
            series = series.astype(float)
        case np.dtype() if not kind.isnative:
            series = series.astype(kind.newbyteorder("="))
    try:
        return _from_arrow(name, pa.array(series))
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return None


def _from_arrow(name: str, array: pa.Array | pa.ChunkedArray) -> Column | None:
    column = arrow_column(name, array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
    return replace(column, note=seconds_note(name)) if column and pa.types.is_duration(array.type) else column


def _categories(name: str, series: pd.Series) -> Column:
    """Each is named as the same value in a plain column would be."""
    categories, codes = series.cat.categories, series.cat.codes.to_numpy()
    plain = None if isinstance(categories, pd.IntervalIndex) else _column(name, pd.Series(categories))
    names = plain.value.texts() if plain else list(map(str, categories))
    return Column(name, renamed(Value(np.where(codes < 0, np.nan, codes), "label", order="file"), names))


def _objects(name: str, series: pd.Series) -> Column | None:
    """Cells of several types are read as those of a workbook are."""
    cells = [
        None if is_gap else cell for cell, is_gap in zip(series.tolist(), series.isna().tolist(), strict=True)
    ]
    if (kinds := set(map(type, cells)) - {type(None)}) != {str}:
        cells = list(map(_plain, cells))
        kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, bytes | complex) or hasattr(kind, "__len__") for kind in kinds - {str}):
        return None
    if kinds in _ARROW_HOLDS:
        try:
            return _from_arrow(name, pa.array(cells))
        except (pa.ArrowException, TypeError):  # as for an infinite Decimal
            pass
    return column_of(name, [float(cell) if isinstance(cell, Decimal) else cell for cell in cells], None)


def _plain(cell: Any) -> Any:
    match cell:
        case str():
            return "".join(cell)
        case np.datetime64() | datetime():
            return pd.Timestamp(cell).to_pydatetime(warn=False)
        case np.timedelta64() | timedelta():
            return pd.Timedelta(cell).to_pytimedelta()
        case pd.Period():
            return _plain(cell.to_timestamp())
        case np.floating():
            return float(str(cell))
    return cell.item() if isinstance(cell, np.generic) else cell
