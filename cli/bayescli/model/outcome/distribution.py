"""A family under se(), trunc() and cens(), in NumPy; and the raw mean of a transformed outcome."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.families.base import Family, Shape, Values
from bayescli.families.location import with_known_error
from bayescli.families.restricted_draws import draw_between
from bayescli.families.tails import just_below, log_between, mean_between, tail
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Mask
from bayescli.model.outcome.observed import EXACT, LEFT, Observed
from bayescli.model.outcome.transform import Transform

# In `Values`, if a likelihood gives it: the scale of a row by itself, as a multiple of sigma.
NOISE_FACTOR = "noise factor"
_NODES = 40


def truncation(family: Family, known: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """lb <= Y <= ub, as low < Y <= high."""
    lb, ub = known.get("lb", np.array(-np.inf)), known.get("ub", np.array(np.inf))
    return just_below(lb, family.support), np.floor(ub) if family.discrete else ub


def censored_intervals(family: Family, observed: Observed) -> tuple[Floats, Floats]:
    """What each censored row says: low < Y <= high."""
    known, y = observed.known, observed.modelled
    least, most = truncation(family, known)
    is_left = known["censoring"] == LEFT
    low, high = np.where(is_left, -np.inf, y), np.where(is_left, y, known.get("y2", np.inf))
    return np.maximum(low, least), np.minimum(np.floor(high) if family.discrete else high, most)


def limited_sides(family: Family, known: Mapping[str, Floats], low: Floats, high: Floats) -> dict[str, Mask]:
    """The rows that lie above, below or within their limits. One at or past the support's end is no limit."""
    has_low, has_high = ~family.support.wholly_above(low), high < known.get("trials", family.support.upper)
    return {"above": has_low & ~has_high, "below": has_high & ~has_low, "within": has_low & has_high}


@immutable(eq=False)
class Distribution:
    family: Family
    observed: Observed
    parameters: Values

    def has(self, *names: str) -> bool:
        return any(name in self.observed.known or name in self.observed.absent for name in names)

    @cached_property
    def given(self) -> Values:
        return replace(self.parameters, known=self.observed.known, absent=self.observed.absent)

    @cached_property
    def values(self) -> Values:
        if NOISE_FACTOR in self.given:
            return self.given.knowing(sigma=self.given["sigma"] * self.given[NOISE_FACTOR])
        return with_known_error(self.given) if self.has("se") else self.given

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        return truncation(self.family, {end: self.given[end] for end in ("lb", "ub") if self.has(end)})

    @property
    def truncated(self) -> bool:
        return self.has("lb", "ub")

    def log_likelihood(self) -> Floats:
        y, censoring = self.observed.modelled, self.observed.censoring
        if censoring is None or not censoring.any():
            total = self.family.log_density(y, self.values)
        else:
            total = self._censored_log_likelihood(censoring)
        if self.truncated:
            total = total - log_between(self.family, *self.bounds, self.values)
        return np.where(self.observed.gaps, 0, total) if self.has("gaps") else total

    def mean(self) -> Floats:
        if self.truncated:
            return mean_between(self.family, *self.bounds, self.values)
        return self.family.mean(self.given)

    def draw(self, rng: np.random.Generator, shape: Shape) -> Floats:
        if self.truncated:
            return draw_between(self.family, *self.bounds, self.values, rng, shape)
        return self.family.draw(self.values, rng, shape)

    def tail(self, y: Floats, upper: bool) -> Floats:
        if not self.truncated:
            return tail(self.family, y, self.values, upper)
        low, high = self.bounds
        y = np.clip(y, low, high)
        part = log_between(self.family, *((y, high) if upper else (low, y)), self.values)
        return np.minimum(np.exp(part - log_between(self.family, low, high, self.values)), 1)

    def _censored_log_likelihood(self, censoring: Floats) -> Floats:
        low, high = censored_intervals(self.family, self.observed)
        draws = len(self.values.predictor(next(iter(self.family.means))))
        total = np.empty((draws, len(censoring)), order="F")
        for kind in np.unique(censoring):
            rows = np.flatnonzero(censoring == kind)
            if kind == EXACT:
                total[:, rows] = self.family.log_density(self.observed.modelled[rows], self.values.take(rows))
            else:
                total[:, rows] = log_between(self.family, low[rows], high[rows], self.values.take(rows))
        return total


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
    edges = np.sort(transform.forward(np.array([-np.inf, np.inf]), clip=True))
    low, high = (np.clip(bound, *edges) for bound in distribution.bounds)
    log_mass = log_between(distribution.family, *distribution.bounds, distribution.values)
    total = np.zeros(())
    for log_share, family, values in distribution.family.split(distribution.values):
        total = total + _integral(family, values, transform, (low, high), log_share - log_mass)
    for edge, upper in zip(edges, (False, True), strict=True):
        if np.isfinite(edge):
            total = total + transform.inverse(edge) * distribution.tail(edge, upper)
    return total


def _integral(
    family: Family, values: Values, transform: Transform, ends: tuple[Floats, Floats], log_factor: Floats
) -> Floats:
    """Gauss-Legendre on either side of mu, with nodes that spread out into the tails."""
    middle, sigma, reach = np.clip(values["mu"], *ends), values[str(family.noise)], family.reach(values)
    total = np.zeros(())
    for sign, end in zip((-1, 1), ends, strict=True):
        half = np.arcsinh(np.minimum(np.abs(end - middle) / sigma, reach)) / 2
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            y = middle + sign * sigma * np.sinh(half * (node + 1))
            width = weight * half * sigma * np.cosh(half * (node + 1))
            mass = width * np.exp(family.log_density(y, values) + log_factor)
            total = total + np.where(mass > 0, mass * transform.inverse(y), 0)
    return total
