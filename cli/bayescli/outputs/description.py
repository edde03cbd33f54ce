"""A table's columns, described for the terminal."""

import math
from collections.abc import Sequence

import numpy as np

from bayescli.analysis.description import QUANTILES, ColumnSummary
from bayescli.errors import counted
from bayescli.language.values import Value
from bayescli.outputs.numbers import estimate, significant
from bayescli.outputs.text import aligned, section, sections

_BARS = " ▁▂▃▄▅▆▇█"
_MOST_LABELS = 6
_LABEL_LENGTH = 24


def columns_text(name: str, rows: int, columns: Sequence[ColumnSummary], notes: Sequence[str]) -> str:
    numeric = [_numeric_row(column) for column in columns if column.kind != "label"]
    labelled = [column for column in columns if column.kind == "label"]
    numbers = [["", "type", "histogram", "missing", "mean", "sd", *QUANTILES], *numeric]
    labels = [["", "type", "histogram", "missing", "distinct", "labels"]]
    labels += [[*_opening(column), f"{column.distinct:,}", _labels(column)] for column in labelled]
    return sections(
        section(name, [f"{counted(rows, 'row')}, {counted(len(columns), 'column')}"]),
        section("Numbers", aligned(numbers, labels=3) if numeric else []),
        section("Labels", aligned(labels, labels=3, remarks=1) if labelled else []),
        section("Notes", [*notes, *(column.fault for column in columns if column.fault)]),
    )


def _opening(column: ColumnSummary) -> list[str]:
    tallest = max(column.histogram, default=0) or 1
    bars = "".join(_BARS[math.ceil(count / tallest * (len(_BARS) - 1))] for count in column.histogram)
    return [column.name, column.kind, bars, f"{column.missing:,}"]


def _numeric_row(column: ColumnSummary) -> list[str]:
    sd = column.figures.get("sd")
    may_be_years = column.figures.get("min", 0) >= 1000 and column.figures["max"] < 3000

    def written(figure: str) -> str:
        number = column.figures.get(figure)
        if number is not None and column.kind == "date":
            return str(Value(np.floor([number]), "date").texts()[0])
        is_whole = number is not None and number.is_integer() and abs(number) < 1e12
        text = f"{number:,.0f}" if is_whole else estimate(number, sd)
        return text.replace(",", "") if may_be_years else text

    spread = significant(sd) + " days" * (column.kind == "date")
    return [*_opening(column), written("mean"), spread, *map(written, QUANTILES)]


def _labels(column: ColumnSummary) -> str:
    """In their order if all fit, and else the commonest."""
    counts = list(column.counts.items())
    shown = counts if len(counts) <= _MOST_LABELS else sorted(counts, key=lambda each: -each[1])[:3]
    texts = [
        f"{label[:_LABEL_LENGTH]}{'…' * (len(label) > _LABEL_LENGTH)} ({count:,})" for label, count in shown
    ]
    return ", ".join(texts) + f" and {len(counts) - len(shown):,} more" * (len(counts) > len(shown))
