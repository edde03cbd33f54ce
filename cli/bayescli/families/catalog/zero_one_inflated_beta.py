"""Proportions that may be exactly 0 or 1: a share zoi is at either end, and of those a share coi at 1."""

import numpy as np

from bayescli.families.base import (
    Family,
    Parameter,
    Sample,
    Shape,
    StanDistribution,
    StanInputs,
    StanRows,
    Support,
    Values,
)
from bayescli.families.binary import log_chance, stan_chance
from bayescli.families.catalog.beta import Beta
from bayescli.families.parameter import probability_parameter
from bayescli.families.ratios import Ratio, odds_ratio
from bayescli.language.stan import Code
from bayescli.language.values import Floats


class ZeroOneInflatedBeta(Family):
    links, mu_range, wrappers = Beta.links, Beta.mu_range, ("weights",)
    support = Support("numbers from 0 to 1", 0, 1, atoms=(0, 1))

    @property
    def inside(self) -> Beta:
        return Beta(self.link)

    def scale(self, sample: Sample) -> tuple[float, float]:
        return self.inside.scale(sample.where(Beta.support.holds(sample.y)))

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        phi = self.inside.parameters(sample.where(Beta.support.holds(sample.y)))
        return (*phi, probability_parameter("zoi"), probability_parameter("coi"))

    def ratio(self, parameter: str) -> Ratio | None:
        if event := {"zoi": "0 or 1", "coi": "1, among the 0s and 1s"}.get(parameter):
            return odds_ratio(event)
        ratio = super().ratio(parameter)
        return ratio and ratio.within("apart from the 0s and 1s")

    def mean(self, values: Values) -> Floats:
        return values["zoi"] * values["coi"] + (1 - values["zoi"]) * values["mu"]

    def log_density(self, y: Floats, values: Values) -> Floats:
        one, zero, inside = _kinds(y)
        total = log_chance("zoi", one + zero, inside, values) + log_chance("coi", one, zero, values)
        if len(rows := np.flatnonzero(inside)):
            total[:, rows] += self.inside.log_density(y[rows], values.take(rows))
        return total

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        at_an_end, at_one = rng.random(shape) < values["zoi"], rng.random(shape) < values["coi"]
        return np.where(at_an_end, at_one, self.inside.draw(values, rng, shape))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        end = values["coi"] if upper else 1 - values["coi"]
        return values["zoi"] * end + (1 - values["zoi"]) * self.inside.tail(y, values, upper)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        inside = self.inside.stan_distribution(inputs.as_arguments(["mu", "phi"]))
        inputs.data.define(
            f"distributions/{self.name}", density=inside.log_density(Code("y")), draw=inside.safe_draw
        )
        return inputs.named(
            self.name, "----", *(inputs[x] for x in ("mu", "phi", "zoi", "coi")), vectorised=False
        )

    def stan_density(self, rows: StanRows) -> None:
        one, zero, inside = _kinds(rows.y)
        stan_chance("zoi", one + zero, inside, rows)
        stan_chance("coi", one, zero, rows)
        if inside.any():
            self.inside.stan_density(rows.where(inside > 0, "inside"))


def _kinds(y: Floats) -> tuple[Floats, Floats, Floats]:
    return (y == 1) * 1.0, (y == 0) * 1.0, Beta.support.holds(y) * 1.0


FAMILY = ZeroOneInflatedBeta
