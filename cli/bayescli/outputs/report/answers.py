"""Each answer as a sentence, a picture and, if it has several values, a table of them all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayescli import limits
from bayescli.errors import counted, listing
from bayescli.outputs.findings import (
    Document,
    bayes_factor_text,
    is_probability,
    label_columns,
    probability_column,
    quantile_column,
    row_names,
    value_names,
)
from bayescli.outputs.numbers import ColumnFormat, estimate, percentage, significant, spread_of
from bayescli.outputs.plots.picture import heading_from, question_picture_name
from bayescli.outputs.report.page import CellTable, CodeBlock, Heading, PageBlock, Shown, long_table
from bayescli.outputs.results_table import end_headings

BAYES_FACTOR = "A Bayes factor above 1 favours an effect, and one below 1 favours none."
_ENDS = {0: "near 0 (true in no draw)", 1: "near 100% (true in every draw)"}


@dataclass(frozen=True)
class Worded:
    """An answer from results.json, and how its figures are written."""

    name: str
    asked: Document
    cells: Sequence[Document]

    @classmethod
    def of(cls, name: str, document: Document) -> "Worded":
        asked, cells = document["asked"][name], document["questions"][name]
        if all(cell["category"] and 0 <= cell.get("lower", -1) <= cell["upper"] <= 1 for cell in cells):
            asked = {**asked, "format": asked["format"] or "percent"}  # as in the picture
        return cls(name, asked, cells)

    @property
    def title(self) -> str:
        return self.asked["title"] or heading_from(self.name)

    @property
    def is_bayes_factor(self) -> bool:
        return self.asked["kind"] == "bayes_factor"

    @property
    def has_intervals(self) -> bool:
        return not (self.is_bayes_factor or is_probability(self.asked))

    @cached_property
    def column(self) -> ColumnFormat:
        if is_probability(self.asked):
            return probability_column(self.cells, "percent")
        return quantile_column(self.asked, self.cells)

    def figure_name(self, cell: Document) -> str:
        """A mean that the tails do not allow gives way to the median."""
        if not self.has_intervals:
            return "value" if self.is_bayes_factor else "mean"
        return "median" if "withheld" in cell else self.asked["estimate"]

    def centre(self, cell: Document, in_words: bool = True) -> str:
        """Draws cannot show that something is impossible or certain."""
        if self.is_bayes_factor:
            return bayes_factor_text(cell)
        if is_probability(self.asked):
            return (in_words and _ENDS.get(cell["mean"])) or self.column.write(cell["mean"])
        if self.figure_name(cell) == "mean":  # it may be far smaller than the quantiles, as a loss's is
            return estimate(cell["mean"], cell["sd"] and max(cell["sd"], spread_of(cell)), self.column.style)
        return self.figure(cell, cell["median"])

    def figure(self, cell: Document, number: float) -> str:
        return self.column.write(number, cell) if number else significant(0, style=self.column.style)

    def ends(self, cell: Document) -> list[str]:
        return [self.figure(cell, cell[end]) for end in ("lower", "upper")]


def typeset(figure: str) -> str:
    """For prose. A table keeps the hyphen, which a spreadsheet reads as a minus."""
    return figure.replace("-", "−")


def answer_blocks(
    document: Document, shown: Mapping[str, Shown], without_data: Mapping[str, Sequence[str]]
) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    for name in document["questions"]:
        answer = Worded.of(name, document)
        blocks += [Heading(answer.title), sentence(answer), *no_data_lines(answer, without_data)]
        blocks.append(shown.get(question_picture_name(name)) or CodeBlock(answer.asked["ask"]))
        if len(answer.cells) > 1:
            blocks.append(_table(answer))
    return blocks


def no_data_lines(answer: Worded, without_data: Mapping[str, Sequence[str]]) -> list[str]:
    lines = []
    for name, labels in without_data.items():
        if name in answer.cells[0]["labels"]:
            own = set(label_columns(answer.cells)[name])
            if lacking := [label for label in labels if label in own]:
                lines.append(f"No data for {name} {listing(lacking, most=60)}: the model alone speaks there.")
    return lines


def sentence(answer: Worded) -> str:
    cells = answer.cells
    values = [cell[answer.figure_name(cell)] for cell in cells]
    if not (known := [n for n, value in enumerate(values) if math.isfinite(value)]):
        return "This has no finite value."
    if len(cells) == 1:
        return _of_one(answer, cells[0])
    if answer.is_bayes_factor:
        return BAYES_FACTOR
    subject = "estimate" if answer.has_intervals else "probability"
    low, high = (end(known, key=values.__getitem__) for end in (min, max))
    least, most = (typeset(answer.centre(cells[n])) for n in (low, high))
    if least == most:
        return f"The {subject} is {most} throughout."
    # Along a number, the lowest and highest say only where the grid ends.
    if answer.asked["over_grid"] and not all(isinstance(x, str) for x in cells[0]["labels"].values()):
        varying = [name for name, texts in label_columns(cells).items() if len(set(texts)) > 1]
        by = f", by {' and '.join(varying)}" * bool(varying)
        return f"This has {counted(len(cells), 'value')}{by}."
    names, _ = row_names(cells, " = ")
    return f"The lowest {subject} is {least} ({names[low]}), and the highest {most} ({names[high]})."


def _of_one(answer: Worded, cell: Document) -> str:
    asked, centre = answer.asked, typeset(answer.centre(cell))
    if answer.is_bayes_factor:
        error = "" if cell["bound"] else f", with a Monte Carlo error of {significant(cell['mcse'], 2)}"
        return f"The Bayes factor is {centre}{error}. {BAYES_FACTOR}"
    if is_probability(asked):
        return f"The probability that {asked['ask']} is {centre}."
    if cell["sd"] == 0:
        return f"It is {centre} in every draw."
    between, chance = typeset(" and ".join(answer.ends(cell))), percentage(asked["interval"])
    quantiles = "".join(
        f" The {percentage(float(p))} quantile is {typeset(answer.figure(cell, cell['quantiles'][p]))}."
        for p in asked["quantiles"]
    )
    subject = "mean" if answer.figure_name(cell) == "mean" else "estimate"
    [name], _ = value_names(asked, [cell], 1, " = ")
    subject += f" for {name}" * bool(name)
    return f"The {subject} is {centre}, with probability {chance} of lying between {between}.{quantiles}"


def _table(answer: Worded) -> CellTable:
    asked, cells = answer.asked, answer.cells[: limits.REPORT_ROWS]
    columns = label_columns(answer.cells)
    shared = [f"{name} = {texts[0]}" for name, texts in columns.items() if len(set(texts)) == 1]
    labels = [(name, texts) for name, texts in columns.items() if len(set(texts)) > 1]
    if cells[0]["category"] is not None:
        labels.append(("Outcome", [cell["category"] for cell in answer.cells]))
    if len(set(zip(*(texts for _, texts in labels), strict=True))) < len(answer.cells):
        labels.insert(0, ("Row", [str(cell["row"]) for cell in answer.cells]))
    rows = [[*(texts[n] for _, texts in labels), answer.centre(c, False)] for n, c in enumerate(cells)]
    header, notes = [name for name, _ in labels], [f"With {', '.join(shared)}."] * bool(shared)
    if answer.has_intervals:
        levels, ends = asked["quantiles"], end_headings(asked["interval"], asked["interval_kind"])
        header += [asked["estimate"].title(), *ends, *(f"{percentage(float(p))} quantile" for p in levels)]
        for row, cell in zip(rows, cells, strict=True):
            row += [*answer.ends(cell), *(answer.figure(cell, cell["quantiles"][p]) for p in levels)]
        if any(answer.figure_name(cell) != asked["estimate"] for cell in cells):
            notes.append("Where the tails are too heavy for a mean, the median stands in its place.")
    elif answer.is_bayes_factor:
        header += ["Bayes factor", "Monte Carlo error"]
        for row, cell in zip(rows, cells, strict=True):
            row.append("" if cell["bound"] else significant(cell["mcse"], 2))
    else:
        header.append("Probability")
        if any(cell["mean"] in _ENDS for cell in cells):
            notes.append("0 and 100% mean in no draw and in every draw, which is not certainty.")
    return long_table([header, *rows], len(labels), " ".join(notes), len(answer.cells), headers=len(labels))
