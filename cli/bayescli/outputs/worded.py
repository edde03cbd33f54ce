"""An answer's figures as they are written, in the report and in the tables for a paper."""

from collections.abc import Sequence
from functools import cached_property

from bayescli import limits
from bayescli.immutable import immutable
from bayescli.outputs.findings import (
    Document,
    bayes_factor_text,
    figure_column,
    is_probability,
    label_columns,
    quantile_column,
)
from bayescli.outputs.numbers import ColumnFormat, chance, percentage, significant
from bayescli.outputs.plots.picture import heading_from
from bayescli.outputs.results_table import end_headings

_ENDS = {0: "near 0 (true in no draw)", 1: "near 100% (true in every draw)"}


@immutable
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
        return quantile_column(self.asked, self.cells)

    @cached_property
    def moments(self) -> ColumnFormat:
        return figure_column(self.cells, self.asked["format"])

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
            return (in_words and _ENDS.get(cell["mean"])) or chance(cell["mean"])
        if self.figure_name(cell) == "mean":
            return self.moments.write_mean(cell["mean"], cell)
        return self.figure(cell, cell["median"])

    def figure(self, cell: Document, number: float) -> str:
        return self.column.write(number, cell) if number else significant(0, style=self.column.style)

    def ends(self, cell: Document) -> list[str]:
        return [self.figure(cell, cell[end]) for end in ("lower", "upper")]


def answer_rows(answer: Worded) -> tuple[list[list[str]], int, list[str]]:
    """The header and the rows, how many columns name the rows, and the notes."""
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
    return [header, *rows], len(labels), notes
