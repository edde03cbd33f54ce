"""What varies in a group term: its columns in each predictor, and their centring."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from bayescli import limits
from bayescli.errors import Place, UserError, listing
from bayescli.immutable import immutable
from bayescli.language.formula import Bar
from bayescli.language.values import Floats
from bayescli.parameters.blocks import GaussianBlock
from bayescli.parameters.centring import Centring, centre, side_by_side
from bayescli.terms.base import Learning, Predictor
from bayescli.terms.fixed_effects import FixedEffect, learn_fixed_effects


@immutable(eq=False)
class Varying:
    """Bars with the same tag and groups are one term, and `bar` is the first of them.

    `written_in` has the place of each column's own bar, by predictor.
    """

    bar: Bar
    predictors: Mapping[str, Predictor]
    effects: Mapping[str, tuple[FixedEffect, ...]]
    written_in: Mapping[str, list[Place]]
    correlated: bool

    @cached_property
    def columns(self) -> list[tuple[Predictor, str]]:
        return [
            (self.predictors[k], name) for k, own in self.effects.items() for e in own for name in e.names()
        ]

    def gaussian_block(self, learning: Learning, count: int, name: str) -> GaussianBlock:
        keys = tuple(predictor.key for predictor, _ in self.columns)
        correlated, label = len(keys) > 1 and self.correlated, f"the groups of {name}"
        return GaussianBlock(learning.next_gaussian_block, keys, count, label, correlated, groups=count)

    def centring(self, predictor: str, values: Floats, weights: Floats) -> Centring:
        """Bars that share a tag may repeat each other's columns. Each is then centred by itself."""
        degrees = [degree for effect in self.effects[predictor] for degree in effect.degrees()]
        columns = range(len(degrees))
        if not (together := centre(values, degrees, weights)).dependent_columns(columns):
            return together
        names, parts = [name for owner, name in self.columns if owner.key == predictor], []
        for place, members in groupby(columns, self.written_in[predictor].__getitem__):
            own = list(members)
            parts.append(centre(values[:, own], [degrees[n] for n in own], weights))
            if dependent := parts[-1].dependent_columns(range(len(own))):
                shown = listing([names[own[n]] for n in dependent], quote="")
                problem = f"in this group term, {shown} is constant or a combination of the other columns"
                raise UserError(place, problem, "Take it out of the group term.")
        return side_by_side(parts)


def learn_varying(learning: Learning, kind: str) -> Iterator[Varying]:
    """One for each term that the bars of this kind make."""
    tied: dict[object, list[tuple[Predictor, Bar]]] = {}
    for predictor, bar in ((p, bar) for p in learning.predictors for bar in p.expansion.bars):
        if bar.structure.kind == kind:
            tied.setdefault((bar.tie, bar.groups_text) if bar.tie else len(tied), []).append((predictor, bar))
    return (_joined(members, learning) for members in tied.values())


def _joined(members: Sequence[tuple[Predictor, Bar]], learning: Learning) -> Varying:
    effects: dict[str, tuple[FixedEffect, ...]] = {}
    written_in: dict[str, list[Place]] = {}
    for predictor, bar in members:
        own = learn_fixed_effects(
            bar.varying.products, bar.varying.intercept, learning.scope, learning.contrasts
        )
        for name in (factor.written for effect in own for factor in effect.factors if not factor.steady):
            raise UserError(bar.node.place, f"{name} cannot vary by group", "Use it outside the group term.")
        effects[predictor.key] = (*effects.get(predictor.key, ()), *own)
        written_in.setdefault(predictor.key, []).extend(bar.node.place for e in own for _ in e.names())
    first, correlated = members[0][1], all(bar.correlated for _, bar in members)
    varying = Varying(first, {p.key: p for p, _ in members}, effects, written_in, correlated)
    if (count := len(varying.columns)) > limits.VARYING_COLUMNS:
        problem = f"{count} columns vary in this group term; the limit is {limits.VARYING_COLUMNS}"
        raise UserError(first.node.place, problem, "Let a label with many levels vary as (1 | g:label).")
    return varying
