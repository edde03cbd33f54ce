"""The mean of a transformed outcome, on its raw scale."""

import math

import numpy as np

from bayescli.families.base import Family
from bayescli.families.tails import log_between
from bayescli.language.values import Floats
from bayescli.model.outcome.distribution import Distribution
from bayescli.model.outcome.transform import Transform

_NODES = 40


def has_raw_mean(family: Family, transform: Transform) -> bool:
    """Whether the mean is sure to be finite: the tails must fall faster than the inverse grows."""
    if not (curves := transform.curves):
        return True
    if len(curves) > 1 or not family.tails:
        return False
    if curves[0].kind == "log":
        return family.tails == "normal"
    return (
        curves[0].kind == "logit" or curves[0].slope >= 1 or (curves[0].slope > 0 and family.tails != "power")
    )


def raw_mean(distribution: Distribution, transform: Transform) -> Floats:
    if not transform.curves:
        return transform.inverse(distribution.mean())
    if transform.curves[0].kind == "log" and not distribution.truncated:
        return _mean_of_logged(distribution, transform)
    return _by_quadrature(distribution, transform)


def _mean_of_logged(distribution: Distribution, transform: Transform) -> Floats:
    place = transform.steps.index(transform.curves[0])
    before, after = Transform(transform.steps[:place]), Transform(transform.steps[place + 1 :])
    rate = 1 / math.prod(step.slope for step in after.steps)
    mean = distribution.family.mean_of_exp(rate, distribution.values)
    return before.inverse(mean * np.exp(after.inverse(np.zeros(()))))


def _by_quadrature(distribution: Distribution, transform: Transform) -> Floats:
    """Gauss-Legendre on either side of mu, with nodes that spread out into the tails."""
    family, values = distribution.family, distribution.values
    mu, sigma = values["mu"], values[str(family.noise)]
    reach = family.reach(values)
    edges = np.sort(transform.forward(np.array([-np.inf, np.inf]), clip=True))
    low, high = (np.clip(bound, *edges) for bound in distribution.bounds)
    middle = np.clip(mu, low, high)
    log_mass = log_between(family, *distribution.bounds, values)
    total = np.zeros(())
    for sign, end in ((-1, low), (1, high)):
        half = np.arcsinh(np.minimum(np.abs(end - middle) / sigma, reach)) / 2
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            y = middle + sign * sigma * np.sinh(half * (node + 1))
            mass = (
                weight
                * half
                * sigma
                * np.cosh(half * (node + 1))
                * np.exp(family.log_density(y, values) - log_mass)
            )
            total = total + np.where(mass > 0, mass * transform.inverse(y), 0)
    for edge, upper in zip(edges, (False, True), strict=True):
        if np.isfinite(edge):
            total = total + transform.inverse(edge) * distribution.tail(edge, upper)
    return total
