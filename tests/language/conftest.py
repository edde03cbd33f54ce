import numpy as np
import pytest

from bayescli.dataset.table import Table
from bayescli.errors import Located, Place
from bayescli.language.columns import ColumnScope
from bayescli.language.parser import parse
from bayescli.language.values import Value, labels, numbers

COLUMNS = {
    "x": numbers([1, 2, np.nan, 4, -1]),
    "y": numbers([1, 2, 3, 4, 10]),
    "b": Value(np.array([1, 0, 1, np.nan, 0]), "logical"),
    "g": labels(["a", "b", None, "c", "a"]),
    "h": labels(["a", "c", "c", "c", "d"]),
    "size": Value(np.array([0.0, 1, 2, 1, 0]), "label", ("small", "medium", "large"), "declared"),
    "day": Value(np.array([0.0, 1, 31, np.nan, 365]), "date"),
    "kcal.per.g": numbers([5, 4, 3, 2, 1]),
    "body mass": numbers([1, 1, 2, 2, 3]),
}


@pytest.fixture(scope="session")
def column():
    """Evaluates text on COLUMNS, on some of their rows, or on other columns."""

    def evaluated(text, frozen=None, rows=slice(None), **columns):
        columns = columns or COLUMNS
        table = Table("small.csv", columns, np.arange(len(next(iter(columns.values())).numbers)) + 1)
        node = parse(Located(text, Place("spec.yaml", 3, "dataset.filter")))
        return ColumnScope(table.take(rows), {} if frozen is None else frozen).column(node)

    return evaluated
