"""`(x | g)`: effects that vary between groups, drawn from one normal distribution."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, groupby
from operator import iadd

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError, listing
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Bar, Product, columns_of
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.parameters.centring import Centring, centre, side_by_side
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan.builder import RowData
from bayescli.terms.base import Design, Learning, Predictor, PriorContext, TermDesign
from bayescli.terms.encoding import present
from bayescli.terms.fixed_effects import FixedEffect, learn_fixed_effects, matrix_of
from bayescli.terms.gaussian import GaussianTerm
from bayescli.terms.new_levels import by_policy
from bayescli.terms.random_parts import CaseContext, RandomPart

# A label for each factor; None where its column is left out.
Group = tuple[str | None, ...]

_COR_ADVICE = "The data say little about {name}: give cor the prior lkj(4), or write || in its term."


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some factors' labels that the fit saw."""

    factors: Product
    groups: tuple[Group, ...]

    @property
    def name(self) -> str:
        return ":".join(factor.text for factor in self.factors)

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.factors)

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


@dataclass(frozen=True, eq=False)
class Groups(GaussianTerm):
    """`varying` has what varies in each predictor. Terms with the same tag and factors are one.

    `written_in` has the place of each column's own term, by predictor.
    """

    other_scales = (0.02, 5.0)

    place: Place
    grouping: Grouping
    varying: Mapping[str, tuple[FixedEffect, ...]]
    written_in: Mapping[str, list[Place]]

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["Groups"]:
        tied: dict[object, list[tuple[Predictor, Bar]]] = {}
        for predictor, bar in ((p, bar) for p in learning.predictors for bar in p.expansion.bars):
            tie = (bar.tie, *(factor.text for factor in bar.factors)) if bar.tie else len(tied)
            tied.setdefault(tie, []).append((predictor, bar))
        seen = set()
        for members in tied.values():
            term = cls._joining(members, learning)
            for predictor, name in term.columns:
                if (identity := (predictor, name, frozenset(f.text for f in term.grouping.factors))) in seen:
                    remedy = "Write (0 + x | g) for a slope without another intercept, or join the terms."
                    raise UserError(term.place, f"{name} varies twice over the same groups", remedy)
                seen.add(identity)
            yield term

    @classmethod
    def _joining(cls, members: list[tuple[Predictor, Bar]], learning: Learning) -> "Groups":
        varying: dict[str, tuple[FixedEffect, ...]] = {}
        written_in: dict[str, list[Place]] = {}
        for predictor, bar in members:
            own = learn_fixed_effects(
                bar.varying.products, bar.varying.intercept, learning.scope, learning.contrasts
            )
            for name in (factor.written for effect in own for factor in effect.factors if not factor.steady):
                raise UserError(
                    bar.node.place, f"{name} cannot vary by group", "Use it outside the group term."
                )
            varying[predictor.key] = (*varying.get(predictor.key, ()), *own)
            written_in.setdefault(predictor.key, []).extend(bar.node.place for e in own for _ in e.names())
        keys, bar = tuple(key for key, own in varying.items() for e in own for _ in e.names()), members[0][1]
        if len(keys) > limits.VARYING_COLUMNS:
            problem = f"{len(keys)} columns vary in this group term; the limit is {limits.VARYING_COLUMNS}"
            raise UserError(bar.node.place, problem, "Let a label with many levels vary as (1 | g:label).")
        grouping = _grouping(bar.factors, learning.scope)
        count, label = len(grouping.groups), f"the groups of {grouping.name}"
        correlated = len(keys) > 1 and all(bar.correlated for _, bar in members)
        effects = GaussianBlock(learning.next_gaussian_block, keys, count, label, correlated, groups=count)
        return cls({p.key: p for p, _ in members}, effects, bar.node.place, grouping, varying, written_in)

    @cached_property
    def columns(self) -> list[tuple[Predictor, str]]:
        return [
            (self.predictors[k], name) for k, own in self.varying.items() for e in own for name in e.names()
        ]

    @property
    def sd_names(self) -> list[str]:
        return [predictor.qualified(f"sd({name}|{self.grouping.name})") for predictor, name in self.columns]

    @property
    def sd_prior_name(self) -> str:
        return f"sd(|{self.grouping.name})"

    def column_names(self) -> list[str]:
        return [predictor.qualified(f"{name}|{self.grouping.name}") for predictor, name in self.columns]

    def new_levels(self) -> "Groups":
        return self

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        stated, factor, cor_names = [], self.grouping.name, self._cor_names()
        for (predictor, name), full_name in zip(self.columns, self.sd_names, strict=True):
            keys = _prior_keys([predictor], [f"sd({name}|{factor})", f"sd(|{factor})"], "sd")
            stated.append(context.stated.find(full_name, keys, ONE_NUMBER))
        keys = [(name, "a parameter") for name in cor_names if len(cor_names) == 1]
        keys += _prior_keys(list(self.predictors.values()), [f"cor(|{factor})"], "cor")
        cor = context.stated.find(cor_names[0], keys, ["lkj"]) if cor_names else None
        centrings = [self._centring(key, context) for key in self.varying]
        scales = [context.scales[key] for key in self.effects.predictors]
        sizes = [scale.spread for scale in scales] / np.concatenate(
            [np.where(c.constant, 1, c.sizes) for c in centrings]
        )
        priors = [
            prior
            or (
                Prior("exponential", (1 / size,))
                if scale.evident
                else Prior("student_t", (3.0, 0.0, WIDTH * size))
            )
            for prior, scale, size in zip(stated, scales, sizes.tolist(), strict=True)
        ]
        to_centred = np.eye(self.effects.width)
        for key, centring in zip(self.varying, centrings, strict=True):
            to_centred[self.effects.columns_in(key), self.effects.columns_in(key)] = centring.to_centred
        # Only correlated effects are one model at any origin, and a stated prior is for the inputs as given.
        to_original = np.linalg.inv(to_centred) if cor_names and not any([*stated, cor]) else None
        labels = self.grouping.labels
        names = (f"{column}[{label}]" for column in self.column_names() for label in labels)
        yield from (
            own := self.scales_and_effects(priors, sizes.tolist(), "group effect", names, to_original)
        )
        if cor_names:
            yield ParameterBlock(
                self.effects.key("cor"), "cor", cor_names, np.zeros(len(cor_names)), is_correlation=True,
                priors=(cor or Prior("lkj", (1.0,)),), remarks=own[0].remarks, advice=_COR_ADVICE,
                shared_name=cor_names[0] if len(cor_names) == 1 else f"cor(|{factor})",
            )  # fmt: skip

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        index, unknown = self.grouping.locate(scope)
        return TermDesign(matrix_of(self.varying[predictor], scope), index, tuple(unknown))

    def on_cases(self, predictor: str, context: CaseContext) -> tuple[TermDesign, list[RandomPart]]:
        design = self.design(predictor, context.scope)
        return by_policy(self.effects, self.grouping, predictor, design, context)

    def index_in(self, designs: Mapping[str, Design]) -> Indices:
        """Each row's group, which is the same in all of the term's predictors."""
        return np.asarray(designs[self.effects.predictors[0]][self].index)

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        to_original, own = layout[self.effects.key("sd")].to_original, self.effects.columns_in(predictor)
        return (
            design if to_original is None else replace(design, values=design.values @ to_original[own, own])
        )

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        block = blocks[self.effects.key("r")]
        by_column = block.reshape(self.effects.width, -1, block.shape[-1])[self.effects.columns_in(predictor)]
        pairs = zip(by_column, design.values.T, strict=True)
        return reduce(
            iadd, (r[design.index] if (x == 1).all() else r[design.index] * x[:, None] for r, x in pairs)
        )

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        """With no index, the design has a column for every effect."""
        effects, r, factor = self.effects, self.effects.key("r"), self.grouping.name
        if design.index is None:
            columns = data.numbers(effects.key("Z"), design.values, factor)
            yield columns * Code(r if effects.width == 1 else f"to_vector({r})")
            return
        for n, values in enumerate(design.values.T, effects.columns_in(predictor).start):
            source = r if effects.width == 1 else f"col({r}, {n + 1})"
            gathered = data.gathered(source, effects.key("group"), design.index, factor)
            yield data.times(gathered, f"{effects.key('Z')}_{n + 1}", values, self.columns[n][1])

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        names = " + ".join(name for _, name in self.columns[self.effects.columns_in(predictor)])
        return [f"({names} | {self.grouping.name})"]

    def mathml(self, predictor: str) -> list[Markup]:
        own = list(enumerate(self.columns))[self.effects.columns_in(predictor)]
        return [mathml.times(self._symbol(n, f"{self.grouping.name}[i]"), name) for n, (_, name) in own]

    def equations(self) -> list[list[Markup]]:
        factor, zero, follows = self.grouping.name, mathml.numeral(0), mathml.operator("∼")
        own = [self._symbol(column, factor) for column in range(self.effects.width)]
        if len(own) == 1:
            return [[own[0] + follows, *mathml.call("Normal", [zero, mathml.words(self.sd_names[0])])]]
        normal = mathml.call("MVNormal", [zero, mathml.below(mathml.symbol("Σ"), mathml.words(factor))])
        diagonal = [] if self.effects.correlated else [mathml.words(", uncorrelated")]
        return [[*mathml.call("", own), follows, *normal, *diagonal]]

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        if noise and self.effects.levels == len(table):
            yield f"Each group of {self.grouping.name} has one row, so its sd and {noise} are confounded."

    def _cor_names(self) -> tuple[str, ...]:
        factor = self.grouping.name
        return tuple(
            one.qualified(f"cor({first},{second}|{factor})")
            if one.qualified("") == other.qualified("")
            else f"cor({one.qualified(first)},{other.qualified(second)}|{factor})"
            for (one, first), (other, second) in combinations(self.columns * self.effects.correlated, 2)
        )

    def _centring(self, predictor: str, context: PriorContext) -> Centring:
        """Terms that share a tag may repeat each other's columns. Each is then centred by itself."""
        degrees = [degree for effect in self.varying[predictor] for degree in effect.degrees()]
        values, columns = context.designs[predictor][self].values, range(len(degrees))
        if not (together := centre(values, degrees, context.weights)).dependent_columns(columns):
            return together
        names, parts = [name for _, name in self.columns[self.effects.columns_in(predictor)]], []
        for place, members in groupby(columns, self.written_in[predictor].__getitem__):
            own = list(members)
            parts.append(centre(values[:, own], [degrees[n] for n in own], context.weights))
            if dependent := parts[-1].dependent_columns(range(len(own))):
                shown = listing([names[own[n]] for n in dependent], quote="")
                problem = f"in this group term, {shown} is constant or a combination of the other columns"
                raise UserError(place, problem, "Take it out of the group term.")
        return side_by_side(parts)

    def _symbol(self, column: int, group: str) -> Markup:
        """Each group term has a letter of its own."""
        primes, letter = divmod(self.effects.number - 1, 3)
        which = mathml.numeral(column + 1) + mathml.operator(",") if self.effects.width > 1 else Markup()
        return mathml.below(mathml.symbol("uvw"[letter] + "′" * primes), which + mathml.words(group))


def _prior_keys(owners: list[Predictor], own: list[str], kind: str) -> list[PriorKey]:
    """What several predictors share also answers to a bare key."""

    def spellings(text: str) -> list[str]:
        return [key for owner in owners for key in owner.prior_keys(text)] + [text] * (len(owners) > 1)

    keys: list[PriorKey] = [(key, "a parameter") for text in own for key in spellings(text)]
    return keys + [(key, "a class of parameters") for key in spellings(kind)]


def _grouping(factors: Product, scope: ColumnScope) -> Grouping:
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


TERM = Groups
