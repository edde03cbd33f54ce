"""Rows with missing values: dropped and counted, or refused."""

from collections.abc import Sequence

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, Place, UserError


def complete_rows(
    table: Table, columns: Sequence[str], refuse_at: Place | None = None
) -> tuple[Table, dict[str, int]]:
    """The rows that have all these columns, and how many rows lack each column that has any gaps."""
    masks = {name: table.column(name, refuse_at or NOWHERE).missing for name in columns}
    gaps = {name: mask for name, mask in masks.items() if mask.any()}
    if not gaps:
        return table.without_empty_levels(), {}
    if refuse_at is not None:
        where = "; ".join(f'"{name}" in {table.name_rows(mask)}' for name, mask in gaps.items())
        remedy = "Fill them in, or set missing to drop or impute."
        raise UserError(refuse_at, f"{table.name} has missing values: {where}", remedy)
    complete = table.take(~np.logical_or.reduce(list(gaps.values())))
    return complete.without_empty_levels(), {name: int(mask.sum()) for name, mask in gaps.items()}
