"""A file of cases to a file of predictions. A long one is read twice, and never held whole.

The first pass keeps the figures on disk. So nothing is written until every row has its answer, and it is
known which columns there are, and of what type.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from bayescli.dataset.files import read_as_written, read_table
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import cases_from_file, cases_from_table, is_file_of, like_the_dataset
from bayescli.dataset.raw_values import changed_columns
from bayescli.dataset.readers.streams import compression_of, ending_of
from bayescli.dataset.sources import with_all_sources
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Kind, Value
from bayescli.outputs.predictions import Columns, csv_parts, free_suffix
from bayescli.progress import listening, report
from bayescli.spec.tables import FORMATS, Held, Holds, NewLevelPolicy, Source
from bayescli.workflow.predict import ROWS_AT_ONCE, Predictor
from bayescli.workflow.stored.saved import Saved

_LONG_FILE_BYTES = 400_000


@immutable(eq=False)
class Request:
    """`reading` has the options for reading the file."""

    path: Path
    reading: Mapping[str, Any]
    groups: NewLevelPolicy | None = None
    interval: float | None = None
    keep_missing: bool = False
    as_parquet: bool = False
    holds: Holds | None = None


@immutable(eq=False)
class PredictedFile:
    """`given` goes through the file's own columns again: as a CSV or as Parquet takes them."""

    given: Callable[[], Iterator[Columns]]
    figures: "_Figures"
    names: Sequence[str]
    notes: tuple[str, ...]

    def csv(self) -> Iterator[bytes]:
        return csv_parts(self._parts())

    def write_parquet(self, path: Path) -> None:
        from bayescli.outputs.arrow_table import arrow_table, write_parquet

        write_parquet(map(arrow_table, self._parts()), path)

    def _parts(self) -> Iterator[Columns]:
        for given, figures in zip(self.given(), self.figures.again(self.names), strict=True):
            suffix = free_suffix(self.names, {name for name, _ in given})
            yield [*given, *((name + suffix, own) for name, own in zip(self.names, figures, strict=True))]


class _Figures:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._names = file, list[tuple[str, ...]]()

    @property
    def has_rows(self) -> bool:
        return bool(self._names)

    def clear(self) -> None:
        self._file.seek(0)
        self._names.clear()

    def add(self, columns: Mapping[str, Floats]) -> None:
        self._names.append(tuple(columns))
        np.save(self._file, np.array([*columns.values()]))

    def again(self, names: Sequence[str]) -> Iterator[list[Floats]]:
        self._file.seek(0)
        for own in self._names:
            columns = dict(zip(own, np.load(self._file), strict=True))
            yield [columns.get(name, columns[""]) for name in names]


@contextmanager
def predict_file(saved: Saved, request: Request) -> Iterator[PredictedFile]:
    """The path "-" is the standard input."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "figures").open("w+b") as file:
        path, reading, figures = request.path, dict(request.reading), _Figures(file)
        try:
            if str(path) == "-":
                path = _standard_input(Path(folder), reading)
            source = replace(like_the_dataset(path, saved.spec.dataset.source), **reading)
            found = _in_batches(saved, source, request, figures) or _whole(saved, source, request, figures)
            file.flush()
        except OSError as error:
            problem = f"cannot keep the work in the folder for temporary files: {error.strerror or error}"
            raise UserError(Place(str(request.path)), problem, "Free some space, or set TMPDIR.") from None
        yield found


def _standard_input(folder: Path, reading: dict[str, Any]) -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise UserError(Place("-"), "nothing is piped to the standard input", "Name a file, or pipe one in.")
    with (path := folder / "the standard input").open("wb") as file:
        file.write(start := sys.stdin.buffer.read(4))
        shutil.copyfileobj(sys.stdin.buffer, file)
    if start == b"PAR1":
        reading.setdefault("format", "parquet")
    return path


def _reader_of(source: Source) -> str | None:
    if not (path := source.path) or not path.is_file():
        return None
    return FORMATS.get(source.format or ending_of(path), None if source.format else "delimited")


def _whole(saved: Saved, source: Source, request: Request, figures: _Figures) -> PredictedFile:
    predictor = Predictor(saved, request.interval, request.keep_missing)
    cases, ends = cases_from_file(source, predictor.dataset, request.groups, request.holds), [0]
    figures.clear()
    for piece in predictor.pieces(cases):
        figures.add(piece)
        ends.append(ends[-1] + len(piece[""]))
    names, table = predictor.names(), cases.table
    columns: list[tuple[str, Any]] = [*read_as_written(source, table)]
    if request.as_parquet:
        columns = _typed(columns, source, table.file_cells[0])

    def given() -> Iterator[Columns]:
        return ([(name, own[a:b]) for name, own in columns] for a, b in pairwise(ends))

    return PredictedFile(given, figures, names, predictor.notes())


def _typed(columns: list[tuple[str, Any]], source: Source, rows: Indices) -> list[tuple[str, Any]]:
    """Arrow's own files keep their types. Other columns get the narrowest that holds all their cells."""
    import pyarrow as pa
    import pyarrow.feather
    import pyarrow.parquet

    from bayescli.outputs.arrow_table import TEXT_MEANINGS, arrow_array, as_meant, possible_meanings

    kept, na = [], source.missing_words
    if (reader := _reader_of(source)) in ("parquet", "arrow"):
        path = str(source.path)
        table = (
            pyarrow.feather.read_table(path)
            if reader == "arrow"
            else pyarrow.parquet.ParquetFile(path).read()
        )
        table = (
            table if len(rows) == len(table) and rows[-1] == len(rows) else table.take(arrow_array(rows - 1))
        )
        kept = list(zip(table.column_names, table.columns, strict=True))
        columns = [(name, own) for name, own in columns if name and name not in table.column_names]
    texts = [(name, pa.chunked_array([arrow_array(own)])) for name, own in columns]
    return kept + [
        (name, as_meant(own, possible_meanings(own, TEXT_MEANINGS, na), na)) for name, own in texts
    ]


