"""The linear equations that a normal approximation gives for the effects of all terms together."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.tuning.derivatives import Derivatives
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, GaussianBlock

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-8
# In a small model, arrays serve for sparse matrices: importing those takes longer than all the algebra.
_LARGEST_DENSE, _MOST_DENSE_EFFECTS = 300_000, 250


def effect_slices(model: Model) -> dict[GaussianBlock, slice]:
    """Where each term's effects lie in the one vector of them all."""
    stops = accumulate(effects.size for effects in model.effects)
    return {
        effects: slice(stop - effects.size, stop) for effects, stop in zip(model.effects, stops, strict=True)
    }


def group_places(effects: GaussianBlock, first: int) -> tuple[Indices, Indices]:
    """The rows and columns of the entries that pair two effects of one group, group after group."""
    places = first + np.arange(effects.size).reshape(effects.width, -1).T
    rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
    return rows.ravel(), columns.ravel()


def group_blocks(matrix: Any, effects: GaussianBlock, own: slice) -> Floats:
    """Those entries of a matrix, shaped (groups, columns, columns)."""
    return matrix[group_places(effects, own.start)].reshape(-1, effects.width, effects.width)


def sparse_designs(model: Model, rows: Rows) -> dict[str, Any]:
    """For each predictor that has effects, the matrix that takes all effects to their share of it.

    It is for the levels that rows look up. `in_bases` takes what follows from it to the effects themselves.
    """
    slices, designs = effect_slices(model), dict[str, Any]()
    shape = len(rows), model.effect_count
    is_small = shape[0] * shape[1] <= _LARGEST_DENSE and shape[1] <= _MOST_DENSE_EFFECTS
    is_dense = is_small and not any(each.overlapping or each.basis is not None for each in slices)
    for key, design in rows.designs.items():
        places, values = [], []
        found = ((e, whole) for term, whole in design.items() if (e := term.gaussian_block()))
        for effects, own in ((e, each) for e, whole in found for each in whole.lookups()):
            first, levels = slices[effects].start, effects.levels
            if own.index is None:
                start = first + levels * effects.columns_in(key).start
                places.append(np.broadcast_to(start + np.arange(own.values.shape[1]), own.values.shape))
            else:
                places.append(
                    first + own.index[:, None] + levels * np.arange(effects.width)[effects.columns_in(key)]
                )
            values.append(own.values)
        if values and is_dense:
            designs[key] = np.zeros(shape)
            np.add.at(designs[key], (np.arange(len(rows))[:, None], np.hstack(places)), np.hstack(values))
        elif values:
            columns = np.hstack(places)
            starts = np.arange(len(rows) + 1) * columns.shape[1]
            designs[key] = scipy.sparse.csr_array((np.hstack(values).ravel(), columns.ravel(), starts), shape)
    return designs


def entries(matrix: Any) -> tuple[Indices, Indices, Floats]:
    """The rows, columns and values of those that are not 0, whether it is sparse or not."""
    if isinstance(matrix, np.ndarray):
        rows, columns = matrix.nonzero()
        return rows, columns, matrix[rows, columns]
    listed = matrix.tocoo()
    return listed.row, listed.col, listed.data


