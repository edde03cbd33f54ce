"""Each answer as a sentence, a picture and, if it has several values, a table."""

import math
from collections.abc import Mapping, Sequence

from bayescli.outputs.document import Document
from bayescli.outputs.numbers import Style, counted, estimate, percentage, significant
from bayescli.outputs.plots.picture import heading_from, question_picture_name
from bayescli.outputs.report.blocks import Block, Cells, Code, Heading, Shown
from bayescli.outputs.terminal_tables import described

_MOST_ROWS = 24


def answer_blocks(document: Document, shown: Mapping[str, Shown]) -> list[Block]:
    blocks: list[Block] = []
    for name, cells in document["questions"].items():
        asked, picture = document["asked"][name], shown.get(question_picture_name(name))
        if all(cell["category"] and 0 <= cell["lower"] <= cell["upper"] <= 1 for cell in cells):
            asked = {**asked, "format": asked["format"] or "percent"}  # as in the picture
        blocks += [Heading(asked["title"] or heading_from(name)), sentence(asked, cells)]
        blocks.append(picture or Code(asked["ask"]))
        if 1 < len(cells) <= _MOST_ROWS:
            blocks.append(_table(asked, cells))
    return blocks


def sentence(asked: Document, cells: Sequence[Document]) -> str:
    subject, figure = ("probability", "mean") if _is_probability(asked) else ("estimate", "median")
    if not (known := [cell for cell in cells if math.isfinite(cell[figure])]):
        return "This has no finite value."
    if len(cells) == 1:
        return _of_one(asked, cells[0])
    ends = [end(known, key=lambda cell: cell[figure]) for end in (min, max)]
    least, most = (
        _chance(c["mean"]) if _is_probability(asked) else _figure(c, c["median"], asked["format"])
        for c in ends
    )
    rest = f" All {counted(len(cells), 'value')} are in questions.csv." * (len(cells) > _MOST_ROWS)
    if least == most:
        return f"The {subject} is {most} throughout.{rest}"
    low, high = _names(ends)
    return f"The {subject} runs from {least} ({low}) to {most} ({high}).{rest}"


def _of_one(asked: Document, cell: Document) -> str:
    if _is_probability(asked):
        return f"The probability that {asked['ask']} is {_chance(cell['mean'])}."
    style, chance = asked["format"], percentage(asked["interval"])
    median = _figure(cell, cell["median"], style)
    if cell["sd"] == 0:
        return f"It is {median} in every draw."
    between = _interval(cell, style, "and")
    quantiles = (
        f" The {percentage(float(p))} quantile is {_figure(cell, cell['quantiles'][p], style)}."
        for p in asked["quantiles"]
    )
    return (
        f"The estimate is {median}, with probability {chance} of lying between {between}.{''.join(quantiles)}"
    )


def _interval(cell: Document, style: Style = None, joint: str = "to") -> str:
    return f"{_figure(cell, cell['lower'], style)} {joint} {_figure(cell, cell['upper'], style)}"


def _interval_heading(probability: float, kind: str) -> str:
    return f"{percentage(probability)} {'HDI' if kind == 'hdi' else 'interval'}"


def _is_probability(asked: Document) -> bool:
    return asked["kind"] in ("logical", "category")


def _figure(cell: Document, number: float, style: Style = None) -> str:
    """Counts have no decimals, and what is small beside the spread has only two digits."""
    spread = cell["mad_sd"] or cell["sd"]
    if cell["lower"] % 1 == cell["upper"] % 1 == number % 1 == 0 and not style and abs(number) < 1e12:
        text = f"{number + 0:,.0f}"
    else:
        text = significant(number, 2, style) if abs(number) < 2 * spread else estimate(number, spread, style)
    return text.replace("-", "−")


def _chance(share: float) -> str:
    """Draws cannot show that something is impossible or certain."""
    if share in (0, 1):
        return "near 100% (true in every draw)" if share else "near 0 (true in no draw)"
    return estimate(share, 10 * (1 - share), "percent") if share > 0.1 else significant(share, 2, "percent")


def _names(cells: Sequence[Document]) -> list[str]:
    names = [described(cell).replace("=", " = ") for cell in cells]
    if all(names) and len(set(names)) == len(names):
        return names
    return [
        ", ".join(filter(None, [f"row {cell['row']}", name])) for cell, name in zip(cells, names, strict=True)
    ]


def _table(asked: Document, cells: Sequence[Document]) -> Cells:
    style, named = asked["format"], list(zip(_names(cells), cells, strict=True))
    if _is_probability(asked):
        return Cells([["", "Probability"], *([name, _chance(cell["mean"])] for name, cell in named)])
    levels = asked["quantiles"]
    header = ["", "Median", _interval_heading(asked["interval"], asked["interval_kind"])]
    rows = [[*header, *(percentage(float(level)) for level in levels)]]
    for name, cell in named:
        median, *quantiles = (
            _figure(cell, n, style) for n in (cell["median"], *(cell["quantiles"][p] for p in levels))
        )
        rows.append([name, median, _interval(cell, style), *quantiles])
    return Cells(rows)


def parameter_table(document: Document, most: int = 60) -> Cells:
    parameters, interval = document["parameters"], document["interval"]
    main = [name for name, cell in parameters.items() if cell["kind"] not in ("group effect", "wiggle")]
    left_out = set([name for name in main if parameters[name]["kind"] == "coefficient"][most:])
    rows = [["Parameter", "Median", _interval_heading(interval["probability"], interval["kind"]), "MAD_SD"]]
    for name, cell in ((name, parameters[name]) for name in main if name not in left_out):
        rows.append([name, _figure(cell, cell["median"]), _interval(cell), significant(cell["mad_sd"])])
    rest = len(parameters) - len(rows) + 1
    return Cells(rows, note=f"summary.csv has {rest:,} more." * bool(rest))
