"""Counts in several columns, out of their total. One column by itself is binomial."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.binomial import Binomial
from bayescli.families.compositions import Composition, log_total
from bayescli.families.counts import log_factorial, times_log
from bayescli.families.links import LOGIT
from bayescli.families.stan_distribution import stan_vector
from bayescli.families.support import COUNTS
from bayescli.language.stan import apply, code
from bayescli.language.values import Floats


class Multinomial(Composition):
    support, wrappers, margin = COUNTS, ("weights", "trials"), Binomial(LOGIT)
    counts_successes = True

    def joint_log_density(self, columns: Sequence[Floats], values: Values) -> Floats:
        ways = log_factorial(np.sum(columns, axis=0)) - sum(map(log_factorial, columns))
        return sum(map(times_log, columns, self.log_shares(values)), ways)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Each column takes its share of what the earlier ones have left."""
        scores, left = self.scores(values), np.broadcast_to(values["trials"].astype(np.int64), shape)
        for position in range(self.position + 1):
            share = np.exp(scores[position] - log_total(scores[position:]))
            left = left - (count := rng.binomial(left, np.minimum(share, 1), shape))
        return count.astype(float)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        scores = stan_vector([code(0), *map(inputs.predictor, self.means)])
        inputs.data.define("distributions/multinomial")
        own = inputs.named("multinomial_logit", "v", scores, vectorised=False)
        return replace(own, draw=apply("counts_rng", scores, inputs.trials))

    def stan_joint_density(self, columns: Sequence[Floats], rows: StanRows) -> None:
        odds, largest = self.stan_odds(columns, rows)
        for key, counts in zip(self.means, columns[1:], strict=True):
            rows.add(rows.predictor(key), counts=counts)
        rows.add(-(largest + apply("log", sum(odds[1:], odds[0]))), trials=np.sum(columns, axis=0))


FAMILY = Multinomial
