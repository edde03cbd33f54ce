"""Rows that are not data: totals, subtotals and means of other rows, and the header over again.

Neither a word such as "Total" nor a sum is enough alone, as both occur in real rows. The less a row says
about itself, the less likely its figures must be to fit by chance. One that only looks the part is in doubt.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from bayescli.dataset.numerals import parse_numbers
from bayescli.dataset.table import Table
from bayescli.dataset.texts import looked_up
from bayescli.language.values import Floats, Indices, Mask, Value

Statistics = tuple[Callable[..., Any], ...]
Headed = tuple[Value, Mask, re.Pattern[str]]  # a column, its rows with one kind of heading, and that kind
_PLAIN_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum)\W*", re.I)
_TOTAL = re.compile(
    r"\b((sub|grand)?tota(l|ls|le|les|al|ux)|sum|suma|somme|\w*summe|\w*gesamt|итого)\b|[合小总総][计計]",
    re.I,
)
_ALL = re.compile(r"^(all|overall|combined|both|world$)\b", re.I)
_MEAN = re.compile(r"\b(means?|averages?|avg|mittelwert|durchschnitt|moyenne|media|promedio)\b", re.I)
_MEDIAN = re.compile(r"^median\b", re.I)
_SUM_OR_MEAN: Statistics = (np.sum, np.mean)
_sd = partial(np.std, ddof=1)
_HEADINGS: dict[re.Pattern[str], Statistics] = {
    **dict.fromkeys((_TOTAL, _ALL, _MEAN), _SUM_OR_MEAN),
    _MEDIAN: (np.median,),
    re.compile(r"^(sd|std?\.? ?dev\w*|std|standard deviation)\b", re.I): (_sd, np.std),
    re.compile(r"^(sem?|std?\.? ?err\w*|standard error)\b", re.I): (lambda x: _sd(x) / len(x) ** 0.5,),
    re.compile(r"^%?(cv|rsd)\b", re.I): (lambda x: _sd(x) / x.mean(), lambda x: 100 * _sd(x) / x.mean()),
    re.compile(r"^(min|max)(imum)?\W*$", re.I): (np.min, np.max),
    re.compile(r"^(n|count)\W*$", re.I): (len,),
}
_ANY_HEADING = re.compile("|".join(pattern.pattern for pattern in _HEADINGS), re.I)
# The greatest chance of a coincidence for a row with such a heading, with none, and with any other.
_HEADED, _BLANK, _UNMARKED = 0.25, 0.01, 0.001
_ROUNDING, _CLOSE_ROUNDING = 0.005, 0.0001
_LONGEST_HEADING = 60
_NO_DIGITS = str.maketrans("", "", "0123456789")
_COLUMNS_TRIED = 20
_ROWS_TRIED = 20


@np.errstate(all="ignore")
def summary_rows(table: Table) -> tuple[Mask, Mask]:
    """The rows that are surely not data, and those in doubt."""
    found = _repeated_headers(table)
    figures = list(islice(_figures(table), _COLUMNS_TRIED))
    if len(table) < 3 or not figures:
        return found, np.zeros_like(found)
    headed = [each for value in table.columns.values() for each in _headed(value)]
    any_headed = np.any([found, *(rows for _, rows, _ in headed)], axis=0)
    for _, rows, pattern in headed:
        # Another word, such as "Average", may head a summary too, or be an ordinary label.
        for data in (~any_headed, ~rows & ~found)[: 1 + bool((any_headed & ~rows).any())]:
            found |= _summing_up(figures, rows, data, _HEADINGS[pattern], _HEADED)
    for value in list(table.columns.values())[:3]:
        if 0 < (blank := value.missing & ~found).sum() <= len(table) / 3:
            found |= _summing_up(figures, blank, ~blank & ~found, _SUM_OR_MEAN, _BLANK)
    found |= _unmarked(figures, ~found)
    doubtful = _towering_totals(table, figures, found) | _at_the_ends(table, figures, found, headed)
    return found, doubtful & ~found


def _towering_totals(table: Table, figures: Sequence[Floats], found: Mask) -> Mask:
    doubtful = np.zeros_like(found)
    for value in table.columns.values():
        for code in (code for code, text in enumerate(value.levels) if _PLAIN_TOTAL.fullmatch(text)):
            rows = (value.numbers == code) & ~found
            if 0 < 3 * rows.sum() < (~rows).sum():
                doubtful |= rows & any(np.median(x[rows]) > 2 * _largest(x[~rows & ~found]) for x in figures)
    return doubtful


def _at_the_ends(table: Table, figures: Sequence[Floats], found: Mask, headed: Sequence[Headed]) -> Mask:
    """Rows that stand where summaries do and look like them, but may be out of date or of another kind."""
    doubtful, places = np.zeros_like(found), np.arange(len(table))
    once = [(rows & ~found, kind) for value, rows, kind in headed if _names_rows(value, rows)]
    is_headed = np.any([found, *(rows for rows, _ in once)], axis=0)
    if len(body := places[~is_headed]) < 6:
        return doubtful
    is_below = places > body[-1]
    is_set_apart = np.diff(table.source_rows, prepend=table.source_rows[0]) > 1
    is_set_apart &= is_set_apart.sum() < len(table) / 3  # unless the whole file is double-spaced
    unlabelled = next(iter(table.columns.values())).missing & ~found
    is_marked = is_set_apart | (unlabelled & (unlabelled.sum() < 3))
    for rows, kind in once:
        outer = rows & (is_below | (places < body[0]))
        is_marked |= outer & (kind in (_TOTAL, _ALL))
        if kind in (_MEAN, _MEDIAN) and outer.any():
            doubtful |= outer & _is_central(figures, outer, body)
    for row in {*places[~found][[0, -1]], *places[is_below & ~found][:_ROWS_TRIED]}:
        doubtful[row] |= _is_like_a_sum(figures, row, ~is_headed & (places != row), is_marked[row])
    doubtful |= np.logical_or.accumulate(is_below & (found | doubtful | is_set_apart))
    # What follows an empty row and opens with a summary, a title or other names is a table of its own.
    for opens in (found, unlabelled, np.all([np.isnan(x) for x in figures], axis=0)):
        start = int(opens.argmax())
        if opens[start] and is_set_apart[start] and 3 * start >= 2 * len(table):
            doubtful[start:] |= not _repeated_headers(table, exactly=True)[start:].any()
    return doubtful


def _names_rows(column: Value, rows: Mask) -> bool:
    """Whether these cells may head their rows, unlike a category that recurs or a remark in the margin."""
    return len(np.unique(column.numbers[rows])) == rows.sum() and column.missing.mean() < 0.5


def _largest(cells: Floats) -> float:
    """Infinite if none is positive, so that nothing towers over them."""
    return float(np.fmax.reduce(cells, initial=0)) or math.inf


def _is_central(figures: Sequence[Floats], rows: Mask, others: Indices) -> bool:
    known = [(x[rows].mean(), x[others][~np.isnan(x[others])]) for x in figures]
    near = [abs(own - rest.mean()) < 0.6 * rest.std() for own, rest in known if rest.size and own == own]
    return 3 * sum(near) >= 2 * len(near)


def _is_like_a_sum(figures: Sequence[Floats], row: int, others: Mask, is_marked: bool) -> bool:
    """The largest of skewed values may also be near the sum of the rest, so it must stand out further."""
    # A zero under positive cells speaks against a sum.
    positive = [x for x in figures if x[row] > 0 or x[row] == 0 < np.nansum(x)]
    tops = [(x[row], x[others]) for x in positive if not (others & (x >= x[row])).any()]
    if is_marked:
        return any(own > max(2 * _largest(rest), np.nansum(rest) / 2) for own, rest in tops)
    towering = [(own, rest) for own, rest in tops if own > 5 * _largest(rest) and not _is_sorted(rest)]
    return 2 * sum(0.6 < own / np.nansum(rest) < 1.2 for own, rest in towering) > len(positive)


def _repeated_headers(table: Table, exactly: bool = False) -> Mask:
    """As when files were pasted one below another."""
    named = [(name, value) for name, value in table.columns.items() if name in value.levels]
    if len(named) < max(2, len(table.columns) - (not exactly)):
        return np.zeros(len(table), dtype=bool)
    return np.all([value.numbers == value.levels.index(name) for name, value in named], axis=0)


def _figures(table: Table) -> Iterator[Floats]:
    """The columns of numbers that vary, also those with a stray word."""
    for name, value in table.columns.items():
        if value.kind == "label" and name in table.faults:
            value = looked_up(value, parse_numbers(value.levels, table.notation(name).known_mark or "."))
        if value.kind == "number" and np.fmax.reduce(value.numbers) > np.fmin.reduce(value.numbers):
            yield value.numbers


def _headed(column: Value) -> Iterator[Headed]:
    # Identifiers may be as many as rows, but without their digits they are few.
    stems = set("\n".join(column.levels).translate(_NO_DIGITS).split("\n"))
    if not any(len(stem) <= _LONGEST_HEADING and _ANY_HEADING.search(stem) for stem in stems):
        return
    worded = ((n, x) for n, x in enumerate(column.levels) if x.isalpha() or not x.isalnum())
    texts = {n: x for n, x in worded if len(x) <= _LONGEST_HEADING and _ANY_HEADING.search(x)}
    for pattern in _HEADINGS:
        if codes := [code for code, text in texts.items() if pattern.search(text)]:
            yield column, np.isin(column.numbers, codes), pattern


def _summing_up(
    figures: Sequence[Floats], rows: Mask, data: Mask, statistics: Statistics, limit: float
) -> Mask:
    """Those of the rows that sum up all the data, or the data between them and the next such row."""
    places, others = np.flatnonzero(rows), np.flatnonzero(data)
    if np.sum in statistics and limit == _HEADED and _are_margins(figures, places, others):
        return rows
    cuts = np.searchsorted(others, places)
    edges = np.unique([0, *cuts, len(others)])

    # In a sorted column, such as the year, the middle row is at the mean as a matter of course.
    sums = tuple(f for f in statistics if f is np.sum)
    tried_on = [sums if _is_sorted(x) else statistics for x in figures]
    rounding = _ROUNDING if limit == _HEADED else _CLOSE_ROUNDING

    @cache
    def summaries(start: int, stop: int) -> list["_Summary"]:
        return [_Summary(x[others[start:stop]], own) for x, own in zip(figures, tried_on, strict=True)]

    chances: dict[int, float] = {}
    for tried, (row, cut) in enumerate(zip(places.tolist(), cuts, strict=True)):
        if tried - len(chances) > _ROWS_TRIED + len(chances):
            break
        at = int(np.searchsorted(edges, cut))
        blocks = {(0, len(others)), (edges[max(at - 1, 0)], cut), (cut, edges[min(at + 1, len(edges) - 1)])}
        chance = min(_chance([x[row] for x in figures], summaries(*block), rounding) for block in blocks)
        if chance <= 1:
            chances[row] = chance
    telling = [chance for chance in chances.values() if chance <= _HEADED]
    is_pattern = 3 * len(chances) >= 2 * len(places) <= 4 * len(telling) and math.prod(telling) <= limit
    chosen = [row for row, chance in chances.items() if is_pattern or chance * len(places) <= _UNMARKED]
    return np.isin(np.arange(len(rows)), chosen)


def _is_sorted(x: Floats) -> bool:
    steps = np.diff(x[~np.isnan(x)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _are_margins(figures: Sequence[Floats], places: Indices, others: Indices) -> bool:
    """Whether these few rows hold as much as all the others, as totals do wherever they were sorted to."""
    if not 2 <= len(places) <= len(others) / 2:
        return False
    chance = 1.0
    for x in figures:
        own, rest = x[places], x[others]
        whole, parts = float(np.nansum(own)), float(np.nansum(rest))
        # Each level of subtotals holds everything once more.
        adds_up = parts > 0 and any(math.isclose(whole, levels * parts, rel_tol=1e-6) for levels in (1, 2, 3))
        if adds_up and np.nanmax(own) > np.nanmax(rest):
            chance *= max(_last_digit(parts), _common_step(rest[np.isfinite(rest)])) / parts
    return chance <= _UNMARKED


class _Summary:
    """What a summary of these cells may show."""

    def __init__(self, cells: Floats, statistics: Statistics) -> None:
        cells = cells[np.isfinite(cells)]
        self.parts, self.step = np.count_nonzero(cells), _common_step(cells)
        self.total = float(cells.sum()) if np.sum in statistics else math.nan
        self.others = [float(f(cells)) for f in statistics if f is not np.sum and len(cells) > 2]
        self.largest = float(np.abs(cells).max(initial=0))
        self.spread = float(cells.std()) if len(cells) else 0.0

    def chance_of_total(self, figure: float, rounding: float) -> float:
        if self.parts < 2:
            return 1 if figure == self.total else math.inf
        is_close = abs(figure - self.total) <= max(_last_digit(figure) / 2, rounding * abs(figure))
        error = max(_last_digit(figure), self.step, 2 * abs(figure - self.total))
        return min(1, error / max(abs(figure), self.spread, error)) if is_close else math.inf

    def chance_of_other(self, figure: float) -> float:
        digit = _last_digit(figure)
        error = min((abs(figure - other) for other in self.others), default=math.inf)
        is_close = error <= 1e-9 * abs(figure) or (error <= 0.6 * digit and digit <= self.spread / 2)
        return digit / max(3 * self.spread, digit) if is_close else math.inf


def _chance(row: Sequence[float], summaries: Sequence[_Summary], rounding: float) -> float:
    """Roughly how often a real row would fit as well. Infinite if the row does not fit.

    It fits if most of its telling figures do, or if one is a sum above its parts: the rest may be rates.
    """
    chances, has_sum = [], False
    for figure, summary in zip(row, summaries, strict=True):
        if figure and math.isfinite(figure):
            as_total = summary.chance_of_total(figure, rounding)
            has_sum |= as_total <= 0.05 and abs(figure) > summary.largest
            chances.append(min(as_total, summary.chance_of_other(figure)))
    fitting, unfit = [chance for chance in chances if chance < 1], chances.count(math.inf)
    return math.prod(fitting) if has_sum or len(fitting) > unfit or (chances and not unfit) else math.inf


def _unmarked(figures: Sequence[Floats], data: Mask) -> Mask:
    """Rows known by their figures alone: a sum of all the others, subtotals, or means at either end."""
    found, places = np.zeros(len(data), dtype=bool), np.flatnonzero(data)
    if len(places) < 6:
        return found

    def beside_the_rest(row: int, statistics: Statistics) -> float:
        rest = places[places != row]
        return _chance(
            [x[row] for x in figures], [_Summary(x[rest], statistics) for x in figures], _CLOSE_ROUNDING
        )

    means = []
    for x in figures:
        cells = x if data.all() and np.isfinite(x).all() else np.where(np.isfinite(x), x, 0)[places]
        top, total = int(cells.argmax()), cells.sum()
        if math.isclose(2 * cells[top], total, rel_tol=1e-3):
            # Doubling doses also add up to about the next one, but then two of them are most of it.
            is_doubling = 2.1 * np.partition(cells, -2)[-2] >= cells[top] >= 3.9 * np.partition(cells, -3)[-3]
            found[places[top]] |= not is_doubling and beside_the_rest(places[top], (np.sum,)) <= _UNMARKED * 5
        if cells.min() >= 0:
            has_grand_total = math.isclose(3 * cells[top], total, rel_tol=1e-3)
            parts = np.flatnonzero((cells > 0) & ((np.arange(len(cells)) != top) | (not has_grand_total)))
            for order in (parts, parts[::-1]):
                if chain := _subtotals(cells[order]):
                    found[places[[*order[chain], *[top] * has_grand_total]]] = True
        means.append(np.abs(cells[[0, -1]] - total / len(cells)) < 0.05 * cells.std())
    for row in places[[0, -1]][np.sum(means, axis=0) >= max(2, len(figures) / 2)]:
        # The centre of a designed experiment is at the means too, but its values recur.
        is_new = sum((x == x[row]).sum() == 1 for x in figures) >= 2
        found[row] |= is_new and beside_the_rest(row, (np.mean,)) <= _UNMARKED / 10
    return found


def _subtotals(cells: Floats) -> list[int]:
    """The places of the cells that each add up those since the last one, if they do so to the very end."""
    chain, sums, running, parts, largest = [], set(), 0.0, 0, cells.max(initial=0)
    for place, cell in enumerate(cells):
        if math.isclose(cell, running, rel_tol=1e-9):
            chain.append(place)
            sums |= {cell} if parts > 1 else set()
            running, parts = 0.0, 0
        elif running > largest or len(chain) > 100 + place / 3:
            return []
        else:
            running, parts = running + cell, parts + 1
    if parts or len(sums) < 2 or len(chain) > len(cells) / 3:
        return []
    step = _common_step(cells)
    return chain if math.prod(max(step, _last_digit(each)) / each for each in sums) <= _UNMARKED / 10 else []


def _common_step(cells: Floats) -> float:
    """Round numbers add up to one another far more often than others do. 0 if they are not whole."""
    some = np.abs(cells[:1000])
    return 0 if (some % 1).any() or (some >= 2**53).any() else float(np.gcd.reduce(some.astype(np.int64)))


def _last_digit(number: float) -> float:
    """The worth of the last digit that the number needs, such as 0.01 for 2.75."""
    return 10.0 ** min(0, int(Decimal(f"{number:.10g}").as_tuple().exponent)) if math.isfinite(number) else 1
