"""Columns freed of their lower-order parts, which is where the default priors sit.

Moving the origin of x adds multiples of x and of a constant to `I(x^2)`, and multiples of g to `x:g`. Taking
those parts out of each column leaves one that no origin changes. Rows far outside the bulk of a column count
for less in all of this, or they alone would set its centre and its size.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace

import numpy as np

from bayescli.factored_matrix import FactoredMatrix
from bayescli.immutable import immutable
from bayescli.language.degrees import Degrees
from bayescli.language.values import Floats
from bayescli.slicing import evenly_spaced

_NEGLIGIBLE = 1e-11
# A column with less than this share of its variance to itself is nearly a copy of others.
_LEAST_OWN_SHARE = 0.01
# In median deviations from the median: 4.7 sds of a normal column.
_BULK = 7.0
_ROWS_FOR_A_MEDIAN = 10_000
_LEAST_SHARE = 1e-6


@immutable(eq=False)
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
        cosines = self.cosines[np.ix_(among, among)]
        with suppress(np.linalg.LinAlgError):  # far quicker than the least eigenvalue
            np.linalg.cholesky(cosines - _NEGLIGIBLE * np.eye(len(among)))
            return []
        least = np.linalg.eigh(cosines).eigenvectors[:, 0]
        return [column for column, weight in zip(among, least, strict=True) if abs(weight) > 1e-4]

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


def centre(matrix: Floats, degrees: Sequence[Degrees | None], weights: Floats) -> Centring:
    """A column whose degrees are None is left as it is. `weights` are the rows' own."""
    constant, to_centred = _constant(matrix, degrees), np.eye(matrix.shape[1])
    weights = _bulk_weights(matrix, degrees, np.maximum(weights, _LEAST_SHARE * weights.max()))
    if isinstance(matrix, FactoredMatrix):
        roots, centred = (root := matrix.root(weights / weights.sum()))[:, 0], root[:, 1:]
    else:
        roots = np.sqrt(weights / weights.sum())
        centred = np.multiply(matrix, roots[:, None], order="F")
    raw_norms = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    alike: dict[frozenset[tuple[str, int]], list[int]] = {}
    for column, degree in enumerate(degrees):
        if degree is not None and not constant[column]:
            alike.setdefault(frozenset(degree.items()), []).append(column)
    for key in sorted(alike, key=lambda key: sum(power for _, power in key)):
        columns, degree = alike[key], Counter(dict(key))
        if constant.any():
            means = roots @ centred[:, columns]
            centred[:, columns] -= np.outer(roots, means)
            to_centred[:, columns] += np.outer(constant, means)
        if degree.total() > 1:
            lower = [n for n, other in enumerate(degrees) if other and other < degree]
            parts = _least_squares(centred[:, lower], centred[:, columns])
            centred[:, columns] -= centred[:, lower] @ parts
            to_centred[np.ix_(lower, columns)] += parts
    products = centred.T @ centred
    norms = np.sqrt(np.diag(products))
    norms = np.where(norms > 1e-13 * raw_norms, norms, 0)
    divisors = np.where(norms > 0, norms, np.inf)
    return Centring(to_centred, constant, norms, products / np.outer(divisors, divisors))


def side_by_side(parts: Sequence[Centring]) -> Centring:
    """Sets of columns that were centred apart. The angles between the sets are not kept."""
    from scipy.linalg import block_diag

    to_centred, constants, sizes, cosines = zip(*map(astuple, parts), strict=True)
    return Centring(block_diag(*to_centred), np.hstack(constants), np.hstack(sizes), block_diag(*cosines))


def _bulk_weights(matrix: Floats, degrees: Sequence[Degrees | None], weights: Floats) -> Floats:
    """A far row counts as if it lay at the edge of the bulk, in every power of the column that it is far in.

    Only columns that are a whole term, with no simpler one inside, are looked at: no origin changes those.
    """
    known = [degree for degree in degrees if degree]
    kinds = Counter(frozenset(degree.items()) for degree in known)
    some, farness = evenly_spaced(min(len(matrix), _ROWS_FOR_A_MEDIAN), len(matrix)), np.ones(len(matrix))
    for place, degree in enumerate(degrees):
        if degree and kinds[frozenset(degree.items())] == 1 and not any(other < degree for other in known):
            column = matrix[:, place]
            distances = np.abs(column - _median(column[some], weights[some]))
            # Rows at the median say nothing of the spread, and may be most of them.
            if (apart := some[distances[some] > _LEAST_SHARE * distances.max()]).size:
                power = max(other[name] for other in known for name in degree) / max(degree.values())
                edge = _BULK * _median(distances[apart], weights[apart])
                farness = np.maximum(farness, (distances / edge) ** power)
    return weights / farness**2


def _median(values: Floats, weights: Floats) -> float:
    ends = (np.quantile(s * values, 0.5, weights=weights, method="inverted_cdf") * s for s in (1, -1))
    return float(sum(ends) / 2)


def _constant(matrix: Floats, degrees: Sequence[Degrees | None]) -> Floats:
    """The intercept, or else one term's columns that add up to 1, as cell means do."""
    terms: dict[frozenset[tuple[str, int]], list[int]] = {}
    for column, degree in enumerate(degrees):
        if degree is not None:
            terms.setdefault(frozenset(degree.items()), []).append(column)
    constant = np.zeros(len(degrees))
    for columns in terms.values():
        if np.allclose(matrix[:, columns] @ np.ones(len(columns)), 1, rtol=0, atol=1e-12):
            constant[columns] = 1
            break
    return constant


def _least_squares(columns: Floats, targets: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    return np.linalg.lstsq(columns / norms, targets)[0] / norms[:, None]
