"""Generalised Pareto distributions fitted to many tails at once, after Zhang and Stephens (2009)."""

import math

import numpy as np

from bayescli.language.values import Floats
from bayescli.slicing import line_blocks

_PRIOR_DRAWS, _PRIOR_SHAPE = 10, 0.5
_BLOCK_VALUES = 2**17


def fit_tails(excess: Floats) -> tuple[Floats, Floats]:
    """The shape k and the scale for each row of sorted values, whose first quartile must be above zero.

    The shape is drawn a little towards 0.5, as Vehtari and others (2024) advise.
    """
    length = excess.shape[1]
    quartile = first_quartile(excess)
    scaled = excess / quartile[:, None]
    points = 30 + math.isqrt(length)
    grid = 1 / scaled[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    shapes = _shapes_on(grid, scaled)
    profile = length * (np.log(-grid / shapes) - shapes)
    weights = np.exp(profile - np.fmax.reduce(profile, axis=1, keepdims=True))
    weights[np.isnan(weights)] = 0
    rate = np.vecdot(weights, grid) / weights.sum(axis=1)
    shape = np.log1p(scaled * -rate[:, None]).mean(axis=1)
    return (length * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (length + _PRIOR_DRAWS), -shape / rate * quartile


def first_quartile(excess: Floats) -> Floats:
    return excess[:, int(excess.shape[1] / 4 + 0.5) - 1]


def expected_order(shape: Floats, scale: Floats, length: int) -> Floats:
    """`length` evenly spaced quantiles of each distribution."""
    exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
    return np.expm1(shape[:, None] * exponential) * (scale / shape)[:, None]


def _shapes_on(grid: Floats, scaled: Floats) -> Floats:
    """The likeliest shape at each point: the mean of log(1 - point * value) over the values.

    These only weigh the points, so single precision will do. Each small value shares a logarithm with a large
    one, as (1 + ra)(1 + rb) = 1 + r(a + b) + r²ab.
    """
    length = scaled.shape[1]
    even = np.concatenate([np.zeros((len(scaled), length % 2)), scaled], axis=1, dtype=np.float32)
    small, large = np.split(even, 2, axis=1)
    pairs = np.stack([small + large[:, ::-1], small * large[:, ::-1]], axis=1)
    rates = np.stack([-grid, grid**2], axis=2, dtype=np.float32)
    shapes, ones = np.empty(grid.shape), np.ones(small.shape[1], dtype=np.float32)
    for some in line_blocks(len(grid), grid.shape[1] * len(ones), _BLOCK_VALUES):
        terms = rates[some] @ pairs[some]
        shapes[some] = np.log1p(terms, out=terms) @ ones
    return shapes / length
