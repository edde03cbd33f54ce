"""Rows to folds. They are dealt before equal rows are merged, and every model gets the same ones."""

import numpy as np

from bayescli.language.values import Indices, Mask

FOLDS = 10


def deal(groups: Indices | None, scored: Mask, rng: np.random.Generator) -> list[Indices]:
    """The rows of each fold. A group is held out whole; without groups, scored rows are dealt singly."""
    if groups is None:
        shuffled = rng.permutation(np.flatnonzero(scored))
        return [np.sort(shuffled[first::FOLDS]) for first in range(min(FOLDS, len(shuffled)))]
    sizes = np.bincount(groups, scored)
    shuffled = rng.permutation(np.flatnonzero(sizes))
    # Dealt from the largest down, the folds come out of about one size.
    by_size = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    return [
        np.flatnonzero(np.isin(groups, by_size[first::FOLDS])) for first in range(min(FOLDS, len(by_size)))
    ]
