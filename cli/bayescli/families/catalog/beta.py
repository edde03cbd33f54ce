"""Proportions, by their mean mu and their precision phi."""

import numpy as np
import scipy

from bayescli.families.base import (
    Family,
    Parameter,
    Sample,
    Shape,
    StanDistribution,
    StanInputs,
    StanRows,
    Values,
)
from bayescli.families.links import FOR_PROBABILITIES, LOGIT
from bayescli.families.parameter import shape_parameter
from bayescli.families.positives import SMALLEST
from bayescli.families.support import PROPORTIONS
from bayescli.families.tail_series import series_tail
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Beta(Family):
    links, support, mu_range = FOR_PROBABILITIES, PROPORTIONS, (0, 1)
    mixes = True
    fills_gaps = True

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        mean = sample.average(sample.y)
        return (shape_parameter("phi", max(mean * (1 - mean) / sample.spread(sample.y) ** 2 - 1, 1)),)

    def residual_variance(self, values: Values) -> Floats | None:
        shapes = values["mu"] * values["phi"], (1 - values["mu"]) * values["phi"]
        return np.add(*(scipy.special.polygamma(1, x) for x in shapes)) if self.link is LOGIT else None

    def log_density(self, y: Floats, values: Values) -> Floats:
        (a, b), log_gamma = beta_shapes(values), scipy.special.gammaln
        return (
            (a - 1) * np.log(y)
            + (b - 1) * np.log1p(-y)
            + log_gamma(values["phi"])
            - log_gamma(a)
            - log_gamma(b)
        )

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return np.clip(rng.beta(*beta_shapes(values), shape), SMALLEST, np.nextafter(1, 0))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return beta_tail(*beta_shapes(values), y, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        a, b = beta_shapes(values)
        return values["mu"] * beta_tail(a + 1, b, y, upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        return inputs.named("beta", "++", *stan_beta_shapes(inputs))

    def stan_density(self, rows: StanRows) -> None:
        a, b = stan_beta_shapes(rows)
        rows.add(a, log_y=np.log(rows.y))
        rows.add(b, log1m_y=np.log1p(-rows.y))
        rows.add(-(apply("lgamma", a) + apply("lgamma", b)))
        rows.add(apply("lgamma", rows["phi"]))
        rows.leave_out(lambda: -np.log(rows.y) - np.log1p(-rows.y))

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        """The series starts from the nearer end of the range."""
        (a, b), phi, limits = stan_beta_shapes(rows), rows["phi"], rows.builder.data[y.text]
        call = "beta_cdf(1 - {y} | {b}, {a})" if upper else "beta_cdf({y} | {a}, {b})"
        is_high, x = rows.data("is_high", limits > 0.5), rows.data("from_end", np.minimum(limits, 1 - limits))
        near = rows.local("near_shape", is_high * b + (1 - is_high) * a)
        log_beta = rows.local("log_beta", apply("lgamma", a) + apply("lgamma", b) - apply("lgamma", phi))
        log_first = a * apply("log", y) + b * apply("log1m", y) - log_beta - apply("log", near)
        base, by_row = 1 - is_high if upper else is_high, rows.in_one_row(call, y=y, a=a, b=b)
        return series_tail(
            rows, log_first, lambda k: x * (phi + (k - 1)) / (near + k), base, 1 - 2 * base, by_row
        )


def beta_shapes(values: Values) -> tuple[Floats, Floats]:
    a, b = values["mu"] * values["phi"], np.exp(values.log1m("mu")) * values["phi"]
    return np.maximum(a, SMALLEST), np.maximum(b, SMALLEST)


def beta_tail(a: Floats, b: Floats, x: Floats, upper: bool) -> Floats:
    """By symmetry, as SciPy's betaincc is many times slower."""
    return scipy.special.betainc(b, a, 1 - x) if upper else scipy.special.betainc(a, b, x)


def stan_beta_shapes(rows: StanRows | StanInputs) -> tuple[Code, Code]:
    return rows.local("shape_a", rows["mu"] * rows["phi"]), rows.local(
        "shape_b", (1 - rows["mu"]) * rows["phi"]
    )


FAMILY = Beta
