"""The share of a censored outcome that lies above each value, estimated without a model."""

import numpy as np

from bayescli.language.values import Floats
from bayescli.model.outcome.observed import EXACT, INTERVAL, LEFT, RIGHT, Observed

_MOST_STEPS = 2000


def observed_survival(observed: Observed, at: Floats) -> Floats:
    censoring, weights = observed.row_censoring, observed.row_weights
    if np.isin(censoring, (EXACT, RIGHT)).all():
        return kaplan_meier(observed.y, censoring == EXACT, weights, at)
    lower = np.where(censoring == LEFT, -np.inf, observed.y)
    upper = np.where(censoring == INTERVAL, observed.known.get("y2", np.nan), observed.y)
    return turnbull(lower, np.where(censoring == RIGHT, np.inf, upper), weights, at)


def kaplan_meier(times: Floats, ended: np.ndarray, weights: Floats, at: Floats) -> Floats:
    """A row that has not `ended` was censored at its time."""
    distinct, place = np.unique(times, return_inverse=True)
    at_risk = np.bincount(place, weights)[::-1].cumsum()[::-1]
    hazard = np.bincount(place, weights * ended) / np.where(at_risk > 0, at_risk, 1)
    return np.append(1.0, np.cumprod(1 - hazard))[np.searchsorted(distinct, at, "right")]


def turnbull(lower: Floats, upper: Floats, weights: Floats, at: Floats) -> Floats:
    """For outcomes in (lower, upper], by self-consistency, with the mass held in the gaps of `at`."""
    gaps, last = len(at) + 1, np.searchsorted(at, upper)
    first = np.minimum(np.searchsorted(at, lower, "right"), last)
    kinds, place = np.unique(first * gaps + last, return_inverse=True)
    (first, last), weights = np.divmod(kinds, gaps), np.bincount(place, weights) / weights.sum()
    mass = np.full(gaps, 1 / gaps)
    for _ in range(_MOST_STEPS):
        below = np.append(0, mass.cumsum())
        share = weights / np.maximum(below[last + 1] - below[first], 1e-300)
        pull = (np.bincount(first, share, gaps + 1) - np.bincount(last + 1, share, gaps + 1)).cumsum()[:-1]
        mass, previous = mass * pull, mass
        if np.abs(mass - previous).max() < 1e-7:
            break
    return 1 - mass.cumsum()[:-1]
