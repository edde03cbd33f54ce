"""A spreadsheet's last row of totals, which would otherwise be fitted as one huge case."""

import re
from dataclasses import replace

import numpy as np

from bayescli.dataset.numerals import MARKS, parse_number
from bayescli.dataset.readers.cells import Cells
from bayescli.dataset.texts import looked_up
from bayescli.language.values import Value

_HEADING = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_ROUNDING = 0.005


def without_totals(cells: Cells) -> Cells:
    """The last row goes only if it both says that it is a total and adds up."""
    values = [column.value for column in cells.columns]
    if cells.source_rows is None or len(cells.source_rows) < 3:
        return cells
    last = [value.levels[int(value.numbers[-1])].strip() for value in values if value.levels]
    heading = next(filter(_HEADING.fullmatch, last), None)
    if not heading or not any(_adds_up(value, mark) for value in values for mark in MARKS):
        return cells
    columns = [replace(column, value=column.value.take(slice(-1))) for column in cells.columns]
    notes = (*cells.notes, f'the last row ("{heading}") sums up the others and is skipped')
    return replace(cells, columns=columns, source_rows=cells.source_rows[:-1], notes=notes)


def _adds_up(value: Value, mark: str) -> bool:
    if value.levels:
        value = looked_up(value, [parse_number(text.strip(), mark) for text in value.levels])
    above, last = value.numbers[:-1][np.isfinite(value.numbers[:-1])], value.numbers[-1]
    if len(set(above.tolist())) < 2:
        return False
    return bool(np.isclose(last, [above.sum(), above.mean()], rtol=_ROUNDING, atol=0).any())
