"""Which group each row belongs to."""

import numpy as np

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Product, columns_of
from bayescli.language.values import Indices
from bayescli.terms.encoding import present

# A label for each factor; None where its column is left out.
Group = tuple[str | None, ...]


@immutable(eq=False)
class Grouping:
    """The combinations of some factors' labels that have effects. A `title` replaces the factors' names."""

    factors: Product
    groups: tuple[Group, ...]
    title: str = ""

    @property
    def name(self) -> str:
        return self.title or ":".join(factor.text for factor in self.factors)

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.factors)

    @property
    def labels(self) -> list[str]:
        """A label with a colon of its own is quoted, so that no two groups share a name."""
        return [
            ":".join(f'"{x}"' if len(group) > 1 and ":" in str(x) else str(x) for x in group)
            for group in self.groups
        ]

    def locate(self, scope: ColumnScope) -> tuple[Indices, list[Group]]:
        """Each row's group, and the groups that the fit never saw, which are numbered after the known."""
        return self.numbered(*groups_of(self.factors, scope, may_leave_out=True))

    def numbered(self, index: Indices, groups: list[Group]) -> tuple[Indices, list[Group]]:
        """As `locate`, from places among `groups`."""
        places = {group: place for place, group in enumerate(self.groups)}
        unknown = [group for group in dict.fromkeys(groups) if group not in places]
        places |= {group: len(self.groups) + place for place, group in enumerate(unknown)}
        return np.array([places[group] for group in groups], dtype=np.intp)[index], unknown

    def refuse_lone_group(self, where: str = "in the rows used") -> None:
        if len(self.groups) < 2:
            problem = f"{self.name} has only one group {where}"
            raise UserError(self.factors[-1].place, problem, "Take the group term out, or widen the filter.")


def groups_of(factors: Product, scope: ColumnScope, may_leave_out: bool) -> tuple[Indices, list[Group]]:
    """Each row's place among the combinations of labels that occur, and those."""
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
