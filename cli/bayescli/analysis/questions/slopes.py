"""The derivative of a mean with respect to a column, by central differences."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.outcomes import Mean, measured
from bayescli.analysis.questions.quantity import Quantity
from bayescli.dataset.loading import Dataset
from bayescli.errors import UserError, nearest
from bayescli.language.nodes import Name
from bayescli.language.values import Floats, Value
from bayescli.model.prediction.checks import behind
from bayescli.model.prediction.measure import Measure
from bayescli.model.prediction.scenario import Scenario


def slope_of(
    mean: Mean, categories: tuple[str, ...], scenario: Scenario, name: Name, dataset: Dataset
) -> Quantity:
    level = Measure(mean, scenario)
    column = _numeric_column(scenario, name, dataset)
    step = _step(column.numbers, scenario.model.table.columns[name.name].numbers)
    width = (column.numbers + step) - (column.numbers - step)

    def between(step: Floats) -> Measure:
        ends = (replace(column, numbers=column.numbers + move) for move in (step, -step))
        tables = (dataset.rederive(scenario.cases.table, {name.name: end}) for end in ends)
        sides = (Scenario(scenario.source, replace(scenario.cases, table=table)) for table in tables)
        return Measure(lambda high, low: (mean(high) - mean(low)) / width[high.view.rows], *sides)

    try:
        slope, closer = between(step), between(step / 8)
    except UserError as error:
        problem = f"the mean has no slope in {name.name} here, as after a small step {error.problem}"
        raise UserError(name.place, problem, "Subtract the expected values of two tables instead.") from None
    if (jumps := _jumps(slope, closer, level)).any():
        table = scenario.cases.table
        problem = f"the mean jumps as {name.name} changes in {table.name_rows(jumps)} of {table.name}"
        raise UserError(name.place, problem, "Subtract the expected values of two tables instead.")
    return replace(measured(slope, scenario, categories), inputs=[*slope.inputs, width])


def _numeric_column(scenario: Scenario, name: Name, dataset: Dataset) -> Value:
    read = behind(scenario.model.columns, dataset)
    if name.name not in read:
        raise UserError(name.place, f'the model does not read "{name.name}"', nearest(name.name, read))
    column = scenario.cases.table.column(name.name, name.place)
    if column.kind not in ("number", "date"):
        remedy = "Subtract the expected values of two tables instead."
        raise UserError(name.place, f"{name.name} holds no numbers, so it has no slope", remedy)
    if column.missing.any():
        rows = scenario.cases.table.name_rows(column.missing)
        raise UserError(
            name.place, f"{name.name} is missing in {rows}", "Filter those rows out of the table."
        )
    return column


def _step(x: Floats, fitted: Floats) -> Floats:
    """Small beside the column's spread, and beside the value too, where a logarithm may bend sharply."""
    spread = float(np.nanstd(fitted)) or 1.0
    step = np.where(np.abs(x) > 1e-9 * spread, np.minimum(1e-5 * spread, 1e-3 * np.abs(x)), 1e-5 * spread)
    return np.maximum(step, 1e-12 * np.abs(x))


def _jumps(slope: Measure, closer: Measure, level: Measure) -> np.ndarray:
    """The rows where an input of the model changes as much over a far smaller step."""
    found, count = np.zeros(len(level.scenarios[0]), dtype=bool), len(level.inputs)
    if len(slope.inputs) != 2 * count:  # the step has led to another group
        return ~found
    for place, middle in enumerate(level.inputs):
        far, near = (np.abs(m.inputs[place] - m.inputs[place + count]) for m in (slope, closer))
        with np.errstate(all="ignore"):
            found |= (near > far / 2) & (near > 1e-9 * np.abs(middle).max())
    return found
