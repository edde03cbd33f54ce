"""Columns freed of their lower-order parts, which is where the default priors sit.

Moving the origin of x adds multiples of x and of a constant to `I(x^2)`, and multiples of g to `x:g`. Taking
those parts out of each column leaves one that no origin changes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.language.degrees import Degrees
from bayescli.language.values import Floats

_NEGLIGIBLE = 1e-11
# A column with less than this share of its variance to itself is nearly a copy of others.
_LEAST_OWN_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Centring:
    """`matrix @ b == centred @ (to_centred @ b)`, where `centred` are the freed columns.

    `constant` holds the coefficients that make the predictor 1 in every row, or zeros if none do. `sizes`
    are the freed columns' root mean squares, and `cosines` the cosines of the angles between them.
    """

    to_centred: Floats
    constant: Floats
    sizes: Floats
    cosines: Floats

    def dependent_columns(self, among: Sequence[int]) -> list[int]:
        """Some columns that are zero or add up to zero; none if those given have full rank."""
        if empty := [column for column in among if self.sizes[column] == 0]:
            return empty
        values, vectors = np.linalg.eigh(self.cosines[np.ix_(among, among)])
        if not len(among) or values[0] > _NEGLIGIBLE:
            return []
        return [column for column, weight in zip(among, vectors[:, 0], strict=True) if abs(weight) > 1e-4]

    def separated(self, among: Sequence[int]) -> "Centring":
        """Of these columns, which have full rank, those that earlier ones nearly explain keep only the rest.

        A column of squared years is such a one, though no formula shows it. Priors scaled to the whole of it
        would rule out any effect of the little that is its own.
        """
        varying = np.array([column for column in among if not self.constant[column]], dtype=np.intp)
        root = np.linalg.cholesky(self.cosines[np.ix_(varying, varying)])
        own = np.diag(root)
        if not (near := own**2 < _LEAST_OWN_SHARE).any():
            return self
        mixture, shrinkage = np.eye(len(self.sizes)), np.ones(len(self.sizes))
        mixture[np.ix_(varying, varying[near])] = (np.triu(np.linalg.inv(root).T) * own)[:, near]
        shrinkage[varying[near]] = own[near]
        units = np.where(self.sizes > 0, self.sizes, 1)
        to_separated = np.linalg.inv(mixture) * units / units[:, None]
        cosines = mixture.T @ self.cosines @ mixture / np.outer(shrinkage, shrinkage)
        return Centring(to_separated @ self.to_centred, self.constant, self.sizes * shrinkage, cosines)

    def with_own_sizes(self, among: Sequence[int]) -> "Centring":
        """These columns stay as they are, but each is sized by what the others do not explain."""
        sizes = self.sizes.copy()
        sizes[list(among)] /= np.sqrt(np.diag(np.linalg.inv(self.cosines[np.ix_(among, among)])))
        return replace(self, sizes=sizes)


def centre(matrix: Floats, degrees: Sequence[Degrees | None]) -> Centring:
    """A column whose degrees are None is left as it is."""
    count, width = matrix.shape
    constant = _constant(matrix, degrees)
    centred, to_centred = matrix.copy(order="F"), np.eye(width)
    alike: dict[frozenset[tuple[str, int]], list[int]] = {}
    for column, degree in enumerate(degrees):
        if degree is not None and not constant[column]:
            alike.setdefault(frozenset(degree.items()), []).append(column)
    for key in sorted(alike, key=lambda key: sum(power for _, power in key)):
        columns, degree = alike[key], Counter(dict(key))
        if constant.any():
            means = centred[:, columns].mean(axis=0)
            centred[:, columns] -= means
            to_centred[:, columns] += np.outer(constant, means)
        if degree.total() > 1:
            lower = [n for n, other in enumerate(degrees) if other and other < degree]
            parts = _least_squares(centred[:, lower], centred[:, columns])
            centred[:, columns] -= centred[:, lower] @ parts
            to_centred[np.ix_(lower, columns)] += parts
    products = centred.T @ centred
    norms = np.sqrt(np.diag(products))
    norms = np.where(norms > 1e-13 * np.sqrt(np.einsum("ij,ij->j", matrix, matrix)), norms, 0)
    divisors = np.where(norms > 0, norms, np.inf)
    return Centring(to_centred, constant, norms / np.sqrt(count), products / np.outer(divisors, divisors))


def _constant(matrix: Floats, degrees: Sequence[Degrees | None]) -> Floats:
    """The intercept, or else one term's columns that add up to 1, as cell means do."""
    terms: dict[frozenset[tuple[str, int]], list[int]] = {}
    for column, degree in enumerate(degrees):
        if degree is not None:
            terms.setdefault(frozenset(degree.items()), []).append(column)
    constant = np.zeros(len(degrees))
    for columns in terms.values():
        if np.allclose(matrix[:, columns].sum(axis=1), 1, rtol=0, atol=1e-12):
            constant[columns] = 1
            break
    return constant


def _least_squares(columns: Floats, targets: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    return np.linalg.lstsq(columns / norms, targets)[0] / norms[:, None]
