"""`(x | g)`: effects that vary between groups, drawn from one normal distribution."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import iadd
from typing import ClassVar

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.mathml import Line
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.prior import WIDTH, PredictorScale, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan.builder import RowData
from bayescli.terms.base import Design, Learning, Predictor, PriorContext, TermDesign
from bayescli.terms.fixed_effects import matrix_of
from bayescli.terms.gaussian import GaussianTerm
from bayescli.terms.grouping import Grouping, groups_of
from bayescli.terms.new_levels import by_policy
from bayescli.terms.random_parts import CaseContext, RandomPart
from bayescli.terms.varying import Varying, learn_varying

_COR_ADVICE = "The data say little about {name}: give cor the prior lkj(4), or write || in its term."


@immutable(eq=False)
class Groups(GaussianTerm):
    """Groups with some structure extend it, and each learns from the bars of its own `kind`.

    `separable` says that every row reads one group, and that the groups are independent given the sds.
    """

    other_scales = (0.02, 5.0)
    stan_kinds = (*GaussianTerm.stan_kinds, "group", "L", "cor", "root", "covariance", "r_to_original")
    kind: ClassVar[str] = "independent"
    separable: ClassVar[bool] = True

    grouping: Grouping
    varying: Varying

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["Groups"]:
        for term in (t for varying in learn_varying(learning, cls.kind) for t in cls.of(varying, learning)):
            earlier = (each.new_levels() for each in learning.terms)
            taken, own = {claim for each in earlier if each for claim in each.claims()}, term.claims()
            for _, name, *_ in (claim for claim in own if claim in taken or own.count(claim) > 1):
                remedy = "Write (0 + x | g) for a slope without another intercept, or join the terms."
                raise UserError(term.place, f"{name} varies twice over the same groups", remedy)
            yield term

    @classmethod
    def of(cls, varying: Varying, learning: Learning) -> Iterator["Groups"]:
        """The terms that some tied bars stand for."""
        factors = varying.bar.factors
        grouping = Grouping(factors, tuple(groups_of(factors, learning.scope, may_leave_out=False)[1]))
        grouping.refuse_lone_group()
        effects = varying.gaussian_block(learning, len(grouping.groups), grouping.name)
        yield cls(varying.predictors, effects, grouping, varying)

    def claims(self) -> list[tuple[object, ...]]:
        """A predictor, a column and the groups that it varies over, which no two terms may share."""
        factors = frozenset(factor.text for factor in self.grouping.factors)
        return [(predictor.key, name, factors) for predictor, name in self.varying.columns]

    @property
    def place(self) -> Place:
        return self.varying.bar.node.place

    @property
    def columns(self) -> list[tuple[Predictor, str]]:
        """With the names that they are reported by."""
        return self.varying.columns

    @property
    def matrix_hash(self) -> str:
        """Of the matrix that it reads, if any."""
        return ""

    @property
    def typical_spread(self) -> float:
        """Of a group's effect, as a multiple of the sd."""
        return 1.0

    @property
    def sd_names(self) -> list[str]:
        return [predictor.qualified(f"sd({name}|{self.grouping.name})") for predictor, name in self.columns]

    @property
    def sd_prior_name(self) -> str:
        return f"sd(|{self.grouping.name})"

    def column_names(self) -> list[str]:
        return [predictor.qualified(f"{name}|{self.grouping.name}") for predictor, name in self.columns]

    @property
    def subject(self) -> str:
        return self.grouping.name

    def new_levels(self) -> "Groups":
        return self

    def sd_keys(self, column: int) -> list[PriorKey]:
        """Those that a prior for one sd may be under, the narrowest first."""
        (predictor, name), (_, plain) = self.columns[column], self.varying.columns[column]
        own = [f"sd({each}|{factor})" for each in (name, plain, "") for factor in self._spellings()]
        return prior_keys([predictor], own, "sd")

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        stated = [context.stated.find(x, self.sd_keys(n), ONE_NUMBER) for n, x in enumerate(self.sd_names)]
        cor_names, own = self._cor_names(self.columns), [f"cor(|{factor})" for factor in self._spellings()]
        exact = (*cor_names, *self._cor_names(self.varying.columns)) * (len(cor_names) == 1)
        keys: list[PriorKey] = [(name, "a parameter") for name in exact]
        keys += prior_keys(list(self.predictors.values()), own, "cor")
        cor = context.stated.find(cor_names[0], keys, ["lkj"]) if cor_names else None
        centrings = {
            key: self.varying.centring(key, *self.inputs(context.designs[key][self], context.weights))
            for key in self.varying.effects
        }
        scales = [context.scales[key] for key in self.effects.predictors]
        units = np.concatenate([np.where(c.constant, 1, c.sizes) for c in centrings.values()])
        sizes = ([scale.spread for scale in scales] / units / self.typical_spread).tolist()
        priors = [
            own or _default(scale, size) for own, scale, size in zip(stated, scales, sizes, strict=True)
        ]
        to_centred = np.eye(self.effects.width)
        for key, centring in centrings.items():
            to_centred[self.effects.columns_in(key), self.effects.columns_in(key)] = centring.to_centred
        # Only correlated effects are one model at any origin, and a stated prior is for the inputs as given.
        to_original = np.linalg.inv(to_centred) if cor_names and not any([*stated, cor]) else None
        labels = self.grouping.labels
        names = (f"{column}[{label}]" for column in self.column_names() for label in labels)
        yield from (declared := self.scales_and_effects(priors, sizes, "group effect", names, to_original))
        if cor_names:
            shared = cor_names[0] if len(cor_names) == 1 else self.sd_prior_name.replace("sd", "cor", 1)
            yield ParameterBlock(
                self.effects.key("cor"), "cor", cor_names, np.zeros(len(cor_names)), is_correlation=True,
                priors=(cor or Prior("lkj", (1.0,)),), remarks=declared[0].remarks, advice=_COR_ADVICE,
                shared_name=shared,
            )  # fmt: skip

    def inputs(self, design: TermDesign, weights: Floats) -> tuple[Floats, Floats]:
        """The columns that vary, and the rows' weights, on the rows that the term reads."""
        return design.values, weights

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        index, unknown = self.grouping.locate(scope)
        return TermDesign(matrix_of(self.varying.effects[predictor], scope), index, tuple(unknown))

    def on_cases(self, predictor: str, context: CaseContext) -> tuple[TermDesign, list[RandomPart]]:
        design = self.design(predictor, context.scope)
        return by_policy(self.effects, self.grouping, predictor, design, context)

    def index_in(self, designs: Mapping[str, Design]) -> Indices:
        """Each row's group, which is the same in all of the term's predictors."""
        return np.asarray(designs[self.effects.predictors[0]][self].index)

    def informed(self, designs: Mapping[str, Design]) -> Indices:
        """The groups whose effects these rows say something about."""
        lookups = (each for key in self.predictors for each in designs[key][self].lookups())
        return np.unique(np.concatenate([np.asarray(own.index)[own.values.any(axis=1)] for own in lookups]))

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        to_original, own = layout[self.effects.key("sd")].to_original, self.effects.columns_in(predictor)
        if to_original is None:
            return design
        return replace(design, values=np.hstack([x.values @ to_original[own, own] for x in design.lookups()]))

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        block = blocks[self.effects.key("r")]
        by_column = block.reshape(self.effects.width, -1, block.shape[-1])[self.effects.columns_in(predictor)]
        reads = (
            (r[own.index], x)
            for own in design.lookups()
            for r, x in zip(by_column, own.values.T, strict=True)
        )
        return reduce(iadd, (r if (x == 1).all() else r * x[:, None] for r, x in reads))

    def stan_column(self, column: int) -> str:
        """One column's effects, by group."""
        r = self.effects.key("r")
        return r if self.effects.width == 1 else f"col({r}, {column + 1})"

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        """With no index, the design has a column for every effect."""
        effects, r, factor = self.effects, self.effects.key("r"), self.grouping.name
        if design.index is None:
            columns = data.numbers(effects.key("Z"), design.values, factor)
            yield columns * Code(r if effects.width == 1 else f"to_vector({r})")
            return
        for own in design.lookups():
            for n, values in enumerate(own.values.T, effects.columns_in(predictor).start):
                gathered = data.gathered(self.stan_column(n), effects.key("group"), own.index, factor)
                yield data.times(gathered, f"{effects.key('Z')}_{n + 1}", values, self.columns[n][1])

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        names = " + ".join(name for _, name in self.columns[self.effects.columns_in(predictor)])
        return [f"({names} | {self.varying.bar.groups_text})"]

    def mathml(self, predictor: str) -> list[Markup]:
        own = list(enumerate(self.columns))[self.effects.columns_in(predictor)]
        return [mathml.times(self.of_row(n), name.removeprefix("Intercept:")) for n, (_, name) in own]

    def of_row(self, column: int) -> Markup:
        """A row's effect."""
        return self.symbol(column, f"{self.grouping.name}[i]")

    def equations(self) -> list[Line]:
        factor, zero, follows = self.grouping.name, mathml.numeral(0), mathml.operator("∼")
        own = [self.symbol(column, factor) for column in range(self.effects.width)]
        if len(own) == 1:
            return [[own[0] + follows, *mathml.call("Normal", [zero, mathml.words(self.sd_names[0])])]]
        normal = mathml.call("MVNormal", [zero, mathml.below(mathml.symbol("Σ"), mathml.words(factor))])
        diagonal = [] if self.effects.correlated else [mathml.words(", uncorrelated")]
        return [[*mathml.call("", own), follows, *normal, *diagonal]]

    def symbol(self, column: int, group: str) -> Markup:
        """Each group term has a letter of its own."""
        primes, letter = divmod(self.effects.number - 1, 3)
        which = mathml.numeral(column + 1) + mathml.operator(",") if self.effects.width > 1 else Markup()
        return mathml.below(mathml.symbol("uvw"[letter] + "′" * primes), which + mathml.words(group))

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        if noise and self.separable and self.effects.levels == len(table):
            yield f"Each group of {self.grouping.name} has one row, so its sd and {noise} are confounded."

    def _spellings(self) -> list[str]:
        """Of its groups, in a prior's key."""
        return list(dict.fromkeys([self.varying.bar.groups_text, self.grouping.name]))

    def _cor_names(self, columns: list[tuple[Predictor, str]]) -> tuple[str, ...]:
        factor = self.grouping.name
        return tuple(
            one.qualified(f"cor({first},{second}|{factor})")
            if one.qualified("") == other.qualified("")
            else f"cor({one.qualified(first)},{other.qualified(second)}|{factor})"
            for (one, first), (other, second) in combinations(columns * self.effects.correlated, 2)
        )


def prior_keys(owners: list[Predictor], own: list[str], kind: str) -> list[PriorKey]:
    """What several predictors share also answers to a bare key."""

    def spellings(text: str) -> list[str]:
        return [key for owner in owners for key in owner.prior_keys(text)] + [text] * (len(owners) > 1)

    keys: list[PriorKey] = [(key, "a parameter") for text in own for key in spellings(text)]
    return keys + [(key, "a class of parameters") for key in spellings(kind)]


def _default(scale: PredictorScale, size: float) -> Prior:
    return (
        Prior("exponential", (1 / size,)) if scale.evident else Prior("student_t", (3.0, 0.0, WIDTH * size))
    )


TERM = Groups
