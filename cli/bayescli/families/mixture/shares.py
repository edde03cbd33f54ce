"""The components' shares of the rows: a simplex, or with formulas their log odds against one of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.errors import Place, UserError, listing
from bayescli.families.base import Parameter, StanRows, Values
from bayescli.families.links import LOG_ODDS
from bayescli.families.stan_distribution import StanInputs, stan_vector
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.namespace import Namespace
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import PriorKey, StatedPriors
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment

THETA = "theta"


@immutable
class Shares:
    """`predicted` are those of `names` that have formulas: none, or all but one."""

    names: tuple[str, ...]
    predicted: tuple[str, ...] = ()

    def with_formulas(self, others: Sequence[str], place: Place) -> "Shares":
        predicted = tuple(name for name in self.names if name in others)
        if len(predicted) not in (0, len(self.names) - 1):
            problem = f"all shares but one need a formula, and here formulas are for {listing(predicted, '')}"
            remedy = f"Leave one share without, as the reference. For a constant, write {self.names[-1]} ~ 1."
            raise UserError(place, problem, remedy)
        return Shares(self.names, predicted)

    def parameters(self) -> list[Parameter]:
        return [Parameter(name, LOG_ODDS, -math.inf, math.inf, ("flat", ()), 0.0) for name in self.predicted]

    def blocks(self, stated: StatedPriors, namespace: Namespace) -> Iterator[ParameterBlock]:
        if self.predicted:
            return
        shared, count = namespace.qualified(THETA), len(self.names)
        keys: list[PriorKey] = [(key, "a class of parameters") for key in namespace.prior_keys(THETA)]
        # Under dirichlet(1) a component can empty, and its parameters then open into a funnel.
        prior = stated.find(shared, keys, ["dirichlet"]) or Prior("dirichlet", (2.0,))
        if len(prior.arguments) not in (1, count):
            remedy = f"Give dirichlet() one number, or {count}."
            raise UserError(prior.place, f"the mixture has {count} components", remedy)
        names, start = tuple(map(namespace.qualified, self.names)), np.full(count, 1 / count)
        yield ParameterBlock(
            namespace.key(THETA), "share", names, start, (prior,), shared,
            advice="If {name} can be near 0, use fewer components, or the prior theta: dirichlet(4).",
        )  # fmt: skip

    def constants(self, blocks: Blocks, namespace: Namespace) -> dict[str, Floats]:
        if self.predicted:
            return {}
        return dict(zip(self.names, blocks[namespace.key(THETA)][:, :, None], strict=True))

    def logs(self, values: Values) -> list[Floats]:
        if not self.predicted:
            return [values.log(name) for name in self.names]
        odds = [values.predictor(name) if name in self.predicted else np.zeros(()) for name in self.names]
        total = reduce(np.logaddexp, odds)
        return [each - total for each in odds]

    def stan_parameters(self, program: ProgramContext, namespace: Namespace) -> Iterator[Fragment]:
        if not self.predicted:
            yield declarations.simplex(program.layout[namespace.key(THETA)], program)

    def stan_logs(self, rows: StanRows, namespace: Namespace) -> list[Code]:
        if not self.predicted:
            return [Code(f"log({namespace.key(THETA)}[{n}])") for n in range(1, len(self.names) + 1)]
        odds = [rows.predictor(name) if name in self.predicted else code(0) for name in self.names]
        total = rows.local("log_total_odds", stan_log_sum_exp(odds, rows.builder.safe))
        return [each - total for each in odds]

    def stan_vector(self, inputs: StanInputs, namespace: Namespace) -> tuple[Code, Code]:
        """One row's, as logarithms and as they are."""
        if not self.predicted:
            return apply("log", shares := Code(namespace.key(THETA))), shares
        odds = stan_vector([inputs.predictor(x) if x in self.predicted else code(0) for x in self.names])
        return apply("log_softmax", odds), apply("softmax", odds)

    def equations(self) -> list[mathml.Line]:
        if not self.predicted:
            return []
        [reference] = (name for name in self.names if name not in self.predicted)
        own = mathml.of_row(mathml.symbol(THETA), "k")
        ratio = own + mathml.operator("/") + mathml.of_row(mathml.symbol(reference))
        return [[mathml.applied(LOG_ODDS.name, own) + mathml.operator("="), mathml.applied("log", ratio)]]

    def symbols(self) -> Mapping[str, Markup]:
        symbols = {name: mathml.symbol(name) for name in self.names}
        return {name: mathml.of_row(each) for name, each in symbols.items()} if self.predicted else symbols


def stan_log_sum_exp(terms: Sequence[Code], safe: bool) -> Code:
    """Of each row. Written out it takes two thirds of the time, but underflows for a row that is far out."""
    if safe:
        return reduce(lambda total, term: apply("log_sum_exp", total, term), terms)
    first, *others = (apply("exp", term) for term in terms)
    return apply("log", sum(others, first))
