"""A normal number with sd sigma plus an exponential one with mean beta. mu is the mean of their sum."""

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.gaussian import LOG_ROOT_TWO_PI
from bayescli.families.links import IDENTITY
from bayescli.families.location import LocationScale
from bayescli.families.normal_tails import log_scaled_tail, log_tail_with, stan_log_tail_with
from bayescli.families.own_distributions import own_distribution
from bayescli.families.parameter import scale_parameter
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class ExGaussian(LocationScale):
    tails, title = "exponential", "ExGaussian"
    closed_tails = far_tails = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        [sigma] = super().parameters(sample)
        return sigma, scale_parameter("beta", sigma.typical)

    def reach(self, values: Values) -> Floats:
        return 20 + 50 * values["beta"] / values["sigma"]

    def residual_variance(self, values: Values) -> Floats | None:
        return values["sigma"] ** 2 + values["beta"] ** 2 if self.link is IDENTITY else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        return _log_delayed(y, values) - values.log("beta")

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        delay = values["beta"] * (rng.standard_exponential(shape) - 1)
        return values["mu"] + values["sigma"] * rng.standard_normal(shape) + delay

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.minimum(np.exp(self.log_tail(y, values, upper)), 1)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        z = _standardised(y, values)
        return log_tail_with(z if upper else -z, _log_delayed(y, values), added=upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        """By parts: the density plus beta times its slope is the normal part's density."""
        z, beta, side = _standardised(y, values), values["beta"], 1 if upper else -1
        pull = values["sigma"] * np.exp(-(z**2) / 2 - LOG_ROOT_TWO_PI)
        pull = pull + beta * y * np.exp(self.log_density(y, values))
        of_normal = (values["mu"] - beta) * scipy.special.ndtr(-side * z)
        return of_normal + beta * self.tail(y, values, upper) + side * pull

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        return own_distribution(
            self,
            inputs,
            {"mu": "-", "sigma": "-", "beta": "-"},
            lambda y, rows: _stan_log_delayed(y, rows) - rows.log("beta"),
            ["return mu + sigma * normal_rng(0, 1) + beta * (exponential_rng(1) - 1);"],
            "exp_mod_normal(mu - beta, sigma, 1 / beta), in a form that holds where beta is small",
        )

    def stan_density(self, rows: StanRows) -> None:
        rows.add(_stan_log_delayed(rows.data("y", rows.y), rows))
        rows.add(-rows.log("beta"))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("exp", self.stan_log_tail(rows, y, upper))

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        z = _stan_standardised(y, rows)
        return stan_log_tail_with(z if upper else -z, _stan_log_delayed(y, rows), upper, rows)


def _standardised(y: Floats, values: Values) -> Floats:
    """The distance from the normal part's mean, in its sds."""
    return (y - values["mu"] + values["beta"]) / values["sigma"]


def _log_delayed(y: Floats, values: Values) -> Floats:
    """The chance that the normal part is below y and the sum above it. It is beta times the density."""
    z, ratio = _standardised(y, values), values["sigma"] / values["beta"]
    lesser = np.minimum(z, ratio)
    return log_scaled_tail(ratio - z) + lesser * (lesser / 2 - z)


def _stan_standardised(y: Code, rows: StanRows) -> Code:
    return rows.local("standardised", (y - rows["mu"] + rows["beta"]) / rows["sigma"])


def _stan_log_delayed(y: Code, rows: StanRows) -> Code:
    z, ratio = _stan_standardised(y, rows), rows.local("ratio", rows["sigma"] / rows["beta"])
    lesser = rows.local("lesser", apply("fmin", z, ratio))
    return apply("log_scaled_tail", ratio - z) + lesser * (lesser / 2 - z)


FAMILY = ExGaussian
