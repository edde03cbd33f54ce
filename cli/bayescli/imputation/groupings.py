"""The ways in which a table's rows fall into groups, and whether a column belongs to the groups."""

import math
from collections.abc import Sequence

import numpy as np

from bayescli.dataset.table import Table
from bayescli.imputation.columns import MOST_INDICATORS
from bayescli.imputation.series import series_in
from bayescli.language.formula import columns_of
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.values import Floats, Indices
from bayescli.model.formulas import Formulas

# The columns whose labels together name a group.
Grouping = tuple[str, ...]

# Minus the log of the chance that the values in every group agree by accident.
_NO_ACCIDENT = 5.0


def groups_of(table: Table, grouping: Grouping) -> Indices:
    """Each row's group, numbered from 0. A row that lacks a label is a group by itself."""
    groups = np.zeros(len(table), dtype=np.intp)
    for name in grouping:
        codes = np.unique(table.columns[name].numbers, return_inverse=True, equal_nan=False)[1]
        groups = np.unique(groups * len(table) + codes, return_inverse=True)[1]
    return groups


def factor_columns(formulas: Formulas, functions: Sequence[str] = ("factor", "as.factor")) -> list[str]:
    """The columns that the formulas use as labels, though they may hold numbers."""
    nodes: list[Node] = [
        factor for side in formulas.expansions for bar in side.bars for factor in bar.factors
    ]
    for side in formulas.expansions:
        for call in (node for variable in side.variables() for node in variable.walk()):
            if isinstance(call, Call) and call.function in functions:
                nodes += call.positional[:1]
    return [node.name for node in nodes if isinstance(node, Name)]


def groupings_in(table: Table, formulas: Formulas, labelled: Sequence[str]) -> list[Grouping]:
    """Those of the group terms and series, and any other column with many labels. The coarsest come first."""
    found = []
    for bar in (bar for side in formulas.expansions for bar in side.bars):
        found += [columns_of((member,)) for member in bar.structure.members] or [columns_of(bar.factors)]
    found += [each.columns for each in series_in(formulas) if each.columns]
    for name in labelled:
        if len(np.unique(table.columns[name].numbers)) > MOST_INDICATORS + table.columns[name].missing.any():
            found.append((name,))
    found = [each for each in dict.fromkeys(found) if all(name in table for name in each)]
    return sorted(
        found, key=lambda grouping: math.prod(len(np.unique(table.columns[n].numbers)) for n in grouping)
    )


def by_group(numbers: Floats, groups: Indices) -> Floats | None:
    """Each row's group's value, if the column belongs to the groups.

    It does if the values in each group agree, and either too many do for chance, or they are given about
    once a group, which gaps that fell row by row would not be.
    """
    seen, sizes = ~np.isnan(numbers), np.bincount(groups)
    values = np.full(len(sizes), np.nan)
    values[groups[seen]] = numbers[seen]
    if not seen.any() or (values[groups] != numbers)[seen].any():
        return None
    given, share = np.count_nonzero(~np.isnan(values)), seen.mean()
    repeats, by_chance = seen.sum() - given, (sizes * share - 1 + (1 - share) ** sizes).sum()
    agreement = ((np.unique(numbers[seen], return_counts=True)[1] / seen.sum()) ** 2).sum()
    in_most_groups = given >= 0.75 * len(sizes) and sizes.mean() >= 2
    once_each = repeats <= by_chance / 4 and (by_chance > _NO_ACCIDENT or in_most_groups)
    return values[groups] if once_each or -repeats * np.log(agreement) > _NO_ACCIDENT else None
