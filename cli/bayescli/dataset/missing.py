"""Missing values: the rows that have them, and numbers that may stand for them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, Place, UserError, listing
from bayescli.language.values import Floats, Mask, Value, number_text

# 77, 88 and 96 to 99; the same with more digits, such as 9998 or 999.9; and the small negative ones.
_LONG_CODES = [
    float(code)
    for more in range(1, 9)
    for code in ("7" * more + "7", "8" * more + "8", *("9" * more + end for end in (*"6789", "9.9", "9.99")))
]
_CODES = frozenset([*_LONG_CODES, *(-code for code in _LONG_CODES), 9, -1, -7, -8, -9, -32768])


@dataclass(frozen=True, eq=False)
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


def suspected_codes(
    table: Table, name: str, real: set[float | None], usual: Value | None = None
) -> Suspects | None:
    """Cells such as -999 that lie far from the column's other values and any `usual` ones, unless `real`."""
    value, labelled = table.columns[name], table.notation(name).missing_codes
    if value.kind != "number" or name in table.faults:
        return None
    codes = _CODES.union(labelled) - real
    if codes.isdisjoint(extreme.reduce(value.numbers) for extreme in (np.fmin, np.fmax)):
        return None
    distinct, counts = np.unique(value.numbers[~value.missing], return_counts=True)
    is_code = np.isin(distinct, list(codes))
    rest = np.union1d(distinct[~is_code], [] if usual is None else usual.numbers[~usual.missing])
    found = [
        code
        for code, count in zip(distinct[is_code].tolist(), counts[is_code].tolist(), strict=True)
        if rest.size and not rest[0] <= code <= rest[-1]
        if code in labelled or _is_far(code, count, count / counts.sum(), rest)
    ]
    if not found:
        return None
    rows, texts = np.isin(value.numbers, found), [number_text(code) for code in found]
    problem = (
        f'column "{name}" of {table.name} has {listing(texts, quote="")} in {table.name_rows(rows)},'
        f" which looks like a code for a missing value: the others run from {rest[0]:.6g} to {rest[-1]:.6g}"
    )
    key = json.dumps(name, ensure_ascii=False) if not name.isidentifier() else name
    lost, kept = (", ".join(f"{text}: {new or text}" for text in texts) for new in ("null", None))
    remedy = (
        f"If it means missing, add recode: {{{key}: {{{lost}}}}} under dataset, or list it in na."
        f" If it is a real value, say so with recode: {{{key}: {{{kept}}}}}."
    )
    # One high value among measurements is as likely an outlier, or the bound of a censored row.
    is_outlier = rows.sum() == 1 and found[0] > 0 and found[0] not in labelled and bool((rest % 1).any())
    return Suspects(rows, problem, remedy, bool(is_outlier))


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
