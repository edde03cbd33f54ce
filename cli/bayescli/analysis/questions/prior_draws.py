"""Draws of the parameters whose priors the spec states, without the sampler."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.analysis.power.truths import new_effects
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.prior import Prior

# SciPy's name for each of Stan's distributions, and its arguments from Stan's.
_IN_SCIPY: dict[str, tuple[str, Callable[..., tuple[float, ...]]]] = {
    "normal": ("norm", lambda mu, sigma: (mu, sigma)),
    "std_normal": ("norm", lambda: ()),
    "student_t": ("t", lambda nu, mu, sigma: (nu, mu, sigma)),
    "cauchy": ("cauchy", lambda mu, sigma: (mu, sigma)),
    "logistic": ("logistic", lambda mu, sigma: (mu, sigma)),
    "double_exponential": ("laplace", lambda mu, sigma: (mu, sigma)),
    "gumbel": ("gumbel_r", lambda mu, sigma: (mu, sigma)),
    "skew_normal": ("skewnorm", lambda xi, omega, alpha: (alpha, xi, omega)),
    "uniform": ("uniform", lambda lower, upper: (lower, upper - lower)),
    "beta": ("beta", lambda a, b: (a, b)),
    "exponential": ("expon", lambda rate: (0, 1 / rate)),
    "gamma": ("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "inv_gamma": ("invgamma", lambda shape, scale: (shape, 0, scale)),
    "lognormal": ("lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu))),
    "weibull": ("weibull_min", lambda shape, scale: (shape, 0, scale)),
    "frechet": ("invweibull", lambda shape, scale: (shape, 0, scale)),
    "chi_square": ("chi2", lambda nu: (nu,)),
    "inv_chi_square": ("invgamma", lambda nu: (nu / 2, 0, 0.5)),
    "scaled_inv_chi_square": ("invgamma", lambda nu, s: (nu / 2, 0, nu * s * s / 2)),
    "rayleigh": ("rayleigh", lambda sigma: (0, sigma)),
    "pareto": ("pareto", lambda least, shape: (shape, 0, least)),
}


@immutable(eq=False)
class Marginal:
    """One parameter's prior, within its bounds."""

    prior: Prior

    @cached_property
    def _whole(self) -> Any:
        name, arguments = _IN_SCIPY[self.prior.name]
        return getattr(scipy.stats, name)(*arguments(*self.prior.arguments))

    def density(self, x: Floats) -> Floats:
        below, above = self._whole.cdf([self.prior.lower, self.prior.upper])
        return np.where((x >= self.prior.lower) & (x <= self.prior.upper), self._whole.pdf(x), 0) / (
            above - below
        )

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        if not self.prior.bounded:
            return self._whole.rvs(count, random_state=rng)
        below, above = self._whole.cdf([self.prior.lower, self.prior.upper])
        return self._whole.ppf(rng.uniform(below, above, count))


@immutable(eq=False)
class Unknown:
    """Parameters whose prior is not stated, or is not one that can be drawn from here."""

    key: str
    places: list[int]
    name: str
    is_stated: bool


@immutable(eq=False)
class PriorDraws:
    """Its points are on the priors' own coordinates, and have every `Unknown` at its start."""

    model: Model

    @cached_property
    def marginals(self) -> dict[tuple[str, int], Marginal]:
        """By block and place: the parameters that have a stated prior to themselves."""
        scales = (groups.effects.key("sd") for groups in self.model.groups)
        return {
            (key, place): Marginal(prior)
            for key in ("b", *self.model.family_layout, *scales)
            for block in [self.model.layout[key]]
            for place, prior in enumerate(block.priors)
            if prior.key and prior.name in _IN_SCIPY and not any(place in own for own in block.rising)
        }

    @cached_property
    def _correlations(self) -> dict[str, tuple[int, float]]:
        """The width and the stated eta of each matrix."""
        blocks = ((self.model.layout.get(g.effects.key("cor")), g.effects.width) for g in self.model.groups)
        return {b.key: (width, b.priors[0].arguments[0]) for b, width in blocks if b and b.priors[0].key}

    @cached_property
    def unknowns(self) -> list[Unknown]:
        drawn = {*self._correlations, *(g.effects.key("r") for g in self.model.groups if g.separable)}
        return [
            x for key, block in self.model.layout.items() if key not in drawn for x in self._unknowns(block)
        ]

    def _unknowns(self, block: ParameterBlock) -> Iterator[Unknown]:
        if len(block.priors) != len(block.names):
            is_stated = all(prior.key for prior in block.priors)
            name = block.shared_name or next(iter(block.columns or block.names), "")
            yield Unknown(block.key, list(range(len(block.names))), name, is_stated)
            return
        for place, prior in enumerate(block.priors):
            if (block.key, place) not in self.marginals and prior.name != "constant":
                yield Unknown(
                    block.key, [place], block.names[place], bool(prior.key) and prior.name != "flat"
                )

    def start(self, count: int) -> dict[str, Floats]:
        return {key: np.repeat(start.astype(float), count, axis=1) for key, start in self.model.start.items()}

    def points(self, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        blocks = self.start(count)
        for (key, place), marginal in self.marginals.items():
            blocks[key][place] = marginal.draws(rng, count)
        return blocks | {key: _lkj(*own, rng, count) for key, own in self._correlations.items()}

    def moved(self, points: dict[str, Floats], unknowns: list[Unknown]) -> dict[str, Floats]:
        """With other values of these, that are still in their range."""
        blocks, rng = {key: block.copy() for key, block in points.items()}, np.random.default_rng(0)
        for each in unknowns:
            block, steps = self.model.layout[each.key], rng.uniform(0.05, 0.1, (len(each.places), 1))
            spread = block.priors[each.places[0]].spread if each.key == "b" else 1
            values = blocks[each.key][each.places]
            blocks[each.key][each.places] = values * (1 - steps) + (values == 0) * steps * min(spread, 1e6)
        return blocks

    def reported(self, points: dict[str, Floats], rng: np.random.Generator) -> dict[str, Floats]:
        """As a fit's draws are, with the effects of groups drawn too."""
        blocks = points | {"b": self.model.b.to_original @ points["b"]}
        for effects in (groups.effects for groups in self.model.groups if groups.separable):
            blocks[effects.key("r")] = new_effects(effects, blocks, rng)
        return blocks


def _lkj(width: int, eta: float, rng: np.random.Generator, count: int) -> Floats:
    """The entries above the diagonal, from partial correlations (Lewandowski and others, 2009)."""
    root, left = np.zeros((count, width, width)), np.ones((count, width))
    for column in range(width):
        root[:, column, column] = np.sqrt(left[:, column])
        if below := width - 1 - column:
            shape = eta + (below - 1) / 2
            partial = 2 * rng.beta(shape, shape, (count, below)) - 1
            root[:, column + 1 :, column] = partial * np.sqrt(left[:, column + 1 :])
            left[:, column + 1 :] *= 1 - partial**2
    return (root @ root.transpose(0, 2, 1))[:, *np.triu_indices(width, 1)].T
