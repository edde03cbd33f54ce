"""Text for terminals. What users wrote stays text: no markup is read, no escape code sent."""

import io
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

import click

from bayescli.immutable import immutable

_INDENT, _GAP = "  ", 2
_TEXT_WIDTH = 12  # a column of text is not squeezed below this
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def without_escape_codes(text: str) -> str:
    """For files, which may be printed later. Tabs, line ends and the joiners of some scripts are kept."""
    return text if text.isprintable() else _CONTROL.sub(lambda control: printable(control[0]), text)


def printable(text: str) -> str:
    """With each control character spelt out, such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def sections(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def section(heading: str, lines: Iterable[str], is_code: bool = False) -> list[str]:
    body = [part for line in lines for part in _wrapped(line, _INDENT, None if is_code else terminal_width())]
    return [
        *(click.style(part, bold=True) for part in _wrapped(heading, "", terminal_width())),
        *body,
    ] * bool(body)


def terminal_width() -> int | None:
    """None for a pipe or a file, where a line may be as long as it likes."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _width(text: str) -> int:
    """In a terminal's cells. Importing rich takes a thirtieth of a small job, and most need none of it."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(line: str, indent: str, width: int | None) -> list[str]:
    """Broken only at spaces, so that figures and paths stay whole."""
    line = indent + printable(line)
    if width is None:
        return [line]
    if _width(line) <= width or " " * _GAP in line[len(indent) :]:  # a table has been fitted already
        return [line]
    hanging = indent + _INDENT
    return textwrap.wrap(
        line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def aligned(
    rows: Sequence[Sequence[str]], labels: int = 1, remarks: int = 0, for_terminal: bool = True
) -> list[str]:
    """The lines of a table. Its first `labels` and last `remarks` columns are text, and the others figures.

    On a narrow terminal text wraps. Figures never do: those that find no room go to a further table below.
    """
    columns = []
    for number, given in enumerate(zip(*rows, strict=True)):
        cells, is_text = [*map(printable, given)], not labels <= number < len(rows[0]) - remarks
        full = max(map(_width, cells))
        longest_word = max(_width(word) for cell in cells for word in cell.split(" "))
        least = min(full, max(_TEXT_WIDTH, min(longest_word, 2 * _TEXT_WIDTH))) if is_text else full
        columns.append(_Column(cells, is_text, least, full))
    width = terminal_width() if for_terminal else None
    room = width - len(_INDENT) if width else sys.maxsize
    parts = [columns[:2]] if columns else []
    for column in columns[2:]:
        if _span(each.least for each in [*parts[-1], column]) > room:
            parts.append(columns[:1])
        parts[-1].append(column)
    return [line for part in parts for line in ["", *_table(part, room)]][1:]


@immutable
class _Column:
    cells: list[str]
    is_text: bool
    least: int
    full: int


def _span(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def _table(columns: Sequence[_Column], room: int) -> list[str]:
    if _span(column.full for column in columns) > room:
        return _squeezed(columns, room)
    return [(" " * _GAP).join(row).rstrip() for row in zip(*map(_padded, columns), strict=True)]


def _padded(column: _Column) -> list[str]:
    spaces = ((cell, " " * (column.full - _width(cell))) for cell in column.cells)
    return [cell + space if column.is_text else space + cell for cell, space in spaces]


def _squeezed(columns: Sequence[_Column], room: int) -> list[str]:
    """The widths are set here, because rich, when short of room, would cut figures too."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    widths = [column.full for column in columns]
    while _span(widths) > room and max(slack := [w - c.least for w, c in zip(widths, columns, strict=True)]):
        widths[slack.index(max(slack))] -= 1
    # rich gives no column a width of 0, so each gap is part of a column, and the last one is stripped.
    table = Table(box=None, show_header=False, padding=0)
    for column, width in zip(columns, widths, strict=True):
        table.add_column(width=width + _GAP, justify="left" if column.is_text else "right", overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*(Padding(Text(cell), (0, _GAP, 0, 0)) for cell in row))
    console = Console(file=io.StringIO(), width=_span(widths) + _GAP, height=1, legacy_windows=False)
    return ["".join(part.text for part in line).rstrip() for line in console.render_lines(table)]
