"""Groups that the fit has no effects for: the policy that a table states for them, and what they add."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayescli.dataset.table import Cases
from bayescli.errors import Located, UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.spec.tables import NewLevelPolicy
from bayescli.terms.base import TermDesign
from bayescli.terms.random_parts import (
    CaseContext,
    RandomPart,
    Words,
    cholesky,
    group_seeds,
    standard_normals,
)

if TYPE_CHECKING:
    from bayescli.terms.catalog.groups import Groups
    from bayescli.terms.grouping import Group, Grouping

_CHOICES = "set groups to new (a fresh group), typical (effects of zero) or average (over all groups)"


@immutable(eq=False)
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


def split(
    effects: GaussianBlock, predictor: str, design: TermDesign, seeds: Words | None = None
) -> tuple[TermDesign, list[RandomPart]]:
    """The design with unseen groups' effects at zero, and the rest. `seeds` has one for each unseen group.

    The groups that one row looks up must differ, since they are taken as independent.
    """
    assert design.index is not None
    known, parts = [], list[RandomPart]()
    for number, own in enumerate(design.lookups()):
        place = np.asarray(own.index) - effects.levels
        known.append(own.values * (place < 0)[:, None])
        source, values = effects.key("r") + f" {number}" * bool(number), own.values * (place >= 0)[:, None]
        own_seeds = None if seeds is None else seeds[np.maximum(place, 0)]
        parts.append(Unseen(source, values, own_seeds, effects, effects.columns_in(predictor)))
    index = design.index * (design.index < effects.levels)
    return replace(design, index=index, values=np.hstack(known)), parts


def by_policy(
    effects: GaussianBlock, grouping: "Grouping", predictor: str, design: TermDesign, context: CaseContext
) -> tuple[TermDesign, list[RandomPart]]:
    """What `Term.on_cases` gives for a design that may have unseen groups."""
    if not design.unknown:
        return design, []
    policy = policy_for(grouping, design.unknown, context.cases)
    rng = context.stream("new groups", effects.number)
    known, parts = split(
        effects, predictor, design, group_seeds(design.unknown, rng) if policy == "new" else None
    )
    return known, parts * (policy != "typical")


def policy_for(grouping: "Grouping", unknown: Sequence["Group"], cases: Cases) -> NewLevelPolicy:
    if policy := stated_policy(grouping, cases):
        return policy
    raise _unexplained(grouping, unknown[0], cases)


def stated_policy(grouping: "Grouping", cases: Cases) -> NewLevelPolicy | None:
    if isinstance(cases.groups, str):
        return cases.groups
    stated = {key.text: policy for key, policy in (cases.groups or {}).items()}
    return next((stated[name] for name in _names(grouping) if name in stated), None)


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
