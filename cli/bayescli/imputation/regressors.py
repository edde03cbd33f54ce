"""What a column is regressed on, and the shrinkage that lets that be a great deal."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from bayescli.immutable import immutable
from bayescli.imputation.columns import MOST_INDICATORS, Column
from bayescli.imputation.regression import group_sums, standardised
from bayescli.language.values import Floats, Indices, Mask

_ROWS_FOR_A_FREE_SLOPE = 10
_MOST_FACTORS, _MOST_PRODUCTS = 16, 15
_SAME = 1 - 1e-6
# In standard deviations. With no limit, two columns could drive each other's gaps ever further out.
_FURTHEST, _FURTHEST_FACTOR = 20, 3


@immutable(eq=False)
class Given:
    """Rows of predictors. Each of `varying` is the rows' groups, and the column whose effect varies by them.

    `strata` number the combinations of labels.
    """

    design: Floats
    varying: Sequence[tuple[Indices, Floats]]
    strata: Indices

    def take(self, rows: np.ndarray) -> "Given":
        return Given(
            self.design[rows], [(each[rows], x[rows]) for each, x in self.varying], self.strata[rows]
        )


def varies(columns: Floats) -> Mask:
    """By more than rounding."""
    return np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)


def levelled(columns: Floats) -> Floats:
    return columns.clip(-_FURTHEST_FACTOR, _FURTHEST_FACTOR)


class Basis:
    """A constant, and at `most` so many more: the predictors, strongest first, and some products of two.

    The products are `shrunk`, and so are the predictors if they are many for the `known` rows.
    """

    def __init__(self, design: Floats, column: Column, values: Floats, known: Mask, most: int) -> None:
        x, values = standardised(design), values[known]
        repeated = np.triu(np.abs(x.T @ x) > _SAME * len(x), 1).any(axis=0)
        used = np.flatnonzero(~repeated & varies(design))
        self._used = used = used[_strongest(x[known][:, used], column, values)[:most]]
        # The sd of a normal column, but more for a rare label or a long tail, to bound their effects.
        self._scale = design.std(axis=0)[used] * np.sqrt((x[:, used] ** 4).mean(axis=0) / 3)
        self._centre = design.mean(axis=0)[used]
        self._pairs = np.array(np.triu_indices(min(len(used), _MOST_FACTORS)))
        plain, products = np.split(self._columns(design[known]), [1 + len(used)], axis=1)
        news = products - plain @ np.linalg.lstsq(plain, products)[0]
        new = np.flatnonzero(news.std(axis=0) > 1e-6)
        wanted = min(_MOST_PRODUCTS, most - len(used), len(values) // _ROWS_FOR_A_FREE_SLOPE)
        self._pairs = self._pairs[:, new[_strongest(news[:, new], column, values)[:wanted]]]
        self._expanded = WeakKeyDictionary[Given, Given]()
        self.width = 1 + len(used) + self._pairs.shape[1]
        self.shrunk = np.arange(self.width) > len(used) * (len(used) * _ROWS_FOR_A_FREE_SLOPE <= len(values))

    def of(self, given: Given) -> Given:
        """The same rows often come again, sweep after sweep."""
        if given not in self._expanded:
            self._expanded[given] = Given(self._columns(given.design), given.varying, given.strata)
        return self._expanded[given]

    def _columns(self, design: Floats) -> Floats:
        x = ((design[:, self._used] - self._centre) / self._scale).clip(-_FURTHEST, _FURTHEST)
        first, second = (levelled(x[:, each]) for each in self._pairs)
        return np.hstack([np.ones((len(x), 1)), x, first * second])


def _strongest(predictors: Floats, column: Column, values: Floats) -> Indices:
    """Their places, in the order of how closely they are tied to the column."""
    predictors = standardised(predictors)
    if column.classes > MOST_INDICATORS:
        classes = column.class_of(values)
        tied = group_sums(predictors, classes) / np.sqrt(np.maximum(np.bincount(classes), 1))[:, None]
    else:
        tied = standardised(column.as_predictors(values)).T @ predictors
    return np.argsort(-(tied**2).sum(axis=0), kind="stable")


class Horseshoe:
    """Prior `precisions` that silence idle slopes and spare strong ones (Makalic and Schmidt 2016)."""

    def __init__(self, shrunk: Mask) -> None:
        self._shrunk, self._local, self._global = shrunk, np.ones(shrunk.sum()), 1.0
        self.precisions = 1.0 * shrunk

    def update(self, squares: Floats, count: int, rng: np.random.Generator) -> None:
        """`squares` are sums over `count` slopes for each column."""
        squares = squares[self._shrunk]
        rates = rng.exponential(1 / (1 + self._local)) + self._global * squares / 2
        self._local = rng.gamma((count + 1) / 2, 1 / rates)
        rate = rng.exponential(1 / (1 + self._global)) + self._local @ squares / 2
        self._global = rng.gamma((count * len(squares) + 1) / 2, 1 / rate)
        self.precisions[self._shrunk] = self._global * self._local
