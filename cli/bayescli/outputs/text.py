"""Text for terminals. What users wrote stays text: no markup is read, no escape code sent."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import click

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


def section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {printable(line)}" for line in lines]
    return [click.style(printable(heading), bold=True), *body] if body else []


def aligned(rows: Sequence[Sequence[str]], labels: int = 1) -> list[str]:
    """The lines of a table. Its first `labels` columns go to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [cell + gaps[n] if n < labels else gaps[n] + cell for n, cell in enumerate(row)]
        lines.append("  ".join(padded).rstrip())
    return lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
