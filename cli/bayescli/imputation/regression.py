"""Small regressions of one column on the others, and sums by group."""

import numpy as np

from bayescli.language.values import Floats, Indices

# A weak prior on the log odds between any two labels gives a finite mode under separation.
_SLOPE_SD = 2.5
_INTERCEPT_SD = 10.0
_NEWTON_STEPS = 50
_CONVERGED = 1e-3
_ROWS_AT_ONCE = 4096


def standardised(columns: Floats) -> Floats:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def group_sums(columns: Floats, groups: Indices, count: int = 0) -> Floats:
    sums = np.zeros((max(count, int(groups.max()) + 1), columns.shape[1]))
    for place, column in enumerate(columns.T):
        sums[:, place] = np.bincount(groups, column, len(sums))
    return sums


def group_means(columns: Floats, groups: Indices) -> Floats:
    """For each row, the means of its group."""
    return (group_sums(columns, groups) / np.maximum(np.bincount(groups), 1)[:, None])[groups]


def normal_noise(precision: Floats, rng: np.random.Generator) -> Floats:
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.standard_normal(len(precision)))


def log_chances(design: Floats, coefficients: Floats, offset: Floats | float = 0.0) -> Floats:
    """Labels by rows, under a multinomial logistic regression. The first label is the reference."""
    slopes = coefficients.reshape(-1, design.shape[1])
    odds = np.zeros((1 + len(slopes), len(design)))
    np.add(slopes @ design.T, offset, out=odds[1:])
    odds -= odds.max(axis=0)
    odds -= np.log(np.exp(odds).sum(axis=0))
    return odds


def logistic_draw(
    design: Floats,
    seen: np.ndarray,
    rng: np.random.Generator,
    offset: Floats | float = 0.0,
    shrinkage: Floats | float = 0.0,
) -> Floats:
    """Coefficients from the normal approximation to their posterior, whose mode Newton's method finds.

    `seen` is shaped (labels, rows), and holds each row's weight at its label. The first column is constant.
    `shrinkage` is added to each column's prior precision.
    """
    sds, weights = np.append(_INTERCEPT_SD, np.full(design.shape[1] - 1, _SLOPE_SD)), seen.sum(axis=0)
    # The same whichever label is the reference.
    between, within = 2 * (np.eye(len(seen) - 1) - 1 / len(seen)), np.diag(sds**-2 + shrinkage)
    prior = (between[:, None, :, None] * within[:, None]).reshape(len(between) * len(within), -1)
    weighted = design * np.sqrt(weights)[:, None]

    def evaluated(coefficients: Floats) -> tuple[float, Floats]:
        logs = log_chances(design, coefficients, offset)
        return float(np.vdot(logs, seen) - coefficients @ prior @ coefficients / 2), np.exp(logs[1:])

    mode, counts = np.zeros(len(prior)), np.maximum(seen.sum(axis=1), 0.5)
    mode[:: design.shape[1]] = np.log(counts[1:] / counts[0])
    height, chances = evaluated(mode)
    for _ in range(_NEWTON_STEPS):
        gradient = ((seen[1:] - chances * weights) @ design).ravel() - prior @ mode
        curvature = prior + _information(weighted, chances)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _CONVERGED:
            break
        while (tried := evaluated(mode + step))[0] < height:
            step /= 2
        mode, (height, chances) = mode + step, tried
    return mode + normal_noise(curvature, rng)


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
