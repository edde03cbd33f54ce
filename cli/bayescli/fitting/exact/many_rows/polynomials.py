"""Sums over many rows of a polynomial each, at many points.

A row's variables are its inputs, in posterior sds. A predictor's is the product of the row's *direction* and
the point's *scores*, and a shared input's is the point's own score. A monomial lists its variables' numbers,
with repeats. Where columns are few, the rows are summed once, into moments, and a point then costs no row.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.slicing import line_blocks

Monomial = tuple[int, ...]

_REACH = 4.5  # in sds: as far as the nodes go
# Rough nanoseconds for a multiplication within a matrix product, and for one in a pass over an array.
_PRODUCT, _PASS = 0.05, 0.6
_VALUES_AT_ONCE, _POINTS_AT_ONCE = 2**16, 256


@cache
def _leja(count: int) -> Floats:
    """Nodes from -1 to 1, of which the first so many always interpolate well."""
    nodes, grid = [0.0], np.linspace(1, -1, 401)
    while len(nodes) < count:
        nodes.append(grid[np.abs(grid[:, None] - nodes).prod(axis=1).round(12).argmax()])
    return np.array(nodes)


@immutable(eq=False)
class Basis:
    """All monomials up to a degree in some inputs. `widths` has the number of scores of each predictor."""

    widths: Mapping[int, int]
    shared: tuple[int, ...]
    degree: int
    points: int  # about how many it will be summed at

    @property
    def inputs(self) -> list[int]:
        return [*self.widths, *self.shared]

    def __len__(self) -> int:
        return math.comb(len(self.inputs) + self.degree, self.degree)

    @cached_property
    def parts(self) -> dict[Monomial, list[Monomial]]:
        """Each monomial in the predictors, with those in the shared inputs that may multiply it."""
        return {
            own: _up_to(self.degree - len(own), self.shared) for own in _up_to(self.degree, [*self.widths])
        }

    @cached_property
    def _exponents(self) -> Indices:
        monomials = (own + other for own, others in self.parts.items() for other in others)
        return np.array([[each.count(k) for k in self.inputs] for each in monomials])

    @property
    def nodes(self) -> Floats:
        """A sparse grid with a node for each monomial, shaped (nodes, inputs)."""
        return _REACH * _leja(self.degree + 1)[self._exponents]

    def at(self, points: Floats) -> Floats:
        powers = points[:, :, None] ** np.arange(self.degree + 1)
        return math.prod((powers[:, k, own] for k, own in enumerate(self._exponents.T)), start=np.ones(()))

    @cached_property
    def interpolation(self) -> Floats:
        """From values at the nodes to the monomials' coefficients."""
        return np.linalg.inv(self.at(self.nodes / _REACH)) / _REACH ** self._exponents.sum(axis=1)[:, None]

    def split(self, coefficients: Floats) -> dict[Monomial, Floats]:
        stops = np.cumsum([len(others) for others in self.parts.values()])
        return dict(zip(self.parts, np.split(coefficients, stops[:-1]), strict=True))

    @cached_property
    def by_moments(self) -> set[Monomial]:
        """The others are summed row by row at every point."""
        return {own for own in self.parts if len(own) <= 2 or self._by_moments(own) < self._by_rows(own)}

    @property
    def cost(self) -> float:
        """Of a row, in rough nanoseconds."""
        each = (self._by_moments(own) if own in self.by_moments else self._by_rows(own) for own in self.parts)
        return sum(each)

    def cost_at(self, rows: int) -> float:
        """Of a point, likewise."""
        each = (
            self._by_moments(k) if k in self.by_moments else rows * self._by_rows(k) / self.points
            for k in self.parts
        )
        return sum(each)

    def _by_moments(self, own: Monomial) -> float:
        left, right = (
            math.prod(math.comb(self.widths[k] + n - 1, n) for k, n in Counter(half).items())
            for half in _halves(own)
        )
        return len(self.parts[own]) * left * (right * _PRODUCT + _PASS) + right * _PASS

    def _by_rows(self, own: Monomial) -> float:
        values = _PRODUCT * sum(self.widths.values()) / max(1, len(self.widths) * (self.degree - 2))
        return self.points * (values + _PASS + _PRODUCT * len(self.parts[own]))


def _up_to(degree: int, inputs: Sequence[int]) -> list[Monomial]:
    return [each for n in range(degree + 1) for each in combinations_with_replacement(inputs, n)]


