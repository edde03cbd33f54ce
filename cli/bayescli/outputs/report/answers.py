"""Each answer as a sentence, a picture and, if it has several values, a table."""

import math
from collections.abc import Mapping, Sequence

from bayescli.errors import counted
from bayescli.outputs.findings import (
    Document,
    figure_column,
    is_probability,
    listed_parameters,
    probability_column,
    quantile_column,
    row_names,
    spread_over_grid,
    unlisted_kinds,
)
from bayescli.outputs.numbers import ColumnFormat, percentage
from bayescli.outputs.plots.picture import heading_from, question_picture_name
from bayescli.outputs.report.page import CellTable, CodeBlock, Heading, PageBlock, Shown

_MOST_ROWS = 24
_MOST_COEFFICIENTS = 60


def answer_blocks(document: Document, shown: Mapping[str, Shown]) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    for name, cells in document["questions"].items():
        asked, picture = document["asked"][name], shown.get(question_picture_name(name))
        if all(cell["category"] and 0 <= cell["lower"] <= cell["upper"] <= 1 for cell in cells):
            asked = {**asked, "format": asked["format"] or "percent"}  # as in the picture
        blocks += [Heading(asked["title"] or heading_from(name)), sentence(asked, cells)]
        blocks.append(picture or CodeBlock(asked["ask"]))
        if 1 < len(listed := spread_over_grid(asked, cells)) <= _MOST_ROWS:
            blocks.append(_table(asked, listed, len(cells)))
    return blocks


def sentence(asked: Document, cells: Sequence[Document]) -> str:
    subject, figure = ("probability", "mean") if is_probability(asked) else ("estimate", "median")
    if not (known := [n for n, cell in enumerate(cells) if math.isfinite(cell[figure])]):
        return "This has no finite value."
    if len(cells) == 1:
        return _of_one(asked, cells[0])
    low, high = (end(known, key=lambda n: cells[n][figure]) for end in (min, max))
    column = _column(asked, [cells[low], cells[high]] if len(cells) > _MOST_ROWS else cells)
    least, most = (_centre(asked, column, cells[n]) for n in (low, high))
    rest = f" All {counted(len(cells), 'value')} are in questions.csv." * (len(cells) > _MOST_ROWS)
    if least == most:
        return f"The {subject} is {most} throughout.{rest}"
    names, _ = row_names(cells, " = ")
    return f"The lowest {subject} is {least} ({names[low]}), and the highest {most} ({names[high]}).{rest}"


def _of_one(asked: Document, cell: Document) -> str:
    column = _column(asked, [cell])
    centre, chance = _centre(asked, column, cell), percentage(asked["interval"])
    if is_probability(asked):
        return f"The probability that {asked['ask']} is {centre}."
    if cell["sd"] == 0:
        return f"It is {centre} in every draw."
    between = _interval(column, cell, "and")
    quantiles = "".join(
        f" The {percentage(float(p))} quantile is {_figure(column, cell, cell['quantiles'][p])}."
        for p in asked["quantiles"]
    )
    return f"The estimate is {centre}, with probability {chance} of lying between {between}.{quantiles}"


def _column(asked: Document, cells: Sequence[Document]) -> ColumnFormat:
    return probability_column(cells, "percent") if is_probability(asked) else quantile_column(asked, cells)


def _centre(asked: Document, column: ColumnFormat, cell: Document) -> str:
    """Draws cannot show that something is impossible or certain."""
    if not is_probability(asked):
        return _figure(column, cell, cell["median"])
    ends = {0: "near 0 (true in no draw)", 1: "near 100% (true in every draw)"}
    return ends.get(cell["mean"]) or column.write(cell["mean"])


def _figure(column: ColumnFormat, cell: Document, number: float) -> str:
    return column.write(number, cell).replace("-", "−")


def _interval(column: ColumnFormat, cell: Document, joint: str = "to") -> str:
    return f"{_figure(column, cell, cell['lower'])} {joint} {_figure(column, cell, cell['upper'])}"


def _interval_heading(probability: float, kind: str) -> str:
    return f"{percentage(probability)} {'HDI' if kind == 'hdi' else 'interval'}"


def _table(asked: Document, cells: Sequence[Document], total: int) -> CellTable:
    column, (names, shared) = _column(asked, cells), row_names(cells, " = ")
    header = ["", "Probability"]
    rows = [[name, _centre(asked, column, cell)] for name, cell in zip(names, cells, strict=True)]
    if not is_probability(asked):
        levels, interval = asked["quantiles"], _interval_heading(asked["interval"], asked["interval_kind"])
        header = ["", "Median", interval, *(percentage(float(level)) for level in levels)]
        for row, cell in zip(rows, cells, strict=True):
            row += [_interval(column, cell), *(_figure(column, cell, cell["quantiles"][p]) for p in levels)]
    notes = [f"With {shared}."] * bool(shared)
    notes += [f"These are {len(cells)} of the {total:,}."] * (len(cells) < total)
    return CellTable([header, *rows], note=" ".join(notes))


def parameter_table(document: Document) -> CellTable:
    parameters, interval = document["parameters"], document["interval"]
    rows = [["Parameter", "Median", _interval_heading(interval["probability"], interval["kind"]), "MAD_SD"]]
    listed = listed_parameters(parameters, _MOST_COEFFICIENTS)
    for name, cell in listed.items():
        column = figure_column([cell])
        median, spread = _figure(column, cell, cell["median"]), column.write(cell["mad_sd"])
        rows.append([name, median, _interval(column, cell), spread])
    rest = unlisted_kinds(document, listed).total()
    return CellTable(rows, note=f"summary.csv has {rest:,} more." * bool(rest))
