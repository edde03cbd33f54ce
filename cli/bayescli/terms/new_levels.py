"""Groups that the fit has no effects for: the policy that a table states for them, and what they add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bayescli.dataset.table import Cases
from bayescli.errors import Located, UserError, nearest
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.spec.tables import NewLevelPolicy
from bayescli.terms.base import TermDesign
from bayescli.terms.random_parts import CaseContext, RandomPart, cholesky, group_seeds, standard_normals

if TYPE_CHECKING:
    from bayescli.terms.catalog.groups import Group, Grouping, Groups

_CHOICES = "set groups to new (a fresh group), typical (effects of zero) or average (over all groups)"


@dataclass(frozen=True, eq=False)
class Unseen(RandomPart):
    """One group term on the rows of unseen groups. `columns` are those of `effects` that it reads."""

    effects: GaussianBlock
    columns: slice

    @property
    def units(self) -> float:
        return self.effects.levels

    def draw(self, blocks: Blocks, draws: Indices) -> Floats:
        assert self.seeds is not None
        effects, (seeds, group) = self.effects, np.unique(self.seeds, return_inverse=True)
        root = cholesky(effects.covariance(blocks).T).transpose(2, 0, 1)
        drawn = root[:, self.columns] @ standard_normals(seeds, draws, effects.width)
        terms = (drawn[:, column, group] * values for column, values in enumerate(self.values.T))
        return sum(terms, np.zeros(()))

    def covariance(self, other: "Unseen", blocks: Blocks) -> Floats:
        between = self.effects.covariance(blocks)[:, self.columns, other.columns]
        return np.einsum("dij,ri,rj->dr", between, self.values, other.values, optimize=True)


def split(effects: GaussianBlock, predictor: str, design: TermDesign) -> tuple[TermDesign, Unseen, Indices]:
    """The design with unseen groups' effects at zero, the rest, and each row's place among the unseen."""
    assert design.index is not None
    place = design.index - effects.levels
    is_known = place < 0
    known = replace(design, index=design.index * is_known, values=design.values * is_known[:, None])
    values = design.values * ~is_known[:, None]
    unseen = Unseen(effects.key("r"), values, None, effects, effects.columns_in(predictor))
    return known, unseen, np.maximum(place, 0)


def by_policy(
    effects: GaussianBlock, grouping: "Grouping", predictor: str, design: TermDesign, context: CaseContext
) -> tuple[TermDesign, list[RandomPart]]:
    """What `Term.on_cases` gives for a design that may have unseen groups."""
    if not design.unknown:
        return design, []
    policy = policy_for(grouping, design.unknown, context.cases)
    known, unseen, place = split(effects, predictor, design)
    if policy == "new":
        seeds = group_seeds(design.unknown, context.stream("new groups", effects.number))
        return known, [replace(unseen, seeds=seeds[place])]
    return known, [unseen] * (policy == "average")


def policy_for(grouping: "Grouping", unknown: Sequence["Group"], cases: Cases) -> NewLevelPolicy:
    if isinstance(cases.groups, str):
        return cases.groups
    stated = {key.text: policy for key, policy in (cases.groups or {}).items()}
    for name in _names(grouping):
        if name in stated:
            return stated[name]
    raise _unexplained(grouping, unknown[0], cases)


def check_factors(cases: Cases, terms: Sequence["Groups"]) -> None:
    known = [name for each in terms for name in _names(each.grouping)]
    for key in cases.groups or ():
        if isinstance(key, Located) and key.text not in known:
            remedy = nearest(key.text, known) or "It has no group terms: take groups out."
            raise UserError(key.place, f'the model has no groups of "{key.text}"', remedy)


def _names(grouping: "Grouping") -> list[str]:
    """The names that a term answers to: its own first, then its factors' from the innermost."""
    return [grouping.name, *(name for factor in reversed(grouping.factors) for name in _spellings(factor))]


def _spellings(factor: Node) -> list[str]:
    return [factor.text, *(name.name for name in factor.names())]


def _unexplained(grouping: "Grouping", group: "Group", cases: Cases) -> UserError:
    table = cases.table.name
    if None in group:
        factor = grouping.factors[group.index(None)].text
        return UserError(cases.place, f"{table} does not give {factor}", f"Give it, or {_CHOICES}.")
    label = ":".join(map(str, group))
    problem = f'{table} has the {grouping.name} "{label}", which the fit never saw'
    return UserError(cases.place, problem, f"{nearest(label, grouping.labels)} Or {_CHOICES}.")
