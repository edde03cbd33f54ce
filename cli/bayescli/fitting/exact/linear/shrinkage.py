"""Priors that shrink coefficients, as the variances that they give them, over sigma squared.

A position has a few shared coordinates and then one for each coefficient. Arrays have the chains first.
"""

import math
from typing import ClassVar

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.elementwise import inv_logit
from bayescli.language.values import Floats
from bayescli.parameters.distributions import SHRINKAGE
from bayescli.parameters.prior import Prior


@immutable(eq=False)
class Shrinkage:
    scaling: ClassVar[tuple[float, ...]]  # how the shared coordinates move when every log sd grows by 1

    settings: dict[str, float]
    rows: float

    @staticmethod
    def of(prior: Prior, rows: float) -> "Shrinkage":
        settings = dict(zip(SHRINKAGE[prior.name], prior.arguments, strict=True))
        return {"horseshoe": Horseshoe, "r2d2": R2D2}[prior.name](settings, rows)

    @property
    def shared(self) -> int:
        return len(self.scaling)

    def start(self, size: int, variance: float, sigma: float) -> Floats:
        """A position that gives each coefficient about this variance."""
        raise NotImplementedError

    def variances(self, positions: Floats) -> Floats:
        raise NotImplementedError

    def log_prior(self, positions: Floats, sigma: Floats) -> Floats:
        """With the Jacobian, and up to a constant."""
        raise NotImplementedError

    def recorded(self, positions: Floats) -> Floats:
        """The part of that which the Stan program keeps with the draws."""
        raise NotImplementedError

    def own_slopes(self, own: Floats) -> Floats:
        """Of the log prior, in the coefficients' own coordinates."""
        raise NotImplementedError

    def slopes(self, positions: Floats, variances: Floats, sigma: Floats, pulls: Floats) -> Floats:
        """Of the rest of the log prior, and of a function with the slopes `pulls` in the log variances."""
        raise NotImplementedError

    def sigma_slope(self, positions: Floats, sigma: Floats) -> Floats:
        """Of the log prior, in log sigma."""
        return np.zeros(len(sigma))


class Horseshoe(Shrinkage):
    """The logarithms of the global scale, the slab's variance over sigma squared, and the local scales."""

    scaling = 1, 2

    def start(self, size: int, variance: float, sigma: float) -> Floats:
        slab = 2 * math.log(self.settings["scale_slab"] / sigma)
        return np.concatenate([[min(math.log(variance), slab) / 2, slab], np.zeros(size)])

    def variances(self, positions: Floats) -> Floats:
        return 1 / (np.exp(-2 * (positions[:, 2:] + positions[:, :1])) + np.exp(-positions[:, 1:2]))

    def log_prior(self, positions: Floats, sigma: Floats) -> Floats:
        own, slab = positions[:, 2:], self._slab(positions, sigma)
        local = (_log_t(own, self.settings["df"]) + own).sum(axis=1)
        return (
            local
            + self.recorded(positions)
            + positions[:, 0]
            - self.settings["df_slab"] / 2 * (np.log(slab) + 1 / slab)
        )

    def recorded(self, positions: Floats) -> Floats:
        return _log_t(positions[:, 0] - self._log_scale, self.settings["df_global"]) - self._log_scale

    def own_slopes(self, own: Floats) -> Floats:
        return _log_t_slope(own, self.settings["df"])

    def slopes(self, positions: Floats, variances: Floats, sigma: Floats, pulls: Floats) -> Floats:
        to_slab = pulls * variances * np.exp(-positions[:, 1:2])
        own, slab = 2 * (pulls - to_slab), self.sigma_slope(positions, sigma) / 2
        first = own.sum(axis=1) + _log_t_slope(positions[:, 0] - self._log_scale, self.settings["df_global"])
        return np.column_stack([first, to_slab.sum(axis=1) + slab, own])

    def sigma_slope(self, positions: Floats, sigma: Floats) -> Floats:
        return self.settings["df_slab"] * (1 / self._slab(positions, sigma) - 1)

    @property
    def _log_scale(self) -> float:
        return math.log(self.settings["par_ratio"] / self.rows**0.5 or self.settings["scale_global"])

    def _slab(self, positions: Floats, sigma: Floats) -> Floats:
        return np.exp(positions[:, 1]) * (sigma / self.settings["scale_slab"]) ** 2


class R2D2(Shrinkage):
    """The logit of R2, and the logarithms of gamma variables whose shares of their sum are Dirichlet."""

    scaling = (2,)

    def start(self, size: int, variance: float, sigma: float) -> Floats:
        return np.append(math.log(size * variance), np.full(size, math.log(self.settings["cons_D2"])))

    def variances(self, positions: Floats) -> Floats:
        own = np.exp(positions[:, 1:])
        return own * (np.exp(positions[:, :1]) / own.sum(axis=1, keepdims=True))

    def log_prior(self, positions: Floats, sigma: Floats) -> Floats:
        own = positions[:, 1:]
        return (self.settings["cons_D2"] * own - np.exp(own)).sum(axis=1) + self._log_beta(positions, 0)

    def recorded(self, positions: Floats) -> Floats:
        first, second = self._shapes
        return (
            self._log_beta(positions, 1)
            + math.lgamma(first + second)
            - math.lgamma(first)
            - math.lgamma(second)
        )

    def own_slopes(self, own: Floats) -> Floats:
        return self.settings["cons_D2"] - np.exp(own)

    def slopes(self, positions: Floats, variances: Floats, sigma: Floats, pulls: Floats) -> Floats:
        total, logit = pulls.sum(axis=1, keepdims=True), positions[:, :1]
        first = total + self._shapes[0] - self.settings["prec_R2"] * inv_logit(logit)
        return np.hstack([first, pulls - total * variances * np.exp(-logit)])

    @property
    def _shapes(self) -> tuple[float, float]:
        mean, precision = self.settings["mean_R2"], self.settings["prec_R2"]
        return mean * precision, (1 - mean) * precision

    def _log_beta(self, positions: Floats, less: int) -> Floats:
        (first, second), logit = self._shapes, positions[:, 0]
        return (less - first) * np.logaddexp(0, -logit) + (less - second) * np.logaddexp(0, logit)


def _log_t(logs: Floats, freedom: float) -> Floats:
    """Student's log density, at the numbers with these logarithms."""
    height = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    return height - (freedom + 1) / 2 * np.log1p(np.exp(2 * logs) / freedom)


def _log_t_slope(logs: Floats, freedom: float) -> Floats:
    """With the Jacobian."""
    return (1 - freedom) / 2 - (1 + freedom) / 2 * np.tanh(logs - math.log(freedom) / 2)
