"""The Stan distributions that a prior may name."""

import math
from collections.abc import Callable

from bayescli.immutable import immutable

Pair = tuple[float, float]


@immutable
class PriorDistribution:
    """`bulk` gives a rough centre and spread, which only guide the sampler."""

    parameters: str
    positive: str
    bulk: Callable[..., Pair]
    support: Callable[..., Pair] = lambda *_: (-math.inf, math.inf)


def _above_zero(*_: float) -> Pair:
    return 0, math.inf


def _last_two(*arguments: float) -> Pair:
    return arguments[-2], arguments[-1]


def _lognormal_bulk(mu: float, sigma: float) -> Pair:
    median = math.exp(min(max(mu, -300), 300))
    return median, median * sigma


_LOCATION_SCALE = PriorDistribution("mu sigma", "sigma", _last_two)

DISTRIBUTIONS = {
    "normal": _LOCATION_SCALE,
    "std_normal": PriorDistribution("", "", lambda: (0, 1)),
    "student_t": PriorDistribution("nu mu sigma", "nu sigma", _last_two),
    "cauchy": _LOCATION_SCALE,
    "logistic": _LOCATION_SCALE,
    "double_exponential": _LOCATION_SCALE,
    "gumbel": _LOCATION_SCALE,
    "skew_normal": PriorDistribution("xi omega alpha", "omega", lambda xi, omega, _: (xi, omega)),
    "uniform": PriorDistribution("lower upper", "", lambda a, b: ((a + b) / 2, (b - a) / 3.5), _last_two),
    "beta": PriorDistribution(
        "a b", "a b", lambda a, b: (a / (a + b), 0.5 / math.sqrt(a + b + 1)), lambda *_: (0, 1)
    ),
    "exponential": PriorDistribution("rate", "rate", lambda rate: (1 / rate, 1 / rate), _above_zero),
    "gamma": PriorDistribution(
        "shape rate", "shape rate", lambda a, b: (a / b, math.sqrt(a) / b), _above_zero
    ),
    "inv_gamma": PriorDistribution(
        "shape scale", "shape scale", lambda a, b: (b / (a + 1), b / a**1.5), _above_zero
    ),
    "lognormal": PriorDistribution("mu sigma", "sigma", _lognormal_bulk, _above_zero),
    "weibull": PriorDistribution("shape scale", "shape scale", lambda a, b: (b, b / a), _above_zero),
    "frechet": PriorDistribution("shape scale", "shape scale", lambda a, b: (b, b / a), _above_zero),
    "chi_square": PriorDistribution("nu", "nu", lambda nu: (nu, math.sqrt(2 * nu)), _above_zero),
    "inv_chi_square": PriorDistribution("nu", "nu", lambda nu: (1 / (nu + 2), 1 / nu), _above_zero),
    "scaled_inv_chi_square": PriorDistribution(
        "nu s", "nu s", lambda nu, s: (s * s, s * s / nu**0.5), _above_zero
    ),
    "rayleigh": PriorDistribution("sigma", "sigma", lambda sigma: (sigma, sigma), _above_zero),
    "pareto": PriorDistribution(
        "least shape", "least shape", lambda m, a: (m + m / a, m / a), lambda m, _: (m, math.inf)
    ),
}

# Priors that shrink several coefficients together, with brms's arguments and defaults.
SHRINKAGE = {
    "horseshoe": {
        "df": 1.0,
        "scale_global": 1.0,
        "df_global": 1.0,
        "scale_slab": 2.0,
        "df_slab": 4.0,
        "par_ratio": 0.0,
    },
    "r2d2": {"mean_R2": 0.5, "prec_R2": 2.0, "cons_D2": 0.5},
}
