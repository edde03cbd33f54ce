"""Missing values: the rows that have them, and cells that may not be values at all."""

import json
from collections.abc import Sequence

import numpy as np

from bayescli.dataset.dates import parse_date
from bayescli.dataset.numerals import parse_number
from bayescli.dataset.table import Table, headed_rows
from bayescli.errors import NOWHERE, Place, UserError, listing
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask, Value

# 77, 88 and 96 to 99; the same with more digits, such as 9998 or 999.9; and the small negative ones.
_LONG_CODES = [
    float(code)
    for more in range(1, 9)
    for code in ("7" * more + "7", "8" * more + "8", *("9" * more + end for end in (*"6789", "9.9", "9.99")))
]
_CODES = frozenset([*_LONG_CODES, *(-code for code in _LONG_CODES), 9, -1, -7, -8, -9, -32768])
# The first and last days that spreadsheets, databases and their users know.
_FIRST_DAYS = [f"{year:04}-01-01" for year in (1, 1753, 1800, 1900, 1901, 1904, 1960, 1970, 2100, 3000, 9999)]
_LAST_DAYS = [f"{year}-12-31" for year in (1899, 1969, 2099, 2999, 4712, 9999)]
_DATE_CODES = frozenset(map(parse_date, [*_FIRST_DAYS, *_LAST_DAYS, "1899-12-30", "9999-09-09"]))


@immutable(eq=False)
class Suspects:
    """Cells of one column that may not be values at all. If they are only `unusual`, a note will do."""

    rows: Mask
    problem: str
    remedy: str
    unusual: bool = False

    def marked_in(self, table: Table, name: str) -> Table:
        if self.unusual:
            derived = "" if f'"{name}"' in self.problem else f', and "{name}" is derived from it'
            return table.with_column_notes({name: f"The {self.problem}{derived}. {self.remedy}"})
        return table.with_fault(name, self.problem, self.remedy)


def complete_rows(
    table: Table, columns: Sequence[str], refuse_at: Place | None = None
) -> tuple[Table, dict[str, int]]:
    """The rows that have all these columns, and how many rows lack each column that has any gaps."""
    masks = {name: table.column(name, refuse_at or NOWHERE).missing for name in columns}
    gaps = {name: mask for name, mask in masks.items() if mask.any()}
    if not gaps:
        return table.without_empty_levels(), {}
    if refuse_at is not None:
        where = "; ".join(f'"{name}" in {table.name_rows(mask)}' for name, mask in gaps.items())
        remedy = "Fill them in, or set missing to drop or impute."
        raise UserError(refuse_at, f"{table.name} has missing values: {where}", remedy)
    complete = table.take(~np.logical_or.reduce(list(gaps.values())))
    return complete.without_empty_levels(), {name: int(mask.sum()) for name, mask in gaps.items()}


def suspected_summaries(table: Table) -> dict[str, Suspects]:
    """The doubtful rows that the filter has left in, for each column in which they have figures."""
    rows = np.isin(table.source_rows, list(table.doubtful_rows))
    if not rows.any():
        return {}
    doubtful = zip(table.file_cells[0][rows].tolist(), table.source_rows[rows].tolist(), strict=True)
    where = headed_rows({in_file: table.doubtful_rows[row] for in_file, row in doubtful})
    problem = f"{table.name} seems to have a summary in {where}, but the other rows do not add up to it"
    remedy = "To leave that out, add totals: skip beside the file's path. If it is data, add totals: keep."
    return {
        name: Suspects(rows, problem, remedy)
        for name, value in table.columns.items()
        if (value.kind == "number" or name in table.faults) and not value.take(rows).missing.all()
    }


