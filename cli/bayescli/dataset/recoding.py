"""A spec's `recode` and `levels`."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.conforming import read_written
from bayescli.dataset.inference import finite, infer, with_readings
from bayescli.dataset.numerals import IN_A_SPEC, Notation, parse_number
from bayescli.dataset.table import Table
from bayescli.dataset.texts import renamed, tidy
from bayescli.errors import Located, UserError, listing, nearest
from bayescli.language.values import Value

Changes = Mapping[Located, Located | None]


def recode(table: Table, name: Located, changes: Changes, strict: bool = True) -> Table:
    """With `strict`, an old label that the column never had is taken for a typo."""
    value = _as_it_came(table, name)
    if not changes:
        return table
    olds = read_written(table.name, name, list(changes), value)
    news = [
        None if new is None or tidy(new.text) in ("", "NA") else tidy(new.text) for new in changes.values()
    ]
    if strict:
        _refuse_unknown(name, list(changes), olds, value)
    if value.kind == olds.kind == "number" and all(
        new is None or parse_number(new) is not None for new in news
    ):
        numbers = value.numbers.copy()
        for old, new in zip(olds.numbers, news, strict=True):
            numbers[value.missing if np.isnan(old) else value.numbers == old] = parse_number(new or "")
        return with_readings(table, {name.text: finite(table, name.text, Value(numbers))})
    is_faulty = name.text in table.faults
    notation = table.notation(name.text) if is_faulty else IN_A_SPEC
    names = {old: _spelt_in(notation, new) for old, new in zip(olds.texts(), news, strict=True)}
    labels = value.as_labels()
    labels = replace(labels, numbers=np.nan_to_num(labels.numbers, nan=len(labels.levels)))
    recoded = renamed(labels, [names.get(level, level) for level in (*labels.levels, None)])
    coding = tuple((new, code) for old, code in value.coding if (new := names.get(old, old)))
    recoded = replace(recoded, coding=coding if len(dict(coding)) == len(coding) else ())
    changed = table.with_columns({name.text: recoded.without_empty_levels()})
    reading = infer(replace(changed, notations={name.text: notation}), name.text)
    stays_labels = reading.fault or reading.value.kind == "label" or not any(news)
    if stays_labels and not is_faulty and (value.kind == "label" or any(news)):
        return table.with_columns({name.text: recoded})
    return with_readings(table, {name.text: reading})


def reread_faulty(table: Table, names: Sequence[str]) -> Table:
    """Looks again at columns whose stray cells may have gone with the rows that were filtered out."""
    for name in filter(table.faults.__contains__, names):
        value = table.columns[name].without_empty_levels()
        fewer = table.with_columns({name: value})
        reading = infer(fewer, name) if value.kind == "label" else finite(fewer, name, value)
        if not reading.fault and reading.value.kind != "label":
            table = with_readings(table, {name: reading})
    return table


def declare_levels(table: Table, name: Located, levels: Sequence[Located]) -> Table:
    value = _as_it_came(table, name)
    if value.kind != "label":
        table.column(name.text, name.place)
    stated = read_written(table.name, name, levels, value).texts()
    seen: set[str | None] = {None}
    for level, text in zip(levels, stated, strict=True):
        if text in seen:
            problem = f'"{level.text}" is listed twice' if text else f'"{level.text}" is missing, not a level'
            raise UserError(level.place, problem, "Remove it from the list.")
        seen.add(text)
    names = [str(text) for text in stated]
    declared = replace(value.relevelled(names), order="declared")
    if (unlisted := declared.missing & ~value.missing).any():
        labels = list(dict.fromkeys(value.take(unlisted).texts()))
        present = set(value.as_labels().levels)
        unused = [level for level, text in zip(levels, names, strict=True) if text not in present]
        problem = f'"{name.text}" also has {listing(labels)}, in {table.name_rows(unlisted)}'
        if unused:
            problem = f'"{name.text}" has no "{unused[0].text}", but has {listing(labels)}'
            raise UserError(unused[0].place, problem, nearest(unused[0].text, map(str, labels)))
        raise UserError(name.place, problem, "List every label, or filter or recode the others.")
    return table.with_columns({name.text: declared})


def spelling_notes(table: Table) -> dict[str, str]:
    """For each column that has them, a note on labels that may be one label typed in several ways."""
    notes = {}
    for name, value in table.columns.items():
        if value.order == "declared" or name in table.faults:
            continue
        spellings = defaultdict(list)
        for level in value.levels:
            spellings[_loosely(level)].append(level)
        if alike := next((group for group in spellings.values() if len(group) > 1), None):
            how = "case" if len(set(map(str.casefold, alike))) == 1 else "how they are typed"
            problem = f'Column "{name}" has labels that differ only in {how} ({listing(alike)})'
            notes[name] = f"{problem}; recode merges them."
    return notes


def _loosely(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _as_it_came(table: Table, name: Located) -> Value:
    """The column even if it has a fault, which is about to be mended."""
    return table.columns[name.text] if name.text in table else table.column(name.text, name.place)


def _refuse_unknown(name: Located, written: Sequence[Located], olds: Value, value: Value) -> None:
    for old, text in zip(written, olds.texts(), strict=True):
        if text is None or olds.kind != "label":
            continue
        if value.kind == "label" and text not in value.levels:
            raise UserError(old.place, f'"{name.text}" has no label "{text}"', nearest(text, value.levels))
        if value.kind != "label" and parse_number(text) is None:
            remedy = "Remove this entry."
            raise UserError(old.place, f'"{name.text}" holds numbers, so it has no "{text}"', remedy)


def _spelt_in(notation: Notation, text: str | None) -> str | None:
    """A number from the spec as the file would write it, so that it reads like its neighbours."""
    is_number = text is not None and "," not in text and parse_number(text) is not None
    return text.replace(".", ",") if text and is_number and notation.known_mark == "," else text
