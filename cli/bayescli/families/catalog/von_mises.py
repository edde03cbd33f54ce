"""Angles in radians, about the direction mu. The larger kappa is, the closer they lie."""

import math
from dataclasses import replace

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
    Support,
    Values,
)
from bayescli.families.links import IDENTITY, TAN_HALF
from bayescli.families.parameter import shape_parameter
from bayescli.language.stan import apply
from bayescli.language.values import Floats

_TURN = 2 * math.pi
_ROUNDED_PI = 3.1421
_NODES = 32
# The predictor is 5.8 here, and the prior pulls ever harder against a direction nearer to pi.
_NEAR_THE_CUT, _MOST_DRAWS_NEAR = 2.8, 0.2
# The intercept's prior is then a radian wide, which leaves next to nothing a whole turn away.
_SPREAD_IN_RADIANS = 0.4


class VonMises(Family):
    links, wrappers, period = (TAN_HALF, IDENTITY), ("weights",), _TURN
    support = Support(
        "radians from -pi to pi: from radians up to 2 * pi derive (a + pi) %% (2 * pi) - pi, "
        "and from degrees ((a + 180) %% 360 - 180) * pi / 180",
        -_ROUNDED_PI,
        _ROUNDED_PI,
    )

    def scale(self, sample: Sample) -> tuple[float, float]:
        if self.link is TAN_HALF:
            return -sample.average(sample.offset), 1.0
        net = sample.y - sample.offset
        return math.atan2(sample.average(np.sin(net)), sample.average(np.cos(net))), _SPREAD_IN_RADIANS

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        """Centred on Banerjee's estimate from the mean resultant length, or on 1 if that is less."""
        length = min(math.hypot(sample.average(np.sin(sample.y)), sample.average(np.cos(sample.y))), 1 - 1e-9)
        return (shape_parameter("kappa", max(length * (2 - length**2) / (1 - length**2), 1)),)

    def notes(self) -> list[str]:
        return [
            "The outcome is an angle: expected() is its mean direction, and residuals go the short way. "
            "predicted() is a number from -pi to pi, whose mean and median are not directions."
        ]

    def doubt(self, sample: Sample, values: Values) -> tuple[str, str] | None:
        if (
            self.link is IDENTITY
            or (np.abs(values["mu"]) > _NEAR_THE_CUT).mean(axis=0).max() < _MOST_DRAWS_NEAR
        ):
            return None
        return (
            "in some rows the mean direction is near pi or -pi, which the tan_half link cannot cross",
            "Use family von_mises(identity), or measure the angles from a direction in their midst.",
        )

    def resultant_length(self, values: Values) -> Floats:
        return scipy.special.i1e(values["kappa"]) / scipy.special.i0e(values["kappa"])

    def log_density(self, y: Floats, values: Values) -> Floats:
        return _log_density(y - values["mu"], values["kappa"])

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return (values["mu"] + rng.vonmises(0, values["kappa"], shape) + math.pi) % _TURN - math.pi

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        mu, kappa = values["mu"], values["kappa"]
        below = np.clip(_mass_up_to(y - mu, kappa) - _mass_up_to(-math.pi - mu, kappa), 0, 1)
        return 1 - below if upper else below

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        inputs.data.define("distributions/von_mises")
        own = inputs.named("von_mises", "r+", inputs["mu"], inputs["kappa"])
        return replace(own, draw=apply("wrapped", own.draw))

    def stan_density(self, rows: StanRows) -> None:
        rows.add(apply("cos", rows.data("y", rows.y) - rows["mu"]), rows["kappa"])
        rows.add(-apply("log_modified_bessel_first_kind", 0, rows["kappa"]))


def _log_density(angle: Floats, kappa: Floats) -> Floats:
    return -2 * kappa * np.sin(angle / 2) ** 2 - np.log(_TURN * scipy.special.i0e(kappa))


def _mass_up_to(angle: Floats, kappa: Floats) -> Floats:
    """From the mode, with 1 for each whole turn. Gauss-Legendre, out to where the density falls by e^40."""
    turns = np.round(angle / _TURN)
    reach = 2 * np.arcsin(np.sqrt(np.minimum(20 / kappa, 1)))
    half = np.clip(angle - turns * _TURN, -reach, reach) / 2
    rule = zip(*np.polynomial.legendre.leggauss(_NODES), strict=True)
    return turns + half * sum(
        weight * np.exp(_log_density(half * (node + 1), kappa)) for node, weight in rule
    )


FAMILY = VonMises
