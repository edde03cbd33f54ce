"""`car(W, gr = area)`: effects of areas that resemble those of their neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import field, replace

import numpy as np

from bayescli import mathml
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.mathml import Line
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.base import Learning, PriorContext
from bayescli.terms.catalog.groups import prior_keys
from bayescli.terms.catalog.related import Related, RotatedEffects, matched, matrix_in, uncoupled_root
from bayescli.terms.covariances import as_neighbours, spatial_covariance
from bayescli.terms.varying import Varying

_IF_AN_ISLAND = "An island needs a row too: among pairs, one whose second cell is empty."


@immutable(eq=False)
class MixedEffects(RotatedEffects):
    """The spatial covariance has the eigenvalues `spatial`. Independent effects share its eigenvectors."""

    spatial: Floats = field(kw_only=True)

    @property
    def stan_level_scales(self) -> str:
        return f"sqrt(1 + {self.key('rhocar')}[1] * ({self.key('spatial')} - 1))"

    def level_scales(self, blocks: Blocks) -> Floats:
        return np.sqrt(1 + blocks[self.key("rhocar")] * (self.spatial[:, None] - 1))


@immutable(eq=False)
class Areas(Related):
    """An intrinsic autoregression, or in BYM2 (Riebler and others 2016) its mixture with independent effects.

    `suffix` tells apart the parameters of several such terms in one predictor.
    """

    kind = "car"

    suffix: str

    @classmethod
    def of(cls, varying: Varying, learning: Learning) -> Iterator["Areas"]:
        matrix, [predictor] = as_neighbours(matrix_in(varying, learning)), varying.predictors.values()
        grouping, counts = matched(varying, matrix, learning.scope, _IF_AN_ISLAND)
        block = varying.gaussian_block(learning, len(counts), grouping.name)
        covariance, variance = spatial_covariance(matrix.values)
        effects: RotatedEffects
        if varying.bar.structure.type == "bym2":
            (values, vectors), variance = np.linalg.eigh(covariance), 1.0
            effects = MixedEffects(**vars(block), patterns=vectors, spatial=np.maximum(values, 0))
        else:  # Its sd is that of the plain autoregression on the largest part of the map.
            effects = RotatedEffects(**vars(block), patterns=uncoupled_root(variance * covariance, counts))
        is_alone = sum(bar.structure.kind == cls.kind for bar in predictor.expansion.bars) == 1
        suffix = "" if is_alone else f"({matrix.name},{grouping.name})"
        yield cls(varying.predictors, effects, grouping, varying, matrix.fingerprint, variance, suffix)

    @property
    def sd_names(self) -> list[str]:
        return [self._name("sdcar")]

    @property
    def sd_prior_name(self) -> str:
        return self._name("sdcar")

    def column_names(self) -> list[str]:
        return [self.columns[0][0].qualified(f"car{self.suffix}|{self.grouping.name}")]

    def sd_keys(self, column: int) -> list[PriorKey]:
        return self._keys("sdcar")

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        scales, effects = super().blocks(context)
        yield replace(scales, kind="sdcar")
        if isinstance(self.effects, MixedEffects):
            name = self._name("rhocar")
            stated = context.stated.find(name, self._keys("rhocar"), ONE_NUMBER)
            prior = (stated or Prior("beta", (1.0, 1.0))).within(0, 1, name)
            if prior.start() == 1:
                raise UserError(prior.place, f"{name} cannot be fixed at 1", 'Write type = "icar" instead.')
            key, start = self.effects.key("rhocar"), np.array([prior.start(0.5)])
            yield ParameterBlock(key, "rhocar", (name,), start, (prior,), least=0)
        yield effects

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from super().stan_parameters(program)
        if isinstance(self.effects, MixedEffects):
            block, name = program.layout[self.effects.key("rhocar")], self.effects.key("spatial")
            yield declarations.vector(block, {})
            program.add_priors(block.names[0], block, [0])
            yield render("spatial", {name: self.effects.spatial}, name=name, size=self.effects.levels)

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [self.varying.bar.groups_text]

    def equations(self) -> list[Line]:
        left, sd = self.symbol(0, "·"), mathml.words(self.sd_names[0])
        matrix = mathml.words(self.varying.bar.structure.matrix_name)
        if not isinstance(self.effects, MixedEffects):
            return [[left + mathml.operator("∼"), *mathml.call("ICAR", [matrix, sd])]]
        rho = mathml.words(self._name("rhocar"))
        return [[left + mathml.operator("∼"), *mathml.call("BYM2", [matrix, sd, rho])]]

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        [factor] = self.grouping.columns[:1]
        is_mixed = isinstance(self.effects, MixedEffects)
        if noise and is_mixed and len(np.unique(table.columns[factor].numbers)) == len(table):
            yield (
                f"Each {factor} has one row, so {noise} and the independent part of car() are confounded:"
                ' type = "icar" has no such part.'
            )

    def _name(self, kind: str) -> str:
        return self.columns[0][0].qualified(kind + self.suffix)

    def _keys(self, kind: str) -> list[PriorKey]:
        return prior_keys(list(self.predictors.values()), [kind + self.suffix] * bool(self.suffix), kind)


TERM = Areas
