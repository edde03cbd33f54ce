"""One step of the chain: new donors for one variable, given the present values of the others."""

from collections.abc import Sequence

import numpy as np

from bayescli.imputation.groups import group_effects, group_means
from bayescli.imputation.logistic import draw_labels
from bayescli.imputation.matching import label_scores, match
from bayescli.imputation.variables import Variable, standardised
from bayescli.language.values import Floats, Indices

_MOST_PREDICTORS = 60
_MOST_LOGISTIC_COEFFICIENTS = 200


def draw_donors(
    target: Variable, predictors: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Indices:
    """`factors` holds each row's group, for every label column with many levels."""
    design = _design(target, predictors, factors, rng)
    known, unknown = design[target.observed], design[target.missing]
    if target.role == "number":
        return match(known, target.encoded[:, 0], unknown, rng)
    if target.role == "group" or target.encoded.shape[1] * design.shape[1] > _MOST_LOGISTIC_COEFFICIENTS:
        return match(known, label_scores(known, target.codes, rng), unknown, rng)
    example_of = np.empty(target.codes.max() + 1, dtype=np.intp)
    example_of[target.codes] = np.arange(len(target.codes))
    return example_of[draw_labels(known, target.codes, unknown, rng)]


def _design(
    target: Variable, predictors: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Floats:
    if factors:
        predictors = _strongest(predictors, target)
        predictors = np.hstack([predictors, *(group_means(predictors, groups) for groups in factors)])
    design = np.column_stack([np.ones(len(predictors)), _strongest(predictors, target)])
    if not factors:
        return design
    effects = group_effects(design, target.observed, target.encoded, factors, rng)
    return np.hstack([design, standardised(effects)])


def _strongest(predictors: Floats, target: Variable) -> Floats:
    """All of them, unless they are too many for the time or the rows: then those most tied to the target."""
    most = min(_MOST_PREDICTORS, len(target.observed) // 2)
    if predictors.shape[1] <= most:
        return predictors
    known = standardised(predictors[target.observed])
    tied = (
        group_means(known, target.codes) if target.role == "group" else standardised(target.encoded).T @ known
    )
    return predictors[:, np.argsort(-(tied**2).sum(axis=0), kind="stable")[:most]]
