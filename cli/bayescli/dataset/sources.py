"""Tracing columns back through the dataset's steps, to the columns that they come from."""

from collections.abc import Iterable, Sequence

from bayescli.dataset.lags import Lag
from bayescli.dataset.loading import Dataset

# A column that is made, and the columns that are read to make it.
Step = tuple[str, Iterable[str]]


def traced(columns: Iterable[str], steps: Sequence[Step]) -> list[str]:
    """These columns, and then their inputs. A step reads only what the steps before it have left."""
    found = dict.fromkeys(columns)
    for name, inputs in reversed(steps):
        found |= dict.fromkeys(inputs if name in found else ())
    return list(found)


def reachable(columns: Iterable[str], steps: Sequence[Step]) -> set[str]:
    """As `traced`, for steps that come in any order and may form circles."""
    found = set(columns)
    while (more := set(traced(found, steps))) != found:
        found = more
    return found


def with_sources(columns: Iterable[str], dataset: Dataset) -> list[str]:
    """These columns, and all that they can be derived from again in a table of cases."""
    return traced(columns, [(step.name, step.inputs) for step in dataset.recipe.repeatable()])


def with_all_sources(columns: Iterable[str], dataset: Dataset, through_lags: bool = True) -> list[str]:
    """Also through joins, lags and the steps that overwrite a column."""
    return traced(columns, all_steps(dataset, through_lags))


def all_steps(dataset: Dataset, lags: bool = True) -> list[Step]:
    recipe = dataset.recipe
    joined = [(name, lookup.by) for lookup in recipe.lookups for name in lookup.added]
    derived = [(step.name, step.inputs) for step in recipe.in_order() if lags or not isinstance(step, Lag)]
    return [*joined, *derived]
