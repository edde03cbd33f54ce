"""The normal distribution."""

import math
from dataclasses import replace

import numpy as np
import scipy

from bayescli.families.base import Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import IDENTITY, Link
from bayescli.families.location import LocationScale, stan_standardised, standardised
from bayescli.families.normal_tails import normal_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Gaussian(LocationScale):
    wrappers = (*LocationScale.wrappers, "se")
    closed_tails = far_tails = True
    title = "Normal"
    merging_pays_below = 0.8  # the weighted form costs up to a quarter more
    draws_smoothly = has_residuals = True
    fills_gaps = True

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.least_squares = self.normal_on_its_link = link is IDENTITY

    def residual_variance(self, values: Values) -> Floats | None:
        return values["sigma"] ** 2 if self.link is IDENTITY else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        squares = standardised(y, values)
        squares *= squares
        squares *= -0.5
        squares -= values.log("sigma") + LOG_ROOT_TWO_PI
        return squares

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return values["mu"] + values["sigma"] * rng.standard_normal(shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return normal_tail(standardised(y, values), upper)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return scipy.special.log_ndtr(-standardised(y, values) if upper else standardised(y, values))

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        pull = values["sigma"] ** 2 * np.exp(self.log_density(y, values))
        return values["mu"] * self.tail(y, values, upper) + (pull if upper else -pull)

    def mean_of_exp(self, rate: float, values: Values) -> Floats:
        return np.exp(rate * values["mu"] + (rate * values["sigma"]) ** 2 / 2)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        """normal_lccdf can underflow past 8 sds, so the upper tail is the lower one, mirrored."""
        mu, sigma = inputs["mu"], inputs["sigma"]
        return replace(
            inputs.named("normal", "r+", mu, sigma),
            log_tail=lambda y, upper: Code(
                f"normal_lcdf({mu if upper else y} | {y if upper else mu}, {sigma})"
            ),
        )

    def stan_density(self, rows: StanRows) -> None:
        stan_normal(rows.data("y", rows.y), rows)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("Phi", _stan_depth(y, rows, upper))

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("log_Phi", _stan_depth(y, rows, upper))


def _stan_depth(y: Code, rows: StanRows, upper: bool) -> Code:
    return (rows["mu"] - y if upper else y - rows["mu"]) / rows["sigma"]


def stan_normal(y: Code, rows: StanRows) -> None:
    if rows.weights is None and rows.sums:
        rows.builder.statements.append(f"{y} ~ normal({rows['mu']}, {rows['sigma']});")
    else:
        rows.add(apply("square", stan_standardised(y, rows)), Code("-0.5"))
        rows.add(-rows.log("sigma"))
        rows.leave_out(lambda: -LOG_ROOT_TWO_PI)


FAMILY = Gaussian
