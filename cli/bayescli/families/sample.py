"""The outcome as default priors see it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.families.links import IDENTITY, LOG, Link
from bayescli.immutable import immutable
from bayescli.language.values import Floats

# Two sds of the default prior of an intercept: on the logit scale, a share of 1 in 150.
_USUAL_LEVEL = 5.0


@immutable(eq=False)
class Sample:
    """Every array has an entry for each row. `known` may hold "trials", "se" and "censoring"."""

    y: Floats
    weights: Floats
    offset: Floats
    known: Mapping[str, Floats]

    def where(self, chosen: Any) -> "Sample":
        known = {name: array[chosen] for name, array in self.known.items()}
        return Sample(self.y[chosen], self.weights[chosen], self.offset[chosen], known)

    def of(self, y: Floats) -> "Sample":
        return replace(self, y=y)

    def average(self, x: Floats) -> float:
        return float(np.average(x, weights=self.weights)) if self.weights.any() else 0.0

    def spread(self, x: Floats) -> float:
        """The sd, widened by known standard errors. Equal values have only their size to go by."""
        centre, count = self.average(x), int(np.count_nonzero(self.weights))
        variance = self.average((x - centre) ** 2) * count / max(count - 1, 1)
        sd = math.sqrt(variance + (self.average(self.known["se"] ** 2) if "se" in self.known else 0))
        return sd if sd > 1e-14 * abs(centre) else abs(centre) or 1.0

    def uncensored_spread(self, x: Floats) -> float:
        """Censoring hides a tail. Dividing by the share of rows that are seen more than makes up for it."""
        if "censoring" not in self.known:
            return self.spread(x)
        seen = self.average(1.0 * (np.abs(self.known["censoring"]) != 1))
        return self.spread(x) / seen if seen else self.spread(x)

    def on_link_scale(self, link: Link) -> tuple[float, float]:
        """The centre and spread of a predictor of the mean, net of its offset."""
        if link is IDENTITY:
            return self.average(self.y - self.offset), self.uncensored_spread(self.y - self.offset)
        if link.reach == (0, 1):
            return self._towards_rare(link) - self.average(self.offset), 1.0
        size = self.average(np.abs(self.y)) or 0.5 / max(len(self.y), 1)
        if link is LOG:
            most = float(self.offset.max()) if len(self.y) else 0.0
            centre = math.log(size) - most - math.log(self.average(np.exp(self.offset - most)) or 1)
            positive = self.where(self.y > 0)
            logs = np.log(positive.y) - positive.offset
            return centre, max(1.0, math.sqrt(positive.average((logs - positive.average(logs)) ** 2)))
        centre, nearby = link.forward(np.array([size, size * (1 + 1e-6)]))
        slope = abs(nearby - centre) / (size * 1e-6)
        return float(centre) - self.average(self.offset), float(slope * self.uncensored_spread(self.y))

    def _towards_rare(self, link: Link) -> float:
        """0, unless the mean is so near 0 or 1 that a prior centred there would be at odds with it."""
        share = self.average(self.y)
        level = float(link.forward(np.array(share))) if 0 < share < 1 else 0.0
        return level - min(max(level, -_USUAL_LEVEL), _USUAL_LEVEL)
