"""Cells read as what a column of the dataset needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.inference import (
    NO_VALUE,
    TRUTHS,
    Reading,
    as_dates,
    as_numbers,
    cell_fault,
    doubted,
    infer,
    stray_cell,
)
from bayescli.dataset.numerals import NUMBER_LIKE, parse_number
from bayescli.dataset.table import Table
from bayescli.dataset.texts import looked_up, renamed, text_column, tidied, tidy
from bayescli.errors import Located, UserError
from bayescli.language.values import Value, number_text

_TRUTHS = TRUTHS | {"yes": 1.0, "no": 0.0, "t": 1.0, "f": 0.0, "y": 1.0, "n": 0.0, "1": 1.0, "0": 0.0}


def conform(table: Table, name: str, like: Value | None) -> Reading:
    """A column of tidy text as the same kind as `like`, or as what it looks like if there is none."""
    column = table.columns[name]
    if like is None:
        return infer(table, name)
    if not column.levels:
        return Reading(replace(like, numbers=column.numbers))
    if doubt := doubted(table, name):
        return doubt
    if like.kind == "label":
        return Reading(with_levels_of(renamed(column, _spelt_like(column.levels, like)), like))
    if like.kind == "number":
        return _numbers_or_new_groups(table, name)
    if like.kind == "date":
        remedy = "Write it like 2024-12-31."
        return as_dates(table, name) or cell_fault(table, name, column.levels[0], "which is no date", remedy)
    if odd := [text for text in column.levels if text.lower() not in _TRUTHS]:
        return cell_fault(table, name, odd[0], "which is neither true nor false", "Write TRUE or FALSE.")
    return Reading(looked_up(column, [_TRUTHS[text.lower()] for text in column.levels], "logical"))


def read_written(
    table_name: str, name: Located, cells: Sequence[Located | None], like: Value | None
) -> Value:
    """Cells written in a spec. A wrong one is refused where it stands."""
    na = () if like is not None and "NA" in like.levels else ("NA",)
    column = tidied(text_column(cell.text if cell else None for cell in cells), na)
    reading = conform(Table(table_name, {name.text: column}, np.arange(len(cells)) + 1), name.text, like)
    if not reading.fault:
        return reading.value
    if like is None and not any(NO_VALUE.fullmatch(text) for text in column.levels):
        return column
    wrong = next((cell for cell in cells if cell and tidy(cell.text) == reading.cell), name)
    example = {"logical": "TRUE or FALSE", "date": "a date such as 2024-12-31"}
    wanted = example.get(like.kind if like else "", "a finite number such as 1234.5")
    problem = f'"{wrong.text}" will not do in the column "{name.text}"' if reading.cell else reading.fault[0]
    raise UserError(wrong.place, problem, f"Write {wanted}, or NA for a missing value.")


def with_levels_of(column: Value, like: Value) -> Value:
    """Coded by the other's levels, with any labels that it lacks after them."""
    used = replace(column.as_labels(), order="file").without_empty_levels()
    coded = used.relevelled(list(dict.fromkeys(like.levels + used.levels)))
    return replace(like, numbers=coded.numbers, levels=coded.levels)


def plain_spelling(text: str) -> str:
    """One spelling for each number and truth: 7 for 007 or 7.0, and TRUE for true."""
    if text.lower() in TRUTHS:
        return text.upper()
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    number = parse_number(text)
    return text if number is None else number_text(number)


def _spelt_like(texts: Sequence[str], like: Value) -> list[str]:
    known = set(like.levels)
    if known.issuperset(texts):
        return list(texts)
    spellings = {plain_spelling(level): level for level in like.levels}
    if len(spellings) < len(known):
        return list(texts)
    if known <= {"TRUE", "FALSE"}:
        spellings |= {word: "TRUE" if truth else "FALSE" for word, truth in _TRUTHS.items()}
    spellings = {number_text(code): label for label, code in like.coding} | spellings
    return [text if text in known else spellings.get(plain_spelling(text), text) for text in texts]


def _numbers_or_new_groups(table: Table, name: str) -> Reading:
    """Words in a column of numbers may name new groups, which only the model can tell."""
    column = table.columns[name]
    words = [text for text in column.levels if not NUMBER_LIKE.fullmatch(text)]
    if not words:
        return as_numbers(table, name) or stray_cell(table, name, column.levels[0], "numbers")
    if all(text.lower() in TRUTHS for text in column.levels):
        return Reading(looked_up(column, [TRUTHS[text.lower()] for text in column.levels]))
    if stray := next(filter(NO_VALUE.fullmatch, words), None):
        return stray_cell(table, name, stray, "numbers")
    return Reading(renamed(column, [plain_spelling(text) for text in column.levels]))
