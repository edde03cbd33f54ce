"""A table's columns as the imputation models see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bayescli.language.values import Floats, Indices, Mask, Value

MOST_INDICATORS = 15
_COLLINEAR = 0.999
_LEAST_SHARED_ROWS = 4


@dataclass(frozen=True, eq=False)
class Variable:
    """`encoded` (the predictor columns) and `codes` (labels numbered without gaps) cover the observed rows.

    An imputation is a donor for each missing row: a position among the observed rows.
    """

    name: str
    role: Literal["number", "category", "group"]
    observed: Indices
    missing: Indices
    encoded: Floats
    codes: Indices

    def filled(self, observed_part: NDArray, donors: Indices) -> NDArray:
        whole = np.empty(
            (len(self.observed) + len(self.missing), *observed_part.shape[1:]), observed_part.dtype
        )
        whole[self.observed], whole[self.missing] = observed_part, observed_part[donors]
        return whole


def variable(name: str, value: Value) -> Variable:
    observed, missing = np.flatnonzero(~value.missing), np.flatnonzero(value.missing)
    numbers = value.numbers[observed]
    distinct, codes = np.unique(numbers, return_inverse=True)
    nothing = np.empty((len(observed), 0))
    if len(distinct) == 1:
        return Variable(name, "category", observed, missing, nothing, codes)
    if value.kind in ("number", "date"):
        # The first division keeps squares of huge and tiny numbers finite.
        encoded = standardised(numbers[:, None] / np.abs(numbers).max())
        return Variable(name, "number", observed, missing, encoded, codes)
    if len(distinct) > MOST_INDICATORS:
        return Variable(name, "group", observed, missing, nothing, codes)
    indicators = codes[:, None] == np.delete(np.arange(len(distinct)), np.bincount(codes).argmax())
    return Variable(name, "category", observed, missing, indicators - indicators.mean(axis=0), codes)


def standardised(columns: Floats) -> Floats:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def usable_predictors(variables: Sequence[Variable], rows: int) -> Mask:
    """For each variable, which of all the encoded columns may predict it.

    Two copies of one quantity that are missing together would only hand their starting values back and
    forth. So the earlier is imputed without the later, which then follows it.
    """
    owners = np.repeat(np.arange(len(variables)), [each.encoded.shape[1] for each in variables])
    cells = np.full((rows, len(owners)), np.nan)
    for place, each in enumerate(variables):
        cells[np.ix_(each.observed, owners == place)] = each.encoded
    follows = _copies_missing_together(cells) & (owners[:, None] < owners)
    return np.array([(owners != own) & ~follows[owners == own].any(axis=0) for own in range(len(variables))])


def _copies_missing_together(cells: Floats) -> Mask:
    present, values = 1.0 - np.isnan(cells), np.nan_to_num(cells)
    shared, sums = present.T @ present, values.T @ present
    spread = shared * ((values**2).T @ present) - sums**2
    together = shared * (values.T @ values) - sums * sums.T
    varies = (shared >= _LEAST_SHARED_ROWS) & (np.minimum(spread, spread.T) > 1e-9 * shared**2)
    return varies & (together**2 > _COLLINEAR**2 * spread * spread.T) & ((1 - present).T @ (1 - present) > 0)
