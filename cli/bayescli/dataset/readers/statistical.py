"""Stata, SPSS and SAS files, with their value labels."""

from collections.abc import Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from bayescli.dataset.dates import days_since_1970
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.readers.value_labels import with_value_labels
from bayescli.dataset.texts import text_column
from bayescli.language.values import Value
from bayescli.spec.tables import Source


def _read(function: str, path: Path, source: Source) -> Cells:
    options = {"encoding": source.encoding} if source.encoding else {}
    data, about = getattr(pyreadstat, function)(str(path), output_format="dict", **options)
    formats = about.value_labels
    if function == "read_sas7bdat" and (catalog := _sas_catalog(path)):
        formats = pyreadstat.read_sas7bcat(str(catalog), output_format="dict", **options)[1].value_labels
    columns = []
    for name, cells in data.items():
        column = _column(name, cells, about.readstat_variable_types.get(name) == "float")
        columns.append(with_value_labels(column, formats.get(about.variable_to_label.get(name), {})))
    return Cells(columns)


def _sas_catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    return next(
        filter(Path.is_file, [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]), None
    )


def _column(name: str, cells: Sequence[Any], is_single_precision: bool) -> Column:
    first = next((cell for cell in cells if cell is not None and cell == cell), None)
    if isinstance(first, str | time):
        return Column(name, text_column(None if cell is None else str(cell) for cell in cells), "string")
    if isinstance(first, date):
        moments = (c if isinstance(c, datetime) or not c else datetime.combine(c, time()) for c in cells)
        return Column(name, Value(np.array([m and days_since_1970(m) for m in moments], dtype=float), "date"))
    numbers = np.array(cells, dtype=float)
    if is_single_precision:
        # By way of text, so that 0.1 is the same 0.1 as in a filter.
        numbers = numbers.astype(np.float32).astype(str).astype(float)
    return Column(name, Value(numbers))


read_stata = partial(_read, "read_dta")
read_spss = partial(_read, "read_sav")
read_spss_portable = partial(_read, "read_por")
read_sas = partial(_read, "read_sas7bdat")
read_sas_transport = partial(_read, "read_xport")
