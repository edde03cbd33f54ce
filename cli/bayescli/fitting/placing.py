"""Where each term's effects lie, given the coefficients and the terms that it is nested in.

This is a block Cholesky factor of the normal approximation, from the finest term to the coarsest, keeping
only the links that cost one lookup for each effect.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.approximation import Approximation, Approximator
from bayescli.fitting.effect_equations import EffectEquations, group_blocks, group_places
from bayescli.fitting.row_variance import row_variance
from bayescli.language.values import Floats
from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.stan.tuning import Nesting, Placement, Power, coarsest_first

# The program that places a group's effects grows with the cube of their number.
_WIDEST_PLACED = 8


def placements(approximator: Approximator, approximation: Approximation) -> dict[Effects, Placement]:
    """Chosen so that, at the approximation's scales, the effects follow the coefficients as they do there."""
    model, point, equations = approximator.model, approximation.point, approximation.equations
    if equations is None:
        return {}
    at_zero = (
        approximator.effect_values(point) + approximation.response @ approximator.fixed_values(point)[:, None]
    )
    paths, curvature = np.hstack([at_zero, approximation.response]), equations.curvature
    waiting = [effects for effects in coarsest_first(model.effects) if effects.width <= _WIDEST_PLACED]
    of_mean, found = row_variance(approximator, point), {}
    fixed: dict[Power | None, float] = {None: 1.0}
    variances = {effects: of_mean if _in_mean(model, effects) else fixed for effects in waiting}
    while waiting:
        effects = waiting.pop()
        own = equations.slices[effects]
        info = group_blocks(curvature, effects, own)
        precision = info + equations.prior_precision[effects]
        nestings = tuple(_nestings(curvature, effects, waiting, equations))
        links = curvature[own] * _within([nesting.coarser for nesting in nestings], equations)
        scaled = _block_diagonal(precision, effects) @ paths[own] + links @ paths
        score, pull, level = np.hsplit(scaled, [1, 1 + len(point["b"])])
        level_pull = -level[:, 0] if level.size else None
        found[effects] = Placement(info, score[:, 0], pull, level_pull, nestings, variances[effects])
        before, curvature = (
            curvature,
            curvature - links.T @ _block_diagonal(np.linalg.inv(precision), effects) @ links,
        )
        for coarser in (nesting.coarser for nesting in nestings):
            kept = _share_kept(before, curvature, coarser, equations.slices[coarser])
            variances[coarser] = {name: share * kept for name, share in variances[coarser].items()}
            variances[coarser][Power(effects.key("sd"), 0, 2)] = (1 - kept) / point[effects.key("sd")][
                0, 0
            ] ** 2
    return found


def _in_mean(model: Model, effects: Effects) -> bool:
    return all(model.structure.by_key[column.predictor].role != "family" for column in effects.columns)


def _nestings(
    curvature: Any, effects: Effects, coarser: list[Effects], equations: EffectEquations
) -> Iterator[Nesting]:
    for other in coarser:
        block = curvature[equations.slices[effects]][:, equations.slices[other]].tocoo()
        groups, (columns, others) = block.row % effects.levels, np.divmod(block.col, other.levels)
        parents = np.zeros(effects.levels, dtype=np.intp)
        parents[groups] = others
        if block.nnz and (parents[groups] == others).all():
            pull = np.zeros((effects.size, other.width))
            pull[block.row, columns] = block.data
            yield Nesting(other, np.tile(parents, effects.width), pull)


def _within(chosen: list[Effects], equations: EffectEquations) -> Floats:
    return np.concatenate([np.full(effects.size, float(effects in chosen)) for effects in equations.slices])


def _block_diagonal(blocks: Floats, effects: Effects) -> Any:
    rows, columns = group_places(effects, 0)
    return scipy.sparse.csr_array((blocks.ravel(), (rows, columns)))


def _share_kept(before: Any, after: Any, effects: Effects, own: slice) -> float:
    """Of what the rows say of these effects, once a finer term is integrated out."""
    old, new = (matrix.diagonal()[own].reshape(effects.width, -1).sum(axis=1) for matrix in (before, after))
    return float(np.clip(np.mean(new[old > 0] / old[old > 0]), 1e-6, 1)) if (old > 0).any() else 1.0
