"""How fast a posterior moves as a density is raised to a power near 1 (Kallioinen and others, 2024)."""

import math

import numpy as np

from bayescli.language.values import Floats


def shifts(draws: Floats, log_densities: Floats, logical: bool = False) -> Floats:
    """For each density, the derivative of the cumulative Jensen-Shannon distance by log2 of the power.

    `draws` are one quantity's; `log_densities`, shaped (densities, draws), each have a mean of zero. Under a
    power of 1 + d the distribution function P moves by d times C, the running mean of the log density, and
    the squared distance tends to d² ∫ C² / P over 8 ln 2 ∫ P. So no weights are needed.
    """
    order = np.argsort(draws)
    widths = np.diff(draws[order])
    if not 0 < widths.sum() < math.inf:
        return np.zeros(len(log_densities))
    below = np.arange(1, len(draws)) / len(draws)
    moved = np.square(np.cumsum(log_densities[:, order[:-1]], axis=1) / len(draws))
    from_each_end = [
        np.vecdot(moved, widths / share) / np.vecdot(widths, share) for share in (below, 1 - below)
    ]
    # From its rare end, a probability of 0.999 would be called sensitive for moving to 0.998.
    squared = np.min(from_each_end, axis=0) if logical else np.max(from_each_end, axis=0)
    return np.sqrt(squared * math.log(2) / 8)
