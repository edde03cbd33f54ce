"""The columns that `predict` adds, and those of an answer's draws."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from bayescli.analysis.results import Answer, Predictions
from bayescli.language.values import Floats, Value
from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.parameters.namespace import Namespace
from bayescli.slicing import line_blocks

Columns = list[tuple[str, CsvColumn]]
_LINES_AT_ONCE = 2**18
_OF_DRAWS = ("chain", "draw", "row", "category", "value")


def prediction_columns(predictions: Sequence[Predictions]) -> dict[str, Floats]:
    """With every `expected_median`, of which `idle_medians` says which to leave out."""
    return {
        Namespace(own.label).qualified(name): column
        for own in predictions
        for name, column in _columns_of(own).items()
    }


def idle_medians(predictions: Sequence[Predictions]) -> set[str]:
    """The median is given only if some row's tails are too heavy for a mean."""
    idle = (own for own in predictions if not (own.expected and own.expected.heavy_tails.any()))
    return {Namespace(own.label).qualified("expected_median") for own in idle}


def _columns_of(predictions: Predictions) -> dict[str, Floats]:
    added: dict[str, Floats] = {}
    if forecast := predictions.forecast:
        names = [f"predicted_probability[{label}]" for label in predictions.categories] or ["predicted_mean"]
        added |= {name: forecast.mean[place :: len(names)] for place, name in enumerate(names)}
    if expected := predictions.expected:
        names = [f"probability[{label}]" for label in predictions.categories] or ["expected"]
        for place, name in enumerate(names):
            own = slice(place, None, len(names))
            added[name] = expected.mean[own]
            added |= {f"{name}_{end}": getattr(expected, end)[own] for end in ("lower", "upper")}
        if not predictions.categories:
            added["expected_median"] = expected.median
    if predicted := predictions.predicted:
        added |= {f"predicted_{name}": getattr(predicted, name) for name in ("median", "lower", "upper")}
    return added


def free_suffix(ours: Collection[str], taken: Collection[str]) -> str:
    """What all our names get, if one of them is taken."""
    suffix = ""
    while any(name + suffix in taken for name in ours):
        suffix += "_new"
    return suffix


def csv_parts(parts: Iterator[Columns]) -> Iterator[bytes]:
    """Under one header."""
    for number, columns in enumerate(parts):
        header = csv_bytes([(name, ()) for name, _ in columns])
        yield csv_bytes(columns)[len(header) if number else 0 :]


def draws_columns(answer: Answer, chains: int) -> Iterator[Columns]:
    """Some lines at a time: one for each draw of each row and category. All are counted from 1."""
    (quantities, draws), depth = answer.draws.shape, len(answer.categories) or 1
    chain, draw = np.divmod(np.arange(draws), draws // chains)
    headings = {}
    for name in answer.labels:
        heading = name
        while heading.casefold() in _OF_DRAWS or (heading != name and heading in answer.labels):
            heading = f"label_{heading}"
        headings[heading] = answer.labels[name]
    for some in line_blocks(quantities, draws, _LINES_AT_ONCE):
        places = np.arange(quantities)[some]
        row, category = np.divmod(places.repeat(draws), depth)
        columns: Columns = [
            ("chain", np.tile(chain + 1, len(places))),
            ("draw", np.tile(draw + 1, len(places))),
        ]
        columns += [("row", row + 1), *((heading, own.take(row)) for heading, own in headings.items())]
        if answer.categories:
            columns.append(("category", Value(1.0 * category, "label", answer.categories)))
        yield [*columns, ("value", answer.draws[some].ravel())]