def _raw_kind(name: str, dataset: Dataset) -> Kind:
    """Where that is not known, it is "label", so that the cells go on as text."""
    if any(column.text == name for column in dataset.spec.recode):
        return "label"
    return next(step.inputs.get(name, "label") for step in dataset.recipe.derivations if step.name == name)


def _in_batches(saved: Saved, source: Source, request: Request, figures: _Figures) -> PredictedFile | None:
    """None if the file is short or not plain, or a row's answer can rest on other rows."""
    predictor, reader = Predictor(saved, request.interval, request.keep_missing), _reader_of(source)
    dataset, path, own = predictor.dataset, source.path, saved.spec.dataset.source
    if reader not in ("delimited", "parquet") or not path or (own and is_file_of(own, path)):
        return None
    if predictor.reads_other_rows() or dataset.recipe.lags or source.encoding or source.header or source.skip:
        return None
    if request.holds == "raw" and dataset.spec.longer:
        return None
    with suppress(OSError):
        if reader == "delimited" and path.stat().st_size < _LONG_FILE_BYTES and not compression_of(path):
            return None
    from bayescli.dataset.readers.batches import NotPlain, batches
    from bayescli.outputs import arrow_table

    read = with_all_sources(saved.model.columns, dataset)
    like = {name: value for name, value in dataset.table.sound_columns.items() if name in read}
    if request.holds == "raw":
        like |= {
            name: Value(np.empty(0), _raw_kind(name, dataset))
            for name in changed_columns(dataset)
            if name in read
        }
    is_text, na = reader == "delimited", source.missing_words
    meanings: dict[int, Sequence[Any]] = {}
    doubtful = {*like} if request.holds == "raw" else predictor.columns_read() & {*changed_columns(dataset)}
    try:
        for batch in batches(source, not is_text, ROWS_AT_ONCE):
            report("Predicting", 0)
            held = Held(path.name, batch.cells(source, like))
            part = replace(source, held=held, totals="keep")
            if request.holds == "raw":
                cases = cases_from_file(replace(part, path=None), dataset, request.groups, "raw")
            elif (table := read_table(part, like)).faults.keys() & like.keys():
                return None
            else:
                cases = cases_from_table(table, dataset, NOWHERE, request.groups, request.holds == "final")
            # What is in doubt in these rows may be clear from all of them.
            if cases.table.faults.keys() & doubtful or predictor.reads_other_rows(cases.table):
                return None
            with listening(lambda *_: None):  # how much is left is not known
                [piece] = predictor.pieces(cases)
            figures.add(piece)
            for place, texts in enumerate(batch.table.columns if is_text and request.as_parquet else ()):
                so_far = meanings.get(place, arrow_table.TEXT_MEANINGS)
                meanings[place] = arrow_table.possible_meanings(texts, so_far, na)
    except NotPlain:
        return None
    if not figures.has_rows:
        return None

    def given() -> Iterator[Columns]:
        from bayescli.dataset.readers.arrow import cells_of

        for batch in batches(source, not is_text, ROWS_AT_ONCE):
            columns = list(zip(batch.table.column_names, batch.table.columns, strict=True))
            if is_text and request.as_parquet:
                yield [(n, arrow_table.as_meant(x, meanings[p], na)) for p, (n, x) in enumerate(columns)]
            elif is_text:
                yield [(name, arrow_table.csv_column(texts)) for name, texts in columns]
            else:
                yield (
                    columns
                    if request.as_parquet
                    else [(c.header, c.value) for c in cells_of(batch.table).columns]
                )

    return PredictedFile(given, figures, predictor.names(), predictor.notes())
