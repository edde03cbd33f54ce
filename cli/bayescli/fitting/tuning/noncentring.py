"""Partial non-centring: where each term's effects lie, given the coefficients and the terms around it.

This is a block Cholesky factor of the normal approximation, from the finest term to the coarsest, keeping
only the links that cost one lookup for each effect, and those of a term whose basis is dense anyway.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.tuning.approximation import Approximation, Approximator
from bayescli.fitting.tuning.discrimination import relative_variance
from bayescli.fitting.tuning.effect_equations import (
    EffectEquations,
    as_array,
    entries,
    group_blocks,
    scaled_inverse,
)
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.rows import parent_levels
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.stan.tuning import Nesting, NonCentring, Power, Variance, coarsest_first

# The program for a group's effects grows with the cube of their number.
_WIDEST = 8
_LARGEST_DENSE_LINK = 1_000_000
_NUDGE = 0.1
# Placing levels together costs the cube of their number in each gradient.
# So the more there are, the better each must be known: its signal-to-noise ratio, and how many may be placed.
_JOINT = ((0.0, 32), (0.1, 56), (3.0, 160))


def partial_noncentring(
    approximator: Approximator, approximation: Approximation
) -> dict[GaussianBlock, NonCentring]:
    """Chosen so that, at the approximation's scales, the effects follow the coefficients as they do there."""
    model, point, equations = approximator.model, approximation.point, approximation.equations
    if equations is None:
        return {}
    centre = approximator.effect_values(point)
    if any(effects.overlapping for effects in model.effects):
        # The score divides each by its prior variance, which may be tiny: so near the mode is not enough.
        centre = equations.solve(equations.slope[:, None] + equations.curvature @ centre)
    at_zero = centre + approximation.response @ approximator.fixed_values(point)[:, None]
    paths, curvature = np.hstack([at_zero, approximation.response]), equations.curvature
    waiting = [effects for effects in coarsest_first(model.effects) if effects.width <= _WIDEST]
    # As its noise nears 0, a rival must follow the coarser terms exactly, so it goes by its number of levels.
    rivals = rivals_of_noise(model).values()
    waiting.sort(key=lambda e: (not e.overlapping, e.basis is None or e in rivals, e.levels))
    variances: dict[GaussianBlock, Variance] = {effects: {None: 1.0} for effects in waiting}
    for each in (each for each in model.by_outcome if each.effects):
        of_mean = _row_variance(approximator, each, point)
        variances |= {effects: of_mean for effects in waiting if _in_mean(each, effects)}
    for effects in waiting:
        if average := relative_variance(model, effects, point):
            variances[effects] = {average: 1.0}
    found = {}
    while waiting:
        effects = waiting.pop()
        own = equations.slices[effects]
        nestings = tuple(_nestings(curvature, effects, waiting, equations))
        links = curvature[own] * _within([nesting.coarser for nesting in nestings], equations)
        placing = (_together if effects.overlapping else _level_by_level)(curvature, effects, equations)
        scaled = placing.precision @ paths[own] + placing.marginal(links @ paths)
        nestings = tuple(replace(each, cross=placing.marginal(each.cross)) for each in nestings)
        score, cross, level = np.hsplit(scaled, [1, 1 + len(point["b"])])
        intercept_cross = dict(zip(approximator.intercept_blocks, -level.T, strict=True))
        found[effects] = NonCentring(
            placing.info, score[:, 0], cross, intercept_cross, nestings, variances[effects], placing.joint
        )
        before, curvature = curvature, curvature - placing.explained(links) if nestings else curvature
        for coarser in (nesting.coarser for nesting in nestings):
            kept = _share_kept(before, curvature, coarser, equations.slices[coarser])
            variances[coarser] = {name: share * kept for name, share in variances[coarser].items()}
            variances[coarser][Power(effects.key("sd"), 0, 2)] = (1 - kept) / point[effects.key("sd")][
                0, 0
            ] ** 2
    return found


def rivals_of_noise(model: Model) -> dict[str, GaussianBlock]:
    """For each noise, a term that can take its place: related effects, with nearly one for each row.

    The two sds then lie along an arc, from all noise to none, and no one metric suits both of its ends.
    """
    found = {}
    for each in model.by_outcome:
        noise = each.outcome.key(each.outcome.noise or "")
        is_all_noise = noise in model.family_layout and "se" not in each.rows.observed.known
        for effects in each.effects if is_all_noise else ():
            is_crowded = effects.basis is not None and 2 * effects.levels > len(model.rows)
            if is_crowded and effects.predictors == (each.outcome.mean_keys[0],):
                found[noise] = effects
    return found


@immutable(eq=False)
class _Placing:
    """How one term's effects are placed. `precision` has the entries that the program uses.

    `marginal` takes the effects' cross-precision with other parameters to the one that the program uses, and
    `explained` takes it to the curvature that those lose once the effects are integrated out.
    """

    info: Floats
    precision: Any
    explained: Callable[[Any], Any]
    marginal: Callable[[Floats], Floats] = np.asarray
    joint: Floats | None = None


