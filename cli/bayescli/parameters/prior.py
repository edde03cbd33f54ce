"""One prior, and reading it from its text."""

import math
from dataclasses import replace

import numpy as np

from bayescli.errors import NOWHERE, Place, UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.elementwise import inv_logit, logit
from bayescli.language.evaluator import constant, constants
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.parser import parse
from bayescli.language.values import Floats
from bayescli.parameters.distributions import DISTRIBUTIONS, SHRINKAGE
from bayescli.spec.records import PriorSpec

# rstanarm's width: a change of one sd in an input moves the outcome by up to a few of its sds.
WIDTH = 2.5

_SPELLINGS = {"R2D2": "r2d2", "lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}
_OTHERS = ("flat", "constant", "lkj", "dirichlet")


@immutable
class Prior:
    """A Stan distribution, or flat, constant, lkj, dirichlet, horseshoe or r2d2.

    `key` is the spec's key for it, and empty for a default.
    """

    name: str
    arguments: tuple[float, ...] = ()
    lower: float = -math.inf
    upper: float = math.inf
    key: str = ""
    place: Place = NOWHERE

    def __str__(self) -> str:
        digits = 12 if self.key else 3
        shown = ", ".join(f"{float(f'{argument:.{digits}g}'):z.12g}" for argument in self.arguments)
        return "flat" if self.name == "flat" else f"{self.name}({shown})"

    @property
    def bounded(self) -> bool:
        return self.lower > -math.inf or self.upper < math.inf

    @property
    def shrinks(self) -> bool:
        return self.name in SHRINKAGE

    @property
    def support(self) -> tuple[float, float]:
        """The distribution's own range, before any bounds."""
        if self.name in DISTRIBUTIONS:
            return DISTRIBUTIONS[self.name].support(*self.arguments)
        return -math.inf, math.inf

    @property
    def free(self) -> bool:
        """Whether its parameter can take any value, and has a prior to itself."""
        return not (self.bounded or self.shrinks or self.name == "constant")

    @property
    def spread(self) -> float:
        if self.name in DISTRIBUTIONS:
            return DISTRIBUTIONS[self.name].bulk(*self.arguments)[1]
        return 0 if self.name == "constant" else math.inf

    def start(self, wanted: float | None = None) -> float:
        """A value well inside the bounds: the one wanted, or else one near the prior's centre."""
        if self.name == "constant":
            return self.arguments[0]
        centre = DISTRIBUTIONS[self.name].bulk(*self.arguments)[0] if self.name in DISTRIBUTIONS else 0.0
        for candidate in (wanted, centre):
            if candidate is not None and self.lower < candidate < self.upper:
                return candidate
        step = min(self.spread if self.spread < math.inf else 1, self.upper - self.lower) / 2
        return self.lower + step if centre <= self.lower else self.upper - step

    def across(self, shares: Floats) -> Floats:
        """Values spread somewhat more widely than the prior, in the order of `shares` from 0 to 1."""
        centre, spread, ends = self.start(), self.spread, [self.lower, self.upper]
        spread = min(self.upper - self.lower, 10 + abs(centre)) if spread == math.inf else spread
        if not spread:
            return np.full_like(shares, centre)
        with np.errstate(divide="ignore", over="ignore"):
            if logged := self.lower >= 0:
                centre, spread, ends = math.log(centre), 1.5 * spread / centre, np.log(ends).tolist()
            values = centre + spread * logit(
                np.interp(shares, [0, 1], inv_logit((np.array(ends) - centre) / spread))
            )
            return np.exp(values) if logged else values

    def within(self, lower: float, upper: float, parameter: str) -> "Prior":
        """The prior, cut to the range that its parameter can take."""
        cut = replace(self, lower=max(self.lower, lower), upper=min(self.upper, upper))
        outside = self.name == "constant" and not cut.lower <= self.arguments[0] <= cut.upper
        if outside or cut.lower >= cut.upper:
            problem = f"{self} and its bounds leave no value for {parameter}"
            raise UserError(
                self.place, problem, f"Choose a prior with values between {lower:g} and {upper:g}."
            )
        return cut


@immutable
class PredictorScale:
    """Where a predictor's values are expected to lie, and how widely.

    `evident` says that the outcome is in the predictor's own units and wholly seen, so cannot vary by less.
    """

    centre: float
    spread: float
    evident: bool = False


def read_prior(spec: PriorSpec) -> Prior:
    node = parse(spec.prior)
    call = Call(node.place, node.name, (), ()) if isinstance(node, Name) else node
    if not isinstance(call, Call):
        remedy = "Write a distribution such as normal(0, 2), or constant(1) to fix the parameter."
        raise UserError(node.place, "this is not a prior", remedy)
    name = _SPELLINGS.get(call.function, call.function)
    if name not in (known := [*DISTRIBUTIONS, *SHRINKAGE, *_OTHERS]):
        raise UserError(call.place, f'no distribution "{name}"', nearest(name, known))
    prior = Prior(name, _arguments(name, call), key=spec.key.text, place=call.place)
    if name not in (*DISTRIBUTIONS, "flat") and (spec.lower, spec.upper) != (None, None):
        raise UserError(call.place, f"{name}() takes no bounds", "Take out lower and upper.")
    lower, upper = (
        -math.inf if spec.lower is None else spec.lower,
        math.inf if spec.upper is None else spec.upper,
    )
    return prior.within(*prior.support, spec.key.text).within(lower, upper, spec.key.text)


def _arguments(name: str, call: Call) -> tuple[float, ...]:
    if name in SHRINKAGE:
        bound = bind(call, "", " ".join(SHRINKAGE[name]))
        if "mean_R2" in bound and constant(bound["mean_R2"]) >= 1:
            raise UserError(bound["mean_R2"].place, "mean_R2 is a share", "Give a number between 0 and 1.")
        return tuple(
            _number(bound[key], key, True) if key in bound else v for key, v in SHRINKAGE[name].items()
        )
    if name == "dirichlet":
        weights = [float(weight) for node in call.children for weight in constants(node)]
        if not weights or not all(0 < weight < math.inf for weight in weights):
            raise UserError(
                call.place, "dirichlet() needs positive numbers", "Give one, or one for each step."
            )
        return tuple(weights)
    special = {"flat": ("", ""), "constant": ("value", ""), "lkj": ("eta", "eta")}
    parameters, positive = special.get(name) or (DISTRIBUTIONS[name].parameters, DISTRIBUTIONS[name].positive)
    bound = bind(call, parameters)
    return tuple(_number(bound[key], key, key in positive.split()) for key in parameters.split())


def _number(node: Node, name: str, positive: bool) -> float:
    number = constant(node)
    if not (1e-100 if positive else -1e100) <= number <= 1e100:
        raise UserError(
            node.place, f"{name} cannot be {number:g}", f"Give a finite number{' above 0' * positive}."
        )
    return number
