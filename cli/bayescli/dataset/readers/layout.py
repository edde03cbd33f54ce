"""Where the table lies in a grid of cells: below any title and header rows, above any footnotes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from bayescli.dataset.dates import DATE_LIKE
from bayescli.dataset.inference import NO_VALUE
from bayescli.dataset.numerals import NUMBER_LIKE, parse_number
from bayescli.dataset.readers.cells import NO_ANSWER, Unreadable
from bayescli.dataset.readers.sizes import check_shape
from bayescli.immutable import immutable
from bayescli.language.values import Indices
from bayescli.spec.tables import Source

Row = Sequence[Any]
Numbered = tuple[int, Row]
ROWS_SAMPLED = 200
_COLUMNS_TRIED = 30
_COMMENT = re.compile(r"#(\s*\S|#)")
_SURVEY_MONKEY = ("Response", "Open-Ended Response")
_QUALTRICS = '{"ImportId"'
_UNIT = (
    r"([kcmµμnd]?(g|m|l|s|mol|pa|w|wh|j|hz|v)|(°|deg)? ?[cf]|[%$€£]|usd|eur|gbp|mmhg|bpm|pp[mb]|ha|h|min|sec"
    r"|lbs?|in|ft|mph|kcal|yrs?|(year|month|week|day|hour|minute|second|point|unit)s?)[23²³]?"
)
_UNITS = re.compile(rf"[(\[]\D.*[)\]]|{_UNIT}( ?/ ?{_UNIT})*", re.IGNORECASE)


@immutable
class Header:
    """`position` is that of the last row before the data."""

    position: int
    names: list[str]
    notes: tuple[str, ...]
    ragged: bool = False


def rows_sampled(source: Source) -> int:
    return ROWS_SAMPLED + max(source.header or [0]) + (source.skip or 0)


def find_header(rows: Sequence[Row], source: Source) -> Header:
    """The header among the first rows of a grid."""
    check_shape(0, max(map(len, rows), default=0))
    filled = [(place, row) for place, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise Unreadable("it is empty", "Give a table with a row of column names and rows of data.")
    places, notes = _stated_places(rows, source.header) if source.header else _first_place(filled)
    header = _joined([rows[place] for place in places]) if len(places) > 1 else _texts(rows[places[0]])
    position = min(places[-1] + (source.skip or 0), len(rows) - 1)
    below = [(place, row) for place, row in filled if place > position]
    if source.skip is None and (count := _further_header_rows(header, [row for _, row in below], source)):
        header = header if source.header else _with_subheadings(header, _texts(below[0][1]))
        # pandas gives the name of its index a row of its own.
        if not header[0].strip() and _filled(below[count][1]) == _filled(below[count][1][:1]):
            header[0], count = str(below[count][1][0]), count + 1
        position, example = below[count - 1][0], _filled(_texts(below[0][1]))[0].strip()[:60]
        note = f'the header runs on to line {position + 1} ("{example}"), which is skipped'
        notes += (f"{note}; if that is data, add skip: 0",)
    names, body = list(header), [row for place, row in filled if place > position]
    if _lacks_name_for_row_names(header, body):
        names.insert(0, "")
    elif len(widths := {len(row) for row in body}) == 1 and not any(_filled(r[len(names) :]) for r in body):
        names += [""] * (widths.pop() - len(names))
    return Header(position, names, notes, source.is_matrix)


def _stated_places(rows: Sequence[Row], lines: Sequence[int]) -> tuple[list[int], tuple[str, ...]]:
    for line in lines:
        if line > len(rows) or not _filled(rows[line - 1]):
            remedy = "For header, count every line of the file from 1."
            raise Unreadable(f"line {line} holds no names", remedy)
    return sorted({line - 1 for line in lines}), ()


def _first_place(filled: Sequence[Numbered]) -> tuple[list[int], tuple[str, ...]]:
    counts = sorted(len(_filled(row)) for _, row in filled)
    width = counts[len(counts) * 3 // 4]
    found = next((n for n in range(len(filled) - 1) if not _is_title(filled[n], filled[n + 1], width)), 0)
    (position, header), body = filled[found], [row for _, row in filled[found + 1 :]]
    if all(map(_is_number, _filled(header))) or _is_like_data(header, body):
        remedy = f"Add a row of names above the data. If those are the names, add header: {position + 1}."
        raise Unreadable("its first row holds numbers, not column names", remedy)
    title = str(_filled(filled[0][1])[0]).strip()[:60]
    note = f'the header is on line {position + 1}; what is above it ("{title}") is skipped'
    return [position], (note,) if found else ()


def _is_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether every column of numbers is headed by one of its own kind, and not by years, days or doses."""
    found = []
    for place, name in enumerate(map(str.strip, _texts(row[:_COLUMNS_TRIED]))):
        if name and not NO_VALUE.fullmatch(name) and _are_figures(cells := _below(body, place)):
            if not _is_figure(name):
                return False
            head, *known = (parse_number(str(cell).strip().replace(",", ".")) for cell in (name, *cells))
            if head is not None and (known := [number for number in known if number is not None]):
                found.append((head, min(known), max(known)))
    heads, lows, highs = np.reshape(found, (-1, 3)).T
    steps = set(np.diff(heads))
    is_series = steps == {1} or (len(heads) > 2 and max(lows) <= min(highs) and min(steps) * max(steps) > 0)
    if is_series or (np.isin(heads, range(1900, 2100)) & (lows < 1900)).all():
        return False
    return bool(np.mean(abs(heads - (lows + highs) / 2) <= highs - lows) > 0.6)


