"""Predictive mean matching: a missing cell takes the value of an observed row with a similar prediction."""

import numpy as np

from bayescli.imputation.linear import estimate_and_draw, least_squares
from bayescli.language.values import Floats, Indices

_DONORS = 5
_SCORING_ROUNDS = 5
# Equal rows must tie, though a matrix product may round them differently.
_DECIMALS = 10


def match(known: Floats, outcome: Floats, unknown: Floats, rng: np.random.Generator) -> Indices:
    """For each row of the design `unknown`, its donor among the rows of `known`."""
    estimate, drawn = estimate_and_draw(known, outcome, rng)
    fitted = np.round(known @ estimate, _DECIMALS)
    order = np.argsort(fitted, kind="stable")
    return order[_near(fitted[order], unknown @ drawn, rng)]


def _near(fitted: Floats, wanted: Floats, rng: np.random.Generator) -> Indices:
    """One of the nearest few positions in the sorted `fitted`; rows that tie with it have their chance too.

    Donors carry Bayesian bootstrap weights. Where predictors are weak or discrete, drawn coefficients
    hardly change the values handed out, and without the weights imputations would vary too little.
    """
    donors = min(_DONORS, len(fitted))
    edges = np.append(0, np.cumsum(rng.standard_exponential(len(fitted))))

    def between(first: Indices, stop: Indices) -> Indices:
        position = np.searchsorted(edges, rng.uniform(edges[first], edges[stop]), side="right") - 1
        return np.minimum(position, stop - 1)

    first = np.searchsorted((fitted[:-donors] + fitted[donors:]) / 2, wanted)
    chosen = fitted[between(first, first + donors)]
    return between(np.searchsorted(fitted, chosen), np.searchsorted(fitted, chosen, side="right"))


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
