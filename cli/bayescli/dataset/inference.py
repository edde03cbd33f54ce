"""What a column of text means: numbers, truths, dates or labels. What is in doubt becomes a fault."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.dates import (
    DATE_LIKE,
    clock_note,
    is_of_doubtful_century,
    parse_date,
    year_first,
    zones,
)
from bayescli.dataset.numerals import IN_A_SPEC, NUMBER_LIKE, UNITS, merged_code, parse_numbers
from bayescli.dataset.table import Table
from bayescli.dataset.texts import looked_up
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Value

Meanings = Sequence[float | None]
TRUTHS = {"true": 1.0, "false": 0.0}
NO_VALUE = re.compile(r"[-–—.?*]+|n[./]?[ad]\.?|#.+|nan|null|none|missing|[-+]?(inf|infinity|∞)", re.I)


@immutable(eq=False)
class Reading:
    """A column as understood. With a fault (a problem and a remedy), `value` is the column as it came."""

    value: Value
    fault: tuple[str, str] | None = None
    note: str | None = None
    cell: str | None = None  # the text at fault


def with_readings(table: Table, readings: dict[str, Reading]) -> Table:
    table = table.with_columns({name: reading.value for name, reading in readings.items()})
    faults = {name: reading.fault for name, reading in readings.items() if reading.fault}
    notes = {name: reading.note for name, reading in readings.items() if reading.note}
    return replace(table, faults={**table.faults, **faults}).with_column_notes(notes)


def infer(table: Table, name: str) -> Reading:
    """The meaning of a column of tidy text with no empty levels."""
    column = table.columns[name]
    if not column.levels:
        return Reading(Value(column.numbers))
    readings = (read(table, name) for read in (doubted, _as_truths, as_numbers, as_dates))
    return next(filter(None, readings), Reading(column))


def finite(table: Table, name: str, value: Value) -> Reading:
    if not (infinite := np.isinf(value.numbers)).any():
        return Reading(value)
    problem = f'column "{name}" of {table.name} is infinite in {table.name_rows(infinite)}'
    return Reading(
        value, (problem, "Correct the values, or filter those rows out by the column they come from.")
    )


def cell_fault(table: Table, name: str, text: str, complaint: str, remedy: str) -> Reading:
    column = table.columns[name]
    rows = table.name_rows(column.numbers == column.levels.index(text))
    problem = f'column "{name}" of {table.name} has "{text[:60]}" in {rows}, {complaint}'
    return Reading(column, (problem, remedy), cell=text)


def doubted(table: Table, name: str) -> Reading | None:
    doubts = table.notation(name).doubts
    text = next((text for text in table.columns[name].levels if text in doubts), None) if doubts else None
    return None if text is None else cell_fault(table, name, text, *doubts[text])


def as_numbers(table: Table, name: str) -> Reading | None:
    column, notation = table.columns[name], table.notation(name)
    if not any(map(NUMBER_LIKE.fullmatch, column.levels)):
        return None
    by_mark = {mark: parse_numbers(column.levels, mark) for mark in notation.possible_marks}
    mark = min(by_mark, key=lambda mark: (by_mark[mark].count(None), mark != notation.known_mark))
    if None in by_mark[mark]:
        if not _is_mostly(column, by_mark[mark]) and (
            not all(map(NUMBER_LIKE.fullmatch, column.levels)) or as_dates(table, name)
        ):
            return None
        return _stray(table, name, by_mark[mark], "numbers")
    if len(by_mark) > 1 and None not in by_mark["."] + by_mark[","] and by_mark["."] != by_mark[","]:
        doubtful = next(t for t, a, b in zip(column.levels, *by_mark.values(), strict=True) if a != b)
        settled = notation.settle("," if "," in doubtful else ".")
        if not settled:
            remedy = (
                'Say which sign marks the decimals: decimal: "." or decimal: ",", beside the file\'s path.'
            )
            return cell_fault(table, name, doubtful, "which may show decimals or thousands", remedy)
        mark = settled
    return _checked_numbers(table, name, by_mark[mark])


def as_dates(table: Table, name: str) -> Reading | None:
    column = table.columns[name]
    if not any(map(DATE_LIKE.fullmatch, column.levels)):
        return None
    day_first = [parse_date(text, True) for text in column.levels]
    month_first = [
        days if text[:4].isdigit() else parse_date(text, False)
        for text, days in zip(column.levels, day_first, strict=True)
    ]
    days = min(day_first, month_first, key=lambda days: days.count(None))
    if None in days:
        return _stray(table, name, days, "dates") if _is_mostly(column, days) else None
    value = looked_up(column, days, "date")
    remedy = f"Save the dates as year-month-day, with years of four digits: 2024-12-31. {_if_labels(name)}"
    if day_first != month_first and None not in day_first + month_first:
        doubtful = next(t for t, a, b in zip(column.levels, day_first, month_first, strict=True) if a != b)
        return cell_fault(table, name, doubtful, "where the day or the month may come first", remedy)
    if _is_likelier(looked_up(column, year_first(column.levels)).numbers, value.numbers):
        return cell_fault(table, name, column.levels[-1], "where the year may come first or last", remedy)
    if late := [t for t, d in zip(column.levels, days, strict=True) if is_of_doubtful_century(t, d or 0)]:
        return cell_fault(table, name, late[0], "whose year does not show its century", remedy)
    if len(zones(column.levels)) > 1:
        return Reading(value, note=clock_note(name))
    return Reading(value, note=None if column.levels[-1][:4].isdigit() else _example(table, name, value, -1))


def _is_likelier(other: Floats, days: Floats) -> bool:
    """Whether another reading of the same dates brings them much closer together, or into order."""
    other, days = other[~np.isnan(days)], days[~np.isnan(days)]
    is_ordered = len(np.unique(days)) > 5 and (np.diff(other) >= 0).all() and (np.diff(days) < 0).any()
    return bool(is_ordered or np.ptp(other) < 0.75 * np.ptp(days))


def _as_truths(table: Table, name: str) -> Reading | None:
    column = table.columns[name]
    if set(column.levels) == {"T", "F"}:
        return Reading(looked_up(column, [text == "T" for text in column.levels], "logical"))
    if not all(text.lower() in TRUTHS or NO_VALUE.fullmatch(text) for text in column.levels):
        return None
    truths = [TRUTHS.get(text.lower()) for text in column.levels]
    if None not in truths:
        return Reading(looked_up(column, truths, "logical"))
    return _stray(table, name, truths, "TRUE and FALSE") if {0, 1} <= set(truths) else None


def _checked_numbers(table: Table, name: str, numbers: Meanings) -> Reading:
    column = table.columns[name]
    if _are_identifiers(column.levels, numbers):
        return Reading(column, note=f'Column "{name}" is read as labels, as numbers would lose its digits.')
    if not table.notation(name).decimal and (code := merged_code(column.levels, len(table))):
        remedy = f'{_if_labels(name)} If it holds numbers, add decimal: "." beside the file\'s path.'
        return cell_fault(table, name, code, f'which as a number is the same as its "{code[:-1]}"', remedy)
    value = looked_up(column, numbers)
    units = set(UNITS.findall("".join(column.levels)))
    odd = (
        [t for t, n in zip(column.levels, numbers, strict=True) if n and max(units) not in t] if units else []
    )
    if odd and (len(units) > 1 or "%" in units):
        return cell_fault(table, name, odd[0], f"but {max(units)} elsewhere", "Write every cell in one unit.")
    if (reading := finite(table, name, value)).fault:
        return replace(reading, value=column)
    # A sign that the rest of the file does not vouch for is worth a word.
    signs = re.compile(r"[%(]" if table.notation(name).known_mark else r"[%(,]")
    unusual = next((place for place, text in enumerate(column.levels) if signs.search(text)), None)
    return Reading(value, note=None if unusual is None else _example(table, name, value, unusual))


def _are_identifiers(texts: Sequence[str], numbers: Meanings) -> bool:
    """Digits that a float cannot hold, or that differ only in leading zeros."""
    if not all(map(str.isdigit, texts)):
        return False
    too_long = any(len(t.strip("0")) > 15 and (n or 0) >= 2**53 for t, n in zip(texts, numbers, strict=True))
    return too_long or len(set(numbers)) < len(texts)


def _is_mostly(column: Value, meanings: Meanings) -> bool:
    understood = np.array([meaning is not None for meaning in meanings])
    rows = np.bincount(column.codes + 1, minlength=len(meanings) + 1)[1:]
    others = (text for text, known in zip(column.levels, understood, strict=True) if not known)
    if 2 * rows[understood].sum() > rows.sum() or understood.mean() > 0.5:
        return True
    return bool(understood.any()) and all(map(NO_VALUE.fullmatch, others))


def _stray(table: Table, name: str, meanings: Meanings, among: str) -> Reading:
    column = table.columns[name]
    first_row = np.argmax(looked_up(column, meanings).missing & ~column.missing)
    return stray_cell(table, name, column.levels[int(column.numbers[first_row])], among)


def stray_cell(table: Table, name: str, text: str, among: str) -> Reading:
    quoted = json.dumps(text[:60], ensure_ascii=False)
    if among == "numbers" and NUMBER_LIKE.fullmatch(text):
        remedy = f'Correct it, or use recode: {{{name}: {{{quoted}: ...}}}}, or state the "decimal" mark.'
    elif among == "dates" and re.fullmatch(r"[1-6]\d{4}", text):
        day = np.datetime64("1899-12-30") + int(text)
        remedy = f"In a spreadsheet that number is {day}; if so, add recode: {{{name}: {{{text}: {day}}}}}."
    else:
        na = ", ".join([*(json.dumps(word, ensure_ascii=False) for word in table.notation(name).na), quoted])
        remedy = (
            f"If it means missing, add na: [{na}] beside the file's path; otherwise correct or recode it."
        )
        if table.notation(name) is not IN_A_SPEC and table.columns[name].take([0]).texts() == [text]:
            remedy += " If its row is a header, set skip to the number of lines between names and data."
    return cell_fault(table, name, text, f"among {among}", f"{remedy} {_if_labels(name)}")


def _if_labels(name: str) -> str:
    written = name if name.replace(".", "_").isidentifier() else f"`{name}`"
    return f"If the column holds labels, add derive: {{{name}: factor({written})}}."


def _example(table: Table, name: str, value: Value, level: int) -> str:
    column = table.columns[name]
    row = np.argmax(column.numbers == level % len(column.levels))
    written, understood = column.levels[level], value.take([row]).texts()[0]
    return f'In column "{name}" of {table.name}, "{written}" is read as {understood}.'