def _halves(monomial: Monomial) -> tuple[Monomial, Monomial]:
    return monomial[: len(monomial) // 2], monomial[len(monomial) // 2 :]


@cache
def _choices(width: int, power: int) -> tuple[Indices, Floats]:
    """The products in a power of a sum of so many terms, and how often each occurs."""
    chosen = list(combinations_with_replacement(range(width), power))
    orders = [math.factorial(power) / math.prod(map(math.factorial, Counter(own).values())) for own in chosen]
    return np.array(chosen).T, np.array(orders)[:, None]


class _Features(dict[Monomial, Floats]):
    """A monomial is the inner product of the directions' features and the scores' `counted` ones."""

    def __init__(self, vectors: Mapping[int, Floats], count: int, counted: bool) -> None:
        super().__init__({(): np.ones((1, count))})
        self._vectors, self._counted = vectors, counted

    def __missing__(self, monomial: Monomial) -> Floats:
        vectors, power = self._vectors[monomial[0]], monomial.count(monomial[0])
        if power < len(monomial):
            found = _crossed(self[monomial[:power]], self[monomial[power:]])
        else:
            (first, *others), orders = _choices(len(vectors), power)
            found = vectors[first] * orders if self._counted else vectors[first]
            for places in others:
                found *= vectors[places]
        self[monomial] = found
        return found


def _crossed(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(len(first) * len(second), -1)


@immutable(eq=False)
class RowPolynomials:
    """Those of some rows that are not summed by moments. Arrays have the rows along their last axis."""

    directions: Mapping[int, Floats]
    coefficients: Mapping[Monomial, Floats]

    @property
    def count(self) -> int:
        return next(iter(self.directions.values())).shape[1]

    def sums(self, scores: Mapping[int, Floats]) -> dict[Monomial, Floats]:
        single = {k: scores[k].astype(np.float32) for k in self.directions}
        points = next(iter(single.values())).shape[1]
        found: dict[Monomial, Floats] = {
            own: np.zeros((len(each), points)) for own, each in self.coefficients.items()
        }
        for rows in line_blocks(self.count, min(points, _POINTS_AT_ONCE), _VALUES_AT_ONCE):
            for some in line_blocks(points, 1, _POINTS_AT_ONCE):
                powers: dict[Monomial, Floats] = {
                    (k,): own[:, rows].T @ single[k][:, some] for k, own in self.directions.items()
                }
                for own, each in self.coefficients.items():
                    found[own][:, some] += each[:, rows] @ _power(own, powers)
        return found


def _power(monomial: Monomial, known: dict[Monomial, Floats]) -> Floats:
    if monomial not in known:
        known[monomial] = _power(monomial[:-1], known) * known[monomial[-1:]]
    return known[monomial]


def summarised(
    basis: Basis, directions: Mapping[int, Floats], coefficients: Floats
) -> tuple[dict[Monomial, Floats], RowPolynomials | None]:
    """Some rows' moments, and the rest of their polynomials. The rows lie along the last axes.

    The terms past the squares are small, so single precision does for them.
    """
    count, single = coefficients.shape[1], {k: own.astype(np.float32) for k, own in directions.items()}
    fine, rough = _Features(directions, count, False), _Features(single, count, False)
    parts = {k: own.astype(np.float32) if len(k) > 2 else own for k, own in basis.split(coefficients).items()}
    moments = {}
    for own in [own for own in parts if own in basis.by_moments]:
        left, right = ((rough if len(own) > 2 else fine)[half] for half in _halves(own))
        moments[own] = (_crossed(parts.pop(own), left) @ right.T).astype(float)
    return moments, RowPolynomials(single, parts) if parts else None


def moment_sums(moments: Mapping[Monomial, Floats], scores: Mapping[int, Floats]) -> dict[Monomial, Floats]:
    points = next(iter(scores.values())).shape[1]
    features, found = _Features(scores, points, True), {}
    for own, moment in moments.items():
        left, right = (features[half] for half in _halves(own))
        found[own] = ((moment @ right).reshape(-1, len(left), points) * left).sum(axis=1)
    return found


def terms(
    basis: Basis, sums: Mapping[Monomial, Floats], scores: Mapping[int, Floats]
) -> Iterator[tuple[int, Floats]]:
    """The degree of each monomial, and its sum over the rows at each point."""
    shared = _Features(scores, next(iter(scores.values())).shape[1], False)
    for own, found in sums.items():
        for other, each in zip(basis.parts[own], found, strict=True):
            yield len(own) + len(other), each * shared[other][0]
