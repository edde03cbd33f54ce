"""A generator whose counts use one random number each, so that two tables' draws stay in step."""

from typing import Any

import numpy as np
import scipy

from bayescli.language.values import Floats

# Above this the corrected normal quantile is within a count of the true one: a thousandth of the sd.
_NEARLY_NORMAL = 1e6


class CommonNumbers(np.random.Generator):
    """NumPy's own Poisson draws take as many random numbers as each happens to need."""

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
