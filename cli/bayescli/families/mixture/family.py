"""The mixture as a family. Its components' parameters take their numbers: mu1, sigma1, mu2, and so on."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from markupsafe import Markup

from bayescli.families.base import (
    AssumedOrder,
    Family,
    Parameter,
    Sample,
    Shape,
    StanDistribution,
    StanInputs,
    StanRows,
    Values,
)
from bayescli.families.formulas import MeanFormula, Setting
from bayescli.families.mixture.order import NO_ORDER, Order
from bayescli.families.mixture.rounding import least_sigma, rounding_step
from bayescli.families.mixture.shares import THETA, Shares, stan_log_sum_exp
from bayescli.families.ratios import Ratio
from bayescli.families.row_terms import stan_row_density
from bayescli.families.stan_distribution import stan_vector
from bayescli.language.formula import Expansion
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats
from bayescli.mathml import SPACE, Line, operator
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.stated import StatedPriors
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment

_HEAVIEST_FIRST = (None, "power", "exponential", "normal")
# The probability that a component's density gives one rounded value. At 1, sigma is at its lower bound.
_SPIKE, _NEARLY_A_SPIKE = 1.6, 0.88


class Mixture(Family):
    """The components share their support. `own` has the plain names of each one's parameters, mu first."""

    multimodal = True
    advice = (
        'If components overlap, use fewer. If they swap, say in mixture() what orders them: order = "mu", '
        'order = "sigma" or the name of a slope. Otherwise:'
    )

    def __init__(self, components: Sequence[Family], order: Order) -> None:
        super().__init__((first := components[0]).link)
        self.components, self.order = tuple(components), order
        self.shares = Shares(tuple(f"{THETA}{n}" for n in range(1, len(components) + 1)))
        half = np.full(1, 0.5)
        nothing = Sample(half, half, half, {"trials": 2 * half})
        self.own = tuple(("mu", *(p.name for p in each.parameters(nothing))) for each in components)
        self.support, self.counts_successes = first.support, first.counts_successes
        self.wrappers = tuple(name for name in first.wrappers if name != "se")
        self.closed_tails = all(each.closed_tails for each in components)
        self.far_tails = all(each.far_tails for each in components)
        self.tails = min((each.tails for each in components), key=_HEAVIEST_FIRST.index)

    @property
    def name(self) -> str:
        names = [f.name if f.link is f.links[0] else f"{f.name}({f.link.name})" for f in self.components]
        return f"mixture({', '.join(names + [f'order = {self.order.stated}'] * bool(self.order.stated))})"

    @property
    def means(self) -> dict[str, str]:
        return {name: name for name in self.parts}

    @property
    def parts(self) -> dict[str, Family]:
        return {f"mu{n}": each for n, each in enumerate(self.components, 1)}

    def in_setting(self, setting: Setting) -> "Mixture":
        self.shares = self.shares.with_formulas(list(setting.sides.others), self.order.place)
        return self

    def predictors(self, main: Expansion, others: Mapping[str, Expansion]) -> dict[str, MeanFormula]:
        return {name: MeanFormula(others.get(name, main)) for name in self.means}

    def scale(self, sample: Sample) -> tuple[float, float]:
        return self.components[0].scale(sample)

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        found = [
            replace(self._held_from_zero(p, each, sample), name=f"{p.name}{n}", kind=p.name, variance_power=0)
            for n, each in enumerate(self.components, 1)
            for p in each.parameters(sample)
        ]
        return (*found, *self.shares.parameters())

    def blocks(self, sample: Sample, stated: StatedPriors) -> list[ParameterBlock]:
        return list(self.shares.blocks(stated, self.namespace))

    def assumed_order(self, layout: Layout) -> AssumedOrder | None:
        if not self.order.is_assumed(layout, self.namespace, self.own[0]):
            return None
        free = copy(self)
        free.order = replace(self.order, stated=NO_ORDER)
        return AssumedOrder(
            [place for _, place in self.order.entries(layout, self.namespace)],
            free,
            "the components have different formulas or priors",
            f'Add order = "{NO_ORDER}" to mixture(). If the order is meant, add order = "mu".',
        )

    def revised(self, layout: Layout) -> Layout:
        return self.order.imposed(layout, self.namespace)

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return self.shares.constants(blocks, self.namespace)

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        keys = [key for key, _ in self.order.entries(program.layout, self.namespace) if key != "b"]
        rest = {key: block for key, block in program.layout.items() if key not in keys[1:]}
        yield from super().stan_parameters(replace(program, layout=rest))
        for lower, key in pairwise(keys):
            program.add_prior(program.layout[key].names[0], key, program.layout[key].priors)
            yield declarations.scalar(key, program.layout[key].priors[0], above=lower)
        yield Fragment(start={key: partial(_in_order, keys, n) for n, key in enumerate(keys)})
        yield from self.shares.stan_parameters(program, self.namespace)

    def doubt(self, sample: Sample, values: Values) -> tuple[str, str] | None:
        if not (number := self.collapsed(sample, values, _NEARLY_A_SPIKE)):
            return None
        return (
            f"component {number} has narrowed onto tied values, so its spread only reflects their rounding",
            "Use fewer components, or give the rounding with cens(). For a heap of zeros, use a hurdle.",
        )

    def collapsed(self, sample: Sample, values: Values, most: float = _SPIKE) -> int:
        """The number of a component that gives some rounded value a probability above `most`; or else 0."""
        if self.discrete or not (step := rounding_step(sample)):
            return 0
        seen = np.flatnonzero((sample.weights > 0) & (sample.known.get("censoring", 0) == 0))
        for number, (_, family, own) in enumerate(self.split(values.take(seen)), 1):
            if np.median(family.log_density(sample.y[seen], own).max(axis=1)) > math.log(most / step):
                return number
        return 0

    def text(self, inputs: Sequence[str]) -> str:
        trials = list(inputs[:1]) * ("trials" in self.wrappers)
        pieces = enumerate(zip(self.components, self.own, strict=True), 1)
        return " + ".join(
            f"{THETA}{n} * {f.text([*trials, *(f'{p}{n}' for p in own)])}" for n, (f, own) in pieces
        )

    def mathml(self, trials: Sequence[Markup], parameters: Mapping[str, Markup]) -> Line:
        line: Line = []
        for n, (share, each) in enumerate(zip(self.shares.symbols().values(), self.components, strict=True)):
            first, *rest = each.mathml(trials, {name: parameters[key] for name, key in self._keys(n).items()})
            line += [operator("+") * bool(n) + share + SPACE + first, *rest]
        return line

    def equations(self) -> list[Line]:
        return self.shares.equations()

    def split(self, values: Values) -> list[tuple[Floats, Family, Values]]:
        found = []
        for n, (log_share, each) in enumerate(zip(self.shares.logs(values), self.components, strict=True)):
            links, linear, constant = (self._of(n, x) for x in (values.links, values.linear, values.constant))
            found.append((log_share, each, replace(values, links=links, linear=linear, constant=constant)))
        return found

    def ratio(self, parameter: str) -> Ratio | None:
        ratio = self.parts[parameter].ratio("mu") if parameter in self.parts else None
        return ratio and ratio.within("within the term's component")

    def reported(self) -> dict[str, Callable[[Values], Floats]]:
        def share(n: int, values: Values) -> Floats:
            return np.exp(self.shares.logs(values)[n])

        means = {name: itemgetter(name) for name in self.means}
        return {**means, **{name: partial(share, n) for n, name in enumerate(self.shares.names)}}

    def mean(self, values: Values) -> Floats:
        return self._average(values, lambda each, own: each.mean(own))

    def log_density(self, y: Floats, values: Values) -> Floats:
        return self._log_average(values, lambda each, own: each.log_density(y, own))

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        left, found = rng.random(shape), np.zeros(shape)
        for log_share, each, own in self.split(values):
            found = np.where(left >= 0, each.draw(own, rng, shape), found)
            left -= np.exp(log_share)
        return found

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.minimum(self._average(values, lambda each, own: each.tail(y, own, upper)), 1)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.minimum(self._log_average(values, lambda each, own: each.log_tail(y, own, upper)), 0)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return self._average(values, lambda each, own: each.partial_mean(y, own, upper))

    def mean_of_exp(self, rate: float, values: Values) -> Floats:
        return self._average(values, lambda each, own: each.mean_of_exp(rate, own))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        parts = []
        for n, each in enumerate(self.components):
            links, linear, constant = (self._of(n, x) for x in (inputs.links, inputs.linear, inputs.constant))
            parts.append(
                each.stan_distribution(replace(inputs, links=links, linear=linear, constant=constant))
            )
        log_shares, shares = self.shares.stan_vector(inputs, self.namespace)

        def total(terms: list[Code]) -> Code:
            return apply("log_sum_exp", log_shares + stan_vector(terms))

        return StanDistribution(
            lambda y: total([each.log_density(y) for each in parts]),
            lambda y, upper: total([each.log_tail(y, upper) for each in parts]),
            Code(f"[{', '.join(each.draw.text for each in parts)}][categorical_rng({shares})]"),
            tuple(test for each in parts for test in each.valid),
        )

    def stan_density(self, rows: StanRows) -> None:
        parts = [(share, *stan_row_density(each, own)) for share, each, own in self._stan_split(rows)]
        # What all components leave out can stay out, unless the sum could then underflow or overflow.
        common = parts[0][2] * (np.abs(parts[0][2]).max() < 10)
        terms = []
        for n, (log_share, density, constants) in enumerate(parts, 1):
            term = log_share + density
            term = term + rows.data("constant", constants - common) if (constants != common).any() else term
            terms.append(rows.local(f"component_{n}", term))
        rows.add(stan_log_sum_exp(terms, rows.builder.safe))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        first, *others = (
            apply("exp", s) * f.stan_tail(own, y, upper) for s, f, own in self._stan_split(rows)
        )
        return sum(others, first)

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        """A component's tail may be 0 where another's is not, and then its logarithm has no gradient."""
        if not (self.far_tails and rows.builder.safe):
            return super().stan_log_tail(rows, y, upper)
        return stan_log_sum_exp(
            [s + f.stan_log_tail(own, y, upper) for s, f, own in self._stan_split(rows)], True
        )

    def _keys(self, n: int) -> dict[str, str]:
        return {name: f"{name}{n + 1}" for name in self.own[n]}

    def _of(self, n: int, named: Mapping[str, Any]) -> dict[str, Any]:
        """One component's entries, by their plain names."""
        return {name: named[key] for name, key in self._keys(n).items() if key in named}

    def _stan_split(self, rows: StanRows) -> Iterator[tuple[Code, Family, StanRows]]:
        for n, log_share in enumerate(self.shares.stan_logs(rows, self.namespace)):
            links, linear, constant = (self._of(n, x) for x in (rows.links, rows.linear, rows.constant))
            yield log_share, self.components[n], replace(rows, links=links, linear=linear, constant=constant)

    def _average(self, values: Values, of: Callable[[Family, Values], Floats]) -> Floats:
        return sum((np.exp(share) * of(each, own) for share, each, own in self.split(values)), np.zeros(()))

    def _log_average(self, values: Values, of: Callable[[Family, Values], Floats]) -> Floats:
        return reduce(np.logaddexp, (share + of(each, own) for share, each, own in self.split(values)))

    def _held_from_zero(self, parameter: Parameter, family: Family, sample: Sample) -> Parameter:
        """The usual prior of sigma is level at 0, where a component could sit on one row."""
        if parameter.name != family.noise:
            return parameter
        step = rounding_step(sample) / (sample.y.max() if family.exponentiates else 1)
        typical = max(parameter.typical / len(self.components), 2 * least_sigma(step))
        return replace(
            parameter, lower=least_sigma(step), prior=("lognormal", (math.log(typical), 1.0)), typical=typical
        )


def _in_order(keys: Sequence[str], n: int, point: Blocks) -> float:
    """The n-th lowest of these parameters, so that any point gives a start that keeps their order."""
    values = sorted(point[key].item() for key in keys)
    return values[n] + n * 1e-9 * (abs(values[n]) or 1)
