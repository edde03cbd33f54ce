"""The skew normal distribution, by its mean mu, its sd sigma and its slant alpha."""

import math

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.gaussian import LOG_ROOT_TWO_PI
from bayescli.families.links import IDENTITY
from bayescli.families.location import LocationScale
from bayescli.families.skewed_tails import skewed_tail, stan_skewed_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)


class SkewNormal(LocationScale):
    wrappers = (*LocationScale.wrappers, "se")
    closed_tails = True
    draws_smoothly = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """The likelihood is flat in alpha at 0, so a search must start to one side."""
        lean = math.copysign(1, sample.average((sample.y - sample.average(sample.y)) ** 3))
        alpha = Parameter("alpha", IDENTITY, -math.inf, math.inf, ("normal", (0.0, 4.0)), lean / 2)
        return (*super().parameters(sample), alpha)

    def residual_variance(self, values: Values) -> Floats | None:
        return values["sigma"] ** 2 if self.link is IDENTITY else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        xi, omega, _ = _natural(values)
        z = (y - xi) / omega
        return scipy.special.log_ndtr(values["alpha"] * z) - z**2 / 2 - (np.log(omega / 2) + LOG_ROOT_TWO_PI)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        xi, omega, delta = _natural(values)
        folded, plain = np.abs(rng.standard_normal(shape)), rng.standard_normal(shape)
        return xi + omega * (delta * folded + np.sqrt(1 - delta**2) * plain)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        xi, omega, _ = _natural(values)
        z, side = (y - xi) / omega, 1 if upper else -1
        return skewed_tail(side * z, side * values["alpha"])

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        xi, omega, delta = _natural(values)
        side = -1 if upper else 1
        slant = (
            _HALF_NORMAL_MEAN
            * delta
            * scipy.special.ndtr(side * (y - xi) / omega * np.hypot(1, values["alpha"]))
        )
        pull = slant - side * omega * np.exp(self.log_density(y, values))
        return xi * self.tail(y, values, upper) + omega * pull

    def mean_of_exp(self, rate: float, values: Values) -> Floats:
        xi, omega, delta = _natural(values)
        return 2 * np.exp(rate * xi + (rate * omega) ** 2 / 2) * scipy.special.ndtr(delta * omega * rate)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        inputs.data.define("distributions/skew_normal")
        parameters = inputs["mu"], inputs["sigma"], inputs["alpha"]
        return inputs.named("skew_normal_by_moments", "r+r", *parameters, vectorised=False)

    def stan_density(self, rows: StanRows) -> None:
        z, omega = _stan_natural(rows.data("y", rows.y), rows)
        rows.add(apply("log_Phi", rows["alpha"] * z) - apply("square", z) / 2)
        rows.add(-apply("log", omega))
        rows.leave_out(lambda: math.log(2) - LOG_ROOT_TWO_PI)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        z, _ = _stan_natural(y, rows)
        return stan_skewed_tail(z, rows["alpha"], upper, rows)


def _natural(values: Values) -> tuple[Floats, Floats, Floats]:
    """Azzalini's location xi, scale omega and delta."""
    delta = values["alpha"] / np.hypot(1, values["alpha"])
    omega = values["sigma"] / np.sqrt(1 - (_HALF_NORMAL_MEAN * delta) ** 2)
    return values["mu"] - omega * delta * _HALF_NORMAL_MEAN, omega, delta


def _stan_natural(y: Code, rows: StanRows) -> tuple[Code, Code]:
    """(y - xi) / omega, and omega."""
    delta = rows["alpha"] / apply("sqrt", 1 + apply("square", rows["alpha"]))
    lean = rows.local("lean", Code("sqrt(2 / pi())") * delta)
    omega = rows.local("omega", rows["sigma"] / apply("sqrt", 1 - apply("square", lean)))
    return rows.local("standardised", (y - rows["mu"]) / omega + lean), omega


FAMILY = SkewNormal
