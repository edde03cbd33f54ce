"""A baseline hazard as a mixture of M-splines, with knots at quantiles of the event times."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.families.risk_sets import RiskSet, warp
from bayescli.immutable import immutable
from bayescli.language.values import Floats

_DEGREE, _MOST_PIECES = 2, 20  # cubics overlap so much that their weights are slow to sample
_EARLY_SHARE, _MOST_TIED, _OWN_VISITS = 0.02, 0.25, 0.25
_JUMP = 10.0  # the ratio of neighbouring pieces' hazards
_POINTS_IN_A_PIECE = 128


@immutable(eq=False)
class BaselineHazard:
    """The splines are in log(1 + (t - start) / unit), so that times of any range have a smooth hazard there.

    `edges` are the knots as times, from the start of follow-up to its end. Each spline is divided by its
    `exposures`. Before the start it is 0, and after the end it keeps its mean over the last piece.
    """

    edges: Floats
    unit: float
    degree: int
    exposures: Floats

    @classmethod
    def learn(cls, risks: RiskSet) -> "BaselineHazard":
        """Scaled so that each spline alone expects one event for each of these rows."""
        edges, unit, degree = _knots(risks)
        plain = cls(edges, unit, degree, np.ones(len(edges) - 1 + degree))
        gained = plain.cumulative(risks.exits) - plain.cumulative(risks.entries)
        exposures = np.average(gained, axis=0, weights=risks.weights)
        return replace(plain, exposures=np.maximum(exposures, 1e-6 / len(gained)))

    def __len__(self) -> int:
        return len(self.exposures)

    def rates(self, times: Floats) -> Floats:
        """Each spline's hazard, along a last axis. A step includes its right end."""
        inside = np.clip(times, self.edges[0], self.edges[-1])
        stretch = 1 / (self.unit + inside - self.edges[0])
        found = self._splines(np.maximum(np.nextafter(self._warped(inside), 0), 0)) * stretch[..., None]
        found[times > self.edges[-1]], found[times < self.edges[0]] = self._final_rates, 0
        return found

    def cumulative(self, times: Floats) -> Floats:
        """Each spline's cumulative hazard, along a last axis."""
        past = np.maximum(times - self.edges[-1], 0)
        return (
            self._up_to(np.clip(times, self.edges[0], self.edges[-1])) + past[..., None] * self._final_rates
        )

    @property
    def grid(self) -> Floats:
        """Times between which the cumulative hazard is nearly a line. The last lies past the end."""
        return np.append(self._table[0][::4], 2 * self.edges[-1] - self.edges[0])

    def time_of(self, spline: int, cumulative: Floats) -> Floats:
        """When one spline's cumulative hazard reaches these values, which may be never."""
        times, reached = self._table[0], self._table[1][:, spline]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            later = times[-1] + (cumulative - reached[-1]) / self._final_rates[spline]
        return np.where(cumulative > reached[-1], later, np.interp(cumulative, reached, times))

    def _warped(self, times: Floats) -> Floats:
        return warp(times, self.edges[0], self.unit)

    def _up_to(self, times: Floats) -> Floats:
        return self._integrals(self._warped(times))

    @cached_property
    def _splines(self) -> Any:
        knots, order = np.pad(self._warped(self.edges), self.degree, "edge"), self.degree + 1
        areas = (knots[order:] - knots[:-order]) / order
        return scipy.interpolate.BSpline(knots, np.diag(1 / (areas * self.exposures)), self.degree)

    @cached_property
    def _integrals(self) -> Any:
        return self._splines.antiderivative()

    @cached_property
    def _final_rates(self) -> Floats:
        rates = np.diff(self._up_to(self.edges[-2:]), axis=0)[0] / (self.edges[-1] - self.edges[-2])
        rates[: -1 - self.degree] = 0  # these have ended, though rounding may hide it
        return rates

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        places = np.linspace(0, len(self.edges) - 1, (len(self.edges) - 1) * _POINTS_IN_A_PIECE + 1)
        warped = np.interp(places, np.arange(len(self.edges)), self._warped(self.edges))
        return self.edges[0] + self.unit * np.expm1(warped), np.maximum.accumulate(self._integrals(warped))


def _knots(risks: RiskSet) -> tuple[Floats, float, int]:
    """The edges, the unit and the degree. Steps serve where a smooth curve would bias the hazard ratios."""
    (start, end), distinct = risks.span, np.unique(risks.latest[risks.ended])
    pieces = int(np.clip(round(1.2 * risks.weights[risks.ended].sum() ** (1 / 3)), 1, _MOST_PIECES))
    unwarped, is_timed = 1e6 * (end - start), risks.share_of_events(risks.exact) > 0.5

    def evenly(count: int) -> Floats:
        return np.unique([start, *risks.event_quantiles(np.arange(1, count) / count), end])

    unit = float(risks.event_quantiles(np.array(_EARLY_SHARE))) - start or unwarped
    is_coarse = risks.share_of_events(np.isin(risks.latest, risks.heavy_ties()[0])) > _MOST_TIED
    if len(distinct) <= pieces + _DEGREE:
        edges = np.unique([start, *distinct[:-1], end])
    elif not is_timed and len(distinct) > _OWN_VISITS * risks.ended.sum():
        return evenly(pieces), unit, _DEGREE
    elif not is_timed:  # between visits that most rows share, nothing shows a curve's shape
        edges = evenly(round(1.5 * pieces))
    else:
        edges, rates = risks.refined(evenly(pieces), unit)
        # Before the first knot nearly everyone is still at risk, so a steep rise there does no harm.
        changes = np.abs(np.diff(np.log(rates[edges[1:] >= evenly(pieces)[1]])))
        if not is_coarse and changes.max(initial=0) < np.log(_JUMP):
            return edges, unit, _DEGREE
        edges = evenly(round(1.5 * pieces))
    return risks.refined(edges, unwarped)[0] if is_timed else edges, unwarped, 0
