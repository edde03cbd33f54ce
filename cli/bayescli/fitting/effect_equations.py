"""The linear equations that a normal approximation gives for all group effects and wiggles together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.row_curvature import Parabolas
from bayescli.language.values import Floats, Indices
from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks
from bayescli.model.rows import Rows

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-8


def effect_slices(model: Model) -> dict[Effects, slice]:
    """Where each term's effects lie in the one vector of them all."""
    stops = accumulate(effects.size for effects in model.effects)
    return {
        effects: slice(stop - effects.size, stop) for effects, stop in zip(model.effects, stops, strict=True)
    }


def group_places(effects: Effects, first: int) -> tuple[Indices, Indices]:
    """The rows and columns of the entries that pair two effects of one group, group after group."""
    places = first + np.arange(effects.size).reshape(effects.width, -1).T
    rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
    return rows.ravel(), columns.ravel()


def group_blocks(matrix: Any, effects: Effects, own: slice) -> Floats:
    """Those entries of a sparse matrix, shaped (groups, columns, columns)."""
    return matrix[group_places(effects, own.start)].reshape(-1, effects.width, effects.width)


def sparse_designs(model: Model, rows: Rows) -> dict[str, Any]:
    """For each predictor that has effects, the matrix that takes all effects to their share of it."""
    slices, designs = effect_slices(model), {}
    for predictor in model.predictors:
        places, values = [], []
        for part, design in zip(predictor.parts, rows.designs[predictor.key].parts, strict=True):
            first, levels = slices[part.effects].start, part.effects.levels
            if design.index is None:
                places.append(np.broadcast_to(first + np.arange(levels), design.values.shape))
            else:
                places.append(
                    first + design.index[:, None] + levels * np.arange(part.columns.start, part.columns.stop)
                )
            values.append(design.values)
        if values:
            columns = np.hstack(places)
            starts = np.arange(len(rows) + 1) * columns.shape[1]
            shape = len(rows), model.structure.effect_count
            designs[predictor.key] = scipy.sparse.csr_array(
                (np.hstack(values).ravel(), columns.ravel(), starts), shape
            )
    return designs


@dataclass(frozen=True, eq=False)
class EffectEquations:
    slices: Mapping[Effects, slice]
    designs: Mapping[str, Any]
    parabolas: Parabolas
    point: Blocks

    @cached_property
    def curvature(self) -> Any:
        """The likelihood's, as a sparse matrix."""
        pairs = [(k, m) for k, m in self.parabolas.curvatures if k in self.designs and m in self.designs]
        designs, curvatures = self.designs, self.parabolas.curvatures
        return scipy.sparse.csr_array(
            sum(designs[k].T @ (designs[m] * curvatures[k, m][:, None]) for k, m in pairs)
        )

    @cached_property
    def prior_precision(self) -> dict[Effects, Floats]:
        return {effects: np.linalg.inv(effects.covariance(self.point)) for effects in self.slices}

    def by_group(self, matrices: Mapping[Effects, Floats], vectors: Floats) -> Floats:
        """Each group's matrix times its rows of `vectors`."""
        products = []
        for effects, own in self.slices.items():
            grouped = vectors[own].reshape(effects.width, effects.levels, -1).swapaxes(0, 1)
            products.append((matrices[effects] @ grouped).swapaxes(0, 1).reshape(effects.size, -1))
        return np.vstack(products)

    def solve(self, targets: Floats) -> Floats:
        """Conjugate gradients on every column at once. With one group term, the first step is exact."""
        covariance = {
            effects: np.linalg.inv(group_blocks(self.curvature, effects, own) + self.prior_precision[effects])
            for effects, own in self.slices.items()
        }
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


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)
