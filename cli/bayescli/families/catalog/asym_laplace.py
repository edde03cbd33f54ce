"""The asymmetric Laplace distribution, for quantile regression: mu is its `quantile`."""

from dataclasses import replace

import numpy as np

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.location import LocationScale, stan_standardised, standardised
from bayescli.families.own_distributions import own_distribution
from bayescli.families.parameter import probability_parameter
from bayescli.families.ratios import Ratio
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class AsymmetricLaplace(LocationScale):
    tails, closed_tails = "exponential", True
    far_tails = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (*super().parameters(sample), probability_parameter("quantile"))

    def reach(self, values: Values) -> Floats:
        return 50 / np.minimum(values["quantile"], 1 - values["quantile"])

    def ratio(self, parameter: str) -> Ratio | None:
        return super().ratio(parameter) and Ratio("Ratio of quantiles", "the modelled quantile of {y}")

    def mean(self, values: Values) -> Floats:
        q = values["quantile"]
        return values["mu"] + values["sigma"] * (1 - 2 * q) / (q * (1 - q))

    def log_density(self, y: Floats, values: Values) -> Floats:
        q, z = values["quantile"], standardised(y, values)
        return np.log(q * (1 - q) / values["sigma"]) - (q * z - np.minimum(z, 0))

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        q, (up, down) = values["quantile"], rng.standard_exponential((2, *shape))
        return values["mu"] + values["sigma"] * (up / q - down / (1 - q))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return np.exp(self.log_tail(y, values, upper))

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        q, short, past = _mirrored(y, values, upper)
        return (1 - q) * short + np.log(q - (1 - q) * np.expm1(-q * past))

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        q, short, past = _mirrored(y, values, upper)
        pull = q * np.exp((1 - q) * short) * (short - 1 / (1 - q))
        pull += (1 - q) * (1 / q - np.exp(-q * past) * (past + 1 / q))
        return values["mu"] * self.tail(y, values, upper) + values["sigma"] * (-pull if upper else pull)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        def density(y: Code, rows: StanRows) -> Code:
            return Code(f"skew_double_exponential_lpdf({y} | mu, 2 * sigma, quantile)")

        draw = ["return mu + sigma * (exponential_rng(quantile) - exponential_rng(1 - quantile));"]
        about = "The asymmetric Laplace distribution, of which mu is the given quantile"
        own = own_distribution(self, inputs, {"mu": "r", "sigma": "+", "quantile": "-"}, density, draw, about)
        return replace(
            own, valid=(*own.valid, f"is_positive({inputs['quantile'] * (1 - inputs['quantile'])})")
        )

    def stan_density(self, rows: StanRows) -> None:
        q, z = rows["quantile"], rows.local("residual", stan_standardised(rows.data("y", rows.y), rows))
        rows.add(rows.log("quantile") + rows.log1m("quantile") - rows.log("sigma"))
        rows.add(apply("abs", z), Code("-0.5"))
        rows.add(z, 0.5 - q)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return apply("exp", self.stan_log_tail(rows, y, upper))

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        z, q = rows.local("distance", stan_standardised(y, rows)), rows["quantile"]
        z, q, rest = (-z, 1 - q, q) if upper else (z, q, 1 - q)
        short, past = apply("fmin", z, 0), apply("fmax", z, 0)
        return rest * short + apply("log", q - rest * apply("expm1", -q * past))


def _mirrored(y: Floats, values: Values, upper: bool) -> tuple[Floats, Floats, Floats]:
    """An upper tail is the mirror image's lower one: its quantile, and y's distance short of and past mu."""
    q, z = values["quantile"], standardised(y, values)
    q, z = (1 - q, -z) if upper else (q, z)
    return q, np.minimum(z, 0), np.maximum(z, 0)


FAMILY = AsymmetricLaplace
