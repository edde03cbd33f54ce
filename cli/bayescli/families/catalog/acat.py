"""Ordered categories, each against the one before: log(P(k + 1) / P(k)) = mu - threshold[k]."""

from itertools import accumulate

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.categories import Ordinal, Scored
from bayescli.families.links import LOGIT
from bayescli.language.stan import Code
from bayescli.language.values import Floats


class AdjacentCategory(Scored, Ordinal):
    links, event, falls = (LOGIT,), "= k + 1 | k or k + 1", False

    def thresholds_for(self, shares: Floats) -> Floats:
        return -np.diff(np.log(shares))

    def scores(self, values: Values) -> list[Floats]:
        return list(accumulate(values["mu"] - threshold for threshold in values["threshold"]))

    def stan_scores(self, rows: StanRows) -> list[Code]:
        passed = rows.builder.define(
            f"vector[{self.count - 1}]", "passed", Code(f"cumulative_sum({rows['threshold']})")
        )
        return [
            rows.local(f"log_odds_{n + 1}", n * rows["mu"] - Code(f"{passed}[{n}]"))
            for n in range(1, self.count)
        ]


FAMILY = AdjacentCategory
