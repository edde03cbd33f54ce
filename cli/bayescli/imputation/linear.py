"""Least squares on standardised predictors, with a posterior draw of the coefficients."""

import numpy as np

from bayescli.language.values import Floats

# Worth a quarter of a row: it moves no estimate, but keeps a draw finite in a direction that the observed
# rows say nothing about, as with collinear or constant predictors.
_RIDGE = 0.25


def _precision(design: Floats) -> Floats:
    return design.T @ design + _RIDGE * np.eye(design.shape[1])


def least_squares(design: Floats, outcome: Floats) -> Floats:
    return np.asarray(np.linalg.solve(_precision(design), design.T @ outcome), dtype=np.float64)


def drawn_coefficients(design: Floats, outcome: Floats, rng: np.random.Generator) -> Floats:
    estimate = least_squares(design, outcome)
    residuals = outcome - design @ estimate
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(max(len(design) - len(estimate), 1)))
    return estimate + sigma * normal_noise(_precision(design), rng)


def normal_noise(precision: Floats, rng: np.random.Generator) -> Floats:
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.standard_normal(len(precision)))
