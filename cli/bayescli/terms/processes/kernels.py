"""Stationary kernels. Distances are in length scales, and frequencies in radians per length scale."""

import math

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.stan import number
from bayescli.language.values import Floats

SMOOTHNESS = {"exp_quad": None, "matern52": 2.5, "matern32": 1.5, "exponential": 0.5}


@immutable
class Kernel:
    """Its spectrum is a standard normal density, or else a Student's t with 2 nu degrees of freedom."""

    name: str
    inputs: int

    def correlation(self, distances: Floats) -> Floats:
        if (nu := SMOOTHNESS[self.name]) is None:
            return np.exp(-(distances**2) / 2)
        scaled = math.sqrt(2 * nu) * distances
        return (1 + (nu > 1) * scaled + (nu > 2) * scaled**2 / 3) * np.exp(-scaled)

    @property
    def peak(self) -> float:
        """The spectrum's density at 0."""
        half = self.inputs / 2
        if (nu := SMOOTHNESS[self.name]) is None:
            return (2 * math.pi) ** -half
        return math.gamma(nu + half) / math.gamma(nu) * (2 * math.pi * nu) ** -half

    def decay(self, squares: Floats) -> Floats:
        """The square root of the spectrum's share of its peak, at frequencies with these squares."""
        if (nu := SMOOTHNESS[self.name]) is None:
            return np.exp(-squares / 4)
        return (1 + squares / (2 * nu)) ** -(nu / 2 + self.inputs / 4)

    def stan_decay(self, squares: str) -> str:
        if (nu := SMOOTHNESS[self.name]) is None:
            return f"exp(-0.25 * {squares})"
        return f"exp(-{number(nu / 2 + self.inputs / 4)} * log1p({squares} / {number(2 * nu)}))"
