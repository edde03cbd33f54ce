"""Formulas that a program wrote and no spreadsheet has calculated. calamine reads them as empty, or as 0."""

import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_TO_BE_CALCULATED = ("1", "true")


def uncalculated(path: Path, sheet: str) -> dict[tuple[int, int], str]:
    """The text of each in an .xlsx file, by row and column from 0. A total of its own column is empty."""
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (entry,) = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == sheet)
        target = next(link.attrib["Target"] for link in links if link.get("Id") in entry.attrib.values())
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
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
            column = sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters)))
            formula = f"={cell.findtext('{*}f')}"
            is_total = re.fullmatch(rf"=\w+\((\d+,)?\$?{letters}\$?\d+:\$?{letters}\$?\d+\)", formula)
            found[int(digits) - 1, column - 1] = "" if is_total else formula
    return found
