"""Averages over independent standard normal variables."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import numpy as np

from bayescli.language.values import Floats

# The orders of the Gauss-Hermite rules that are tried in turn, by the number of variables.
_ORDERS = {1: (3, 8, 16, 32, 64, 128, 256), 2: (3, 6, 12, 24, 48, 96), 3: (3, 6, 12, 24), 4: (3, 6, 10)}
_SOBOL_POINTS = (2**11, 2**13)
_SETTLED, _UNSETTLED = 1e-5, 0.05


def normal_average(function: Callable[[Floats], Floats], variables: int) -> Floats:
    """By ever finer rules until two agree. NaN where they never come close, as the mean may not exist."""
    if not variables:
        return function(np.zeros(0))
    estimates = (_by_rule(function, *rule) for rule in _rules(variables))
    fine = next(estimates)
    for finer in estimates:
        change, fine = np.abs(finer - fine), finer
        size = np.abs(fine) + np.median(np.nan_to_num(np.abs(fine)), axis=0)
        if not (change > _SETTLED * size).any():
            return fine
    return np.where(change > _UNSETTLED * size + 1e-12, np.nan, fine)


def _by_rule(function: Callable[[Floats], Floats], points: Floats, weights: Floats) -> Floats:
    terms = (weight * function(point) for point, weight in zip(points, weights, strict=True))
    return sum(terms, np.zeros(()))


def _rules(variables: int) -> Iterator[tuple[Floats, Floats]]:
    if variables in _ORDERS:
        return (_gauss_hermite(variables, order) for order in _ORDERS[variables])
    return (_sobol(variables, count) for count in _SOBOL_POINTS)


@cache
def _gauss_hermite(variables: int, order: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    chosen = np.array(list(product(range(order), repeat=variables)))
    shares = (weights / weights.sum())[chosen].prod(axis=1)
    # Far points cost time and may overflow. A lone variable keeps more of them, for a wide lognormal's mean.
    kept = shares > (1e-50 if variables == 1 else 1e-16)
    return nodes[chosen[kept]], shares[kept]


@cache
def _sobol(variables: int, count: int) -> tuple[Floats, Floats]:
    import scipy.stats

    cells = scipy.stats.qmc.Sobol(variables, scramble=False).random(count // 2)
    points = scipy.special.ndtri(cells + 1 / count)
    return np.vstack([points, -points]), np.full(count, 1 / count)
