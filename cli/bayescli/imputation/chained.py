"""Multiple imputation by chained equations, in the manner of R's mice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, UserError
from bayescli.imputation.conditional import draw_donors
from bayescli.imputation.variables import Variable, usable_predictors, variable
from bayescli.language.values import Indices, Mask

_SWEEPS = 10


def impute(table: Table, columns: Sequence[str], count: int, rng: np.random.Generator) -> list[Table]:
    """`count` copies of the table, with the gaps in `columns` filled by values that occur in them.

    Each of these columns predicts the others. A grouping factor must hold labels, not numbers.
    """
    variables = [_checked_variable(table, name) for name in dict.fromkeys(columns)]
    if not any(each.missing.size for each in variables):
        return [table] * count
    variables.sort(key=lambda each: (len(each.missing), each.name))
    usable = usable_predictors(variables, len(table))
    return [_completed(table, _chain(variables, usable, stream)) for stream in rng.spawn(count)]


def _checked_variable(table: Table, name: str) -> Variable:
    value = table.column(name, NOWHERE)
    if value.missing.all():
        problem = f'column "{name}" of {table.name} has no observed value to impute from'
        raise UserError(NOWHERE, problem, "Leave the column out, or check the filter and `na`.")
    if np.isinf(value.numbers).any():
        problem = f'column "{name}" of {table.name} has an infinite value, so nothing can be imputed from it'
        raise UserError(NOWHERE, problem, "Filter those rows out, or derive the column differently.")
    return variable(name, value)


def _chain(variables: Sequence[Variable], usable: Mask, rng: np.random.Generator) -> dict[Variable, Indices]:
    """Each variable's donors after some sweeps from a random start."""
    donors = {each: rng.integers(len(each.observed), size=len(each.missing)) for each in variables}
    encoded = np.hstack([each.filled(each.encoded, donors[each]) for each in variables])
    stops = np.cumsum([each.encoded.shape[1] for each in variables])
    targets = [place for place, each in enumerate(variables) if each.missing.size and each.codes.any()]
    # Coarser groups come first, so that nested ones explain what is left. A row's own id says nothing.
    grouping = [each for each in variables if each.role == "group" and each.codes.max() + 1 < len(each.codes)]
    grouping.sort(key=lambda each: each.codes.max())
    for _ in range(_SWEEPS if len(targets) > 1 else 1):
        for place in targets:
            target, stop = variables[place], stops[place]
            factors = [each.filled(each.codes, donors[each]) for each in grouping if each is not target]
            donors[target] = draw_donors(target, encoded[:, usable[place]], factors, rng)
            encoded[target.missing, stop - target.encoded.shape[1] : stop] = target.encoded[donors[target]]
    return donors


def _completed(table: Table, donors: dict[Variable, Indices]) -> Table:
    columns = {}
    for each, chosen in donors.items():
        if chosen.size:
            value = table.columns[each.name]
            columns[each.name] = replace(value, numbers=each.filled(value.numbers[each.observed], chosen))
    return table.with_columns(columns)
