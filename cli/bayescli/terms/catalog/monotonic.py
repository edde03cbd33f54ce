"""`mo(x)`: an effect that only rises or only falls along ordered levels, by steps of any size."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from markupsafe import Markup

from bayescli import limits
from bayescli.component import Move
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.nodes import Call, Node
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Indices, number_text
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey
from bayescli.slicing import evenly_spaced
from bayescli.stan import declarations
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment
from bayescli.stan.naming import tagged
from bayescli.terms.base import Learning, PriorContext, Term, TermDesign
from bayescli.terms.catalog.coefficients import Coefficients
from bayescli.terms.encoding import Encoding, levels_of, present
from bayescli.terms.fixed_effects import FixedEffect


@immutable(eq=False)
class Monotonic(Encoding):
    """Its column is the effect with equal steps; the fitted steps take that column's place."""

    steady, written = False, "mo()"

    x: Node

    def positions(self, scope: ColumnScope) -> Indices:
        return known_labels(present(self.x, scope), self.levels, self.x).codes

    def matrix(self, scope: ColumnScope) -> Floats:
        return self.positions(scope)[:, None].astype(float)


def learn_monotonic(call: Call, scope: ColumnScope) -> Monotonic:
    x = bind(call, "x")["x"]
    value = present(x, scope)
    levels = levels_of(value, x)
    if value.kind == "label" and value.order == "sorted":
        remedy = f"State it, lowest first: dataset: {{levels: {{{x.text}: [...]}}}}."
        raise UserError(x.place, f"mo() needs the order of the labels of {x.text}", remedy)
    span = len(levels) if value.kind == "label" else np.ptp(value.numbers)
    if span > limits.CATEGORIES or (value.numbers % 1).any():
        problem = f"mo() needs up to {limits.CATEGORIES} ordered labels or whole numbers in a row"
        raise UserError(
            x.place, problem, "Use factor() to make each value a level, or s() for a smooth curve."
        )
    if value.kind == "number":
        levels = tuple(map(number_text, np.arange(value.numbers.min(), value.numbers.max() + 1)))
    return Monotonic(call, x, levels=levels)


@immutable(eq=False)
class MonotonicTerm(Term):
    """One `column` of a fixed effect with mo() in it. Its coefficient, at `place` in b, is the mean step."""

    stage = 2

    effect: FixedEffect
    column: int
    place: int

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["MonotonicTerm"]:
        coefficients = Coefficients.among(learning.terms)
        for p in learning.predictors:
            for place, (effect, name) in zip(
                coefficients.places[p.key], coefficients.columns[p.key], strict=True
            ):
                if any(isinstance(factor, Monotonic) for factor in effect.factors):
                    yield cls({p.key: p}, effect, effect.names().index(name), place)

    @property
    def factor(self) -> Monotonic:
        return next(factor for factor in self.effect.factors if isinstance(factor, Monotonic))

    @property
    def key(self) -> str:
        return f"steps_{self.place + 1}"

    @property
    def count(self) -> int:
        return len(self.factor.levels) - 1

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        [predictor], name = self.predictors.values(), f"steps({self.effect.names()[self.column]})"
        keys: list[PriorKey] = [(key, "a parameter") for key in predictor.prior_keys(name)]
        keys += [(key, "a class of parameters") for key in predictor.prior_keys("steps")]
        prior = context.stated.find(name, keys, ["dirichlet"]) or Prior("dirichlet", (1.0,))
        if len(prior.arguments) not in (1, self.count):
            remedy = f"Give dirichlet() one number, or {self.count}."
            raise UserError(prior.place, f"{name} has {self.count} steps", remedy)
        names = tuple(f"{predictor.qualified(name)}[{level}]" for level in self.factor.levels[1:])
        start = np.full(self.count, 1 / self.count)
        yield ParameterBlock(self.key, "steps", names, start, (prior,), predictor.qualified(name))

    def other_starts(self, layout: Layout) -> list[Move]:
        """On data that go up and down it may follow either, so the whole rise is tried in single steps."""

        def move(step: int, point: Blocks) -> Blocks:
            b, simplex = point["b"].copy(), 0.1 / self.count + 0.9 * (np.arange(self.count) == step)
            b[self.place] = layout["b"].start[self.place]
            return {**point, "b": b, self.key: simplex[:, None]}

        return [partial(move, step) for step in {*evenly_spaced(5, self.count).tolist(), self.count - 1}]

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        others = self.effect.matrix(scope, without=self.factor)
        return TermDesign(others[:, [self.column]], self.factor.positions(scope))

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        heights = self.count * np.cumsum(np.pad(blocks[self.key], ((1, 0), (0, 0))), axis=0)
        return (heights * blocks["b"][self.place])[design.index] * design.values

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield declarations.simplex(program.layout[self.key], program)

    def stan_names(self) -> dict[str, str]:
        keys = {self.key: "steps", f"level_{self.place + 1}": "level", f"Z_b_{self.place + 1}": "times"}
        return tagged(keys, self.effect.names()[self.column].replace("mo(", "("))

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        n, label = self.place + 1, self.effect.names()[self.column]
        heights = (
            data.coefficients([self.place], scalar=True)
            * self.count
            * apply("append_row", 0, apply("cumulative_sum", Code(self.key)))
        )
        gathered = data.gathered(f"({heights})", f"level_{n}", design.index, label)
        yield data.times(gathered, f"Z_b_{n}", design.values[:, 0], label)

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        """It is shown with its coefficient."""
        return []

    def mathml(self, predictor: str) -> list[Markup]:
        return []


ENCODINGS, TERM = {"mo": learn_monotonic}, MonotonicTerm
