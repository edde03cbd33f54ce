"""Each answer as a sentence, a picture and, if it has several values, a table of them all."""

import math
from collections.abc import Mapping, Sequence

from bayescli.errors import listing
from bayescli.outputs.findings import (
    Document,
    is_probability,
    label_columns,
    row_names,
    value_names,
    without_outcomes,
)
from bayescli.outputs.numbers import percentage, significant
from bayescli.outputs.plots.picture import question_picture_name
from bayescli.outputs.report.page import CellTable, CodeBlock, Heading, PageBlock, Shown, long_table
from bayescli.outputs.worded import Worded, answer_rows

BAYES_FACTOR = "A Bayes factor above 1 favours an effect, and one below 1 favours none."
_FEW_CELLS = 8


def typeset(figure: str) -> str:
    """For prose. A table keeps the hyphen, which a spreadsheet reads as a minus."""
    return figure.replace("-", "−")


def answer_blocks(
    document: Document,
    shown: Mapping[str, Shown],
    without_data: Mapping[str, Sequence[str]],
    outcomes: Sequence[str],
) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    for name in document["questions"]:
        answer = Worded.of(name, document)
        blocks += [Heading(answer.title), sentence(answer, outcomes), *no_data_lines(answer, without_data)]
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


def sentence(answer: Worded, outcomes: Sequence[str] = ()) -> str:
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
    is_along = answer.asked["over_grid"] and not all(isinstance(x, str) for x in cells[0]["labels"].values())
    if is_along and len(cells) > _FEW_CELLS:
        varying = [name for name, texts in label_columns(cells).items() if len(set(texts)) > 1]
        over = f", depending on {' and '.join(varying)}" * bool(varying)
        return f"The {subject} runs from {least} to {most}{over}."
    names, _ = row_names(without_outcomes(cells, outcomes), " = ")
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
    between, level = typeset(" and ".join(answer.ends(cell))), percentage(asked["interval"])
    quantiles = "".join(
        f" The {percentage(float(p))} quantile is {typeset(answer.figure(cell, cell['quantiles'][p]))}."
        for p in asked["quantiles"]
    )
    subject = "mean" if answer.figure_name(cell) == "mean" else "estimate"
    [name], _ = value_names(asked, [cell], 1, " = ")
    subject += f" for {name}" * bool(name)
    return f"The {subject} is {centre}, with probability {level} of lying between {between}.{quantiles}"


def _table(answer: Worded) -> CellTable:
    rows, labels, notes = answer_rows(answer)
    return long_table(rows, labels, " ".join(notes), len(answer.cells), headers=labels)
