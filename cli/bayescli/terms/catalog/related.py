"""`(x | gr(g, cov = A))`: groups whose effects are correlated in a known way, as related species are."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import field, replace

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.dataset.matrices import Matrix, label_finder, same_numbers
from bayescli.dataset.table import Table
from bayescli.errors import UserError, listing, nearest
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats, Indices
from bayescli.mathml import Line
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.naming import tagged
from bayescli.terms.base import Design, Learning, PriorContext, TermDesign
from bayescli.terms.catalog.groups import Groups
from bayescli.terms.covariances import as_covariance, typical_variance
from bayescli.terms.grouping import Group, Grouping, groups_of
from bayescli.terms.varying import Varying


@immutable(eq=False)
class RotatedEffects(GaussianBlock):
    """Independent effects, each a pattern over the groups: a column of `patterns`."""

    patterns: Floats = field(kw_only=True)

    @property
    def basis(self) -> Floats:
        return self.patterns

    def by_group(self, effects: Floats) -> Floats:
        return (self.patterns @ effects.reshape(self.width, self.levels, -1)).reshape(effects.shape)


@immutable(eq=False)
class _ByGroup(ParameterBlock):
    effects: RotatedEffects = field(kw_only=True)

    def reported(self, values: Floats) -> Floats:
        return self.effects.by_group(values)


class _ForPatterns(TermDesign):
    """A design for the effects as they are sampled, not as they are reported."""


@immutable(eq=False)
class MatrixGrouping(Grouping):
    """Every label of a matrix, whether or not it has rows."""

    def locate(self, scope: ColumnScope) -> tuple[Indices, list[Group]]:
        index, groups = groups_of(self.factors, scope, may_leave_out=True)
        find = label_finder(self.labels)
        places = [None if label is None else find(label) for (label,) in groups]
        known = [group if n is None else self.groups[n] for group, n in zip(groups, places, strict=True)]
        return self.numbered(index, known)


@immutable(eq=False)
class Related(Groups):
    """Labels with no rows have effects too, which the fit draws given the others'.

    A group that the matrix lacks is unrelated to them all, and has `variance`, the typical one.
    """

    kind, separable = "cov", False
    stan_kinds = (*Groups.stan_kinds, "basis", "rhocar", "spatial")

    effects: RotatedEffects
    fingerprint: str
    variance: float

    @classmethod
    def of(cls, varying: Varying, learning: Learning) -> Iterator["Related"]:
        matrix = as_covariance(matrix_in(varying, learning))
        grouping, counts = matched(varying, matrix, learning.scope, "Add it to the matrix, or filter it out.")
        if _shares_its_name(varying):
            grouping = replace(grouping, title=varying.bar.groups_text)
        block = varying.gaussian_block(learning, len(counts), grouping.name)
        effects = RotatedEffects(**vars(block), patterns=uncoupled_root(matrix.values, counts))
        variance = typical_variance(np.diag(matrix.values))
        yield cls(varying.predictors, effects, grouping, varying, matrix.fingerprint, variance)

    def claims(self) -> list[tuple[object, ...]]:
        return [(*claim, self.fingerprint) for claim in super().claims()]

    @property
    def matrix_hash(self) -> str:
        return self.fingerprint

    @property
    def typical_spread(self) -> float:
        return self.variance**0.5

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        for block in super().blocks(context):
            yield block if block.main else _ByGroup(**vars(block), effects=self.effects)

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        design = super().design(predictor, scope)
        spreads = np.where(np.asarray(design.index) < self.effects.levels, 1, self.typical_spread)
        return replace(design, values=design.values * spreads[:, None])

    def informed(self, designs: Mapping[str, Design]) -> Indices:
        return np.arange(self.effects.levels)

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        return _ForPatterns(**vars(super().centred(predictor, design, layout)))

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        if isinstance(design, _ForPatterns):
            blocks = {(key := self.effects.key("r")): self.effects.by_group(blocks[key])}
        return super().value(predictor, design, blocks)

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from super().stan_parameters(program)
        name, size = self.effects.key("basis"), self.effects.levels
        yield render(
            "basis",
            {name: self.effects.basis},
            name=name,
            size=size,
            n=self.effects.number,
            width=self.effects.width,
            readable=program.readable,
        )

    def stan_names(self) -> dict[str, str]:
        sizes = tagged({f"{self.effects.key('r')}_centred": "pattern_sizes"}, self.subject)
        return super().stan_names() | sizes

    def stan_column(self, column: int) -> str:
        return f"({self.effects.key('basis')} * {super().stan_column(column)})"

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        yield from super().notes(table, layout, noise)
        if not 0.95 < self.variance < 1.05:
            name, size = self.varying.bar.structure.matrix_name, f"{self.variance:.3g}"
            yield (
                f"The diagonal of {name} is about {size}, so a group's variance is {size} times the square of"
                f" {self.sd_names[0]}. icc() allows for that; a share worked out from the sds alone does not."
            )

    def of_row(self, column: int) -> Markup:
        return self.symbol(column, f"{self.grouping.factors[0].text}[i]")

    def equations(self) -> list[Line]:
        own = [self.symbol(column, "·") for column in range(self.effects.width)]
        matrix = mathml.words(self.varying.bar.structure.matrix_name)
        if len(own) == 1:
            left, covariance = own, mathml.words(f"{self.sd_names[0]}²") + mathml.SPACE + matrix
        else:
            between = mathml.below(mathml.symbol("Σ"), mathml.words(self.grouping.name))
            left, covariance = mathml.call("", own), between + mathml.operator("⊗") + matrix
        diagonal = [mathml.words(", with Σ diagonal")] * (len(own) > 1 and not self.effects.correlated)
        return [
            [
                *left,
                mathml.operator("∼"),
                *mathml.call("MVNormal", [mathml.numeral(0), covariance]),
                *diagonal,
            ]
        ]


def matrix_in(varying: Varying, learning: Learning) -> Matrix:
    return learning.matrices[varying.bar.structure.matrix_name]


def matched(varying: Varying, matrix: Matrix, scope: ColumnScope, remedy: str) -> tuple[Grouping, Floats]:
    """The matrix's labels, spelt as the data spell them, and how many rows each has."""
    [factor] = factors = varying.bar.factors
    index, groups = groups_of(factors, scope, may_leave_out=False)
    find, labels = label_finder(matrix.labels), list(matrix.labels)
    places = {str(label): find(str(label)) for (label,) in groups}
    if lacking := [label for label, place in places.items() if place is None]:
        problem = f"the matrix {matrix.name} lacks {listing(lacking)} of {factor.text}"
        raise UserError(factor.place, problem, f"{nearest(lacking[0], labels)} {remedy}")
    for place in (place for place, count in Counter(places.values()).items() if count > 1):
        alike = listing([label for label in places if places[label] == place])
        problem = f"{alike} of {factor.text} are one label in the matrix {matrix.name}"
        raise UserError(factor.place, problem, "Spell each label alike in both files.")
    if scope.column(factor).kind == "number":
        for spellings in same_numbers(labels):
            problem = (
                f"{factor.text} holds numbers, so cannot tell {listing(spellings)} of {matrix.name} apart"
            )
            raise UserError(
                factor.place, problem, "Spell each label in one way, or put a letter before them."
            )
    counts = np.zeros(len(labels))
    for (label, place), count in zip(places.items(), np.bincount(index), strict=True):
        assert place is not None
        labels[place], counts[place] = label, count
    Grouping(factors, tuple(groups)).refuse_lone_group()
    return MatrixGrouping(factors, tuple((label,) for label in labels)), counts


def uncoupled_root(covariance: Floats, counts: Floats) -> Floats:
    """Its product with its transpose is the covariance, and its columns are orthogonal over the rows.

    So effects along its columns are independent before the data, and nearly so after.
    """
    sds = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sds, sds))
    root = sds[:, None] * vectors * np.sqrt(np.where(values > 1e-12 * values[-1], values, 0))
    return root @ np.linalg.eigh(root.T @ (root * counts[:, None])).eigenvectors


def _shares_its_name(varying: Varying) -> bool:
    """Whether the same groups have a term of another structure beside it."""
    bars = (bar for predictor in varying.predictors.values() for bar in predictor.expansion.bars)
    others = (b for b in bars if b.structure.kind in ("independent", "by", "cov"))
    [factor], own = varying.bar.factors, varying.bar.groups_text
    return any([each.text for each in b.factors] == [factor.text] and b.groups_text != own for b in others)


TERM = Related
