"""Stata, SPSS and SAS files, with their value labels."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from bayescli.dataset.readers.cells import Cells, Column, seconds_note, with_value_labels
from bayescli.dataset.readers.sizes import check_shape
from bayescli.dataset.texts import text_column
from bayescli.language.values import Floats, Value
from bayescli.spec.tables import Source

# What a number counts under each display format; the first that fits decides. pyreadstat knows only some of
# these formats, and takes whole days off a duration.
_WIDTH = r"[\d.]*"
_STATA = {
    r"%-?t[cC](?i:[hms:._ap])+": "milliseconds",
    r"%-?t[cC].*": "moment in milliseconds",
    r"%-?t?d.*": "days",
    r"%-?tw.*": "weeks",
    r"%-?tm.*": "months",
    r"%-?tq.*": "quarters",
    r"%-?th.*": "halves",
}
_SPSS = {
    rf"[DM]?TIME{_WIDTH}": "seconds",
    rf"(DATETIME|YMDHMS){_WIDTH}": "moment in seconds",
    rf"([AEJS]?DATE|MOYR|QYR|WKYR){_WIDTH}": "day in seconds",
}
_SAS = {
    rf"(TIME|TIMEAMPM|HHMM|MMSS|TOD|(IS|E|B)8601TM){_WIDTH}": "seconds",
    rf"(DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(IS|E|B)8601D[TNZ]){_WIDTH}": "moment in seconds",
    rf"(DATE|(WEEK|WORD)DAT[EX]|NLDATE|MONYY|YYMON|JULIAN|(IS|E|B)8601DA){_WIDTH}": "days",
    rf"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?{_WIDTH}": "days",
}
_MONTHS_IN = {"months": 1, "quarters": 3, "halves": 6}
# Each format's function in pyreadstat, its display formats, and the day from which it counts.
_PROGRAMS = {
    "dta": ("read_dta", _STATA, "1960-01-01"),
    **dict.fromkeys(("sav", "zsav"), ("read_sav", _SPSS, "1582-10-14")),
    "por": ("read_por", _SPSS, "1582-10-14"),
    "sas7bdat": ("read_sas7bdat", _SAS, "1960-01-01"),
    "xpt": ("read_xport", _SAS, "1960-01-01"),
}


def read(path: Path, source: Source) -> Cells:
    function, units, origin = _PROGRAMS[source.format or ""]
    options: dict[str, Any] = {"encoding": source.encoding} if source.encoding else {}
    parse = getattr(pyreadstat, function)
    # Only the formats that are never compressed leave their length unsaid.
    about = parse(str(path), output_format="dict", metadataonly=True, **options)[1]
    check_shape(about.number_rows or 0, about.number_columns)
    data, about = parse(str(path), output_format="dict", disable_datetime_conversion=True, **options)
    formats = about.value_labels
    # SAS keeps value labels in a file of their own.
    catalogs = filter(Path.is_file, [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")])
    if source.format == "sas7bdat" and (catalog := next(catalogs, None)):
        formats = pyreadstat.read_sas7bcat(str(catalog), output_format="dict", **options)[1].value_labels
    columns = []
    for name, cells in data.items():
        column = _column(name, cells, about.readstat_variable_types.get(name) == "float")
        shown = about.original_variable_types.get(name) or ""
        unit = next((unit for pattern, unit in units.items() if re.fullmatch(pattern, shown)), None)
        if unit and column.form == "typed":
            column = _times(name, np.array(cells, dtype=float), unit, np.datetime64(origin))
        columns.append(with_value_labels(column, formats.get(about.variable_to_label.get(name), {})))
    return Cells(columns)


def _column(name: str, cells: Sequence[Any], is_single_precision: bool) -> Column:
    if isinstance(next((cell for cell in cells if cell is not None and cell == cell), None), str):
        return Column(name, text_column(cell if isinstance(cell, str) else None for cell in cells), "string")
    numbers = np.array(cells, dtype=float)
    if is_single_precision:
        # By way of text, so that 0.1 is the same 0.1 as in a filter.
        numbers = numbers.astype(np.float32).astype(str).astype(float)
    return Column(name, Value(numbers))


def _times(name: str, counts: Floats, unit: str, origin: np.datetime64) -> Column:
    """Durations as seconds, and the rest as dates. A week, month or quarter is its first day."""
    if unit in ("seconds", "milliseconds"):
        seconds = counts if unit == "seconds" else counts / 1000 % 86_400
        return Column(name, Value(seconds), note=seconds_note(name))
    start, whole = origin.astype(float), np.nan_to_num(counts).astype(np.int64)
    if unit == "moment in milliseconds":
        days = (counts + start * 86_400_000) / 1000 / 86_400
    elif unit == "moment in seconds":
        days = (np.round(counts % 1 * 1e6) + (counts // 1 + start * 86_400) * 1e6) / 1e6 / 86_400
    elif unit == "day in seconds":
        days = counts // 86_400 + start
    elif unit == "days":
        days = whole + start
    elif unit == "weeks":  # Stata's year has 52, of which the last is longer
        days = (origin.astype("M8[Y]") + whole // 52).astype("M8[D]").astype(float) + whole % 52 * 7
    else:
        days = (origin.astype("M8[M]") + whole * _MONTHS_IN[unit]).astype("M8[D]").astype(float)
    return Column(name, Value(np.where(np.isnan(counts), np.nan, days), "date"))
