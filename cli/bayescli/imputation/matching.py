"""Predictive mean matching: a missing cell takes the value of an observed row with a similar prediction."""

import numpy as np

from bayescli.imputation.linear import drawn_coefficients, least_squares
from bayescli.language.values import Floats, Indices

_DONORS = 5
_SCORING_ROUNDS = 5
# Equal rows must tie, though a matrix product may round them differently.
_DECIMALS = 10


def match(known: Floats, outcome: Floats, unknown: Floats, rng: np.random.Generator) -> Indices:
    """For each row of the design `unknown`, its donor among the rows of `known`.

    Donors come from a bootstrap sample. Where predictors are weak or discrete, drawn coefficients hardly
    change which values are handed out, so with a fixed pool the imputations would vary too little.
    """
    coefficients = drawn_coefficients(known, outcome, rng)
    predicted = np.round(known @ coefficients, _DECIMALS)
    pool = rng.integers(len(known), size=len(known))
    pool = pool[np.argsort(predicted[pool], kind="stable")]
    return pool[_near(predicted[pool], unknown @ coefficients, rng)]


def _near(predicted: Floats, wanted: Floats, rng: np.random.Generator) -> Indices:
    """One of the nearest few positions in the sorted `predicted`, or any that ties with it."""
    donors = min(_DONORS, len(predicted))
    first = np.searchsorted((predicted[:-donors] + predicted[donors:]) / 2, wanted)
    chosen = predicted[first + rng.integers(donors, size=len(wanted))]
    return rng.integers(np.searchsorted(predicted, chosen), np.searchsorted(predicted, chosen, side="right"))


def label_scores(design: Floats, codes: Indices, rng: np.random.Generator) -> Floats:
    """A number for each row's label, such that the design predicts it best: the first canonical variate.

    It lets labels be matched where a multinomial model would have too many coefficients.
    """
    sizes = np.bincount(codes)
    scores = rng.standard_normal(len(sizes))[codes]
    for _ in range(_SCORING_ROUNDS):
        scores = (np.bincount(codes, design @ least_squares(design, scores)) / sizes)[codes]
        scores = (scores - scores.mean()) / (scores.std() or 1)
    return scores