def suspected_codes(table: Table, name: str, real: set[str], usual: Value | None = None) -> Suspects | None:
    """Cells such as -999 that lie far from the column's other values and any `usual` ones, unless `real`."""
    value, labelled = table.columns[name], table.notation(name).missing_codes
    if value.is_categorical or name in table.faults:
        return None
    is_date, (low, high) = value.kind == "date", (end.reduce(value.numbers) for end in (np.fmin, np.fmax))
    codes = set(_DATE_CODES if is_date else _CODES.union(labelled, _own_codes(value.numbers, low, high)))
    codes -= set(map(parse_date if is_date else parse_number, real))
    if codes.isdisjoint((low, high)):
        return None
    distinct, counts = np.unique(value.numbers[~value.missing], return_counts=True)
    is_code = np.isin(distinct, np.array(list(codes)))
    rest = np.union1d(distinct[~is_code], [] if usual is None else usual.numbers[~usual.missing])

    def stands_out(code: float, count: int) -> bool:
        if is_date:
            return _is_far_date(code, rest)
        return _is_far(code, count, count / counts.sum(), rest) or _is_heaped(
            code, count, rest, counts[~is_code]
        )

    found = [
        code
        for code, count in zip(distinct[is_code].tolist(), counts[is_code].tolist(), strict=True)
        if rest.size and not rest[0] <= code <= rest[-1] and (code in labelled or stands_out(code, count))
    ]
    if not found:
        return None
    rows, texts = np.isin(value.numbers, found), Value(np.array(found), value.kind).texts()
    ends = Value(rest[[0, -1]], "date").texts() if is_date else [f"{end:.6g}" for end in rest[[0, -1]]]
    problem = (
        f'column "{name}" of {table.name} has {listing(texts, quote="")} in {table.name_rows(rows)},'
        f" which looks like a code for a missing value: the others run from {ends[0]} to {ends[1]}"
    )
    key = json.dumps(name, ensure_ascii=False) if not name.isidentifier() else name
    lost, kept = (", ".join(f"{text}: {new or text}" for text in texts) for new in ("null", None))
    remedy = (
        f"If it means missing, add recode: {{{key}: {{{lost}}}}} under dataset, or list it in na."
        f" If it is a real value, say so with recode: {{{key}: {{{kept}}}}}."
    )
    # One high value among measurements is as likely an outlier, or the bound of a censored row.
    is_outlier = rows.sum() == 1 and found[0] > 0 and found[0] not in labelled and bool((rest % 1).any())
    return Suspects(rows, problem, remedy, bool(is_outlier) and not is_date)


def _own_codes(numbers: Floats, low: float, high: float) -> list[float]:
    """What may be a code in this column only: 7 and 8 beside a 9, or a recurring negative such as -200."""
    beside = [] if high != 9 else [7.0, 8.0] if 6 not in numbers else [8.0] * (7 not in numbers)
    recurs = low <= -10 and low % 1 == 0 and (numbers == low).sum() > 2 and len(np.unique(numbers)) > 10
    return beside + [low] * bool(recurs)


def _is_far_date(code: float, rest: Floats) -> bool:
    """Where dates stand for years, the first of January is nothing special."""
    days = rest.astype("M8[D]")
    gap = max(rest[0] - code, code - rest[-1])
    return gap > max((rest[-1] - rest[0]) / 4, 3650) and (gap > 2e5 or (days != days.astype("M8[Y]")).any())


def _is_heaped(code: float, count: int, rest: Floats, counts: Indices) -> bool:
    """A code need not be far if the values would not pile up there: past a scale's end, or below zero."""
    gap, is_whole = max(rest[0] - code, code - rest[-1]), not (rest % 1).any()
    if len(counts) < 3 or rest[0] < 0:
        return False
    if is_whole and rest[0] <= 1 and rest[-1] - rest[0] + 1 == len(rest) <= 11:
        at_end = counts[0 if code < 0 else -1]
        is_balanced = (counts == count).all()  # as are the visits of a trial
        return (at_end >= 5 or code < 0) and (gap - 1) * (at_end * count) ** 0.5 >= 8 and not is_balanced
    return code < 0 and (is_whole or code < -1) and len(rest) > 5 and count > max(4, 3 * counts[:5].max())


def _is_far(code: float, count: int, share: float, rest: Floats) -> bool:
    """The shorter the code, the likelier it is a real value, and the more it has to stand out."""
    span, gap = rest[-1] - rest[0], max(rest[0] - code, code - rest[-1])
    if code > 0 and len(rest) > 1 and np.mean(np.floor(rest) % 10 == 9) > 0.5:  # prices
        return False
    is_lone_negative = code < 0 <= rest[0]
    if abs(code) > 100 or code <= -77:
        return is_lone_negative or (gap > span / 2 and gap > abs(code) / 3)
    if len(rest) < 2 or share > 0.3:
        return False
    if is_lone_negative and count > 1 and len(rest) > 5 and gap > 1.5 * (rest[5] - rest[0]):
        return True
    if abs(code) < 10:
        return abs(code) == 9 and count > 1 and gap > 3 * span
    return gap > abs(code) / 3 and gap > span * (1 if count > 1 else 2)
