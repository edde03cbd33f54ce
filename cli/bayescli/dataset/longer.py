"""A wide table made long: some columns are stacked into one, beside a column of their names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli import limits
from bayescli.dataset.readers.cells import cell_text
from bayescli.dataset.table import Table
from bayescli.dataset.texts import renamed
from bayescli.errors import UserError
from bayescli.language.values import Value
from bayescli.spec.tables import Longer

_KINDS = {"number": "numbers", "logical": "TRUE and FALSE", "label": "labels", "date": "dates"}


def lengthen(table: Table, spec: Longer, strict: bool = True) -> Table:
    """Each row once for every listed column, in that order. Unless `strict`, the table may lack some."""
    listed = tuple(name.text for name in spec.columns)
    for name in (name for name in spec.columns if strict and name.text not in table):
        table.column(name.text, name.place)
    places = np.flatnonzero([name in table for name in listed])
    wide = {listed[place]: table.columns[listed[place]] for place in places}
    kept = {name: value for name, value in table.columns.items() if name not in wide}
    _refuse_clashes(table, spec, kept)
    _refuse_too_long(len(table) * len(wide), len(kept) + 2, spec)
    names, values = spec.names.text, spec.values.text
    faults = [table.faults[name] for name in wide if name in table.faults] or _mixed_kinds(
        table, wide, values
    )
    notation = table.notation(next((name for name in wide if name in table.faults), next(iter(wide))))
    codes = tuple(code for name in wide for code in table.notation(name).missing_codes)
    parts = [_as_text(v, notation.known_mark or ".") if faults else v for v in wide.values()]
    columns = {name: replace(v, numbers=np.repeat(v.numbers, len(wide))) for name, v in kept.items()}
    columns[names] = Value(np.tile(places.astype(float), len(table)), "label", listed, "file")
    columns[values] = _interleaved(parts)

    def long_rows(row: np.ndarray | int) -> np.ndarray:
        return (row - 1) * len(listed) + places + 1

    return replace(
        table,
        columns=columns,
        source_rows=long_rows(table.source_rows[:, None]).ravel(),
        stacked=listed,
        faults={n: f for n, f in table.faults.items() if n not in wide}
        | dict(zip([values], faults, strict=False)),
        notations={**table.notations, values: replace(notation, missing_codes=codes)},
        subjects={note: values if name in wide else name for note, name in table.subjects.items()},
        doubtful_rows={n: x for row, x in table.doubtful_rows.items() for n in long_rows(row).tolist()},
    )


def _refuse_clashes(table: Table, spec: Longer, kept: Mapping[str, Value]) -> None:
    for key, name in (("names", spec.names), ("values", spec.values)):
        if name.text in kept:
            problem = f'{table.name} has a column "{name.text}" already'
            raise UserError(name.place, problem, f"Give `{key}` another name.")


def _refuse_too_long(rows: int, columns: int, spec: Longer) -> None:
    if rows > limits.DATA_ROWS or rows * columns > limits.DATA_CELLS:
        problem = (
            f"the long table would have {rows:,} rows of {columns:,} columns; "
            f"the limits are {limits.DATA_ROWS:,} rows and {limits.DATA_CELLS:,} cells"
        )
        raise UserError(spec.columns[0].place, problem, "List fewer columns, or save a smaller file.")


def _mixed_kinds(table: Table, wide: Mapping[str, Value], values: str) -> list[tuple[str, str]]:
    """A fault, if they differ. An empty column goes with any."""
    first: dict[str, str] = {}
    for name in (name for name, value in wide.items() if not value.missing.all()):
        first.setdefault(wide[name].kind, name)
    if len(first) < 2:
        return []
    kinds = " and ".join(f'{_KINDS[kind]} in "{name}"' for kind, name in first.items())
    remedy = (
        f'Stack only columns of one kind, or recode "{values}". '
        f"If they are all labels, add derive: {{{values}: factor({values})}}."
    )
    return [(f'"{values}" would mix what {table.name} holds: {kinds}', remedy)]


def _as_text(value: Value, mark: str) -> Value:
    """As the file would write it, so that the whole column can be read again once it is mended."""
    if value.kind != "number":
        return replace(value.as_labels(), order="sorted")
    distinct = np.unique(value.numbers[~value.missing])
    places = np.where(value.missing, np.nan, np.searchsorted(distinct, value.numbers))
    return renamed(Value(places, "label"), [cell_text(number, mark) for number in distinct.tolist()])


def _interleaved(parts: Sequence[Value]) -> Value:
    filled = [part for part in parts if not part.missing.all()] or parts
    like = filled[0]
    if like.kind == "label":
        # A factor keeps its order, and the one with the most labels is the likeliest to have them all.
        fullest = sorted(filled, key=lambda part: -len(part.levels))
        levels = list(dict.fromkeys(level for part in fullest for level in part.levels))
        is_sorted = all(part.order == "sorted" for part in filled)
        parts = [part.relevelled(sorted(levels) if is_sorted else levels) for part in parts]
        pairs = tuple(dict.fromkeys(pair for part in filled for pair in part.coding))
        coding = pairs if len(pairs) == len(dict(pairs)) == len(levels) else ()
        like = Value(like.numbers, "label", parts[0].levels, "sorted" if is_sorted else "file", coding)
    return replace(like, numbers=np.column_stack([part.numbers for part in parts]).ravel())
