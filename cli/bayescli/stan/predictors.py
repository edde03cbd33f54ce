"""Each linear predictor as a Stan variable."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Part, PartDesign
from bayescli.model.model import Model
from bayescli.model.predictor import Design, Predictor
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import selection


@dataclass
class RowData:
    """Arrays with an entry for each row. An array that is there already is not sent again."""

    arrays: dict[str, Any] = field(default_factory=dict)
    declarations: list[tuple[str, str, str]] = field(default_factory=list)

    def numbers(self, name: str, values: Floats, label: str) -> Code:
        stan_type = f"matrix[N, {values.shape[1]}]" if values.ndim == 2 else "vector[N]"
        return Code(self._named(name, values, stan_type, label), per_row=True)

    def indices(self, name: str, values: Indices, label: str) -> str:
        return self._named(name, values + 1, "array[N] int<lower=1>", label)

    def _named(self, name: str, values: np.ndarray, stan_type: str, label: str) -> str:
        for known, array in self.arrays.items():
            if array.dtype == values.dtype and np.array_equal(array, values):
                return known
        self.arrays[name] = values
        self.declarations.append((stan_type, name, label))
        return name

    def fragment(self, rows: int) -> Fragment:
        return render("rows", {"N": rows, **self.arrays}, declarations=self.declarations)


def variable_name(key: str) -> str:
    return "eta" if key == "mu" else f"eta_{key}"


def linear_predictor(
    model: Model, predictor: Predictor, design: Design, data: RowData
) -> tuple[Fragment, Code]:
    summands = [*_population_terms(model, predictor, design, data)]
    if design.offset is not None:
        summands.append(data.numbers(f"offset_{predictor.key}", design.offset, "the offset"))
    for part, inputs in zip(predictor.parts, design.parts, strict=True):
        summands += _effect_terms(part, inputs, data)
    total = reduce(add, summands or [code(0)])
    variable = Code(variable_name(predictor.key), total.per_row)
    return render(
        "predictor", {}, variable=variable, value=total, label=predictor.prefix, by_row=False
    ), variable


def _population_terms(model: Model, predictor: Predictor, design: Design, data: RowData) -> Iterator[Code]:
    count, first = predictor.plain_columns, predictor.first
    matrix = design.matrix[:, :count]
    if count == 1 and (matrix == 1).all():
        yield Code(f"b[{first + 1}]")
    elif count:
        label = ", ".join(name for _, name in predictor.columns[:count])
        columns = data.numbers("X" if predictor.key == "mu" else f"X_{predictor.key}", matrix, label)
        yield columns * Code("b" + selection(range(first, first + count), len(model.blocks["b"].names)))
    for steps, positions, multiplier in zip(
        predictor.steps, design.positions, design.multipliers, strict=True
    ):
        place, label = first + steps.column + 1, predictor.columns[steps.column][1]
        rise = Code(f"b[{place}]") * (len(steps.levels) - 1)
        heights = rise * apply("append_row", 0, apply("cumulative_sum", Code(steps.block)))
        gathered = Code(f"({heights})[{data.indices(f'level_{place}', positions, label)}]", per_row=True)
        yield _times(gathered, f"Z_b_{place}", multiplier, label, data)


def _effect_terms(part: Part, design: PartDesign, data: RowData) -> Iterator[Code]:
    effects, n = part.effects, part.effects.number
    if design.index is None or effects.grouping is None:
        source = effects.key("r") if effects.width == 1 else f"to_vector({effects.key('r')})"
        label = effects.grouping.name if effects.grouping else effects.columns[0].name
        yield data.numbers(f"Z_{n}", design.values, label) * Code(source)
        return
    groups = data.indices(f"group_{n}", design.index, effects.grouping.name)
    for column, values in enumerate(design.values.T, part.columns.start):
        source = effects.key("r") if effects.width == 1 else f"col({effects.key('r')}, {column + 1})"
        gathered = Code(f"{source}[{groups}]", per_row=True)
        yield _times(gathered, f"Z_{n}_{column + 1}", values, effects.columns[column].name, data)


def _times(gathered: Code, name: str, values: Floats, label: str, data: RowData) -> Code:
    return gathered if (values == 1).all() else gathered * data.numbers(name, values, label)
