"""Rows to folds. They are dealt before equal rows are merged, and every model gets the same ones."""

from dataclasses import dataclass

import numpy as np

from bayescli.language.values import Floats, Indices

FOLDS = 10
_MOST_SHUFFLED = 5_000_000


@dataclass(frozen=True, eq=False)
class Fold:
    """Some rows, and the share of each one's weight that is held out."""

    rows: Indices
    shares: Floats


def single_rows(rows: Indices, weights: Floats) -> list[Fold]:
    """Each leaves out one of the rows that a weight stands for, or all of a weight under 1."""
    return [Fold(row, np.minimum(1, 1 / weights[row])) for row in rows[:, None]]


def deal_rows(weights: Floats, rng: np.random.Generator) -> list[Fold]:
    """A weight is cut into equal pieces of at most 1, and the pieces are dealt singly.

    That must be at random: with a tenth of every weight in each fold, what is held out would mirror the rest.
    """
    pieces = np.ceil(weights).astype(np.int64)
    if pieces.sum() > _MOST_SHUFFLED:
        counts = rng.multinomial(pieces, np.full(FOLDS, 1 / FOLDS)).T
    else:
        shuffled = rng.permutation(np.repeat(np.arange(len(pieces)), pieces))
        counts = np.array([np.bincount(shuffled[n::FOLDS], minlength=len(pieces)) for n in range(FOLDS)])
    return [Fold(np.flatnonzero(own), own[own > 0] / pieces[own > 0]) for own in counts if own.any()]


def deal_groups(groups: Indices, weights: Floats, rng: np.random.Generator) -> list[Fold]:
    """A group is held out whole. `weights` are 0 for the rows that are not scored."""
    sizes = np.bincount(groups, weights)
    shuffled = rng.permutation(np.flatnonzero(sizes))
    # Dealt from the largest down, the folds come out of about one size.
    by_size = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    dealt = (np.flatnonzero(np.isin(groups, by_size[first::FOLDS])) for first in range(FOLDS))
    return [Fold(rows, np.ones(len(rows))) for rows in dealt if len(rows)]
