"""What the families on the whole real line share: a location mu and a scale sigma."""

from typing import Literal

import numpy as np

from bayescli.families.base import REALS, Family, Parameter, Sample, StanRows, Values, scale_parameter
from bayescli.families.links import FOR_REALS, IDENTITY
from bayescli.language.stan import Code
from bayescli.language.values import Floats


class LocationScale(Family):
    links, support, noise = FOR_REALS, REALS, "sigma"
    tails: Literal["normal", "exponential", "power"] = "normal"

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        net = sample.y - sample.offset if self.link is IDENTITY else sample.y
        return (scale_parameter("sigma", sample.uncensored_spread(net)),)

    def mean_of_exp(self, rate: float, values: Values) -> Floats:
        """The mean of exp(rate * Y), for a logged outcome. Needed only with normal tails."""
        raise NotImplementedError

    def reach(self, values: Values) -> Floats:
        """How many sigmas from mu the density still matters."""
        return np.array(20.0)


def standardised(y: Floats, values: Values) -> Floats:
    return (y - values["mu"]) / values["sigma"]


def stan_standardised(y: Code, rows: StanRows) -> Code:
    return (y - rows["mu"]) / rows["sigma"]
