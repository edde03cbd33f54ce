"""`ar(time, gr = g, p = 1)`: a stationary autoregression on a regular step.

It is sampled as partial autocorrelations, any values of which between -1 and 1 make it stationary
(Barndorff-Nielsen and Schou 1973). Priors are on the coefficients.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constant, whole_constant
from bayescli.language.nodes import Call
from bayescli.language.stan import Code, number
from bayescli.language.time_steps import TimeStep, learn_time_step
from bayescli.language.values import Floats, Indices, Value
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.namespace import Namespace
from bayescli.parameters.prior import Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey, StatedPriors
from bayescli.stan import declarations
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.base import Predictor
from bayescli.terms.series.structure import Structure, learn_series, series_labels

_NEAREST = 1 - 1e-12
_ADVICE = "If {name} is near 1 the series may not be stationary: add a trend, or give ar a tighter prior."


@immutable(eq=False)
class Autoregression(Structure):
    """`owner` names its parameters."""

    order: int
    step: TimeStep
    owner: Predictor | Namespace

    @classmethod
    def learn(
        cls, call: Call, scope: ColumnScope, key: str, owner: Predictor | Namespace
    ) -> "Autoregression":
        bound = bind(call, "time", "gr p cov")
        if "cov" in bound and not constant(bound["cov"]):
            raise UserError(
                bound["cov"].place, "ar() is always stationary, as with cov = TRUE", "Take cov out."
            )
        order = whole_constant(bound["p"], 1, limits.AR_ORDER) if "p" in bound else 1
        time, series = bound["time"], learn_series(bound.get("gr"), scope)
        step = learn_time_step(scope.column(time), time, series_labels(series, scope)[1])
        return cls(call, time, series, key, order, step, owner)

    @property
    def memory(self) -> int:
        return self.order

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.owner.qualified(f"ar[{lag}]") for lag in range(1, self.order + 1))

    def time_columns(self) -> tuple[str, ...]:
        return tuple(name.name for name in self.time.names())

    def places(self, scope: ColumnScope, series: Value | None) -> Indices:
        return self.step.positions(scope.column(self.time), self.time, series)

    def block(self, stated: StatedPriors) -> ParameterBlock:
        priors = []
        for lag, name in enumerate(self.names, 1):
            keys: list[PriorKey] = [(key, "a parameter") for key in self.owner.prior_keys(f"ar[{lag}]")]
            keys += [(key, "a class of parameters") for key in self.owner.prior_keys("ar")]
            most = float(math.comb(self.order, lag))  # no stationary series has a larger one
            prior = stated.find(name, keys, ONE_NUMBER) or Prior("uniform", (-most, most))
            priors.append(prior.within(-most, most, name))
        return ParameterBlock(
            self.key, "ar", self.names, self._start(priors), tuple(priors), advice=_ADVICE, is_scale=True,
            remarks=("where the series is stationary" * (self.order > 1),) * self.order,
        )  # fmt: skip

    def _start(self, priors: Sequence[Prior]) -> Floats:
        fixed = [prior for prior in priors if prior.name == "constant"]
        if 0 < len(fixed) < self.order:
            problem = "some coefficients of ar() are fixed and others are not"
            raise UserError(fixed[0].place, problem, "Fix them all, or give this one a narrow normal prior.")
        small, inside = 0.1 / self.order, []
        for prior in priors:
            margin = min(small, (prior.upper - prior.lower) / 2)
            inside.append(prior.start(float(np.clip(small, prior.lower + margin, prior.upper - margin))))
        if not (np.abs(partial_autocorrelations(np.array(inside)[:, None])) < _NEAREST).all():
            place = next(prior.place for prior in priors if prior.key)
            remedy = "Let the coefficients come nearer 0. For a random walk, model the changes instead."
            raise UserError(place, "under these priors the series is not stationary", remedy)
        return np.array(inside)

    def spread(self, parameters: Floats) -> Floats:
        return np.prod(1 - partial_autocorrelations(parameters) ** 2, axis=0) ** -0.5

    def correlation(self, parameters: Floats, places: Indices) -> Floats:
        lags, where = np.unique(np.abs(places[:, None] - places), return_inverse=True)
        return autocorrelations(parameters, lags).T[:, where.reshape(len(places), -1)]

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        block, order = program.layout[self.key], self.order
        is_direct = order == 1 or block.priors[0].name == "constant"
        if is_direct:
            yield declarations.vector(block, {})
        start = {f"{self.key}_partial": lambda point: partial_autocorrelations(point[self.key])[:, 0]}
        given = ", ".join(map(number, partial_autocorrelations(block.start[:, None])[:, 0]))
        bounds = [
            (lag, prior.lower, prior.upper)
            for lag, prior in enumerate(block.priors, 1)
            if min(-prior.lower, prior.upper) < math.comb(order, lag)
        ]
        fragment = render(
            "autoregression", {}, {} if is_direct else start, key=self.key, order=order, bounds=bounds,
            given=is_direct and (self.key if order == 1 else f"[{given}]'"), label=self.call.text,
        )  # fmt: skip
        yield replace(fragment, functions=(render("yule_walker", {}).blocks["functions"],))
        program.add_priors(self.owner.qualified("ar"), block, range(order))

    def stan_covariances(
        self, builder: CodeBuilder, patterns: Sequence[Indices]
    ) -> tuple[Code, list[Indices]]:
        apart = [np.abs(places[:, None] - places) for places in patterns]
        lags = np.unique(np.concatenate([[0, 1], *(each.ravel() for each in apart)]))
        jumps = builder.declare(f"array[{len(lags) - 1}] int", "lag_jumps", np.diff(lags))
        found = Code(f"autocovariances({self.key}_partial, {jumps})")
        return builder.define(f"vector[{len(lags)}]", "covariances", found), [
            np.searchsorted(lags, each) for each in apart
        ]

    def text(self) -> str:
        within = f" within {self.series.name}" if self.series.factors else ""
        return f"AR({self.order}) in {self.time.text}{within}"

    def notes(self) -> list[str]:
        return [f"{self.call.text} counts in steps of {self.step.description}. A step with no row is a gap."]

    def mathml(self, value: Markup, scale: Markup) -> list[list[Markup]]:
        time, plus = mathml.symbol("t"), mathml.operator("+")

        def lagged(lag: int) -> Markup:
            earlier = mathml.below(value, time + mathml.operator("−") + mathml.numeral(lag))
            return mathml.words(self.names[lag - 1]) + mathml.SPACE + earlier + plus

        middle = [lagged(2)] if self.order == 3 else [mathml.operator("⋯") + plus] * (self.order > 3)
        pieces = [lagged(1), *middle, *[lagged(self.order)] * (self.order > 1)]
        within = f" within each {self.series.name}" if self.series.factors else ""
        where = mathml.words(f", where t is {self.time.text} in steps of {self.step.description}{within}")
        shock = mathml.call("Normal", [mathml.numeral(0), scale])
        return [[mathml.below(value, time) + mathml.operator("="), *pieces, *shock, where]]


def partial_autocorrelations(coefficients: Floats) -> Floats:
    """Durbin and Levinson's recursion, run backwards. Both are shaped (order, draws)."""
    found = np.array(coefficients, dtype=float)
    for last in reversed(range(len(found))):
        own = found[last] = np.clip(found[last], -_NEAREST, _NEAREST)
        found[:last] = (found[:last] + own * found[:last][::-1]) / (1 - own**2)
    return found


def autocorrelations(coefficients: Floats, lags: Indices) -> Floats:
    """At rising lags, shaped (lags, draws). A long gap costs only its logarithm."""
    order, draws = coefficients.shape
    if order == 1:
        return coefficients ** lags[:, None]
    state, pulls, left = np.ones((order, draws)), np.empty((0, draws)), np.ones(draws)
    for lag, own in enumerate(partial_autocorrelations(coefficients)[:-1], 1):
        state[lag] = own * left + (pulls * state[1:lag][::-1]).sum(axis=0)
        pulls, left = np.vstack([pulls - own * pulls[::-1], own]), left * (1 - own**2)
    found = []
    for jump in np.diff(lags, prepend=0).tolist():
        if jump > order**2:
            companion = np.tile(np.eye(order, k=-1), (draws, 1, 1))
            companion[:, 0] = coefficients.T
            state = np.einsum("dij,jd->id", np.linalg.matrix_power(companion, jump), state)
        for _ in range(jump * (jump <= order**2)):
            state = np.vstack([(coefficients * state).sum(axis=0), state[:-1]])
        found.append(state[0])
    return np.array(found)
