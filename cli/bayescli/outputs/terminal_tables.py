"""Parameters and answers as tables for the terminal, from results.json."""

from collections.abc import Sequence

from bayescli.errors import counted
from bayescli.outputs.answer_rows import (
    figure_column,
    probability_column,
    quantile_column,
    row_names,
    spread_over_grid,
)
from bayescli.outputs.findings import (
    Document,
    is_probability,
    listed_parameters,
    unlisted_kinds,
    withheld_lines,
)
from bayescli.outputs.numbers import ColumnFormat, decimals, percentage, significant
from bayescli.outputs.text import aligned, section

_MOST_LINES = 40


def parameter_lines(results: Document) -> list[str]:
    parameters = results["parameters"]
    shown = listed_parameters(parameters, _MOST_LINES)
    rows = [["", *_headings(results["interval"]["probability"], results["interval"]["kind"]), "R-hat", "ESS"]]
    for name, cell in shown.items():
        rows.append([name, *_figures(cell), decimals(cell["rhat"], 3), decimals(cell["ess_bulk"], 0)])
    rest = unlisted_kinds(results, shown)
    more = " and ".join(counted(count, kind) for kind, count in rest.items())
    return (
        aligned(rows) + withheld_lines(shown.values()) + [f"summary.csv has the rest: {more}."] * bool(rest)
    )


def answer_sections(results: Document, elsewhere: str = "questions.csv") -> list[list[str]]:
    return [
        _answer_section(name, results["asked"][name], cells, elsewhere)
        for name, cells in results["questions"].items()
    ]


def _headings(interval: float, kind: str) -> list[str]:
    ends = [percentage((1 - interval) / 2), percentage((1 + interval) / 2)]
    if kind == "hdi":
        ends = [f"{percentage(interval)} HDI from", "to"]
    return ["mean", "sd", "median", "MAD_SD", *ends]


def _figures(cell: Document) -> list[str]:
    write = ColumnFormat(None).write
    mean, median, lower, upper = (write(cell[n], cell) for n in ("mean", "median", "lower", "upper"))
    return [mean, significant(cell["sd"]), median, significant(cell["mad_sd"]), lower, upper]


def _answer_section(name: str, asked: Document, cells: list[Document], elsewhere: str) -> list[str]:
    shown = spread_over_grid(asked, cells)[:_MOST_LINES]
    names, shared = row_names(shown) if len(cells) > 1 else ([cells[0]["category"] or ""], "")
    rows = (_probability_rows if is_probability(asked) else _figure_rows)(asked, shown)
    lines = [f"with {shared}"] * bool(shared)
    lines += aligned([[text, *row] for text, row in zip(["", *names], rows, strict=True)])
    lines += withheld_lines(shown)
    if len(cells) > len(shown):
        lines.append(f"{elsewhere} has the other {len(cells) - len(shown):,}.")
    ask = " ".join(asked["ask"].split())
    heading = ask if name == asked["ask"] else f"{name}: {ask}"
    return section(asked["title"], [heading, *lines]) if asked["title"] else section(heading, lines)


def _figure_rows(asked: Document, cells: Sequence[Document]) -> list[list[str]]:
    headings = _headings(asked["interval"], asked["interval_kind"])
    levels = [level for level in asked["quantiles"] if percentage(float(level)) not in headings]
    moment, quantile = figure_column(cells, asked["format"]).write, quantile_column(asked, cells).write
    rows = [[*headings, *(percentage(float(level)) for level in levels)]]
    for cell in cells:
        tails = cell["lower"], cell["upper"], *(cell["quantiles"][level] for level in levels)
        row = [moment(cell["mean"], cell), moment(cell["sd"]), quantile(cell["median"], cell)]
        rows.append([*row, moment(cell["mad_sd"]), *(quantile(number, cell) for number in tails)])
    return rows


def _probability_rows(asked: Document, cells: Sequence[Document]) -> list[list[str]]:
    """Draws cannot show that something is impossible or certain."""
    column, ends = probability_column(cells, asked["format"]), {0: "in no draw", 1: "in every draw"}
    return [["probability"], *([ends.get(cell["mean"]) or column.write(cell["mean"])] for cell in cells)]