def as_array(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def in_bases(slices: Mapping[GaussianBlock, slice], by_level: Any) -> Any:
    """Slopes or curvatures with a row for each effect, from those for the levels that rows look up."""
    if all(effects.basis is None for effects in slices):
        return by_level
    is_sparse, pieces = scipy.sparse.issparse(by_level), []
    for effects, own in slices.items():
        piece = by_level[own]
        if effects.basis is not None:
            columns = np.split(piece.toarray() if is_sparse else piece, effects.width)
            piece = np.concatenate([effects.basis.T @ column for column in columns])
        pieces.append(scipy.sparse.csr_array(piece) if is_sparse else piece)
    return scipy.sparse.vstack(pieces, format="csr") if is_sparse else np.concatenate(pieces)


@immutable(eq=False)
class EffectEquations:
    slices: Mapping[GaussianBlock, slice]
    designs: Mapping[str, Any]
    derivatives: Derivatives
    point: Blocks

    @cached_property
    def curvature(self) -> Any:
        """The likelihood's. It is sparse if the designs are."""
        pairs = [(k, m) for k, m in self.derivatives.hessians if k in self.designs and m in self.designs]
        designs, times = self.designs, self.derivatives.times
        total = sum(self._products(designs[k], times(k, m, designs[m])) for k, m in pairs)
        if isinstance(total, np.ndarray):
            return total
        by_level = scipy.sparse.csr_array(total)
        return scipy.sparse.csr_array(in_bases(self.slices, in_bases(self.slices, by_level).T).T)

    def block_diagonal(self, blocks: Floats, effects: GaussianBlock) -> Any:
        """The inverse of `group_blocks`, for one term. It is sparse if the curvature is."""
        if not isinstance(self.curvature, np.ndarray):
            return scipy.sparse.csr_array((blocks.ravel(), group_places(effects, 0)))
        matrix = np.zeros((effects.size, effects.size))
        matrix[group_places(effects, 0)] = blocks.ravel()
        return matrix

    @cached_property
    def slope(self) -> Floats:
        """The likelihood's."""
        gradients = self.derivatives.gradients
        return in_bases(self.slices, sum(design.T @ gradients[key] for key, design in self.designs.items()))

    def _products(self, left: Any, right: Any) -> Any:
        """Of their columns. Those of overlapping effects are full, and multiply far faster as arrays."""
        full = np.concatenate([np.full(effects.size, effects.overlapping) for effects in self.slices])
        if not full.any():
            return left.T @ right
        lefts, rights = (
            [each[:, full].toarray(), each[:, ~full]] for each in (left, scipy.sparse.csr_array(right))
        )
        blocks = [[scipy.sparse.coo_array(one.T @ other) for other in rights] for one in lefts]
        order = np.argsort(np.argsort(~full, kind="stable"))
        return scipy.sparse.block_array(blocks, format="csr")[order][:, order]

    @cached_property
    def prior_precision(self) -> dict[GaussianBlock, Floats]:
        """For each level."""
        return {
            e: np.linalg.inv(e.covariance(self.point)) / e.level_variances(self.point) for e in self.slices
        }

    def by_group(self, matrices: Mapping[GaussianBlock, Floats], vectors: Floats) -> Floats:
        """Each group's matrix times its rows of `vectors`."""
        products = []
        for effects, own in self.slices.items():
            if matrices[effects].ndim == 2:  # one for all levels together
                products.append(matrices[effects] @ vectors[own])
                continue
            grouped = vectors[own].reshape(effects.width, effects.levels, -1).swapaxes(0, 1)
            products.append((matrices[effects] @ grouped).swapaxes(0, 1).reshape(effects.size, -1))
        return np.vstack(products)

    def solve(self, targets: Floats) -> Floats:
        """Conjugate gradients on every column at once. With one group term, the first step is exact."""
        covariance = {effects: self._covariance(effects, own) for effects, own in self.slices.items()}
        solution, residual = np.zeros_like(targets), targets.copy()
        direction = self.by_group(covariance, residual)
        size = first_size = (residual * direction).sum(axis=0)
        for _ in range(_MOST_ITERATIONS):
            if (size <= _TOLERANCE * first_size).all():
                break
            image = self.curvature @ direction + self.by_group(self.prior_precision, direction)
            length = _ratio(size, (direction * image).sum(axis=0))
            solution += length * direction
            residual -= length * image
            smoothed = self.by_group(covariance, residual)
            size, before = (residual * smoothed).sum(axis=0), size
            direction = smoothed + _ratio(size, before) * direction
        return solution

    def _covariance(self, effects: GaussianBlock, own: slice) -> Floats:
        """Given all other terms' effects."""
        prior = self.prior_precision[effects]
        if effects.overlapping:
            return scaled_inverse(self.curvature[own][:, own].toarray() + np.diag(prior.ravel()))
        return np.linalg.inv(group_blocks(self.curvature, effects, own) + prior)


def scaled_inverse(precision: Floats) -> Floats:
    """Keeps its digits however much the diagonal varies."""
    scales = np.outer(*[np.diag(precision) ** -0.5] * 2)
    return scales * np.linalg.inv(scales * precision)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)
