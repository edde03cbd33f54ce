"""Student's t, with nu degrees of freedom. nu stays above 1, so that mu is the mean."""

import math

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import IDENTITY, LOGM1
from bayescli.families.location import LocationScale, stan_standardised, standardised
from bayescli.families.tail_series import series_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Student(LocationScale):
    wrappers = (*LocationScale.wrappers, "se")
    tails, tail_parameter, title = "power", "nu", "StudentT"
    draws_smoothly = draws_by_rejection = has_residuals = True
    fills_gaps = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (*super().parameters(sample), Parameter("nu", LOGM1, 1, math.inf, ("gamma", (2.0, 0.1)), 10))

    def reach(self, values: Values) -> Floats:
        return 20 * 1e6 ** (1 / values["nu"])

    def residual_variance(self, values: Values) -> Floats | None:
        inflation = values["nu"] / np.maximum(values["nu"] - 2, 0)
        return values["sigma"] ** 2 * inflation if self.link is IDENTITY else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        nu = values["nu"]
        log_height = -scipy.special.betaln(nu / 2, 0.5) - np.log(nu) / 2 - values.log("sigma")
        return log_height - (nu + 1) / 2 * np.log1p(standardised(y, values) ** 2 / nu)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return values["mu"] + values["sigma"] * rng.standard_t(values["nu"], shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        z = standardised(y, values)
        return scipy.special.stdtr(values["nu"], -z if upper else z)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        nu, density = values["nu"], np.exp(self.log_density(y, values))
        pull = values["sigma"] ** 2 * density * (nu + standardised(y, values) ** 2) / (nu - 1)
        return values["mu"] * self.tail(y, values, upper) + (pull if upper else -pull)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        return inputs.named("student_t", "+r+", inputs["nu"], inputs["mu"], inputs["sigma"])

    def stan_density(self, rows: StanRows) -> None:
        nu, squares = rows["nu"], apply("square", stan_standardised(rows.data("y", rows.y), rows))
        rows.add(-(apply("lbeta", nu / 2, 0.5) + apply("log", nu) / 2))
        rows.add(-rows.log("sigma"))
        # log() is quicker, but loses its digits where a formula takes nu to 1e12 and beyond.
        excess = apply("log1p", squares / nu) if "nu" in rows.linear else apply("log", 1 + squares / nu)
        rows.add(excess, -(nu + 1) / 2)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        z = rows.local("distance", stan_standardised(y, rows))
        call = "student_tail({z}, {nu})" if upper else "student_tail(-{z}, {nu})"
        nu, squares = rows["nu"], rows.local("squares", apply("square", z))
        log_height = -(apply("lbeta", nu / 2, 0.5) + apply("log", nu) / 2)
        log_density = log_height - (nu + 1) / 2 * apply("log1p", squares / nu)
        share, by_row = rows.local("share", squares / (nu + squares)), rows.in_one_row(call, z=z, nu=nu)
        return series_tail(
            rows,
            log_density,
            lambda k: share * ((nu + (2 * k - 1)) / (2 * k + 1)),
            0.5,
            -z if upper else z,
            by_row,
        )


FAMILY = Student
