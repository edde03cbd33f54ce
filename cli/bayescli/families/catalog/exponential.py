"""Waiting times with a constant hazard, by their mean mu."""

import numpy as np

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import LOG
from bayescli.families.positives import Positives, gamma_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Exponential(Positives):
    closed_tails = far_tails = proportional_hazards = True
    draws_smoothly = True
    fills_gaps = True

    def residual_variance(self, values: Values) -> Floats | None:
        return np.array(np.pi**2 / 6) if self.link is LOG else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        return -y / values["mu"] - values.log("mu")

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return values["mu"] * rng.standard_exponential(shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.exp(-y / values["mu"]) if upper else -np.expm1(-y / values["mu"])

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return -y / values["mu"] if upper else super().log_tail(y, values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * gamma_tail(np.array(2.0), y / values["mu"], upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        return inputs.named("exponential", "+", apply("inv", inputs["mu"]))

    def stan_density(self, rows: StanRows) -> None:
        rows.add(-apply("inv", rows["mu"]), y=rows.y)
        rows.add(-rows.log("mu"))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("exp", -y / rows["mu"]) if upper else -apply("expm1", -y / rows["mu"])

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return -(y / rows["mu"]) if upper else super().stan_log_tail(rows, y, upper)


FAMILY = Exponential
