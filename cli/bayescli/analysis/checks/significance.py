"""Normal quantiles and p-values. Importing SciPy's would add a third to the time of a small job."""

import math

import numpy as np

from bayescli.families.normal_tails import normal_deviates
from bayescli.language.values import Floats

_LEAST_SHARE = 1e-9  # six sds out


def normal_quantiles(shares: Floats) -> Floats:
    return normal_deviates(np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE))


def two_sided(deviate: float) -> float:
    return math.erfc(abs(deviate) / math.sqrt(2))


def one_sided(deviate: float) -> float:
    return math.erfc(deviate / math.sqrt(2)) / 2


def f_deviate(ratio: float, freedom: float, other_freedom: float = math.inf) -> float:
    """The standard normal value that is as unusual as this ratio of variances (Paulson 1942)."""
    above, below, root = 2 / (9 * freedom), 2 / (9 * other_freedom), max(ratio, 0) ** (1 / 3)
    return ((1 - below) * root - (1 - above)) / math.sqrt(above + below * root**2)