def _below(body: Sequence[Row], place: int) -> list[Any]:
    """A column's cells that hold a value."""
    cells = _filled([row[place] for row in body if place < len(row)])
    return [cell for cell in cells if not NO_VALUE.fullmatch(str(cell).strip())]


def _are_figures(cells: Row) -> bool:
    return sum(map(_is_figure, cells)) > 0.8 * len(cells)


def _numbers_the_columns(row: Row, body: Sequence[Row]) -> bool:
    """As (1) (2) (3) do, or 1 2 3 where one of them stands above words."""
    cells = {place: cell.strip() for place, cell in enumerate(_texts(row)) if cell.strip()}
    if len(cells) < 2 or [c.strip("()[]") for c in cells.values()] != [str(n + 1) for n in range(len(cells))]:
        return False
    columns = [_below(body, place) for place in cells]
    is_above_words = any(len(column) > 2 and not any(map(_is_number, column)) for column in columns)
    return is_above_words or not any(map(str.isdigit, cells.values()))


def _further_header_rows(header: list[str], rows: Sequence[Row], source: Source) -> int:
    """How many of these rows hold questions, subheadings or units."""
    for count, row in enumerate(rows[:2], 1):
        if any(str(cell).startswith(_QUALTRICS) for cell in row):
            return count
    # A row of descriptions may have one of units below it, which must not pass for data meanwhile.
    for count in (2, 1):
        if rows[count:] and all(_continues(header, row, rows[count:], source) for row in rows[:count]):
            return count
    return 0


