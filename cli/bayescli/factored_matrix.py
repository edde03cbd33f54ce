"""A design whose rows each touch few of its many columns, as under a factor with hundreds of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.lib.mixins import NDArrayOperatorsMixin

from bayescli import limits
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask

_FULL_SHARE = 0.05


@immutable(eq=False)
class FactoredMatrix(NDArrayOperatorsMixin):
    """Row i is the sum over k of `entries[i, k] * mix[places[i, k]]`, where `mix` is a sparse array.

    The first entry of every row is a 1 in place 0. Taking rows or columns, scaling rows and products with
    `@` keep to this form. Anything else that an array can do is done on the full matrix.
    """

    entries: Floats
    places: Indices
    mix: Any

    ndim = 2

    @classmethod
    def side_by_side(cls, parts: Sequence["FactoredMatrix"]) -> "FactoredMatrix":
        """The parts lack the first entry, which is added here."""
        count, firsts = len(parts[0]), np.cumsum([1, *(part.mix.shape[0] for part in parts)])
        entries = np.hstack([np.ones((count, 1)), *(part.entries for part in parts)])
        moved = (part.places + first for part, first in zip(parts, firsts, strict=False))
        mixes = [scipy.sparse.csr_array((1, 0)), *(part.mix for part in parts)]
        places = np.hstack([np.zeros((count, 1), np.intp), *moved])
        return cls(entries, places, scipy.sparse.csr_array(scipy.sparse.block_diag(mixes)))

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.mix.shape[1]

    @cached_property
    def unmixed(self) -> Any:
        """The sparse array that `mix` multiplies."""
        starts = np.arange(len(self) + 1) * self.entries.shape[1]
        parts = self.entries.ravel(), self.places.ravel(), starts
        return scipy.sparse.csr_array(parts, (len(self), self.mix.shape[0]))

    @property
    def shared(self) -> Mask:
        """The entries that all rows have in one place."""
        return (self.places == self.places[0]).all(axis=0)

    def sparse(self) -> Any:
        """The whole matrix, as a sparse array."""
        return self.unmixed @ self.mix

    def mixed(self, matrix: Floats, less: Floats) -> "FactoredMatrix":
        """Times a matrix, and less a number in each column."""
        first_row = scipy.sparse.csr_array(less[None])
        first_row.resize((self.mix.shape[0], len(less)))
        return replace(self, mix=self.mix @ scipy.sparse.csr_array(matrix) - first_row)

    def after_ones(self) -> "FactoredMatrix":
        ones = scipy.sparse.eye_array(self.mix.shape[0], 1)
        return replace(self, mix=scipy.sparse.hstack([ones, self.mix], format="csr"))

    def column_values(self) -> Iterator[Floats]:
        """Each column, with its zeros only once."""
        columns = scipy.sparse.csc_array(self.sparse())
        for own in np.split(columns.data, columns.indptr[1:-1]):
            yield own if len(own) == len(self) else np.append(own, 0)

    def root(self, weights: Floats) -> Floats:
        """A few rows whose columns have the same weighted products as these, and as a column of ones first.

        Shared entries lose their means first, which would cost the products digits.
        """
        shared = self.shared & (self.places[0] > 0)
        means = shared * (weights @ self.entries) / weights.sum()
        centred = replace(self, entries=(self.entries - means) * np.sqrt(weights)[:, None]).unmixed
        products = (centred.T @ centred).toarray()
        sizes = np.sqrt(np.diag(products))
        units = np.where(sizes > 0, sizes, 1)
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(products / np.outer(units, units))
        root = np.triu(factor[:rank])[:, np.argsort(order)] * sizes
        root[:, self.places[0]] += np.outer(root[:, 0], means)
        return root @ self.after_ones().mix

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if np.isscalar(rows) or np.ndim(rows) > 1 or rows is None or np.ndim(rows) + np.ndim(columns) > 1:
            return np.asarray(self)[key]
        if np.isscalar(columns):
            return (self.unmixed @ self.mix[:, [columns]].toarray())[rows, 0]
        width = self.shape[1]
        is_whole = isinstance(columns, slice) and columns.indices(width) == (0, width, 1)
        mix = self.mix if is_whole else self.mix[:, columns]
        return FactoredMatrix(self.entries[rows], self.places[rows], mix)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        refuse_large_design(*self.shape, NOWHERE)
        return np.asarray(self.unmixed @ self.mix.toarray(), dtype)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if function in (np.matmul, np.multiply) and method == "__call__" and not options:
            first, second = inputs
            if function is np.multiply and first is self and np.shape(second) == (len(self), 1):
                return replace(self, entries=self.entries * second)
            if function is np.matmul and np.ndim(first) <= 2 and np.ndim(second) <= 2:
                return self._times(np.asarray(second)) if first is self else first @ self.unmixed @ self.mix
        arrays = (np.asarray(each) if isinstance(each, FactoredMatrix) else each for each in inputs)
        return getattr(function, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def _times(self, other: Floats) -> Floats:
        """In the order that costs less: LOO takes a few rows at a time."""
        touched = np.diff(self.mix.indptr)[self.places].sum()
        return self.sparse() @ other if touched < self.mix.nnz else self.unmixed @ (self.mix @ other)


def cross_products(left: Any, right: Any) -> Floats:
    """`left.T @ right`, where either may be factored, and the left one sparse."""
    if isinstance(left, FactoredMatrix):
        return _for_products(left.mix).T @ cross_products(left.unmixed, right)
    if isinstance(right, FactoredMatrix):
        products = left.T @ right.unmixed
        return (products.toarray() if scipy.sparse.issparse(products) else products) @ _for_products(
            right.mix
        )
    return left.T @ right


def _for_products(mix: Any) -> Any:
    """Centring a product with a factor fills much of it, and a full matrix is then many times as quick."""
    return mix.toarray() if mix.nnz > _FULL_SHARE * np.prod(mix.shape) else mix


def column_values(matrix: Any) -> Iterator[Floats]:
    """Of each column, at least its distinct values."""
    return matrix.column_values() if isinstance(matrix, FactoredMatrix) else iter(matrix.T)


def refuse_large_design(rows: int, columns: int, place: Place) -> None:
    if rows * columns > limits.DESIGN_NUMBERS:
        problem = (
            f"{rows:,} rows by {columns:,} model columns make {rows * columns:,} numbers; "
            f"the limit is {limits.DESIGN_NUMBERS:,}"
        )
        remedy = "Use fewer columns or rows. A column with many labels belongs in a group term: (1 | g)."
        raise UserError(place, problem, remedy)
