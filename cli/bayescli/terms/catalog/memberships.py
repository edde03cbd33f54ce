"""`(x | mm(a, b))`: rows that belong to several groups, and get a weighted mean of their effects."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.dataset.matrices import same_numbers
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices, Mask
from bayescli.mathml import Line
from bayescli.terms.base import Learning, TermDesign
from bayescli.terms.catalog.groups import Groups
from bayescli.terms.fixed_effects import matrix_of
from bayescli.terms.grouping import Group, Grouping, groups_of
from bayescli.terms.varying import Varying


@immutable(eq=False)
class Memberships(Groups):
    """Its grouping's factors are the members, and each of its groups is one label of any of them."""

    kind, separable = "mm", False

    @classmethod
    def of(cls, varying: Varying, learning: Learning) -> Iterator["Memberships"]:
        members, scope = varying.bar.factors, learning.scope
        for name in (name for node in members for name in node.names()):
            scope.table.column(name.name, name.place)
        index, groups, shares = _members(varying, scope)
        for number, member in enumerate(members):
            absent = np.array([None in group for group in groups])[index[:, number]] & (shares[:, number] > 0)
            remedy = (
                f"Give it a weight of 0 there, as in weights = cbind(1, !is.na({member.text})), or filter."
            )
            _refuse(absent, scope, member, f"{member.text} is missing, but has a weight,", remedy)
        title = f"mm({','.join(member.text for member in members)})"
        grouping = Grouping(members, _in_order({groups[n] for n in np.unique(index[shares > 0])}), title)
        grouping.refuse_lone_group()
        if any(scope.column(member).kind == "number" for member in members):
            for spellings in same_numbers(grouping.labels):
                problem = f"{listing(spellings)} may be one group, as only some members hold plain numbers"
                raise UserError(varying.bar.node.place, problem, "Use recode to spell each group in one way.")
        effects = varying.gaussian_block(learning, len(grouping.groups), title)
        yield cls(varying.predictors, effects, grouping, varying)

    def claims(self) -> list[tuple[object, ...]]:
        return [(*claim, self.kind) for claim in super().claims()]

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        index, groups, shares = _members(self.varying, scope)
        # A member with no weight is no group at all, and one that comes twice is one group.
        used = np.isin(np.arange(len(groups)), index[shares > 0]).tolist()
        groups = [
            group if is_used else self.grouping.groups[0] for group, is_used in zip(groups, used, strict=True)
        ]
        index, unknown = self.grouping.numbered(index, groups)
        for first, second in combinations(range(index.shape[1]), 2):
            moved = shares[:, second] * (index[:, first] == index[:, second])
            shares[:, first] += moved
            shares[:, second] -= moved
        columns = matrix_of(self.varying.effects[predictor], scope)
        values = np.hstack([columns * share[:, None] for share in shares.T])
        return TermDesign(values, index * (shares > 0), tuple(unknown))

    def inputs(self, design: TermDesign, weights: Floats) -> tuple[Floats, Floats]:
        """The shares add up to 1, but for a rounding error that must not pass for variation."""
        total = np.sum([own.values for own in design.lookups()], axis=0)
        return np.where(np.abs(total - 1) < 1e-12, 1.0, total), weights

    def of_row(self, column: int) -> Markup:
        members = enumerate(self.grouping.factors, 1)
        parts = (_share(n) + mathml.SPACE + self.symbol(column, f"{each.text}[i]") for n, each in members)
        return mathml.call("", [mathml.operator("+").join(parts)])[0]

    def equations(self) -> list[Line]:
        given = [each.text for each in self.varying.bar.structure.weights] or ["1"] * len(
            self.grouping.factors
        )
        shares = mathml.call("", [_share(n + 1) for n in range(len(given))])
        weights = mathml.call("", map(mathml.words, given))
        scaled = [*shares, mathml.operator("∝"), *weights, mathml.words(", with sum 1")]
        return [*super().equations(), scaled]


def _members(varying: Varying, scope: ColumnScope) -> tuple[Indices, list[Group], Floats]:
    """Places among the groups, the groups, and shares: the first and last with a column for each member.

    Members that are left out are different groups, each with None in its own place.
    """
    structure, places, groups = varying.bar.structure, [], list[Group]()
    for number, member in enumerate(structure.members):
        index, own = groups_of((member,), scope, may_leave_out=True)
        places.append(index + len(groups))
        groups += [("",) * number + group if None in group else group for group in own]
    index = np.column_stack(places)
    if not any(
        name.name in scope.table for node in (*structure.members, *structure.weights) for name in node.names()
    ):
        return index, groups, np.tile(np.eye(1, len(places)), (len(index), 1))  # wholly in one group
    if not structure.weights:
        return index, groups, np.full(index.shape, 1 / len(places))
    weights = np.column_stack([scope.numbers(node) for node in structure.weights])
    weights[np.isnan(weights) & np.array([None in group for group in groups])[index]] = 0
    for node, own_weights in zip(structure.weights, weights.T, strict=True):
        problem, bad = (
            f"{node.text} is missing, negative or infinite",
            ~(own_weights >= 0) | np.isinf(own_weights),
        )
        _refuse(bad, scope, node, problem, "Give weights of 0 or more, or filter out those rows.")
    total, remedy = weights.sum(axis=1), "Give each row a member with a weight, or filter out those rows."
    _refuse(total == 0, scope, varying.bar.node, "no member has a weight", remedy)
    return index, groups, weights / total[:, None]


def _refuse(bad: Mask, scope: ColumnScope, node: Node, problem: str, remedy: str) -> None:
    if bad.any():
        rows = scope.table.name_rows(bad)
        raise UserError(node.place, f"{problem} in {rows} of {scope.table.name}", remedy).in_rows(bad)


def _in_order(groups: set[Group]) -> tuple[Group, ...]:
    """Whole numbers go by their size."""
    are_whole = all(str(label).isdigit() for (label,) in groups)
    return tuple(sorted(groups, key=lambda group: (len(str(group[0])) * are_whole, str(group[0]))))


def _share(member: int) -> Markup:
    return mathml.of_row(mathml.symbol("ω"), str(member))


TERM = Memberships
