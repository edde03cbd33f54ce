"""Ordered categories, each against the one before: log(P(k + 1) / P(k)) = mu - threshold[k]."""

from itertools import accumulate

import numpy as np

from bayescli.families.base import StanDistribution, StanInputs, StanRows, Values
from bayescli.families.categories import Scored
from bayescli.families.links import LOGIT
from bayescli.families.ordinal import Ordinal
from bayescli.families.thresholds import stan_thresholds
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

# Log odds that leave a category no probability at all. An infinity would make the sums undefined.
_CERTAIN = 1000.0


class AdjacentCategory(Scored, Ordinal):
    links, event, falls = (LOGIT,), "= k + 1 | k or k + 1", False
    upward = "a category of {y} against the one below it"

    def thresholds_for(self, shares: Floats) -> Floats:
        return -np.diff(np.log(shares))

    def scores(self, values: Values) -> list[Floats]:
        odds = (-self.distance(values, step) for step in range(self.count - 1))
        if self.items:
            odds = (np.where(np.isinf(each), np.copysign(_CERTAIN, each), each) for each in odds)
        return list(accumulate(odds))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        scores = apply("cumulative_sum", apply("append_row", 0, -self.stan_distances(inputs)))
        return inputs.named("categorical_logit", "v", scores, vectorised=False)

    def stan_scores(self, rows: StanRows) -> list[Code]:
        if self.items or self.has_cs or self.discrimination:
            scores: list[Code] = []
            for step in range(self.count - 1):
                distance = self._stan_step(rows, step)
                scores.append(
                    rows.local(f"log_odds_{step + 2}", scores[-1] - distance if step else -distance)
                )
            return scores
        passed = rows.builder.define(
            f"vector[{self.count - 1}]", "passed", Code(f"cumulative_sum({rows['threshold']})")
        )
        return [
            rows.local(f"log_odds_{n + 1}", n * rows["mu"] - Code(f"{passed}[{n}]"))
            for n in range(1, self.count)
        ]

    def _stan_step(self, rows: StanRows, step: int) -> Code:
        places, size = self.thresholds.places(rows.known, step), len(self.thresholds.steps)
        threshold = stan_thresholds(f"cut_{step + 1}", rows, np.clip(places, 1, size))
        distance, outside = self.stan_distance(threshold, rows, step), 1.0 * (places > size) - (places == 0)
        if not outside.any():
            return distance
        outside = np.broadcast_to(outside, len(rows.y))
        has_step = rows.data(f"has_{step + 1}", outside == 0)
        return has_step * distance + rows.data(f"lacks_{step + 1}", _CERTAIN * outside)


FAMILY = AdjacentCategory
