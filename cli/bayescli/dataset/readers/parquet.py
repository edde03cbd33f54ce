"""A Parquet file, or a folder of them as Spark, Hive, DuckDB and pandas write one."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayescli import limits
from bayescli.dataset.readers.arrow import TEXT_TYPES, cells_of
from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.sizes import check_bytes, check_shape
from bayescli.dataset.texts import text_column
from bayescli.errors import listing
from bayescli.spec.tables import Source

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep deleted and overwritten rows in their files, and only their log says which are current.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def read(path: Path, source: Source) -> Cells:
    if not path.is_dir():
        return _stacked({path.name: path})[0]
    files, others = _parts(path)
    cells, lengths = _stacked(files)
    partitions = [_partitions(name) for name in files]
    stored, columns = {column.header for column in cells.columns}, list(cells.columns)
    for key in dict.fromkeys(key for own in partitions for key in own if key not in stored):
        by_file = text_column(own.get(key) for own in partitions)
        columns.append(Column(key, replace(by_file, numbers=np.repeat(by_file.numbers, lengths)), "written"))
    notes = [f"what is not Parquet is skipped: {listing(others)}"] * bool(others)
    return replace(cells, columns=columns, notes=(*cells.notes, *notes))


def _parts(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The Parquet files by their names within the folder, in one order on any disk; and the other files."""
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            problem = f"it is a table in the {kind} format, whose files also hold rows that were deleted"
            raise Unreadable(problem, "Export its current rows as plain Parquet.")
    found: list[Path] = []
    count = 0
    for place, inner, names in os.walk(folder, onerror=_raise, followlinks=True):
        inner[:] = [name for name in inner if "=" in name or not name.startswith((".", "_"))]
        found += [Path(place, name) for name in names if not name.startswith((".", "_"))]
        if (count := count + len(inner) + len(names)) > limits.DATA_FILES:
            raise Unreadable(f"it passes the limit of {limits.DATA_FILES:,} files", "Merge them into fewer.")
    named = {file.relative_to(folder).as_posix(): file for file in found}
    files = {name: named[name] for name in sorted(named, key=_by_number) if _is_parquet(named[name])}
    if not files:
        raise Unreadable("it is a folder with no Parquet files", "Give the path of a data file.")
    return files, sorted(named.keys() - files.keys())


def _raise(error: OSError) -> None:
    raise error


def _by_number(name: str) -> tuple[list[str | int], str]:
    """So that part-2 comes before part-10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name))], name


def _is_parquet(file: Path) -> bool:
    """Hive's own files have no ending."""
    if file.suffix.lower() in (".parquet", ".pq") or not file.is_file():
        return file.suffix.lower() in (".parquet", ".pq")
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def _partitions(name: str) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in name.split("/")[:-1] if "=" in part)
    return {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}


def _stacked(files: dict[str, Path]) -> tuple[Cells, list[int]]:
    """Also how many rows each file has. Columns are matched by name."""
    about = {name: _metadata(name, file, len(files) > 1) for name, file in files.items()}
    schemas = {name: each.schema.to_arrow_schema() for name, each in about.items()}
    lengths = [each.num_rows for each in about.values()]
    check_shape(sum(lengths), len({column for schema in schemas.values() for column in schema.names}))
    check_bytes(sum(m.row_group(n).total_byte_size for m in about.values() for n in range(m.num_row_groups)))
    # Text stays coded, as it is in the file: spelt out in every row it could be any size.
    texts = {field.name for schema in schemas.values() for field in schema if field.type in TEXT_TYPES}
    filled = [name for name in files if about[name].num_rows] or list(files)[:1]
    tables = []
    for name in filled:
        coded = [field.name for field in schemas[name] if field.type in TEXT_TYPES]
        with pq.ParquetFile(
            files[name], metadata=about[name], read_dictionary=coded, pre_buffer=False
        ) as file:
            tables.append(file.read())
    cells = cells_of(_joined(dict(zip(filled, tables, strict=True))), texts)
    headers = [{*table.column_names} for table in tables]
    partial = sorted(set.union(*headers) - set.intersection(*headers))
    notes = [f"some files lack {listing(partial)}, so their rows have no value there"] * bool(partial)
    return replace(cells, notes=(*cells.notes, *notes)), lengths


def _metadata(name: str, file: Path, is_part: bool) -> pq.FileMetaData:
    try:
        return pq.read_metadata(file)
    except pa.ArrowException:
        if not is_part:
            raise
    raise Unreadable(f"its file {name} is damaged or unfinished", "Write it again, or move it away.")


def _joined(tables: dict[str, pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return next(iter(tables.values()))
    first: dict[str, dict[pa.DataType, str]] = {}
    for name, table in tables.items():
        for field in table.schema:
            first.setdefault(field.name, {}).setdefault(field.type, name)
    for column, files in first.items():
        if len(files) > 1 and not _can_be_joined(column, list(files)):
            kinds = [f"{getattr(kind, 'value_type', kind)} in {name}" for kind, name in files.items()]
            problem = f'its files differ in what "{column}" holds: {listing(kinds, quote="")}'
            raise Unreadable(problem, "Write the column with one type in all of them.")
    return pa.concat_tables(tables.values(), promote_options="permissive")


def _can_be_joined(column: str, kinds: Sequence[pa.DataType]) -> bool:
    try:
        pa.unify_schemas([pa.schema([(column, kind)]) for kind in kinds], promote_options="permissive")
    except pa.ArrowException:
        return False
    return True
