"""Text for terminals and file names. What users wrote stays text: no markup is read, no escape code sent."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import click

_UNSAFE_IN_NAMES = re.compile(r"[^\w-]+")
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_NAME_LENGTH = 50


def printable(text: str) -> str:
    """With each control character spelt out, such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def file_stem(name: str) -> str:
    """Safe on any disk. A name that has to change gets a tag, so that different names stay different."""
    plain = _UNSAFE_IN_NAMES.sub("_", name).lstrip("-")[:_NAME_LENGTH]
    if plain and plain == name and not _DEVICES.fullmatch(plain):
        return plain
    return f"{plain.strip('_') or 'name'}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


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
