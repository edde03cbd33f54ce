"""Parameters and answers as tables for the terminal, from results.json."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bayescli.language.values import number_text
from bayescli.outputs.numbers import Style, counted, decimals, estimate, percentage, significant
from bayescli.outputs.text import aligned, section

Document = Mapping[str, Any]

_MOST_LINES = 40
_NOT_LISTED = ("group effect", "wiggle")


def parameter_lines(results: Document) -> list[str]:
    parameters = results["parameters"]
    listed = [name for name, cell in parameters.items() if cell["kind"] not in _NOT_LISTED]
    coefficients = [name for name in listed if parameters[name]["kind"] == "coefficient"]
    left_out = set(coefficients[_MOST_LINES:])
    shown = dict.fromkeys(name for name in listed if name not in left_out)
    rows = [["", *_headings(results["interval"]["probability"], results["interval"]["kind"]), "R-hat", "ESS"]]
    for name in shown:
        cell = parameters[name]
        rows.append([name, *_figures(cell), decimals(cell["rhat"], 2), decimals(cell["ess_bulk"], 0)])
    rest = Counter(cell["kind"] for name, cell in parameters.items() if name not in shown)
    more = " and ".join(counted(count, kind) for kind, count in rest.items())
    return aligned(rows) + [f"summary.csv has the rest: {more}."] * bool(rest)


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


def _figures(cell: Document, style: Style = None) -> list[str]:
    spread = cell["mad_sd"] or cell["sd"]
    mean, median, lower, upper = (
        estimate(cell[n], spread, style) for n in ("mean", "median", "lower", "upper")
    )
    return [
        mean,
        significant(cell["sd"], 3, style),
        median,
        significant(cell["mad_sd"], 3, style),
        lower,
        upper,
    ]


def _answer_section(name: str, asked: Document, cells: list[Document], elsewhere: str) -> list[str]:
    style, shown = asked["format"], cells[:_MOST_LINES]
    names = [described(cell) or f"row {cell['row']}" for cell in shown]
    if len(cells) == 1:
        names = [cells[0]["category"] or ""]
    elif len(set(names)) < len(names):
        names = [f"row {cell['row']}: {text}" for cell, text in zip(shown, names, strict=True)]
    if asked["kind"] in ("logical", "category"):
        rows = [["", "probability"]] + [[_probability(cell["mean"], style)] for cell in shown]
    else:
        headings = _headings(asked["interval"], asked["interval_kind"])
        levels = [level for level in asked["quantiles"] if percentage(float(level)) not in headings]
        rows = [["", *headings, *(percentage(float(level)) for level in levels)]]
        for cell in shown:
            rows.append(
                _figures(cell, style) + [estimate(cell["quantiles"][p], cell["sd"], style) for p in levels]
            )
    lines = aligned([rows[0], *([text, *row] for text, row in zip(names, rows[1:], strict=True))])
    if len(cells) > len(shown):
        lines.append(f"{elsewhere} has the other {len(cells) - len(shown):,}.")
    ask = " ".join(asked["ask"].split())
    heading = ask if name == asked["ask"] else f"{name}: {ask}"
    return section(asked["title"], [heading, *lines]) if asked["title"] else section(heading, lines)


def _probability(share: float | None, style: Style) -> str:
    """Draws cannot show that something is impossible or certain."""
    if share in (0, 1):
        return "in every draw" if share else "in no draw"
    return estimate(share, share and 10 * (1 - share), style)


def _label(value: object) -> str:
    if isinstance(value, float | int):
        return number_text(float(f"{value:.7g}") if value % 1 else value)
    return "NA" if value is None else str(value)


def described(cell: Document) -> str:
    """What tells one of an answer's quantities from the others, apart from its row's number."""
    labels = [f"{name}={_label(value)}" for name, value in cell["labels"].items()]
    return ", ".join([*labels, *([] if cell["category"] is None else [cell["category"]])])
