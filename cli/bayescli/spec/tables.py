"""The parts of a spec that describe tables. Cells stay text until their column says what they mean."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from bayescli.errors import Located, Place
from bayescli.immutable import immutable

NewLevelPolicy = Literal["new", "typical", "average"]
Holds = Literal["raw", "final"]
Contrast = Literal["treatment", "sum", "helmert", "poly"]

# Each is also the end of a file's name, and has its module in dataset.readers.
FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt"), "delimited"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json_records"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("feather", "arrow", "ipc"), "arrow"),
    **dict.fromkeys(("sqlite", "sqlite3", "db"), "sqlite"),
    **dict.fromkeys(("rds", "rda", "rdata"), "r"),
    **dict.fromkeys(("dta", "sav", "zsav", "por", "sas7bdat", "xpt"), "statistical"),
    "gal": "neighbours",
}

# Column name to cells, all equally long. None is a missing cell. The key's place is where the name stands.
WrittenRows = Mapping[Located, tuple[Located | None, ...]]


@immutable(eq=False)
class Held:
    """A table that was given in memory, in place of a file: a name for messages, and a reader's `Cells`."""

    name: str
    cells: Any


@immutable
class Source:
    """A file, by path (already resolved against its spec) or by download, and how to read it."""

    place: Place
    path: Path | None = None
    url: str | None = None
    sha256: str | None = None
    sheet: str | None = None
    object: str | None = None
    table: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] | None = None
    format: str | None = None
    header: tuple[int, ...] | None = None
    skip: int | None = None
    totals: Literal["skip", "keep"] | None = None
    is_matrix: bool = False  # its names may be numbers, and a row may end at the diagonal
    held: Held | None = None

    @property
    def missing_words(self) -> tuple[str, ...]:
        """The cells that mean missing, besides an empty one."""
        return ("NA",) if self.na is None else self.na

    @property
    def part(self) -> tuple[str | None, ...]:
        """Which of the file's tables it names."""
        return self.sheet, self.object, self.table


@immutable
class Longer:
    columns: tuple[Located, ...]
    names: Located
    values: Located


@immutable
class Join:
    source: Source
    by: tuple[Located, ...]


@immutable
class Missing:
    policy: Literal["drop", "error", "impute"] = "drop"
    imputations: int = 20
    using: tuple[Located, ...] = ()


@immutable
class DatasetSpec:
    place: Place
    source: Source | None = None
    rows: WrittenRows | None = None
    joins: tuple[Join, ...] = ()
    filters: tuple[Located, ...] = ()
    recode: Mapping[Located, Mapping[Located, Located | None]] = field(default_factory=dict)
    derive: Mapping[Located, Located] = field(default_factory=dict)
    levels: Mapping[Located, tuple[Located, ...]] = field(default_factory=dict)
    contrasts: Mapping[Located, Contrast] = field(default_factory=dict)
    missing: Missing = Missing()
    imputations: Located | None = None
    longer: Longer | None = None
    segmented_by: str | None = None  # the column in which these rows share one label


@immutable
class Range:
    start: Located
    stop: Located
    points: int
    by: Located | None = None  # a step, in place of the points


Axis = tuple[Located, ...] | Range | Literal["all"]


@immutable
class NewdataSpec:
    """Exactly one of `rows`, `grid`, `file` and `origin` (the spec's `from`) is set."""

    place: Place
    rows: WrittenRows | None = None
    grid: Mapping[Located, Axis] | None = None
    file: Source | None = None
    origin: Located | None = None
    filters: tuple[Located, ...] = ()
    cross: Mapping[Located, Axis] = field(default_factory=dict)
    set: Mapping[Located, Located] = field(default_factory=dict)
    repeat: int = 1
    simulate: tuple[Located, ...] | Mapping[Located, Located] = ()
    groups: NewLevelPolicy | Mapping[Located, NewLevelPolicy] | None = None
    holds: Holds | None = None
