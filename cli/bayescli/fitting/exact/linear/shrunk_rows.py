"""The rows' density given the shrunk coefficients' variances, with all coefficients integrated out.

It costs the rows squared times the columns (Bhattacharya, Chakraborty and Mallick 2016).
"""

import numpy as np
import scipy

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.language.values import Floats, Indices

# A coefficient that adds less than this share to the variance along its column is small.
_SMALL = 0.15
_FEWEST_ROWS = 5
_ALIKE = 0.9  # a correlation


class ShrunkRows:
    """One rotation sets aside the rows that the other coefficients reach, whose priors are flat here.

    Of the rest, at most one more than the columns remain. Variances are over sigma squared.
    """

    def __init__(self, squares: Squares) -> None:
        shrinks = np.array([prior.shrinks for prior in squares.priors])
        self._order, self._plain = np.argsort(shrinks, kind="stable"), int((~shrinks).sum())
        own, self.freedom = self._plain, squares.count - self._plain
        whole = np.column_stack([np.asarray(squares.columns)[:, self._order], squares.outcome])
        factor = np.asarray(np.linalg.qr(whole, mode="r"))
        if min(self.freedom, len(squares.outcome) - own) < _FEWEST_ROWS:
            raise InDoubt("too few rows are left once the coefficients that are not shrunk are fitted")
        self._aside, self._columns, self._outcome = (
            factor[:own],
            factor[own:, own:-1].copy(),
            factor[own:, -1],
        )
        self.sizes = (self._columns**2).sum(axis=0)
        squares.check_residuals(self._outcome if len(factor) <= len(shrinks) else self._outcome[-1:])
        self.spread = float(np.linalg.norm(self._outcome) / np.sqrt(self.freedom))
        self._units = np.where(self.sizes > 0, self.sizes, 1)
        scaled = self._columns / np.sqrt(self._units)
        self._spectrum, axes = np.linalg.eigh(scaled @ scaled.T)
        self._turned, self._turned_outcome = scaled.T @ axes, self._outcome @ axes
        self._turned_squares = (self._turned**2).T

    def rivals(self) -> Indices:
        """Pairs of columns so alike that either may stand in for the other, shaped (pairs, 2)."""
        return np.argwhere(np.triu(np.abs(self._turned @ self._turned.T) > _ALIKE, 1))

    def pulls(self, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """Slopes in the log variances: of the log determinant, and of minus the log of the sum of squares.

        Also that sum. These only guide, so the many small variances are taken at their mean. That leaves a
        diagonal covariance, plus a line for each of the few large ones.
        """
        relative = variances * self._units
        floor = 1 + np.minimum(relative, 1).sum(axis=1, keepdims=True) / len(self._outcome)
        is_large = relative > _SMALL * floor
        mean = np.where(is_large, 0, relative).sum(axis=1) / np.maximum((~is_large).sum(axis=1), 1)
        roots = (1 + mean[:, None] * self._spectrum) ** -0.5
        outcomes, left, shares = self._turned_outcome * roots, np.ones_like(roots), []
        for chain, large in enumerate(map(np.flatnonzero, is_large)):
            added = (own := relative[chain, large]) - mean[chain]
            lines = self._turned[large] * roots[chain] * np.sqrt(added)[:, None]
            outcomes[chain], left[chain], lengths = _solved(lines, outcomes[chain])
            shares.append(own / added * lengths)
        lengths = relative * ((left * roots**2) @ self._turned_squares)
        lengths[is_large] = np.concatenate(shares)
        squares = (solved := outcomes * roots) @ self._turned_outcome
        return lengths, relative * (solved @ self._turned.T) ** 2 / squares[:, None], squares

    def draw(self, variances: Floats, ratio: float, rng: np.random.Generator) -> tuple[float, float, Floats]:
        """The log density, sigma, and a draw of the coefficients. `ratio` is of sigma to its estimate."""
        sds, own = np.sqrt(variances), self._plain
        if (root := _root(self._columns * sds)) is None:
            return -np.inf, self.spread, np.zeros(len(self._order))
        whitened = scipy.linalg.blas.dtrsv(root, self._outcome, lower=1)
        sigma = ratio * np.sqrt(whitened @ whitened / self.freedom)
        shrunk = sigma * sds * rng.standard_normal(len(sds))
        missed = self._outcome - self._columns @ shrunk - sigma * rng.standard_normal(len(root))
        shrunk += variances * (scipy.linalg.lapack.dpotrs(root, missed, lower=1)[0] @ self._columns)
        left = self._aside[:, -1] - self._aside[:, own:-1] @ shrunk + sigma * rng.standard_normal(own)
        b = np.empty(len(self._order))
        b[self._order] = np.append(np.linalg.solve(self._aside[:, :own], left), shrunk)
        return -np.log(root.diagonal()).sum() - self.freedom * (np.log(sigma) + ratio**-2 / 2), sigma, b


def _solved(lines: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the inverse of `1 + lines.T @ lines`: its product with the outcome, its diagonal, and its quadratic
    form in each line. With few lines, Woodbury's identity is quicker.
    """
    if len(lines) > len(outcome):
        whitened = lines @ (inverse := _inverse_root(lines.T)).T
        return inverse @ outcome @ inverse, _squares(inverse), _squares(whitened.T)
    whitened = (inverse := _inverse_root(lines)) @ lines
    return outcome - whitened @ outcome @ whitened, 1 - _squares(whitened), 1 - _squares(inverse)


def _squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)


def _root(lines: Floats) -> Floats | None:
    """The Cholesky factor of the identity plus the lines' products."""
    products = lines @ lines.T
    products.flat[:: len(products) + 1] += 1
    root, failed = scipy.linalg.lapack.dpotrf(products.T, lower=1, overwrite_a=1)
    return None if failed else root


def _inverse_root(lines: Floats) -> Floats:
    if not len(lines) or (root := _root(lines)) is None:
        return np.full((len(lines), len(lines)), np.nan)
    return scipy.linalg.lapack.dtrtri(root, lower=1, overwrite_c=1)[0]
