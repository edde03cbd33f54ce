"""An outcome whose logarithm is normal, with mean mu and sd sigma."""

from dataclasses import replace

import numpy as np

from bayescli.families.base import (
    Family,
    Parameter,
    Sample,
    Shape,
    StanDistribution,
    StanInputs,
    StanRows,
    Values,
)
from bayescli.families.catalog.gaussian import Gaussian, stan_normal
from bayescli.families.links import IDENTITY
from bayescli.families.parameter import scale_parameter
from bayescli.families.positives import above_zero, logged, stan_log_y
from bayescli.families.support import POSITIVES
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

_NORMAL = Gaussian(IDENTITY)


class Lognormal(Family):
    links, support, noise, closed_tails = (IDENTITY,), POSITIVES, "sigma", True
    far_tails = normal_on_its_link = exponentiates = mixes = True
    merging_pays_below = Gaussian.merging_pays_below
    draws_smoothly = True
    fills_gaps = True

    def scale(self, sample: Sample) -> tuple[float, float]:
        """Equal values have no spread, and their logarithm's size depends on the unit."""
        logs = logged(sample)
        centre, spread = logs.on_link_scale(IDENTITY)
        return centre, spread if len(np.unique(logs.y - logs.offset)) > 1 else 1.0

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (scale_parameter("sigma", self.scale(sample)[1]),)

    def mean(self, values: Values) -> Floats:
        return _NORMAL.mean_of_exp(1, values)

    def residual_variance(self, values: Values) -> Floats | None:
        return values["sigma"] ** 2

    def log_density(self, y: Floats, values: Values) -> Floats:
        return _NORMAL.log_density(log_y := np.log(y), values) - log_y

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return above_zero(np.exp(_NORMAL.draw(values, rng, shape)))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _NORMAL.tail(np.log(y), values, upper)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _NORMAL.log_tail(np.log(y), values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return self.mean(values) * _NORMAL.tail(np.log(y) - values["sigma"] ** 2, values, upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        normal = _NORMAL.stan_distribution(inputs)
        own = inputs.named("lognormal", "r+", inputs["mu"], inputs["sigma"])
        return replace(own, log_tail=lambda y, upper: normal.log_tail(apply("log", y), upper))

    def stan_density(self, rows: StanRows) -> None:
        stan_normal(stan_log_y(rows), rows)
        rows.leave_out(lambda: -np.log(rows.y))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return _NORMAL.stan_tail(rows, apply("log", y), upper)

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return _NORMAL.stan_log_tail(rows, apply("log", y), upper)


FAMILY = Lognormal
