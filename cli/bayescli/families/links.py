"""Links between a parameter and its linear predictor."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from bayescli.immutable import immutable
from bayescli.language.elementwise import inv_logit, logit, pnorm
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

InNumpy = Callable[[Floats], Floats]
InStan = Callable[[Code], Code]


@immutable
class Link:
    """`exact_log` and `exact_log1m` give log(p) and log(1 - p) where p itself would be rounded.

    `reach` is the range of the inverse. A symmetric link has inverse(-x) = 1 - inverse(x).
    """

    name: str
    forward: InNumpy
    inverse: InNumpy
    stan_inverse: InStan
    reach: tuple[float, float] = (-math.inf, math.inf)
    symmetric: bool = False
    exact_log: tuple[InNumpy, InStan] | None = None
    exact_log1m: tuple[InNumpy, InStan] | None = None
    variance: float | None = None  # if the inverse is a distribution function, that distribution's

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)

    def log(self, linear: Floats) -> Floats:
        return self.exact_log[0](linear) if self.exact_log else np.log(self.inverse(linear))

    def log1m(self, linear: Floats) -> Floats:
        if self.symmetric:
            return self.log(-linear)
        return self.exact_log1m[0](linear) if self.exact_log1m else np.log1p(-self.inverse(linear))

    def stan_log(self, linear: Code) -> Code:
        return self.exact_log[1](linear) if self.exact_log else apply("log", self.stan_inverse(linear))

    def stan_log1m(self, linear: Code) -> Code:
        if self.symmetric:
            return self.stan_log(negated(linear))
        return self.exact_log1m[1](linear) if self.exact_log1m else apply("log1m", self.stan_inverse(linear))


def negated(operand: Code) -> Code:
    """Without a double minus sign."""
    inner = operand.text[1:]
    if not (operand.text.startswith("-") and _is_atom(inner)):
        return -operand
    if inner.startswith("(") and inner.endswith(")"):
        return Code(inner[1:-1], operand.per_row, binding=0)
    return Code(inner, operand.per_row)


def _is_atom(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == " " and not depth:
            return False
    return True


def log1p(x: Floats) -> Floats:
    """Of finite numbers. In single precision, a log with its rounding made good is far quicker."""
    if np.result_type(x) != np.float32:
        return np.log1p(x)
    rounded = 1 + x
    lost = 1 - rounded
    lost += x
    lost /= rounded
    lost += np.log(rounded)
    return lost


def log_inv_logit(x: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        minus = log1p(np.exp(-x))
    return -minus if np.isfinite(minus).all() else -np.logaddexp(0, -x)


def log1m_exp(x: Floats) -> Floats:
    return np.log(-np.expm1(x))


def _same(x: Floats) -> Floats:
    return x


_PROBABILITY, _POSITIVE = (0.0, 1.0), (0.0, math.inf)

IDENTITY = Link("identity", _same, _same, lambda x: x)
LOG = Link(
    "log", np.log, np.exp, lambda x: apply("exp", x), _POSITIVE,
    exact_log=(_same, lambda x: x), exact_log1m=(log1m_exp, lambda x: apply("log1m_exp", x)),
)  # fmt: skip
LOGM1 = Link(
    "logm1", lambda x: np.log(x - 1), lambda x: 1 + np.exp(x), lambda x: 1 + apply("exp", x), (1, math.inf)
)
INVERSE = Link("inverse", lambda x: 1 / x, lambda x: 1 / x, lambda x: apply("inv", x))
SQRT = Link("sqrt", np.sqrt, np.square, lambda x: apply("square", x), _POSITIVE)
SOFTPLUS = Link(
    "softplus",
    lambda x: x + log1m_exp(-x),
    lambda x: -log_inv_logit(-x),
    lambda x: apply("log1p_exp", x),
    _POSITIVE,
)
LOGIT = Link(
    "logit", logit, inv_logit, lambda x: apply("inv_logit", x), _PROBABILITY, symmetric=True,
    exact_log=(log_inv_logit, lambda x: -apply("softplus", negated(x))), variance=math.pi**2 / 3,
)  # fmt: skip
PROBIT = Link(
    "probit", lambda p: scipy.special.ndtri(p), pnorm, lambda x: apply("Phi", x), _PROBABILITY,
    symmetric=True, exact_log=(lambda x: scipy.special.log_ndtr(x), lambda x: apply("log_Phi", x)),
    variance=1.0,
)  # fmt: skip
CLOGLOG = Link(
    "cloglog", lambda p: np.log(-np.log1p(-p)), lambda x: -np.expm1(-np.exp(x)),
    lambda x: -apply("expm1", -apply("exp", x)), _PROBABILITY,
    exact_log1m=(lambda x: -np.exp(x), lambda x: -apply("exp", x)), variance=math.pi**2 / 6,
)  # fmt: skip
CAUCHIT = Link(
    "cauchit", lambda p: np.tan(np.pi * (p - 0.5)), lambda x: np.arctan2(1, -x) / np.pi,
    lambda x: 0.5 + apply("atan", x) / Code("pi()"), _PROBABILITY, symmetric=True,
)  # fmt: skip

TAN_HALF = Link(
    "tan_half", lambda x: np.tan(x / 2), lambda x: 2 * np.arctan(x), lambda x: 2 * apply("atan", x),
    (-math.pi, math.pi),
)  # fmt: skip
LOG_ODDS = Link("log_odds", _same, _same, lambda x: x)  # for a parameter that is kept on that scale

FOR_REALS = (IDENTITY, LOG, INVERSE, SOFTPLUS)
FOR_POSITIVES = (LOG, IDENTITY, INVERSE, SQRT, SOFTPLUS)
FOR_CATEGORIES = (LOGIT, PROBIT, CLOGLOG, CAUCHIT)
FOR_PROBABILITIES = (*FOR_CATEGORIES, IDENTITY, LOG)


def link_named(name: str) -> Link:
    links = (*FOR_POSITIVES, *FOR_CATEGORIES, LOGM1, TAN_HALF, LOG_ODDS)
    return next(link for link in links if link.name == name)
