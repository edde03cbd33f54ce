"""The tail of the standard skew normal distribution, which is Phi(-z) + 2 T(z, alpha) with Owen's T.

On the distribution's short side those two cancel. There it is the integral of exp(-z^2 (1 + x^2) / 2) over
pi (1 + x^2), from x = |alpha| on, which Gauss-Laguerre quadrature gives to ten digits.
"""

import math
from functools import cache, reduce
from operator import add

import numpy as np
import scipy

from bayescli.families.stan_rows import StanRows
from bayescli.families.tail_series import mended
from bayescli.language.stan import Code, apply, number
from bayescli.language.values import Floats

_SHORT_SIDE = -3.5  # alpha z
_NODES = 10


def skewed_tail(z: Floats, alpha: Floats) -> Floats:
    """P(Z > z)."""
    z, alpha = np.broadcast_arrays(z, alpha)
    tail = np.array(scipy.special.ndtr(-z) + 2 * scipy.special.owens_t(z, alpha))
    if (short := (z > 0) & (alpha * z < _SHORT_SIDE)).any():
        z2, alpha2 = z[short] ** 2, alpha[short] ** 2
        squares = ((alpha2 + 2 * node / z2, weight) for node, weight in zip(*_laguerre(), strict=True))
        total = sum(weight / (np.sqrt(x2) * (1 + x2)) for x2, weight in squares)
        tail[short] = np.exp(-z2 * (1 + alpha2) / 2) / (math.pi * z2) * total
    return np.clip(tail, 0, 1)


def stan_skewed_tail(z: Code, alpha: Code, upper: bool, rows: StanRows) -> Code:
    slant = 2 * _stan_owens_t(z, alpha, rows)
    quick = apply("Phi", -z) + slant if upper else apply("Phi", z) - slant
    nodes, weights = (f"[{', '.join(map(number, each))}]'" for each in _laguerre())
    signed = "{z}, {alpha}" if upper else "-{z}, -{alpha}"
    call = f"skew_normal_tail({signed}, {_SHORT_SIDE}, {nodes}, {weights})"
    return mended(rows, quick, 1, rows.in_one_row(call, z=z, alpha=alpha))


def _stan_owens_t(z: Code, alpha: Code, rows: StanRows) -> Code:
    """By Gauss-Legendre quadrature, for all the rows at once. A slope past 1 is traded for its inverse."""
    floored = rows.local("steepness", apply("fmax", apply("square", alpha), 1))
    is_steep = rows.local("is_steep", apply("ceil", 1 - 1 / floored))
    slope, depth = (
        rows.local("slope", alpha / floored),
        rows.local("depth", apply("square", z) * floored / -2),
    )
    nodes, weights = (each[_NODES:] for each in np.polynomial.legendre.leggauss(2 * _NODES))
    widths = (rows.local("width", 1 + apply("square", slope * node)) for node in nodes)
    terms = (apply("exp", depth * x) * (weight / x) for x, weight in zip(widths, weights, strict=True))
    integral = reduce(add, terms) * (slope * (1 - 2 * is_steep) / (2 * math.pi))
    corner = apply("erf", z / math.sqrt(2)) * apply("erf", z * (alpha / math.sqrt(2)))
    return rows.local("owens", integral + is_steep / 4 * (alpha / apply("sqrt", floored) - corner))


@cache
def _laguerre() -> tuple[Floats, Floats]:
    return np.polynomial.laguerre.laggauss(_NODES)
