"""`s()` and `t2()`: curves, cycles and surfaces, as straight parts plus penalised columns with a scale."""

from collections.abc import Callable, Iterator

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, GaussianBlock, ParameterBlock
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan.builder import RowData
from bayescli.terms.base import Learning, PriorContext, TermDesign
from bayescli.terms.fixed_effects import FixedEffect
from bayescli.terms.gaussian import GaussianTerm
from bayescli.terms.smooths import Smooth, learn_smooths


@immutable(eq=False)
class SmoothTerm(GaussianTerm):
    functions, in_a_product = ("s", "t2"), "For a curve in each group, write s(x, by = g)."
    other_scales = (0.02, 20.0, 400.0, 8000.0)  # the fastest components are free only at the largest

    curve: Smooth

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["SmoothTerm"]:
        for p in learning.predictors:
            for curve in learn_smooths(p.calls(cls.functions), learning.scope, p.expansion.products):
                size, label = curve.size, f"the penalised coefficients of {curve.name}"
                yield cls(
                    {p.key: p}, GaussianBlock(learning.next_gaussian_block, (p.key,), size, label), curve
                )

    @property
    def sd_names(self) -> list[str]:
        return [predictor.qualified(f"sds({self.curve.name})") for predictor in self.predictors.values()]

    def column_names(self) -> list[str]:
        return [predictor.qualified(self.curve.name) for predictor in self.predictors.values()]

    def fixed_effects(self, predictor: str) -> list[FixedEffect]:
        return [FixedEffect((self.curve,))] * bool(self.curve.names())

    def blocks(self, context: PriorContext) -> list[ParameterBlock]:
        [predictor], [name] = self.predictors.values(), self.column_names()
        own = [f"sds({self.curve.name})", f"sds({self.curve.node.text})"]
        keys: list[PriorKey] = [(key, "a parameter") for text in own for key in predictor.prior_keys(text)]
        keys += [(key, "a class of parameters") for key in predictor.prior_keys("sds")]
        basis = context.designs[predictor.key][self].values
        size = context.scales[predictor.key].spread / np.sqrt(
            (basis[basis.any(axis=1)] ** 2).sum(axis=1).mean()
        )
        prior = context.stated.find(self.sd_names[0], keys, ONE_NUMBER) or Prior(
            "student_t", (3.0, 0.0, WIDTH * size)
        )
        names = (f"{name}[{n + 1}]" for n in range(self.effects.levels))
        return self.scales_and_effects([prior], [size], "penalised coefficient", names)

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        return TermDesign(self.curve.penalised(scope))

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        return design.values @ blocks[self.effects.key("r")]

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        yield data.numbers(self.effects.key("Z"), design.values, self.curve.name) * Code(
            self.effects.key("r")
        )

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [self.curve.name]

    def mathml(self, predictor: str) -> list[Markup]:
        return [mathml.of_row(mathml.words(f"penalised part of {self.curve.name}"))]

    def equations(self) -> list[list[Markup]]:
        normal = mathml.call("Normal", [mathml.numeral(0), mathml.words(self.sd_names[0])])
        return [
            [mathml.words(f"each coefficient of {self.column_names()[0]}") + mathml.operator("∼"), *normal]
        ]


TERM = SmoothTerm
