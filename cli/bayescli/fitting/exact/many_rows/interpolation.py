"""The log-likelihood of many rows to within a rounding error, at a small part of its cost.

Across the posterior a row's inputs move very little, so a polynomial through a few of the family's own values
gives all the others. Rows for which it does not are scored in full, and so are the proposals that check it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bayescli.fitting.exact.base import InDoubt, defined
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.peak import Peak
from bayescli.fitting.exact.many_rows.polynomials import (
    Basis,
    Monomial,
    RowPolynomials,
    moment_sums,
    summarised,
    terms,
)
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.rows import equal_rows
from bayescli.slicing import evenly_spaced, line_blocks

# In the log-likelihood of all the rows together: so a density is right to one part in a thousand.
TOLERANCE = 1e-3

_DEGREES, _MOST_NODES = (3, 4, 5, 6, 8, 10), 800
_TESTS = np.array([-3.9, -2.2, -0.9, 1.3, 3.0, 4.0])  # in sds, away from the nodes
_PLANNING_ROWS, _FIRST_CHECKS = 256, 24
_MOST_CHECKS = 3  # times the points that were planned for
_ROW_ERRORS = TOLERANCE / 50 / 2.0 ** np.arange(30)
# Rough nanoseconds for a row's density at a point, for each predictor; and for the upkeep of a monomial.
_DENSITY, _UPKEEP = 35.0, 1e6
_PRIORS = 40_000.0  # likewise, for a point's priors
_VALUES_A_ROW, _POINTS_AT_ONCE = 48, 2048


@immutable(eq=False)
class _Scale:
    """An input's coefficients are the peak's plus `root` times its nearly standard normal scores."""

    root: Floats
    to_scores: Floats

    @classmethod
    def of(cls, moves: Floats) -> "_Scale":
        sizes = np.linalg.norm(moves, axis=1, keepdims=True)
        units = np.where(sizes > 0, sizes, 1)
        vectors, values, _ = np.linalg.svd(moves / units, full_matrices=False)
        vectors, values = vectors[:, values > 1e-7], values[values > 1e-7]
        return cls(sizes * vectors * values, (vectors / values / units).T)


@immutable(eq=False)
class _Part:
    """Rows whose polynomials have one basis."""

    basis: Basis
    moments: dict[Monomial, Floats]
    rest: list[RowPolynomials]


class Interpolated:
    """`points` is about how many it will be asked for."""

    def __init__(self, exact: RowSum, peak: Peak, points: int, rng: np.random.Generator) -> None:
        self._exact, self._centre, self._points = exact, peak.coefficients, points
        moves = peak.rates @ peak.root
        self._scales = [_Scale.of(moves[own]) for own in exact.inputs.places]
        self._tests = np.array([rng.permutation(_TESTS) for _ in self._scales]).T
        self._parts: list[_Part] = []
        in_full = np.ones(len(exact), dtype=bool)
        for rows, shared in self._by_shared_inputs():
            some = exact if len(rows) == len(exact) else exact.take(rows)
            if plan := self._plan(some, shared):
                in_full[rows] = self._add(some, *plan)
        self.in_full = exact if in_full.all() else exact.take(np.flatnonzero(in_full))

    @property
    def speed(self) -> float:
        """Roughly how many points it scores, priors and all, while the full sum scores one."""
        density = self._density
        rest = sum(part.basis.cost_at(sum(each.count for each in part.rest)) for part in self._parts)
        return len(self._exact) * density / (_PRIORS + len(self.in_full) * density + rest)

    def total(self, coefficients: Floats) -> Floats:
        return self._total(coefficients)[0]

    @np.errstate(all="ignore")
    def checked_total(self, coefficients: Floats, log_rest: Floats) -> Floats:
        """Held against the full sum, at the points most open to doubt, until a whole batch of them agrees.

        A point's weight is its likelihood times the exponential of `log_rest`.
        """
        found, highest_terms = self._total(coefficients)
        if not self._parts:
            return found
        sizes = np.array([(each**2).sum(axis=0) for each in self._scores(coefficients).values()])
        sizes = (sizes - sizes.mean(axis=1, keepdims=True)) / (sizes.std(axis=1, keepdims=True) + 1e-300)
        doubts = [sizes.sum(axis=0), sizes.max(axis=0), np.abs(highest_terms), found + log_rest]
        ranks = [np.argsort(np.argsort(-each)) for each in doubts]
        order = np.argsort(np.min([*ranks, np.arange(len(found))], axis=0), kind="stable")
        batch, allowed, usual = _FIRST_CHECKS, TOLERANCE, np.median(found + log_rest)
        while len(some := order[:batch]):
            quick, found[some] = found[some], self._exact.total(coefficients[:, some])
            # A point that a chain would hardly ever accept counts for that much less.
            chances = np.exp(np.minimum(np.maximum(quick, found[some]) + log_rest[some] - usual, 0))
            if (
                (quick == found[some]) | (np.minimum(np.abs(quick - found[some]), 1) * chances <= allowed)
            ).all():
                break
            # Once some have missed, those next in doubt must agree with room to spare.
            order, batch, allowed = order[batch:], 2 * batch, TOLERANCE / 4
            if min(len(found), len(found) - len(order) + batch) > _MOST_CHECKS * self._points:
                raise InDoubt("the likelihood was too rough to interpolate")
        return found

    def _scores(self, coefficients: Floats) -> dict[int, Floats]:
        pairs = enumerate(zip(self._scales, self._exact.inputs.places, strict=True))
        return {k: scale.to_scores @ (coefficients - self._centre)[own] for k, (scale, own) in pairs}

    @np.errstate(all="ignore")
    def _total(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Also the share of it that the terms of the highest degree make."""
        total, highest = self.in_full.total(coefficients), np.zeros(coefficients.shape[1])
        for some in line_blocks(len(total), 1, _POINTS_AT_ONCE):
            scores = self._scores(coefficients[:, some])
            for part in self._parts:
                sums = moment_sums(part.moments, scores)
                for found in self._exact.pool.map(RowPolynomials.sums, part.rest, [scores] * len(part.rest)):
                    sums |= {own: sums.get(own, 0) + each for own, each in found.items()}
                for degree, term in terms(part.basis, sums, scores):
                    total[some] += term
                    highest[some] += term * (degree == part.basis.degree)
        return defined(total), highest

    @cached_property
    def _density(self) -> float:
        inputs = self._exact.inputs
        pairs = zip(inputs.model.outcomes, self._exact.rows.outcomes, strict=True)
        return _DENSITY * (len(inputs.units) + sum(each.row_cost(seen) - 1 for each, seen in pairs))

    @cached_property
    def _widths(self) -> dict[int, int]:
        predictors = self._scales[: len(self._exact.inputs.units)]
        return {k: width for k, scale in enumerate(predictors) if (width := scale.root.shape[1])}

    def _by_shared_inputs(self) -> Iterator[tuple[Indices, tuple[int, ...]]]:
        """The rows that read the same shared inputs, as those of a category read its two thresholds."""
        exact, count = self._exact, len(self._scales)
        shared = np.array([k for k in range(len(exact.inputs.units), count) if self._scales[k].root.size])
        if len(shared) < 2:
            yield np.arange(len(exact)), tuple(shared.tolist())
            return
        moves = np.vstack([np.zeros(count), np.eye(count)[shared]])

        def changes(block: RowSum) -> np.ndarray:
            found = self._moved(block, moves)[0]
            return found[1:] != found[0]

        read = np.hstack(list(exact.in_blocks(changes, len(moves))))
        first, kinds = equal_rows(list(read), len(exact))
        for kind, row in enumerate(first):
            yield np.flatnonzero(kinds == kind), tuple(shared[read[:, row]].tolist())

    def _moved(self, block: RowSum, moves: Floats) -> tuple[Floats, dict[int, Floats]]:
        """The rows' log-likelihoods, shaped (moves, rows), with each input moved by so many of its sds.

        Also the rows' directions.
        """
        values, directions = block.inputs.values(block.columns, self._centre), {}
        for k, (scale, columns) in enumerate(zip(self._scales, block.columns, strict=True)):
            rates = (columns @ scale.root).T
            spreads = np.sqrt(np.einsum("ij,ij->j", rates, rates))
            if k in self._widths:
                directions[k] = np.divide(rates, np.where(spreads > 0, spreads, 1), order="C")
            elif rates.size:
                spreads = rates[0]
            values[k] = values[k] + spreads[:, None] * moves[:, k]
        return block.inputs.log_likelihood(block.rows, values).T * block.counts, directions

    def _fitted(self, block: RowSum, basis: Basis) -> tuple[Floats, Floats, dict[int, Floats]]:
        """Each row's coefficients, its largest error away from the nodes, and its directions."""
        moves = np.vstack([np.zeros((len(basis), len(self._scales))), self._tests])
        moves[: len(basis), basis.inputs] = basis.nodes
        found, directions = self._moved(block, moves)
        at_peak, found = found[0], found - found[0]
        coefficients = basis.interpolation @ found[: len(basis)]
        errors = np.abs(basis.at(self._tests[:, basis.inputs]) @ coefficients - found[len(basis) :])
        coefficients[0] = at_peak
        return coefficients, errors.max(axis=0), directions

    @np.errstate(all="ignore")
    def _plan(self, rows: RowSum, shared: tuple[int, ...]) -> tuple[Basis, float] | None:
        """The cheapest degree, and the error past which a row is scored in full. None if all should be."""
        some = rows.take(evenly_spaced(min(len(rows), _PLANNING_ROWS), len(rows)))
        density, budget = self._density, TOLERANCE / 2 * len(some) / len(self._exact)
        plan, least = None, 0.8 * self._points * density
        for degree in _DEGREES:
            basis = Basis(self._widths, shared, degree, self._points)
            if not 1 < len(basis) <= _MOST_NODES:
                break
            cost = (len(basis) + len(_TESTS)) * density + basis.cost + _UPKEEP * len(basis.parts) / len(rows)
            if cost > least:
                break
            errors = self._fitted(some, basis)[1]
            fits = errors <= _ROW_ERRORS[:, None]
            allowed = np.flatnonzero(np.where(fits, errors, 0).sum(axis=1) + _ROW_ERRORS <= budget)[0]
            if (cost := cost + (1 - fits[allowed].mean()) * self._points * density) < least:
                plan, least = (basis, float(_ROW_ERRORS[allowed])), cost
        return plan

    def _add(self, rows: RowSum, basis: Basis, most_error: float) -> np.ndarray:
        """Gives the rows that it leaves to be scored in full."""

        def of_block(block: RowSum) -> tuple[np.ndarray, dict[Monomial, Floats], RowPolynomials | None]:
            coefficients, errors, directions = self._fitted(block, basis)
            coefficients[:, left := ~(errors <= most_error)] = 0
            return left, *summarised(basis, directions, coefficients)

        part, left_out = _Part(basis, {}, []), []
        for left, moments, rest in rows.in_blocks(of_block, _VALUES_A_ROW):
            left_out.append(left)
            part.moments.update({own: part.moments.get(own, 0) + each for own, each in moments.items()})
            part.rest.extend(filter(None, [rest]))
        self._parts.append(part)
        return np.concatenate(left_out)
