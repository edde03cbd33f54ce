"""Draws whose mean and sd say nothing, because a few far ones decide them.

A tail that falls like x^(-1 / index) leaves no sd from an index of 0.5, and no mean from 1.
"""

import math

import numpy as np

from bayescli.analysis.loo.psis import fit_tails
from bayescli.language.values import Floats, Mask
from bayescli.model.model import Model

# The highest index that passes. Where only the draws can tell, it is above that of a lognormal(0, 1.25).
USUAL_LIMIT = 0.6
# Where the model itself shows that there is no sd, the draws need only be further out than a normal's.
# So such a verdict rests on the bulk of the posterior, and does not change with the seed.
STRICT_LIMIT = 0.2
# A probability always has a mean and an sd.
NO_LIMIT = math.inf
# Student's t has no sd up to a nu of 2, and a little above that the draws cannot find it.
SMALL_NU = 2.5

_UNDER_HEAVY_PRIORS = 0.4
_DRAWS_FOR_ONE_IN_THE_TAIL, _SHORTEST_TAIL = 32, 8
_NO_SD = 0.5
_MOST_FROM_ONE_DRAW = 0.8


def limit_for(model: Model) -> float:
    """With no data, a prior that has no sd passes its tails on, though draws seldom go far into them."""
    is_heavy = model.prior_only and any(
        prior.name == "cauchy" or (prior.name == "student_t" and prior.arguments[0] <= SMALL_NU)
        for prior in model.priors
    )
    return _UNDER_HEAVY_PRIORS if is_heavy else USUAL_LIMIT


@np.errstate(all="ignore")
def has_heavy_tails(deviations: Floats, limits: Floats) -> Mask:
    """`deviations` are from the median, sorted, and shaped (quantities, draws)."""
    length = deviations.shape[1] // _DRAWS_FOR_ONE_IN_THE_TAIL
    if length < _SHORTEST_TAIL:
        return np.zeros(len(deviations), dtype=bool)
    ends = np.abs(np.concatenate([deviations[:, : length + 1], deviations[:, -length - 1 :]], axis=1))
    ends.sort(axis=1)
    cutoff, tail = ends[:, -length - 1, None], ends[:, -length:]
    # A rare event is all tail, but is not heavy.
    judged = (cutoff[:, 0] > 0) & (limits < NO_LIMIT)
    heavy = judged & (np.log(tail / cutoff).mean(axis=1) > limits)
    # Hill's estimate, above, is the steadier. But it also takes a skewed bulk for a heavy tail.
    if (doubted := heavy & (limits > _NO_SD)).any():
        heavy[doubted] = fit_tails(tail[doubted] - cutoff[doubted])[0] > _NO_SD
    wild = tail[:, -1] ** 2 >= _MOST_FROM_ONE_DRAW * np.vecdot(deviations, deviations)
    return heavy | (judged & wild)
