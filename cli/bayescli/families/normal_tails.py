"""The normal tail, and tails that are a normal one plus or minus another times an exponential.

The ex-Gaussian and inverse Gaussian distributions have them. As usually written, the exponential overflows
where its normal tail underflows. Here the two squares in their logarithms cancel beforehand.
"""

import math
from statistics import NormalDist

import numpy as np
import scipy

from bayescli.families.links import log1m_exp
from bayescli.families.stan_rows import StanRows
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats

_FEW_VALUES = 2**17


def normal_tail(x: Floats, upper: bool) -> Floats:
    """For few values, a loop takes less time than importing SciPy's function does."""
    if np.size(x) > _FEW_VALUES:
        return scipy.special.ndtr(-x if upper else x)
    scaled = np.ravel(x if upper else -x) / math.sqrt(2)
    return np.fromiter(map(math.erfc, scaled.tolist()), float).reshape(np.shape(x)) / 2


def normal_deviates(shares: Floats) -> Floats:
    """The normal quantiles, likewise without SciPy."""
    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)


def log_scaled_tail(x: Floats) -> Floats:
    """log(Phi(-x)) + max(x, 0)^2 / 2, which changes only as log(x) does."""
    scaled = scipy.special.erfcx(np.abs(x) / math.sqrt(2)) / 2
    return np.where(x > 0, np.log(scaled), np.log1p(-scaled * np.exp(-(x**2) / 2)))


def log_tail_with(x: Floats, log_other: Floats, added: bool) -> Floats:
    """log(Phi(-x) ± other)."""
    own = scipy.special.log_ndtr(-x)
    return np.logaddexp(own, log_other) if added else own + log1m_exp(np.fmin(log_other - own, 0))


def stan_log_tail_with(x: Code, log_other: Code, added: bool, rows: StanRows) -> Code:
    x = rows.local("depth", x)
    own = rows.local(
        "log_normal_tail", apply("log_scaled_tail", x) - apply("square", apply("fmax", x, 0)) / 2
    )
    return apply("log_sum_exp", own, log_other) if added else own + apply("log1m_exp", log_other - own)
