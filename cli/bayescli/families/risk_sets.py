"""Who was at risk when, and what that shows of a hazard without any model: its ties, and where it changes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.families.sample import Sample
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Mask

# A tie shows coarse timing if it has this many events, and this share of the rows still at risk.
_LEAST_TIED, _LEAST_TIED_SHARE = 5, 0.05
# In log-likelihood. A constant hazard seldom gains half as much from its best split.
_LEAST_GAIN = 10.0
_MOST_SPLITS = 20


@immutable(eq=False)
class RiskSet:
    """Each row came under observation at its entry, and its event lies from `earliest` to `latest`."""

    entries: Floats
    earliest: Floats
    latest: Floats
    weights: Floats

    @classmethod
    def of(cls, sample: Sample) -> "RiskSet":
        """Censoring is coded below 0 for left, and above it for right and for an interval."""
        sample = sample.where(sample.weights > 0)
        y, known = sample.y, sample.known
        entries, censoring = np.maximum(known.get("lb", 0 * y), 0), known.get("censoring", 0 * y)
        latest = np.where(censoring > 0, known.get("y2", np.inf), y)
        return cls(entries, np.where(censoring < 0, entries, y), latest, sample.weights)

    @property
    def ended(self) -> Mask:
        return np.isfinite(self.latest)

    @property
    def exact(self) -> Mask:
        return self.earliest == self.latest

    @property
    def span(self) -> tuple[float, float]:
        return float(self.entries.min()), float(np.where(self.ended, self.latest, self.earliest).max())

    @cached_property
    def exits(self) -> Floats:
        """For an interval, its middle."""
        return np.where(self.ended, (self.earliest + self.latest) / 2, self.earliest)

    def share_of_events(self, chosen: Mask) -> float:
        return float(self.weights[chosen].sum() / self.weights[self.ended].sum())

    def event_quantiles(self, shares: Floats) -> Floats:
        """Each is a time that occurs."""
        weights = self.weights[self.ended]
        return np.quantile(self.latest[self.ended], shares, weights=weights, method="inverted_cdf")

    def warped(self, unit: float) -> "RiskSet":
        times = (self.entries, self.earliest, self.latest)
        entries, earliest, latest = (warp(each, self.span[0], unit) for each in times)
        return replace(self, entries=entries, earliest=earliest, latest=latest)

    def heavy_ties(self) -> tuple[Floats, Floats]:
        """Their times, and the event time before each."""
        times, place, rows = np.unique(self.latest[self.exact], return_inverse=True, return_counts=True)
        events = np.bincount(place, self.weights[self.exact])
        at_risk = _before(times, self.entries, self.weights) - _before(times, self.exits, self.weights)
        heavy = (rows > 1) & (events >= _LEAST_TIED) & (events >= _LEAST_TIED_SHARE * at_risk)
        return times[heavy], np.append(self.span[0], times)[:-1][heavy]

    def totals(self, times: Floats) -> tuple[Floats, Floats]:
        """The exact events and the time at risk up to each of these rising times. A mean weight counts 1."""
        weights = self.weights / self.weights[self.ended].mean()
        events = _before(np.nextafter(times, np.inf), self.latest, weights * self.exact)
        entered, left = (
            times * _before(times, ends, weights) - _before(times, ends, weights * ends)
            for ends in (self.entries, self.exits)
        )
        return events, entered - left

    def refined(self, edges: Floats, unit: float) -> tuple[Floats, Floats]:
        """The edges, with more where a piece's hazard in warped time is far from constant; and the rates."""
        times = np.union1d(edges, self.latest[self.exact])
        events, exposure = self.warped(unit).totals(warp(times, self.span[0], unit))

        def height(first: np.ndarray, last: np.ndarray) -> Floats:
            count, time = events[last] - events[first], exposure[last] - exposure[first]
            return np.where((count > 0) & (time > 0), count * np.log(count / time), 0)

        cuts, places = np.searchsorted(times, edges), np.arange(1, len(times) - 1)
        with np.errstate(all="ignore"):
            for _ in range(_MOST_SPLITS if places.size else 0):
                first, last = cuts[(piece := np.searchsorted(cuts, places)) - 1], cuts[piece]
                gains = height(first, places) + height(places, last) - height(first, last)
                if gains.max() < _LEAST_GAIN:
                    break
                cuts = np.union1d(cuts, places[gains.argmax()])
            return times[cuts], (np.diff(events[cuts]) + 0.5) / np.diff(exposure[cuts])


def warp(times: Floats, start: float, unit: float) -> Floats:
    """Like time itself within `unit` of the start, and like its logarithm later."""
    return np.log1p((times - start) / unit)


def _before(times: Floats, ends: Floats, weights: Floats) -> Floats:
    """The weight of the ends that lie before each time."""
    return np.bincount(np.searchsorted(times, ends, "right"), weights, len(times) + 1).cumsum()[:-1]
