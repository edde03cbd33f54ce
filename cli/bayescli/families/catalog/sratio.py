"""Ordered categories reached in turn: P(Y = k | Y >= k) = F(threshold[k] - mu)."""

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.categories import Ordinal, stan_thresholds_at
from bayescli.language.values import Floats


class StoppingRatio(Ordinal):
    event = "= k | ≥ k"

    def thresholds_for(self, shares: Floats) -> Floats:
        return self.link.forward((shares / np.cumsum(shares[::-1])[::-1])[:-1])

    def probabilities(self, values: Values) -> list[Floats]:
        found, going_on = [], np.ones(())
        for threshold in values["threshold"]:
            stopping = self.link.inverse(threshold - values["mu"])
            found.append(going_on * stopping)
            going_on = going_on * (1 - stopping)
        return [*found, going_on]

    def log_density(self, y: Floats, values: Values) -> Floats:
        mu = np.broadcast_to(values["mu"], (len(values["mu"]), len(y)))
        total = np.zeros(mu.shape, order="F")
        for step, threshold in enumerate(values["threshold"]):
            total[:, y == step] += self.link.log(threshold - mu[:, y == step])
            total[:, y > step] += self.link.log1m(threshold - mu[:, y > step])
        return total

    def stan_density(self, rows: StanRows) -> None:
        if (stopped := rows.y < self.count - 1).any():
            some = rows.where(stopped, "stopped")
            some.add(self.link.stan_log(stan_thresholds_at("cut", some.y, some) - some["mu"]))
        row, step = np.nonzero(rows.y[:, None] > np.arange(self.count - 1))
        if len(row):
            passed = rows.where(row, "passed")  # a row once for each threshold that it passed
            passed.add(self.link.stan_log1m(stan_thresholds_at("cut", step, passed) - passed["mu"]))


FAMILY = StoppingRatio
