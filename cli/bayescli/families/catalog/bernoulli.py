"""An event that happens or does not."""

import numpy as np

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Support, Values
from bayescli.families.binary import log_chance, stan_chance
from bayescli.families.counts import Successes
from bayescli.families.links import LOGIT
from bayescli.language.values import Floats


class Bernoulli(Successes):
    support = Support("0 or 1", 0, 1, discrete=True, atoms=(0, 1))
    wrappers, mixes = ("weights",), False

    def mean(self, values: Values) -> Floats:
        return values["mu"]

    def residual_variance(self, values: Values) -> Floats | None:
        return None if self.link.variance is None else np.array(self.link.variance)

    def log_density(self, y: Floats, values: Values) -> Floats:
        return log_chance("mu", y, 1 - y, values)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return (rng.random(shape) < values["mu"]).astype(float)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] if upper else np.exp(values.log1m("mu"))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        if inputs.has_link(LOGIT):
            return inputs.named("bernoulli_logit", "r", inputs.predictor())
        return inputs.named("bernoulli", "p", inputs["mu"])

    def stan_density(self, rows: StanRows) -> None:
        stan_chance("mu", rows.y, 1 - rows.y, rows)


FAMILY = Bernoulli
