"""Overdispersed counts: the mean is mu, and the variance mu + mu^2 / shape."""

from dataclasses import replace

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.counts import (
    Counts,
    log_factorial,
    log_rising,
    poisson_draws,
    stan_log_rising,
    times_log,
)
from bayescli.families.links import LOG, log1p
from bayescli.families.parameter import shape_parameter
from bayescli.families.tail_series import count_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class NegativeBinomial(Counts):
    title = "NegBinomial"

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """Centred where overdispersion starts to show: large counts can reveal a large shape."""
        return (shape_parameter("shape", max(sample.average(sample.y), 1) ** 0.5),)

    def residual_variance(self, values: Values) -> Floats | None:
        """That of a lognormal with the same mean and variance."""
        return np.log1p(1 / values["mu"] + 1 / values["shape"]) if self.link is LOG else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        shape, log_odds = values["shape"], values.log("mu") - values.log("shape")
        total = times_log(y, log_odds) - (y + shape) * log1p(np.exp(log_odds))
        return total + log_rising(shape, y) - log_factorial(y)

    def log_zero(self, values: Values) -> Floats:
        return -values["shape"] * np.log1p(values["mu"] / values["shape"])

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return poisson_draws(
            rng.standard_gamma(values["shape"], shape) * values["mu"] / values["shape"], rng, shape
        )

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _tail(y + 1, values["shape"], values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * np.where(y > 0, _tail(y, values["shape"] + 1, values, upper), upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        mu, shape = inputs["mu"], inputs["shape"]
        draw = apply("count_rng", mu * apply("gamma_rng", shape, shape))
        own = replace(inputs.named("neg_binomial_2", "++", mu, shape), draw=draw)
        if inputs.has_link(LOG):
            return own.scored_as(inputs.named("neg_binomial_2_log", "r+", inputs.predictor(), shape))
        return own

    def stan_density(self, rows: StanRows) -> None:
        shape, log_excess = rows["shape"], _stan_log_excess(rows)
        rows.add(rows.log("mu"), y=rows.y)
        rows.add(-rows.log("shape"), y=rows.y)
        rows.add(-log_excess, y=rows.y)
        rows.add(log_excess, -shape)
        stan_log_rising(shape, "count", rows.y, rows)
        rows.leave_out(lambda: -log_factorial(rows.y))

    def stan_log_zero(self, rows: StanRows) -> Code:
        return -rows["shape"] * _stan_log_excess(rows)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        above = "beta_cdf({mu} / ({mu} + {shape}) | {y} + 1, {shape})"
        call = above if upper else "beta_cdf({shape} / ({mu} + {shape}) | {shape}, {y} + 1)"
        mu, shape = rows["mu"], rows["shape"]
        by_row, share = rows.in_one_row(call, y=y, mu=mu, shape=shape), rows.local("share", mu / (mu + shape))
        return count_tail(
            rows, y, upper, self.stan_log_zero(rows), lambda k: share * ((shape + (k - 1)) / k), by_row
        )


def _tail(failures: Floats, successes: Floats, values: Values, upper: bool) -> Floats:
    mu, shape = values["mu"], values["shape"]
    if upper:
        return scipy.special.betainc(failures, successes, mu / (mu + shape))
    return scipy.special.betainc(successes, failures, shape / (mu + shape))


def _stan_log_excess(rows: StanRows) -> Code:
    return rows.local("log_excess", apply("log1p", rows["mu"] / rows["shape"]))


FAMILY = NegativeBinomial