def _level_by_level(curvature: Any, effects: GaussianBlock, equations: EffectEquations) -> _Placing:
    info = group_blocks(curvature, effects, equations.slices[effects])
    precision = info + equations.prior_precision[effects]
    covariance = equations.block_diagonal(np.linalg.inv(precision), effects)
    return _Placing(
        info, equations.block_diagonal(precision, effects), lambda links: links.T @ covariance @ links
    )


def _together(curvature: Any, effects: GaussianBlock, equations: EffectEquations) -> _Placing:
    """The levels that the rows inform are placed together, and integrated out of the others' precision."""
    own, prior = equations.slices[effects], equations.prior_precision[effects].ravel()
    info = curvature[own][:, own].toarray()
    info = (info + info.T) / 2
    signal = np.diag(info) / prior
    count = max(min(most, np.flatnonzero(signal > least).max(initial=0) + 1) for least, most in _JOINT)
    precision = info + np.diag(prior)
    covariance = scaled_inverse(precision)
    moves = scaled_inverse(precision[:count, :count]) @ info[:count, count:]
    diagonal = np.diag(info).copy()
    diagonal[count:] = (diagonal[count:] - (moves * info[:count, count:]).sum(axis=0)).clip(0)
    precision[count:] = np.diag(diagonal + prior)[count:]

    def marginal(cross: Floats) -> Floats:
        return np.vstack([cross[:count], cross[count:] - moves.T @ cross[:count]])

    def explained(links: Any) -> Any:
        linked = np.flatnonzero(abs(links).sum(axis=0))
        dense, spread = (
            links.tocsc()[:, linked].toarray(),
            scipy.sparse.eye_array(links.shape[1]).tocsr()[linked],
        )
        return spread.T @ scipy.sparse.csr_array(dense.T @ covariance @ dense) @ spread

    return _Placing(diagonal.reshape(-1, 1, 1), precision, explained, marginal, info[:count])


def _in_mean(model: Model, effects: GaussianBlock) -> bool:
    return all(
        key in model.predictors and model.predictors[key].role != "family" for key in effects.predictors
    )


def _nestings(
    curvature: Any, effects: GaussianBlock, coarser: list[GaussianBlock], equations: EffectEquations
) -> Iterator[Nesting]:
    for other in coarser:
        block = curvature[equations.slices[effects]][:, equations.slices[other]]
        rows, places, values = entries(block)
        if effects.basis is not None or other.basis is not None or other.overlapping:
            if len(values) and effects.size * other.size <= _LARGEST_DENSE_LINK:
                yield Nesting(other, None, as_array(block))
            continue
        groups, (columns, others) = rows % effects.levels, np.divmod(places, other.levels)
        if len(values) and (parents := parent_levels(groups, others, effects.levels)) is not None:
            cross = np.zeros((effects.size, other.width))
            cross[rows, columns] = values
            yield Nesting(other, np.tile(parents, effects.width), cross)


def _within(chosen: list[GaussianBlock], equations: EffectEquations) -> Floats:
    return np.concatenate([np.full(effects.size, float(effects in chosen)) for effects in equations.slices])


def _share_kept(before: Any, after: Any, effects: GaussianBlock, own: slice) -> float:
    """Of what the rows say of these effects, once a finer term is integrated out."""
    # Overlapping levels mostly hold some of the constant, which any other term takes: so go by the freest.
    parts, typical = (effects.size, np.max) if effects.overlapping else (effects.width, np.mean)
    old, new = (matrix.diagonal()[own].reshape(parts, -1).sum(axis=1) for matrix in (before, after))
    return float(np.clip(typical(new[old > 0] / old[old > 0]), 1e-6, 1)) if (old > 0).any() else 1.0


def _row_variance(approximator: Approximator, model: Model, point: Blocks) -> Variance:
    """Shares of a variance that is 1 at this point, by how they follow one outcome's dispersion."""
    if not (dispersion := model.outcome.dispersion):
        return {None: 1.0}
    name, mean = model.outcome.key(dispersion.name), model.outcome.mean_keys[0]
    exponent = dispersion.variance_power
    first = model.coefficients.places.get(name, range(0)).start
    if name in point:
        power, value = Power(name, None, exponent), point[name].item()
        nudged = {name: point[name] * np.exp(_NUDGE)}
    elif model.predictors[name].expansion.intercept and not any(name in e.predictors for e in model.effects):
        power = Power("b", first, exponent, of_exp=True)
        value = np.exp(point["b"][first, 0])
        nudged = {"b": point["b"] + _NUDGE * np.eye(len(point["b"]), 1, -first)}
    else:
        return {None: 1.0}
    if dispersion.name == model.outcome.noise and "se" not in model.rows.observed.known:
        return {power: value**-power.exponent}
    before, after = (
        approximator.likelihood.derivatives(at).hessians[mean, mean].sum()
        for at in (point, {**point, **nudged})
    )
    share = (
        float(np.clip(np.log(before / after) / (_NUDGE * power.exponent), 0, 1))
        if before * after > 0
        else 0.0
    )
    return {None: 1 - share, power: share * value**-power.exponent}
