"""What a label column with many levels, such as a subject or a school, says about another column.

One indicator for each level would make the design huge and overfit small groups. Such a column is a
random intercept instead: it adds the groups' means of the other predictors, and a drawn group effect.
"""

from collections.abc import Sequence

import numpy as np

from bayescli.imputation.linear import least_squares
from bayescli.language.values import Floats, Indices


def group_means(predictors: Floats, groups: Indices) -> Floats:
    """With these in the design, a relation within groups may differ from that between them."""
    return (_sums(predictors, groups) / np.maximum(np.bincount(groups), 1)[:, None])[groups]


def group_effects(
    design: Floats, rows: Indices, outcomes: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Floats:
    """For every row of the design, the summed effects of its groups on each outcome observed in `rows`."""
    residuals = outcomes - design[rows] @ least_squares(design[rows], outcomes)
    total = np.zeros((len(design), outcomes.shape[1]))
    for groups in factors:
        total += _drawn_effects(residuals - total[rows], groups[rows], int(groups.max()) + 1, rng)[groups]
    return total


def _sums(columns: Floats, groups: Indices, count: int = 0) -> Floats:
    sums = np.zeros((max(count, int(groups.max()) + 1), columns.shape[1]))
    for place, column in enumerate(columns.T):
        sums[:, place] = np.bincount(groups, column, len(sums))
    return sums


def _drawn_effects(residuals: Floats, groups: Indices, count: int, rng: np.random.Generator) -> Floats:
    """The variances are drawn as in a one-way analysis of variance, then each effect given them."""
    sizes = np.bincount(groups, minlength=count)[:, None]
    rows, filled, outcomes = len(groups), np.count_nonzero(sizes), residuals.shape[1]
    if min(filled - 1, rows - filled) < 2:
        return np.zeros((count, outcomes))
    means = _sums(residuals, groups, count) / np.maximum(sizes, 1)
    within = ((residuals - means[groups]) ** 2).sum(axis=0) / rng.chisquare(rows - filled, outcomes)
    between = (sizes * means**2).sum(axis=0) / rng.chisquare(filled - 1, outcomes)
    typical_size = (rows - (sizes**2).sum() / rows) / (filled - 1)
    variance = np.maximum(between - within, 0) / typical_size
    trust = sizes * variance / np.maximum(sizes * variance + within, np.finfo(float).tiny)
    return trust * means + np.sqrt((1 - trust) * variance) * rng.standard_normal(means.shape)
