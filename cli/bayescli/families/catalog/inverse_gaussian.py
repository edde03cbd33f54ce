"""The inverse Gaussian, or Wald, distribution: its mean is mu, and its variance mu^3 / shape."""

import numpy as np

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.gaussian import LOG_ROOT_TWO_PI
from bayescli.families.normal_tails import log_scaled_tail, log_tail_with, stan_log_tail_with
from bayescli.families.own_distributions import own_distribution
from bayescli.families.parameter import shape_parameter
from bayescli.families.positives import Positives, above_zero, logged
from bayescli.families.ratios import Ratio
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class InverseGaussian(Positives):
    closed_tails = far_tails = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """The shape is in the outcome's units: its size, over its squared coefficient of variation."""
        logs = logged(sample)
        size = float(np.exp(logs.average(logs.y)))
        return (shape_parameter("shape", size / self.spread_of_logs(sample.of(sample.y / size)) ** 2),)

    def ratio(self, parameter: str) -> Ratio | None:
        ratio = super().ratio(parameter)
        return ratio and Ratio(ratio.name, ratio.of)  # its mean is no scale: the skew changes with it

    def log_density(self, y: Floats, values: Values) -> Floats:
        short, _ = _standardised(y, values)
        return (values.log("shape") - short**2) / 2 + _log_constant(y)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Michael, Schucany and Haas's two roots, with the smaller found from the larger, to keep digits."""
        half = values["mu"] * rng.standard_normal(shape) ** 2 / (2 * values["shape"])
        larger = 1 + half + np.sqrt(half) * np.sqrt(half + 2)
        return above_zero(values["mu"] * np.where(rng.random(shape) * (1 + larger) < 1, larger, 1 / larger))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.minimum(np.exp(self.log_tail(y, values, upper)), 1)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _log_tail(y, values, upper, added=not upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * np.exp(_log_tail(y, values, upper, added=upper))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        density = Code("0.5 * (log(shape / (2 * pi() * y^3)) - shape * square(y / mu - 1) / y)")
        draw = [
            "real half = mu * square(normal_rng(0, 1)) / (2 * shape);",
            "real larger = 1 + half + sqrt(half * (half + 2));",
            "return uniform_rng(0, 1) * (1 + larger) < 1 ? mu * larger : mu / larger;",
        ]
        about = "The inverse Gaussian distribution, with mean mu and variance mu^3 / shape"
        return own_distribution(self, inputs, {"mu": "-", "shape": "-"}, lambda *_: density, draw, about)

    def stan_density(self, rows: StanRows) -> None:
        excess = apply("square", rows.data("y", rows.y) / rows["mu"] - 1) * rows.data("inverse_y", 1 / rows.y)
        rows.add(excess, rows["shape"] / -2)
        rows.add(rows.log("shape") / 2)
        rows.leave_out(lambda: _log_constant(rows.y))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("exp", self.stan_log_tail(rows, y, upper))

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        root, ratio = (
            rows.local("root", apply("sqrt", rows["shape"] / y)),
            rows.local("ratio", y / rows["mu"]),
        )
        short = rows.local("short", root * (ratio - 1 if upper else 1 - ratio))
        reflected = apply("log_scaled_tail", root * (ratio + 1)) - apply("square", short) / 2
        return stan_log_tail_with(short, reflected, not upper, rows)


def _standardised(y: Floats, values: Values) -> tuple[Floats, Floats]:
    root, ratio = np.sqrt(values["shape"] / y), y / values["mu"]
    return root * (ratio - 1), root * (ratio + 1)


def _log_tail(y: Floats, values: Values, upper: bool, added: bool) -> Floats:
    short, long = _standardised(y, values)
    return log_tail_with(short if upper else -short, log_scaled_tail(long) - short**2 / 2, added)


def _log_constant(y: Floats) -> Floats:
    return -1.5 * np.log(y) - LOG_ROOT_TWO_PI


FAMILY = InverseGaussian
