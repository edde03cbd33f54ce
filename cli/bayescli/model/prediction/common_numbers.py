"""Generators that keep draws in step: those of two tables, or those of all the rows of one."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from bayescli.language.values import Floats

# Above this the corrected normal quantile is within a count of the true one: a thousandth of the sd.
_NEARLY_NORMAL = 1e6


class CommonNumbers(np.random.Generator):
    """A count uses one random number. NumPy's own Poisson draws take as many as each happens to need."""

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        rates = np.broadcast_to(lam, size)
        return poisson_quantiles(self.random(rates.size), rates.ravel()).reshape(size)


@np.errstate(all="ignore")
def poisson_quantiles(shares: Floats, rates: Floats) -> Floats:
    """From Cornish and Fisher's approximation, by single steps."""
    z = np.clip(scipy.special.ndtri(shares), -9, 9)
    counts = np.maximum(np.rint(rates + z * np.sqrt(rates) + (z**2 - 1) / 6), 0) * (rates > 1)
    places = np.flatnonzero((rates > 0) & (rates < _NEARLY_NORMAL))
    k, rate = counts[places], rates[places]
    excess = scipy.special.pdtr(k, rate) - shares[places]
    mass = np.exp(k * np.log(rate) - rate - scipy.special.gammaln(k + 1))
    while (moving := ((excess < 0) | ((excess >= mass) & (k > 0))) & (mass > 0)).any():
        places, k, rate, excess, mass = (each[moving] for each in (places, k, rate, excess, mass))
        up = excess < 0
        following = mass * np.where(up, rate / (k + 1), k / rate)
        k, excess, mass = k + np.where(up, 1, -1), excess + np.where(up, following, -mass), following
        counts[places] = k
        # Rounding must not turn a step back.
        mass = np.where(up & (excess >= 0), 0, mass)
    return counts


class AlikeInEveryRow(np.random.Generator):
    """Each row, along the last axis, is drawn from the same random numbers, and so as if it were alone.

    Where a distribution has no parameters, its draws are evenly spaced quantiles in a random order. The error
    that the rows then share is far smaller than that of independent draws.
    """

    def random(self, size: Any = None) -> Any:  # type: ignore[override]
        return self._shuffled(_even_shares, size) if isinstance(size, tuple) else super().random(size)

    def standard_normal(self, size: Any = None) -> Any:  # type: ignore[override]
        return (
            self._shuffled(_even_normals, size) if isinstance(size, tuple) else super().standard_normal(size)
        )

    def standard_exponential(self, size: Any = None) -> Any:  # type: ignore[override]
        return -np.log1p(-self.random(size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return scale * self.standard_exponential(size)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:  # type: ignore[override]
        return self._each_row("standard_gamma", size, shape)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self.standard_gamma(shape, size) * scale

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return self._each_row("standard_t", size, df)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._each_row("beta", size, a, b)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._each_row("binomial", size, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._each_row("poisson", size, lam)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return self._each_row("vonmises", size, mu, kappa)

    def _shuffled(self, quantiles: Callable[[int], Floats], size: tuple[int, ...]) -> Floats:
        if not math.prod(size):
            return np.empty(size)
        if len(size) < 2:
            return self.permutation(quantiles(size[0]))
        column = self.permuted(np.broadcast_to(quantiles(size[-2]), size[:-1]), axis=-1)
        return _in_every_row(column[..., None], size)

    def _each_row(self, name: str, size: Any, *parameters: Any) -> np.ndarray:
        size = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
        own = np.random.default_rng(self.integers(2**63))
        draw, start = getattr(own, name), own.bit_generator.state
        if not isinstance(size, tuple) or len(size) < 2:
            return draw(*parameters, size)
        if all(np.shape(each)[-1:] in ((), (1,)) for each in parameters):
            return _in_every_row(draw(*parameters, (*size[:-1], 1)), size)
        full, rows = [np.broadcast_to(each, size) for each in parameters], []
        for row in range(size[-1]):
            own.bit_generator.state = start
            rows.append(draw(*(each[..., row] for each in full)))
        return np.moveaxis(np.array(rows), 0, -1)


@cache
def _even_shares(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


@cache
def _even_normals(count: int) -> Floats:
    from statistics import NormalDist  # scipy.special would take longer to load than a small job takes

    return np.array([*map(NormalDist().inv_cdf, _even_shares(count).tolist())])


def _in_every_row(column: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """With each row's draws together in memory, as a predictor's are."""
    return np.repeat(column.swapaxes(-1, -2), size[-1], axis=-2).swapaxes(-1, -2)