def _continues(header: list[str], row: Row, body: Sequence[Row], source: Source) -> bool:
    """Whether the row belongs to the header. One word among numbers may be just a stray cell."""
    if _numbers_the_columns(row, body):
        return True
    if len(row) != len(header) or (any(map(_is_figure, _filled(row))) and not {*row} & {*_SURVEY_MONKEY}):
        return False
    over_figures: list[tuple[str, str]] = []
    over_labels: list[tuple[str, str]] = []
    recurs, describes, questions = False, False, 0
    for place, (name, cell) in enumerate(zip(header, map(str.strip, _texts(row)), strict=True)):
        if not cell or cell in (source.na or ()) or NO_VALUE.fullmatch(cell):
            continue
        column = _below(body, place)
        is_new = cell not in map(str.strip, _texts(column))
        if is_new and cell in _SURVEY_MONKEY and not _filled(row[:1]):
            return True
        recurs |= not is_new or bool(re.match(r"[<>≤≥~]? ?\d", cell))
        is_numeric = _are_figures(column)
        answers = set(_texts(column))
        questions += 0 < len(answers) <= len(column) / 4 and len(cell) > max(map(len, answers))
        is_wordy = not is_numeric and all(cell.count(" ") > answer.count(" ") for answer in answers)
        describes |= is_wordy or "(" in cell or (len(name) > 2 and _squeezed(name) in _squeezed(cell))
        (over_figures if is_numeric else over_labels).append((name.strip(), cell))
    cells = over_figures + over_labels
    if not cells or (recurs and not _interlocks(header, row)):
        return False
    # Beside a name like any other, a few words in place of figures may be all that a real row has.
    words = {cell for _, cell in over_figures if not NO_ANSWER.search(cell)}
    return (
        _interlocks(header, row)
        or (questions > 1 and not over_figures)
        or len(words) > (1 if describes or not over_labels else 3)
        or any(_UNITS.fullmatch(cell) or cell.count(" ") > 2 for cell in words)
        or any(_squeezed(cell) == _squeezed(name) for name, cell in over_figures)
        or 2 * sum(cell.endswith("?") or _squeezed(cell) == _squeezed(name) for name, cell in cells)
        > max(len(cells), 2)
    )


def _interlocks(upper: Row, lower: Row) -> bool:
    """Whether the upper row names the first column, and leaves others for the lower row to name."""
    words = _filled(upper if {*lower} & {*_SURVEY_MONKEY} else [*upper, *lower])
    if len(_filled(upper)) < 2 or any(map(_is_figure, words)) or str(upper[0]).endswith(":"):
        return False
    gaps = [cell for name, cell in zip(upper, lower, strict=False) if not _filled([name])]
    return bool(_filled(upper[:1]) and not _filled(lower[:1]) and _filled(gaps))


def _with_subheadings(header: list[str], below: list[str]) -> list[str]:
    """Columns that share one heading go by their subheadings, with the heading if they need it to differ."""
    below = (below + [""] * len(header))[: len(header)]
    is_under = [
        name.strip() in ("", before.strip()) and bool(cell.strip())
        for before, name, cell in zip(["", *header], header, below, strict=False)
    ]
    shares = [this or following for this, following in zip(is_under, [*is_under[1:], False], strict=True)]
    short = [
        cell if shared and cell.strip() not in ("", *_SURVEY_MONKEY) else name
        for name, cell, shared in zip(header, below, shares, strict=True)
    ]
    choices = zip(short, _joined([header, below]), shares, strict=True)
    return [full if shared and short.count(name) > 1 else name for name, full, shared in choices]


def _joined(rows: Sequence[Row]) -> list[str]:
    """Each column's names from top to bottom. A heading also covers the subheadings to its right."""
    columns: list[list[str]] = []
    for column in zip_longest(*map(_texts, rows), fillvalue=""):
        parts = [part.strip() for part in column]
        first = next((place for place, part in enumerate(parts) if part), 0)
        columns.append((columns[-1][:first] if columns else parts[:first]) + parts[first:])
    return [
        " ".join(dict.fromkeys(p for p in parts if p and p not in _SURVEY_MONKEY)) or parts[-1]
        for parts in columns
    ]


def _texts(row: Row) -> list[str]:
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _squeezed(text: str) -> str:
    return "".join(text.casefold().replace("_", " ").split())


def _is_figure(cell: Any) -> bool:
    return _is_number(cell) or bool(DATE_LIKE.fullmatch(cell.strip()))


