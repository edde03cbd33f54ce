"""A GAL file, as GeoDa, spdep and PySAL write it, read as pairs of neighbours."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bayescli.dataset.readers.cells import Cells, Column, Unreadable
from bayescli.dataset.readers.streams import open_text
from bayescli.dataset.texts import text_column
from bayescli.errors import counted
from bayescli.spec.tables import Source

_LAYOUT = (
    "A GAL file starts with the number of areas. Then each has its label, a count, and that many labels."
)


def read(path: Path, source: Source) -> Cells:
    """An island has a row whose second cell is empty."""
    with open_text(path, source.encoding or "utf-8-sig") as file:
        heading, words = file.readline().split(), iter(file.read().split())
    # The newer heading is a 0, the count, and the names of the map and of its key.
    stated, areas = heading[1:2] or heading, list(_areas(words))
    if stated != [str(len(known := {area for area, _ in areas}))] or len(known) < len(areas):
        problem = (
            f"it lists {counted(len(areas), 'area')}, which repeat or are not as many as its first line says"
        )
        raise Unreadable(problem, _LAYOUT)
    pairs = [(area, other) for area, others in areas for other in others or [""]]
    for area, other in (pair for pair in pairs if pair[1] and pair[1] not in known):
        raise Unreadable(f'"{area}" has the neighbour "{other}", which is not among its areas', _LAYOUT)
    ends = (text_column(pair[end] or None for pair in pairs) for end in (0, 1))
    return Cells([Column(header, end, "written") for header, end in zip(("from", "to"), ends, strict=True)])


def _areas(words: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    for area in words:
        count = next(words, "")
        if not count.isdecimal() or len(others := list(islice(words, int(count)))) < int(count):
            raise Unreadable(f'"{area[:60]}" is not followed by a count and that many neighbours', _LAYOUT)
        yield area, others
