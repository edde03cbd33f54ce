"""Ordered categories as a series of steps, at each of which a row stops or goes on."""

import numpy as np

from bayescli.families.base import StanDistribution, StanInputs, StanRows, Values
from bayescli.families.ordinal import Ordinal
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Sequential(Ordinal):
    """If the probability `falls`, the link gives the chance of stopping, and otherwise that of going on."""

    def thresholds_for(self, shares: Floats) -> Floats:
        stopping = (shares / np.cumsum(shares[::-1])[::-1])[:-1]
        return self.link.forward(stopping) if self.falls else -self.link.forward(1 - stopping)

    def probabilities(self, values: Values) -> list[Floats]:
        found, reaching = [], np.ones(())
        for step in range(self.count - 1):
            distance = self.distance(values, step)
            stopping = self.link.inverse(distance) if self.falls else 1 - self.link.inverse(-distance)
            found.append(reaching * stopping)
            reaching = reaching * (1 - stopping)
        return [*found, reaching]

    def log_density(self, y: Floats, values: Values) -> Floats:
        total = np.zeros((len(values["mu"]), len(y)), order="F")
        for step in range(self.count - 1):
            for stops, rows in ((True, y == step), (False, y > step)):
                distance = self.distance(values.take(rows), step)
                log = self.link.log if stops == self.falls else self.link.log1m
                total[:, rows] += log(distance if self.falls else -distance)
        return total

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        name, at = f"{self.name}_{self.link.name}_log_probabilities", Code("distance[k]")
        if self.falls:
            stops, passes = self.link.stan_log(at), self.link.stan_log1m(at)
        else:
            stops, passes = self.link.stan_log1m(-at), self.link.stan_log(-at)
        inputs.data.define("distributions/sequential", name=name, stops=stops, passes=passes)
        return inputs.named(
            "categorical_logit", "v", apply(name, self.stan_distances(inputs)), vectorised=False
        )

    def stan_density(self, rows: StanRows) -> None:
        """A row comes once for each step that it passed, and once for the step at which it stopped."""
        steps, y = np.arange(self.count - 1), rows.y[:, None]
        lowest, highest = (np.reshape(end, (-1, 1)) for end in self.thresholds.ends(rows.known))
        for stops, met in ((True, (steps == y) & (y < highest)), (False, (lowest <= steps) & (steps < y))):
            for only in self.cs_names or [None]:
                row, step = np.nonzero(met if only is None else met & (steps == only))
                if len(row):
                    some = rows.where(row, "stopped" if stops else "passed")
                    threshold = self.thresholds.stan_at("cut", some, step if only is None else only)
                    distance = self.stan_distance(threshold, some, only)
                    log = self.link.stan_log if stops == self.falls else self.link.stan_log1m
                    some.add(log(distance if self.falls else -distance))
