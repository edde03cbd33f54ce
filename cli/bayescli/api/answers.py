"""The answer to one question."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescli.analysis import results
from bayescli.api.tables import Given, array_of, frame_of, with_level
from bayescli.dataset.table import Table
from bayescli.language.values import Floats, Value
from bayescli.outputs.tables import questions_columns

if TYPE_CHECKING:
    import pandas as pd

_IDENTITY = ("question", "row", "labels", "category")


class Answer:
    """The posterior of a question's value, which has one or more rows. `Fit.ask` makes one."""

    def __init__(self, answer: results.Answer, asked: Iterable[tuple[Given, Table]] = ()) -> None:
        self._answer = answer
        indexes = [
            rows.read_as(table).index_of(table.source_rows)
            for rows, table in asked
            if _has_rows_of(answer, table)
        ]
        self._index = indexes[0] if indexes and all(map(indexes[0].equals, indexes)) else None

    @property
    def categories(self) -> tuple[str, ...]:
        """The outcome's labels, if the answer has a figure for each."""
        return self._answer.categories

    @property
    def draws(self) -> Floats:
        """Shaped (draws, rows), or (draws, rows, categories). One chain's draws follow another's."""
        answer = self._answer
        shape = (answer.draws.shape[1], answer.rows, *[len(answer.categories)] * bool(answer.categories))
        return np.array(answer.draws.T, dtype=float).reshape(shape)

    def summary(self) -> "pd.DataFrame":
        """The figures of questions.csv.

        Its index is that of the table that was asked about, or else the labels of the answer's rows.
        """
        import pandas as pd

        answer, index = self._answer, self._index
        if index is None and answer.labels:
            index = pd.MultiIndex.from_arrays(
                [*map(_as_labels, answer.labels.values())], names=[*answer.labels]
            )
            index = index if index.nlevels > 1 else index.get_level_values(0)
        elif index is None:
            index = pd.RangeIndex(answer.rows)
        if answer.categories:
            rows, own = np.divmod(np.arange(answer.rows * len(answer.categories)), len(answer.categories))
            index = with_level(index.take(rows), "category", own, answer.categories)
        columns = questions_columns([answer])
        return frame_of(columns[len(_IDENTITY) : len(columns) - len(answer.labels)], index)

    def __repr__(self) -> str:
        return f"{self._answer.question.ask.text}\n{self.summary()!r}"

    def _repr_html_(self) -> str | None:
        return self.summary()._repr_html_()


def _as_labels(value: Value) -> Any:
    """Whole numbers, such as years or the codes of groups, read better without a decimal point."""
    numbers = value.numbers
    is_whole = value.kind == "number" and (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64) if is_whole else array_of(value)


def _has_rows_of(answer: results.Answer, table: Table) -> bool:
    """A value keeps the columns of the table that it is about, as far as they still describe its rows."""
    shared = answer.columns.keys() & table.columns.keys()
    is_long_enough = answer.rows == len(table) and bool(shared)
    return is_long_enough and all(are_equal(answer.columns[name], table.columns[name]) for name in shared)


def are_equal(first: Value, second: Value) -> bool:
    if "label" in (first.kind, second.kind):
        return first.texts() == second.texts()
    return np.array_equal(first.numbers, second.numbers, equal_nan=True)
