"""With few groups their sd is uncertain, and the intercept's spread follows it: a funnel to take out."""

import numpy as np

from bayescli.fitting.approximation import Approximation
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.stan.tuning import Widening

_FEW_GROUPS = 15
_LEAST_SHARE = 1e-3


def widened(
    model: Model, approximation: Approximation, free: Indices, factor: Floats
) -> tuple[Floats, Widening | None]:
    """The whitening `factor`, turned so that a few of its columns hold what depends on the sds; and how."""
    terms = tuple(effects for effects in model.effects if effects.grouping and effects.levels <= _FEW_GROUPS)
    if not (terms and free.size and approximation.equations):
        return factor, None
    slices = approximation.equations.slices
    sds = np.concatenate([approximation.point[effects.key("sd")][:, 0] for effects in terms])
    moves = [
        rows for e in terms for rows in np.split(approximation.response[slices[e], free] @ factor, e.width)
    ]
    # How far, in their sds, the effects must move to make up for a step in each whitened coefficient.
    moves = [rows / sd for rows, sd in zip(moves, sds, strict=True)]
    turn = np.linalg.eigh(sum(rows.T @ rows / len(rows) for rows in moves)).eigenvectors
    spreads = np.array([model.priors.coefficients.priors[position].spread for position in free])
    prior = np.minimum(((factor @ turn / spreads[:, None]) ** 2).sum(axis=0), 1 - _LEAST_SHARE)
    shares = np.column_stack([((rows @ turn) ** 2).sum(axis=0) for rows in moves]) / (1 - prior[:, None])
    shares /= np.maximum(shares.sum(axis=1, keepdims=True) + _LEAST_SHARE, 1)
    variances = np.column_stack([1 - shares.sum(axis=1), shares / sds**2]) / (1 - prior[:, None])
    return factor @ turn, Widening(terms, prior, variances)
