"""The gamma distribution, by its mean mu and its shape."""

from dataclasses import replace

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import LOG
from bayescli.families.parameter import shape_parameter
from bayescli.families.positives import Positives, above_zero, gamma_tail, stan_log_y
from bayescli.families.tail_series import series_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Gamma(Positives):
    draws_smoothly = draws_by_rejection = True
    fills_gaps = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        spread = self.spread_of_logs(sample)
        return (shape_parameter("shape", max(1 / spread**2, 1 / spread)),)

    def residual_variance(self, values: Values) -> Floats | None:
        return scipy.special.polygamma(1, values["shape"]) if self.link is LOG else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        shape, log_ratio = values["shape"], np.log(y) - values.log("mu")
        log_height = shape * values.log("shape") - scipy.special.gammaln(shape)
        return shape * (log_ratio - np.exp(log_ratio)) + log_height - np.log(y)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return above_zero(rng.standard_gamma(values["shape"], shape) * values["mu"] / values["shape"])

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return gamma_tail(values["shape"], y * values["shape"] / values["mu"], upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * gamma_tail(values["shape"] + 1, y * values["shape"] / values["mu"], upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        """gamma_lccdf loses its gradient at large shapes."""
        shape, rate = inputs["shape"], inputs.local("rate", inputs["shape"] / inputs["mu"])
        own = inputs.named("gamma", "++", shape, rate)

        def log_tail(y: Code, upper: bool) -> Code:
            return apply("log", apply("gamma_tail", y * rate, shape, 1)) if upper else own.log_tail(y, upper)

        return replace(own, log_tail=log_tail)

    def stan_density(self, rows: StanRows) -> None:
        shape, log_ratio = rows["shape"], rows.local("log_ratio", stan_log_y(rows) - rows.log("mu"))
        rows.add(shape * rows.log("shape") - apply("lgamma", shape))
        rows.add(log_ratio - apply("exp", log_ratio), shape)
        rows.leave_out(lambda: -np.log(rows.y))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        shape, x = rows["shape"], rows.local("scaled", y * rows["shape"] / rows["mu"])
        by_row = rows.in_one_row(f"gamma_tail({{x}}, {{shape}}, {upper:d})", x=x, shape=shape)
        log_first = shape * apply("log", x) - x - apply("lgamma", shape + 1)
        return series_tail(rows, log_first, lambda k: x / (shape + k), int(upper), -1 if upper else 1, by_row)


FAMILY = Gamma
