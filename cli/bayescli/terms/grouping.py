"""The groups of a group term: the combinations of its factors' labels that the fit saw."""

from dataclasses import dataclass

import numpy as np

from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Product
from bayescli.language.values import Indices
from bayescli.terms.encoding import present

# A label for each factor; None where its column is left out.
Group = tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Grouping:
    factors: Product
    groups: tuple[Group, ...]

    @property
    def name(self) -> str:
        return ":".join(factor.text for factor in self.factors)

    @property
    def labels(self) -> list[str]:
        """A label with a colon of its own is quoted, so that no two groups share a name."""
        quote = len(self.factors) > 1
        return [
            ":".join(f'"{x}"' if quote and ":" in str(x) else str(x) for x in group) for group in self.groups
        ]

    def locate(self, scope: ColumnScope) -> tuple[Indices, list[Group]]:
        """Each row's group, and the groups that the fit never saw, which are numbered after the known."""
        index, groups = _combinations(self.factors, scope, may_leave_out=True)
        places = {group: place for place, group in enumerate(self.groups)}
        unknown = [group for group in groups if group not in places]
        places |= {group: len(self.groups) + place for place, group in enumerate(unknown)}
        return np.array([places[group] for group in groups], dtype=np.intp)[index], unknown


def learn_grouping(factors: Product, scope: ColumnScope) -> Grouping:
    grouping = Grouping(factors, tuple(_combinations(factors, scope, may_leave_out=False)[1]))
    if len(grouping.groups) < 2:
        problem = f"{grouping.name} has only one group in the rows used"
        raise UserError(factors[-1].place, problem, "Take the group term out, or widen the filter.")
    return grouping


def _combinations(factors: Product, scope: ColumnScope, may_leave_out: bool) -> tuple[Indices, list[Group]]:
    index = np.zeros(len(scope.table), dtype=np.intp)
    groups: list[Group] = [()]
    for factor in factors:
        if may_leave_out and any(name.name not in scope.table for name in factor.names()):
            groups = [(*group, None) for group in groups]
            continue
        value = (scope.column(factor) if may_leave_out else present(factor, scope)).as_labels()
        names = [None, *value.levels]
        pairs, index = np.unique(index * len(names) + value.codes + 1, return_inverse=True)
        groups = [(*groups[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
    return index, groups
