"""Stata, SPSS and SAS files, with their value labels."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from bayescli.dataset.dates import days_since_1970
from bayescli.dataset.readers.cells import Cells, Column
from bayescli.dataset.texts import renamed, text_column, tidy
from bayescli.errors import listing
from bayescli.language.values import Value, number_text
from bayescli.spec.tables import Source


def _read(function: str, path: Path, source: Source) -> Cells:
    options = {"encoding": source.encoding} if source.encoding else {}
    data, about = getattr(pyreadstat, function)(str(path), output_format="dict", **options)
    columns, notes = [], []
    for name, cells in data.items():
        column = _column(name, cells, about.readstat_variable_types.get(name) == "float")
        names = {code: tidy(label) for code, label in about.variable_value_labels.get(name, {}).items()}
        if column.form == "string" and names:
            value = renamed(column.value, [names.get(code, code) for code in column.value.levels])
            column = Column(name, value)
        elif column.value.kind == "number" and names:
            column, note = _labelled(column, {c: n for c, n in names.items() if not isinstance(c, str)})
            notes += note
        columns.append(column)
    return Cells(columns, notes=tuple(notes))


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


def _labelled(column: Column, names: Mapping[float, str]) -> tuple[Column, list[str]]:
    """Labels in the order of their codes if every value has one; otherwise numbers, and a note."""
    used = np.unique(column.value.numbers[~column.value.missing]).tolist()
    named = [code for code in used if names.get(code)]
    if not named:
        return column, []
    if len(named) < len(used):
        pairs = listing([f"{number_text(code)} = {names[code]}" for code in named], quote="")
        return column, [f'column "{column.header}" stays numbers, as only some have labels ({pairs})']
    labels = [names[code] for code in used]
    if len(set(labels)) < len(labels):
        labels = [f"{names[code]} ({number_text(code)})" for code in used]
    coding = tuple(zip(labels, used, strict=True))
    value = Value(column.value.as_labels().numbers, "label", tuple(labels), "file", coding)
    return Column(column.header, value), []


read_stata = partial(_read, "read_dta")
read_spss = partial(_read, "read_sav")
read_spss_portable = partial(_read, "read_por")
read_sas = partial(_read, "read_sas7bdat")
read_sas_transport = partial(_read, "read_xport")
