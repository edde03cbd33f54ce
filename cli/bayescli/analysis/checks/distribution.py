"""How a sample of quantile residuals departs from the standard normal: in width, zeros, skew or tails."""

import math
from typing import Literal

import numpy as np

from bayescli.analysis.checks.residuals import Residuals
from bayescli.analysis.checks.significance import f_deviate, normal_quantiles, two_sided
from bayescli.immutable import immutable
from bayescli.language.values import Floats

Fault = Literal[
    "wide", "narrow", "many zeros", "few zeros", "right skew", "left skew", "heavy tails", "light tails"
]

# A normal's L-kurtosis, and n times the variances of its L-skewness and L-kurtosis (Hosking 1990).
_KURTOSIS, _OF_SKEW, _OF_KURTOSIS = 0.1226, 0.1866, 0.0883
# The least that matters: the skew of a gamma with shape 20, and the tails of a t with 8 degrees of freedom.
_LEAST_SKEW, _LEAST_TAILS = 0.07, 0.04
_WIDE, _NARROW = 1.15, 0.8
_LEAST_ZEROS, _LEAST_ZERO_RATIO = 0.02, 0.15


@immutable
class Departure:
    """`size` is a multiple of the least that matters."""

    fault: Fault
    size: float
    p: float


@immutable
class Moments:
    """`tails` is the L-kurtosis less a normal's. The shares of zeros are only for counts."""

    rows: int
    sd: float
    skew: float
    tails: float
    zeros: float = math.nan
    expected_zeros: float = math.nan


def departures(
    residuals: Residuals, centred: Floats, even: Floats, is_zero: np.ndarray
) -> tuple[Moments, list[Departure]]:
    """`centred` are the residuals less any missed curve, and `even` those over any uneven spread."""
    count, sd = len(centred), float(centred.std(ddof=1))
    skew, tails = _l_ratios(even)
    width = math.log(max(sd, 1e-12))
    found = [
        Departure(
            "wide" if sd > 1 else "narrow",
            width / math.log(_WIDE if sd > 1 else _NARROW),
            two_sided(f_deviate(sd**2, count - 1)),
        ),
        Departure(
            "right skew" if skew > 0 else "left skew",
            abs(skew) / _LEAST_SKEW,
            two_sided(skew / math.sqrt(_OF_SKEW / count + 0.8 / count**2)),
        ),
        Departure(
            "heavy tails" if tails > 0 else "light tails",
            abs(tails) / _LEAST_TAILS,
            two_sided(tails / math.sqrt(_OF_KURTOSIS / count + 1.2 / count**2)),
        ),
    ]
    if (chance := residuals.zero_chance) is None:
        return Moments(count, sd, skew, tails), found
    seen, expected = float(is_zero.sum()), float(chance.sum())
    gap = abs(seen - expected)
    size = gap / max(_LEAST_ZEROS * count, _LEAST_ZERO_RATIO * min(expected, count - expected))
    # Bernstein's term keeps a few zeros from counting for too much where hardly any are expected.
    p = two_sided(gap / math.sqrt(max(float(chance @ (1 - chance)), 0) + gap / 3 + 1e-12))
    zeros = Departure("many zeros" if seen > expected else "few zeros", size, p)
    return Moments(count, sd, skew, tails, seen / count, expected / count), [*found, zeros]


def chief_fault(
    failed: list[Departure], moments: Moments, residuals: Residuals, is_zero: np.ndarray, fits_width: bool
) -> Fault:
    """One fault brings others with it. `fits_width` says that the family has a parameter for its spread."""
    faults = {each.fault for each in failed}
    if "many zeros" in faults:
        # Added zeros lower the fitted mean, and with it the spread that is expected of the other rows.
        kept = (1 - moments.zeros) / (1 - moments.expected_zeros)
        if fits_width or _sd_above_zero(residuals, is_zero) * kept ** (1 / 3) < _WIDE:
            return "many zeros"
    if not fits_width and ("wide" in faults or ("many zeros" in faults and moments.sd > 1)):
        return "wide"
    if not fits_width and "narrow" in faults:
        return "narrow"

    def weight(each: Departure) -> float:
        if "zeros" in each.fault:
            return math.inf
        return (
            abs(moments.skew) if "skew" in each.fault else 1.2 * abs(moments.tails) * ("tails" in each.fault)
        )

    return max(failed, key=weight).fault


def _sd_above_zero(residuals: Residuals, is_zero: np.ndarray) -> float:
    """Added zeros mostly shift the other rows' residuals, whereas overdispersion widens them."""
    assert residuals.zero_chance is not None
    shares, chance = residuals.shares[~is_zero], residuals.zero_chance[~is_zero]
    above = (shares - chance) / np.maximum(1 - chance, 1e-12)
    return float(normal_quantiles(above).std()) if len(above) else 0.0


def _l_ratios(values: Floats) -> tuple[float, float]:
    """L-skewness, and L-kurtosis less a normal's. Unlike moments, they are near normal in few rows."""
    weighted, places, means = np.sort(values), np.arange(len(values)), []
    for power in range(4):
        means.append(float(weighted.mean()))
        weighted = weighted * (places - power) / (len(values) - 1 - power)
    b0, b1, b2, b3 = means
    scale = max(2 * b1 - b0, 1e-12)
    return (6 * b2 - 6 * b1 + b0) / scale, (20 * b3 - 30 * b2 + 12 * b1 - b0) / scale - _KURTOSIS