def numbered_rows(rows: Iterable[Row], source: Source) -> tuple[Header, Iterator[Numbered]]:
    """The rows below the header that hold anything. One that is too long or too short is refused."""
    rows = iter(rows)
    sample = list(islice(rows, rows_sampled(source)))
    header = find_header(sample, source)
    below = enumerate(chain(sample[header.position + 1 :], rows), 1)
    # A single cell may yet prove to be a footnote.
    fine = (1, len(header.names))
    return header, ((n, r if len(r) in fine else _fitted(n, r, header)) for n, r in below if has_content(r))


def split_grid(rows: Iterable[Row], source: Source) -> tuple[list[tuple[str, Row]], Indices, tuple[str, ...]]:
    """Each column's header and cells, the numbers of the rows kept, and notes."""
    header, numbered = numbered_rows(rows, source)
    body, notes = without_footnotes(list(numbered), header)
    width = len(header.names)
    fitted = [row if len(row) == width else _fitted(number, row, header) for number, row in body]
    columns = list(zip(*fitted, strict=True)) or [()] * len(header.names)
    numbers = np.array([number for number, _ in body], dtype=np.intp)
    return list(zip(header.names, columns, strict=True)), numbers, header.notes + notes


def without_footnotes(body: list[Numbered], header: Header) -> tuple[list[Numbered], tuple[str, ...]]:
    """Footnotes are last rows of one text each, set apart from the table or without its separators."""
    start = len(body)
    while start > 1 and len(cells := _filled(body[start - 1][1])) == 1 and not _is_number(cells[0]):
        start -= 1
    for place in range(start, len(body) if len(_filled(header.names)) > 1 else 0):
        number, row = body[place]
        if number > body[place - 1][0] + 1 or len(row) == 1:
            return body[:place], (f'what is below the table ("{_filled(row)[0][:60]}") is skipped',)
    return body, ()


def has_content(row: Row) -> bool:
    for cell in row:  # noqa: SIM110 (asked of every row, and any() takes four times as long)
        if not isinstance(cell, str) or cell.strip():
            return True
    return False


def _fitted(number: int, row: Row, header: Header) -> Row:
    """Only a triangle's short rows are padded with missing values: elsewhere the gap may be in the middle."""
    width = len(header.names)
    if len(row) == width:
        return row
    if has_content(row[width:]) or (has_content(header.names[len(row) :]) and not header.ragged):
        line = header.position + number + 1
        remedy = "Give each row a cell for every column, and quote any cell that holds the separator."
        raise Unreadable(f"row {number} (line {line}) should have {width} cells, not {len(row)}", remedy)
    return [*row, *[""] * width][:width]


def _filled(row: Row) -> list[Any]:
    return [cell for cell in row if not isinstance(cell, str) or cell.strip()]


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(NUMBER_LIKE.fullmatch(cell.strip()))


def _is_title(this: Numbered, following: Numbered, width: int) -> bool:
    (place, row), (next_place, next_row) = this, following
    cells, next_cells = _filled(row), _filled(next_row)
    is_set_apart = next_place > place + 1
    names_follow = not any(map(_is_number, next_cells))
    if _COMMENT.match(str(cells[0])) and (len(cells) < width or names_follow or str(next_cells[0])[0] == "#"):
        return True
    if not is_set_apart and _interlocks(row, next_row):
        return False
    if len(cells) == width - 1 and not is_set_apart and len(next_cells) == width:
        # A header over row names is one short too, but then data follows it.
        return len(cells) == 1 and names_follow and bool(str(row[0]).strip())
    if len(cells) < width:
        return (2 * len(cells) <= width and (len(cells) <= 2 or names_follow)) or (
            is_set_apart and names_follow
        )
    return str(cells[0]).rstrip().endswith(":") and len(cells) == 2 and (names_follow or len(next_cells) <= 2)


def _lacks_name_for_row_names(header: Row, body: Sequence[Row]) -> bool:
    """R leaves the row names without a header. Rows that merely end in a separator are another matter."""
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    return len({row[0] for row in body}) == len(body) and any(_filled(row[-1:]) for row in body)
