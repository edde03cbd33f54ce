"""A lognormal outcome that starts at ndt, the non-decision time of a response."""

import numpy as np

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
from bayescli.families.catalog.gaussian import stan_normal
from bayescli.families.catalog.lognormal import Lognormal
from bayescli.families.links import IDENTITY, LOG
from bayescli.families.ratios import Ratio
from bayescli.families.support import POSITIVES
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

_UNSHIFTED = Lognormal(IDENTITY)


class ShiftedLognormal(Family):
    links, support, noise, closed_tails = (IDENTITY,), POSITIVES, "sigma", True
    far_tails = exponentiates = True

    def scale(self, sample: Sample) -> tuple[float, float]:
        """The shift is unknown, so the spread is the one that a large shift would leave."""
        return _UNSHIFTED.scale(sample.of(sample.y - 0.9 * _latest_start(sample)))

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        latest = _latest_start(sample)
        sigma = _UNSHIFTED.parameters(sample.of(sample.y - 0.9 * latest))
        return (*sigma, Parameter("ndt", LOG, 0, latest, ("uniform", (0.0, latest)), latest / 2))

    def ratio(self, parameter: str) -> Ratio | None:
        ratio = super().ratio(parameter)
        return ratio and ratio.within("less the shift ndt")

    def mean(self, values: Values) -> Floats:
        return values["ndt"] + _UNSHIFTED.mean(values)

    def residual_variance(self, values: Values) -> Floats | None:
        return values["sigma"] ** 2

    def log_density(self, y: Floats, values: Values) -> Floats:
        total = _UNSHIFTED.log_density(y - values["ndt"], values)
        total[np.broadcast_to(y <= values["ndt"], total.shape)] = -np.inf
        return total

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return values["ndt"] + _UNSHIFTED.draw(values, rng, shape)

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _UNSHIFTED.tail(_elapsed(y, values), values, upper)

    def log_tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return _UNSHIFTED.log_tail(_elapsed(y, values), values, upper)

    def partial_mean(self, y: Floats, values: Values, upper: bool) -> Floats:
        shift = values["ndt"] * self.tail(y, values, upper)
        return shift + _UNSHIFTED.partial_mean(_elapsed(y, values), values, upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        elapsed, ndt = _UNSHIFTED.stan_distribution(inputs), inputs["ndt"]
        return StanDistribution(
            lambda y: elapsed.log_density(y - ndt),
            lambda y, upper: elapsed.log_tail(apply("fmax", y - ndt, 1e-300), upper),
            ndt + elapsed.draw,
            elapsed.valid,
        )

    def stan_density(self, rows: StanRows) -> None:
        log_elapsed = rows.local("log_elapsed", apply("log", rows.data("y", rows.y) - rows["ndt"]))
        stan_normal(log_elapsed, rows)
        rows.add(-log_elapsed)

    def stan_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return _UNSHIFTED.stan_tail(rows, apply("fmax", y - rows["ndt"], 1e-300), upper)

    def stan_log_tail(self, rows: StanRows, y: Code, upper: bool) -> Code:
        return _UNSHIFTED.stan_log_tail(rows, apply("fmax", y - rows["ndt"], 1e-300), upper)


def _elapsed(y: Floats, values: Values) -> Floats:
    return np.maximum(y - values["ndt"], 0)


def _latest_start(sample: Sample) -> float:
    """No response comes before ndt. A row censored to the right sets no limit."""
    ends = sample.y
    if "censoring" in sample.known:
        ends = np.where(sample.known["censoring"] > 0, sample.known.get("y2", np.inf), sample.y)
    least = float(ends[sample.weights > 0].min())
    return least if least < np.inf else float(sample.y.max()) or 1.0


FAMILY = ShiftedLognormal
