"""Labels drawn from a multinomial logistic regression; with two labels, the ordinary one."""

import numpy as np

from bayescli.imputation.linear import normal_noise
from bayescli.language.values import Floats, Indices

# A weak prior on the log odds between any two labels gives a finite mode under separation.
_SLOPE_SD = 2.5
_INTERCEPT_SD = 10.0
_NEWTON_STEPS = 50
_CONVERGED = 1e-3
_ROWS_AT_ONCE = 4096


def draw_labels(known: Floats, codes: Indices, unknown: Floats, rng: np.random.Generator) -> Indices:
    """A code for each row of the design `unknown`. Every code up to the largest occurs in `codes`."""
    mode, curvature = _posterior(known, codes)
    drawn = mode + normal_noise(curvature, rng)
    cumulative = np.cumsum(np.exp(_log_probabilities(unknown, drawn)), axis=0)
    return (rng.random(len(unknown)) > cumulative[:-1]).sum(axis=0)


def _log_probabilities(design: Floats, coefficients: Floats) -> Floats:
    """Labels by rows. The first label is the reference."""
    odds = np.vstack([np.zeros(len(design)), coefficients.reshape(-1, design.shape[1]) @ design.T])
    odds -= odds.max(axis=0)
    return odds - np.log(np.exp(odds).sum(axis=0))


def _prior_precision(labels: int, columns: int) -> Floats:
    """The same whichever label is the reference."""
    sds = np.append(_INTERCEPT_SD, np.full(columns - 1, _SLOPE_SD))
    return np.asarray(np.kron(2 * (np.eye(labels - 1) - 1 / labels), np.diag(sds**-2)), dtype=np.float64)


def _posterior(design: Floats, codes: Indices) -> tuple[Floats, Floats]:
    """The mode, by Newton's method with halved steps, and the curvature there."""
    seen = codes == np.arange(codes.max() + 1)[:, None]
    prior = _prior_precision(len(seen), design.shape[1])

    def evaluated(coefficients: Floats) -> tuple[float, Floats]:
        logs = _log_probabilities(design, coefficients)
        return float(np.vdot(logs, seen) - coefficients @ prior @ coefficients / 2), np.exp(logs[1:])

    mode = np.zeros(len(prior))
    mode[:: design.shape[1]] = np.log(seen[1:].sum(axis=1) / seen[0].sum())
    height, chances = evaluated(mode)
    for _ in range(_NEWTON_STEPS):
        gradient = ((seen[1:] - chances) @ design).ravel() - prior @ mode
        curvature = prior + _information(design, chances)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _CONVERGED:
            break
        while (tried := evaluated(mode + step))[0] < height:
            step /= 2
        mode, (height, chances) = mode + step, tried
    return mode, curvature


def _information(design: Floats, chances: Floats) -> Floats:
    labels, columns = len(chances), design.shape[1]
    if labels == 1:
        return (design.T * (chances * (1 - chances))) @ design
    information = np.zeros((labels * columns, labels * columns))
    by_label, each = information.reshape(labels, columns, labels, columns), np.arange(labels)
    for first in range(0, len(design), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        weighted = (chances[:, None, rows] * design[rows].T).reshape(labels * columns, -1)
        information -= weighted @ weighted.T
        by_label[each, :, each, :] += (weighted @ design[rows]).reshape(labels, columns, columns)
    return information
