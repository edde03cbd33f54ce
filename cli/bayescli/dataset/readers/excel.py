"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from bayescli.dataset.dates import DATE_LIKE
from bayescli.dataset.readers.cells import Cells, Column, Unreadable, column_of
from bayescli.dataset.readers.layout import Row, has_content, split_grid
from bayescli.dataset.readers.sheet_extent import check_extent, check_ods, check_xlsx, column_number
from bayescli.dataset.readers.sizes import check_bytes
from bayescli.errors import listing, nearest
from bayescli.spec.tables import Source

_UNCALCULATED = (
    "a formula that was never calculated",
    "Open the workbook in a spreadsheet program and save it, or compute the column with derive.",
)
_SWAPPED = (
    "whose day and month the spreadsheet may have swapped, as it left the dates with a day above 12 as text",
    "Import the original again with the right order of day and month, or write every date as year-month-day.",
)
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_TO_BE_CALCULATED = ("1", "true")


def read(path: Path, source: Source) -> Cells:
    _check_archive(path)
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    tells_merges = source.format != "ods"

    @lru_cache(maxsize=1)
    def load(name: str) -> CalamineSheet:
        if parts := _xlsx_parts(path, name):
            check_xlsx(parts[1])
        loaded = workbook.get_sheet_by_name(name, load_merged_cells=tells_merges)
        check_extent(*(last + 1 for last in loaded.end or (0, 0)))
        return loaded

    name, sheet_notes = _choose_sheet(workbook, source.sheet, load)
    sheet = load(name)
    formulas = _uncalculated(*parts) if (parts := _xlsx_parts(path, name)) else {}
    columns, source_rows, notes = split_grid(_grid(sheet, tells_merges, formulas), source)
    texts = set(formulas.values()) - {""}
    return Cells([_column(*column, source, texts) for column in columns], source_rows, sheet_notes + notes)


def _check_archive(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), is_whole=True)
            if "content.xml" in archive.namelist():
                check_ods(archive.read("content.xml"))


def _grid(sheet: CalamineSheet, tells_merges: bool, formulas: dict[tuple[int, int], str]) -> list[list[Any]]:
    """A cell that is merged down over several rows of data belongs to each of them."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    if formulas:
        height, width = (max(places) + 1 for places in zip(*formulas, strict=True))
        width = max(width, len(grid[0]) if grid else 0)
        grid = [row + [""] * (width - len(row)) for row in grid + [[]] * (height - len(grid))]
        for (line, place), formula in formulas.items():
            grid[line][place] = formula
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if tells_merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row) and has_content(row):
                row[left] = grid[top][left]
    return grid


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None, load: Callable[[str], CalamineSheet]
) -> tuple[str, tuple[str, ...]]:
    names = workbook.sheet_names
    if wanted in names:
        return wanted, ()
    if wanted is not None:
        if wanted not in map(str, range(1, len(names) + 1)):
            raise Unreadable(f'it has no sheet "{wanted}"', nearest(wanted, names))
        return names[int(wanted) - 1], ()
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) < 2:
        return (visible or names)[0], ()
    # A cover sheet of a few lines is passed over.
    chosen = next(
        (sheet.name for sheet in map(load, visible) if min(sheet.height, sheet.width) > 1), visible[0]
    )
    others = listing([name for name in visible if name != chosen])
    return chosen, (f'sheet "{chosen}" is read; to read another ({others}), name it with sheet',)


def _column(header: str, cells: Row, source: Source, formulas: set[str]) -> Column:
    column = column_of(header, cells, source.decimal)
    doubts = {text: _UNCALCULATED for text in column.value.levels if text in formulas}
    return replace(column, doubts=doubts | dict.fromkeys(_perhaps_swapped(cells), _SWAPPED))


def _perhaps_swapped(cells: Row) -> list[str]:
    """A spreadsheet that expects the other order converts only those dates that it can read its own way."""
    dates = {cell for cell in cells if isinstance(cell, date)}
    if not dates or any(each.day > 12 for each in dates):
        return []
    written = filter(None, (DATE_LIKE.fullmatch(cell.strip()) for cell in cells if isinstance(cell, str)))
    is_half_converted = any(
        len(first) < 3 and (first + second).isdigit() and max(int(first), int(second)) > 12
        for first, second in (match.group(1, 3) for match in written)
    )
    return [str(each) for each in dates if is_half_converted and each.day != each.month]


def _xlsx_parts(path: Path, sheet: str) -> tuple[ElementTree.Element, bytes] | None:
    """The XML of the workbook and of one sheet. None for the other formats."""
    if not is_zipfile(path):
        return None
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (entry,) = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == sheet)
        target = next(link.attrib["Target"] for link in links if link.get("Id") in entry.attrib.values())
        return book, archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _uncalculated(book: ElementTree.Element, content: bytes) -> dict[tuple[int, int], str]:
    """Formulas that no spreadsheet has calculated, which calamine reads as empty or as 0.

    Their text, by row and column from 0. A total of its own column is empty.
    """
    if not _FORMULA.search(content):
        return {}
    cells = ElementTree.fromstring(content).findall(".//{*}c[@r][{*}f]")
    results = [cell.findtext("{*}v") for cell in cells]
    # XlsxWriter stores 0 for every formula, and asks for them to be calculated on opening.
    asks = any(each.get("fullCalcOnLoad") in _TO_BE_CALCULATED for each in book.iterfind("{*}calcPr"))
    are_placeholders = asks and set(results) == {"0"}
    found = {}
    for cell, result in zip(cells, results, strict=True):
        if are_placeholders or result is None or (not result and cell.get("t") != "str"):
            letters, digits = re.findall(r"[A-Z]+|\d+", cell.attrib["r"])
            formula = f"={cell.findtext('{*}f')}"
            is_total = re.fullmatch(rf"=\w+\((\d+,)?\$?{letters}\$?\d+:\$?{letters}\$?\d+\)", formula)
            found[int(digits) - 1, column_number(letters) - 1] = "" if is_total else formula
    return found
