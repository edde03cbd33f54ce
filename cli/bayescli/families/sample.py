"""The outcome as default priors see it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescli.families.links import IDENTITY, LOG, Link
from bayescli.language.values import Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """Every array has an entry for each row. `known` may hold "trials" and "se"."""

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

    def on_link_scale(self, link: Link) -> tuple[float, float]:
        """The centre and spread of a predictor of the mean, net of its offset."""
        if link is IDENTITY:
            return self.average(self.y - self.offset), self.spread(self.y - self.offset)
        if link.reach == (0, 1):
            return -self.average(self.offset), 1.0
        size = self.average(np.abs(self.y)) or 0.5 / max(len(self.y), 1)
        if link is LOG:
            most = float(self.offset.max()) if len(self.y) else 0.0
            return math.log(size) - most - math.log(self.average(np.exp(self.offset - most)) or 1), 1.0
        centre, nearby = link.forward(np.array([size, size * (1 + 1e-6)]))
        slope = abs(nearby - centre) / (size * 1e-6)
        return float(centre) - self.average(self.offset), float(slope * self.spread(self.y))
