"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.layout import Row, has_content, split_grid
from bayescli.dataset.texts import text_column
from bayescli.errors import listing, nearest
from bayescli.language.values import number_text, numbers
from bayescli.spec.tables import Source


def read(path: Path, source: Source) -> Cells:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheet, sheet_notes = _choose_sheet(workbook, source.sheet)
    columns, source_rows, notes = split_grid(_grid(workbook, sheet, path.suffix.lower() != ".ods"))
    return Cells(
        [_column(header, cells, source) for header, cells in columns], source_rows, sheet_notes + notes
    )


def _grid(workbook: CalamineWorkbook, name: str, tells_merges: bool) -> list[list[Any]]:
    """A cell that is merged down over several rows of data belongs to each of them."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=tells_merges)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if tells_merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row) and has_content(row):
                row[left] = grid[top][left]
    return grid


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[str, tuple[str, ...]]:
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
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    chosen = next((sheet.name for sheet in sheets if min(sheet.height, sheet.width) > 1), visible[0])
    others = listing([name for name in visible if name != chosen])
    return chosen, (f'sheet "{chosen}" is read; to read another ({others}), name it with sheet',)


def _column(header: str, cells: Row, source: Source) -> Column:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return Column(header, numbers([None if cell == "" else cell for cell in cells]))  # type: ignore[arg-type]
    return Column(header, text_column(_text(cell, source.decimal or ".") for cell in cells), "written")


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        text = number_text(cell) if cell.is_integer() else repr(cell)
        # A true 1.234 must not be taken for text with a thousands separator.
        return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", mark)
    return str(cell)
