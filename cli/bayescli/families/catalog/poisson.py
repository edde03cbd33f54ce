"""Counts whose variance is their mean."""

from dataclasses import replace

import numpy as np

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.counts import Counts, log_factorial, poisson_draws, times_log
from bayescli.families.links import LOG
from bayescli.families.positives import gamma_tail
from bayescli.families.tail_series import count_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Poisson(Counts):
    def residual_variance(self, values: Values) -> Floats | None:
        """That of a lognormal with the same mean and variance."""
        return np.log1p(1 / values["mu"]) if self.link is LOG else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        total = times_log(y, values.log("mu"))
        total -= values["mu"]
        total -= log_factorial(y)
        return total

    def log_zero(self, values: Values) -> Floats:
        return -values["mu"]

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return poisson_draws(values["mu"], rng, shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return gamma_tail(y + 1, values["mu"], not upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * self.tail(y - 1, values, upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        own = replace(inputs.named("poisson", "+", inputs["mu"]), draw=apply("count_rng", inputs["mu"]))
        return (
            own.scored_as(inputs.named("poisson_log", "r", inputs.predictor()))
            if inputs.has_link(LOG)
            else own
        )

    def stan_density(self, rows: StanRows) -> None:
        rows.add(rows.log("mu"), y=rows.y)
        rows.add(-rows["mu"])
        rows.leave_out(lambda: -log_factorial(rows.y))

    def stan_log_zero(self, rows: StanRows) -> Code:
        return -rows["mu"]

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        """poisson_cdf and gamma_cdf have no gradient past a count of 170."""
        call = "exp(poisson_lccdf({y} | {mu}))" if upper else "exp(poisson_lcdf({y} | {mu}))"
        by_row = rows.in_one_row(call, y=rows.as_integers(y), mu=rows["mu"])
        return count_tail(rows, y, upper, self.stan_log_zero(rows), lambda k: rows["mu"] / k, by_row)


FAMILY = Poisson
