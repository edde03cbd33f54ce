"""The Weibull distribution, by its mean mu and its shape."""

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.links import LOG
from bayescli.families.parameter import shape_parameter
from bayescli.families.positives import Positives, above_zero, gamma_tail, stan_log_y
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Weibull(Positives):
    """The cumulative hazard is (y / scale) ^ shape, where scale = mu / tgamma(1 + 1 / shape)."""

    closed_tails = far_tails = True
    draws_smoothly = True
    fills_gaps = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return (shape_parameter("shape", 1.28 / self.spread_of_logs(sample)),)

    def residual_variance(self, values: Values) -> Floats | None:
        return np.pi**2 / 6 / values["shape"] ** 2 if self.link is LOG else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        log_hazard = _log_hazard(y, values)
        return log_hazard - np.exp(log_hazard) + values.log("shape") - np.log(y)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return above_zero(
            np.exp(_log_scale(values) + np.log(rng.standard_exponential(shape)) / values["shape"])
        )

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        log_survival = -np.exp(_log_hazard(y, values))
        return np.exp(log_survival) if upper else -np.expm1(log_survival)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return -np.exp(_log_hazard(y, values)) if upper else super().log_tail(y, values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        return values["mu"] * gamma_tail(1 + 1 / values["shape"], np.exp(_log_hazard(y, values)), upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        shape = inputs["shape"]
        scale = inputs.local("scale", inputs["mu"] / apply("tgamma", 1 + apply("inv", shape)))
        return inputs.named("weibull", "++", shape, scale)

    def stan_density(self, rows: StanRows) -> None:
        log_hazard = rows.local("log_hazard", _stan_log_hazard(stan_log_y(rows), rows))
        rows.add(log_hazard - apply("exp", log_hazard))
        rows.add(rows.log("shape"))
        rows.leave_out(lambda: -np.log(rows.y))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        log_survival = self.stan_log_tail(rows, y, True)
        return apply("exp", log_survival) if upper else -apply("expm1", log_survival)

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        if not upper:
            return super().stan_log_tail(rows, y, upper)
        return -apply("exp", _stan_log_hazard(apply("log", y), rows))


def _log_scale(values: Values) -> Floats:
    return values.log("mu") - scipy.special.gammaln(1 + 1 / values["shape"])


def _log_hazard(y: Floats, values: Values) -> Floats:
    return values["shape"] * (np.log(y) - _log_scale(values))


def _stan_log_hazard(log_y: Code, rows: StanRows) -> Code:
    return rows["shape"] * (log_y - rows.log("mu") + apply("lgamma", 1 + 1 / rows["shape"]))


FAMILY = Weibull
