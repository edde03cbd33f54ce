"""Groups that the fit has no effects for: the policy that a table states for them, and what they add."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayescli.dataset.table import Cases
from bayescli.errors import Located, UserError, nearest
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, Indices
from bayescli.model.prediction.normal import cholesky
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.spec.tables import NewLevelPolicy
from bayescli.terms.base import TermDesign
from bayescli.terms.catalog.groups import Group, Grouping, Groups

Words = NDArray[np.uint64]

_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_CHOICES = "set groups to new (a fresh group), typical (effects of zero) or average (over all groups)"


@dataclass(frozen=True, eq=False)
class Unseen:
    """One group term on the rows of unseen groups: `values` is zero in the other rows.

    New groups have `seeds`, one for each row; groups to be averaged over have none.
    """

    effects: GaussianBlock
    columns: slice
    values: Floats
    seeds: Words | None = None

    def take(self, rows: Indices) -> "Unseen":
        return replace(self, values=self.values[rows], seeds=None if self.seeds is None else self.seeds[rows])

    def arrays(self) -> list[np.ndarray]:
        return [*self.values.T, *([] if self.seeds is None else [self.seeds.view(np.float64)])]

    def fresh_effects(self, blocks: Blocks, draws: Indices) -> Floats:
        """Shaped (draws, rows)."""
        assert self.seeds is not None
        effects, (seeds, group) = self.effects, np.unique(self.seeds, return_inverse=True)
        root = cholesky(effects.covariance(blocks).T).transpose(2, 0, 1)
        drawn = root[:, self.columns] @ standard_normals(seeds, draws, effects.width)
        terms = (drawn[:, column, group] * values for column, values in enumerate(self.values.T))
        return sum(terms, np.zeros(()))


def split(effects: GaussianBlock, predictor: str, design: TermDesign) -> tuple[TermDesign, Unseen, Indices]:
    """The design with unseen groups' effects at zero, the rest, and each row's place among the unseen."""
    assert design.index is not None
    place = design.index - effects.levels
    is_known = place < 0
    known = replace(design, index=design.index * is_known, values=design.values * is_known[:, None])
    unseen = Unseen(effects, effects.columns_in(predictor), design.values * ~is_known[:, None])
    return known, unseen, np.maximum(place, 0)


def spread(averaged: Sequence[Sequence[Unseen]], blocks: Blocks, shape: tuple[int, int]) -> Floats:
    """A root of some predictors' covariance over groups, shaped (predictors, predictors, draws, rows)."""
    total = np.zeros((len(averaged), len(averaged), *shape))
    members = [(place, unseen) for place, terms in enumerate(averaged) for unseen in terms]
    for one, first in members:
        covariance = first.effects.covariance(blocks)[:, first.columns]
        for other, second in members:
            if second.effects is first.effects:
                between = covariance[:, :, second.columns]
                total[one, other] += np.einsum(
                    "dij,ri,rj->dr", between, first.values, second.values, optimize=True
                )
    return cholesky(total)


def policy_for(grouping: Grouping, unknown: Sequence[Group], cases: Cases) -> NewLevelPolicy:
    if isinstance(cases.groups, str):
        return cases.groups
    stated = {key.text: policy for key, policy in (cases.groups or {}).items()}
    for name in _names(grouping):
        if name in stated:
            return stated[name]
    raise _unexplained(grouping, unknown[0], cases)


def check_factors(cases: Cases, terms: Sequence[Groups]) -> None:
    known = [name for each in terms for name in _names(each.grouping)]
    for key in cases.groups or ():
        if isinstance(key, Located) and key.text not in known:
            remedy = nearest(key.text, known) or "It has no group terms: take groups out."
            raise UserError(key.place, f'the model has no groups of "{key.text}"', remedy)


def _names(grouping: Grouping) -> list[str]:
    """The names that a term answers to: its own first, then its factors' from the innermost."""
    return [grouping.name, *(name for factor in reversed(grouping.factors) for name in _spellings(factor))]


def _spellings(factor: Node) -> list[str]:
    return [factor.text, *(name.name for name in factor.names())]


def _unexplained(grouping: Grouping, group: Group, cases: Cases) -> UserError:
    table = cases.table.name
    if None in group:
        factor = grouping.factors[group.index(None)].text
        return UserError(cases.place, f"{table} does not give {factor}", f"Give it, or {_CHOICES}.")
    label = ":".join(map(str, group))
    problem = f'{table} has the {grouping.name} "{label}", which the fit never saw'
    return UserError(cases.place, problem, f"{nearest(label, grouping.labels)} Or {_CHOICES}.")


def group_seeds(groups: Sequence[Group], rng: np.random.Generator) -> Words:
    """A new group's effects follow from its label and the draw, so are the same wherever they are used."""
    salt = rng.bytes(16)
    digests = (hashlib.blake2b(ascii(group).encode(), digest_size=8, key=salt).digest() for group in groups)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def standard_normals(seeds: Words, draws: Indices, width: int) -> Floats:
    """Shaped (draws, width, groups). NumPy's generators cannot enter many streams midway at once."""
    places = 2 * (draws[:, None, None] * width + np.arange(width)[:, None]) + 1
    radius, turn = _uniforms(seeds, places), _uniforms(seeds, places + 1)
    return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)


def _uniforms(seeds: Words, places: Indices) -> Floats:
    """The numbers at these places in each seed's SplitMix64 sequence, scaled to (0, 1]."""
    bits = seeds + places.astype(np.uint64) * _SPLITMIX_STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(11)) + np.uint64(1)) * 2.0**-53
