"""The names that Stata, SPSS and SAS give to a column's codes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.dataset.readers.cells import Column
from bayescli.dataset.texts import renamed, tidy
from bayescli.errors import listing
from bayescli.language.values import Value, number_text

_NO_ANSWER = re.compile(
    r"refus|\bknow|unknown|missing|applicable|no answer|not (answered|asked)|^(n/?a|dk)$", re.I
)


def with_value_labels(column: Column, labels: Mapping[Any, str]) -> Column:
    names = {code: tidy(label) for code, label in labels.items() if tidy(label)}
    value = column.value
    if names and column.form == "string":
        return Column(column.header, renamed(value, [names.get(code, code) for code in value.levels]))
    return _labelled_numbers(column, names) if names and value.kind == "number" else column


def _labelled_numbers(column: Column, names: Mapping[Any, str]) -> Column:
    """Labels in the order of their codes if every value has one; otherwise numbers, and a note."""
    used = np.unique(column.value.numbers[~column.value.missing]).tolist()
    named = [code for code in used if code in names]
    if not named:
        return column
    if len(named) < len(used):
        pairs = listing([f"{number_text(code)} = {names[code]}" for code in named], quote="")
        note = f'Column "{column.header}" stays numbers, as only some have labels ({pairs}).'
        return replace(
            column, note=note, missing_codes=tuple(c for c in named if _NO_ANSWER.search(names[c]))
        )
    labels = [names[code] for code in used]
    if len(set(labels)) < len(labels):
        labels = [f"{names[code]} ({number_text(code)})" for code in used]
    coding = tuple(zip(labels, used, strict=True))
    return Column(
        column.header, Value(column.value.as_labels().numbers, "label", tuple(labels), "file", coding)
    )
