"""Starts in which single groups have other effects. Given all else, every group can be scanned at once."""

from collections.abc import Iterator

import numpy as np

from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks
from bayescli.terms.catalog.groups import Groups

_EVALUATIONS, _LEAST_POINTS, _MOST_POINTS, _VALUES_AT_ONCE = 3_000_000, 60, 2000, 100_000
_REACH = 5.0  # in spreads of the sd's prior
# In log density: how deep a valley must be, and how far below the present value a peak beyond it may be.
_VALLEY, _WORTH_TRYING = 2.0, 8.0
_MOST_TRIED_ALONE = 6


def other_effects(model: Model, groups: Groups, column: int, point: Blocks) -> Iterator[Blocks]:
    """First every group that gains moves to its other peak, and then the likeliest few do so alone."""
    effects, (r, sd) = groups.effects, map(groups.effects.key, ("r", "sd"))
    own = slice(column * effects.levels, (column + 1) * effects.levels)
    tried, heights = _scan(model, groups, column, point)
    middle = tried.shape[1] // 2
    lowest = np.minimum.accumulate
    valleys = np.hstack(
        [lowest(heights[:, middle::-1], axis=1)[:, :0:-1], lowest(heights[:, middle:], axis=1)]
    )
    gains = np.where(heights > valleys + _VALLEY, heights - heights[:, [middle]], -np.inf)
    best, gains = tried[np.arange(effects.levels), gains.argmax(axis=1)], gains.max(axis=1)
    likeliest = [level for level in np.argsort(-gains)[:_MOST_TRIED_ALONE] if gains[level] > -_WORTH_TRYING]
    for moving in [np.flatnonzero(gains > 0)] * bool((gains > 0).sum() > 1) + likeliest:
        moved = {key: point[key].copy() for key in (r, sd)}
        moved[r][own][moving, 0] = best[moving]
        moved[sd][column] = model.layout[sd].priors[column].start(float(np.sqrt(np.mean(moved[r][own] ** 2))))
        yield {**point, **moved}


def has_other_peaks(model: Model, groups: Groups, column: int, point: Blocks) -> bool:
    """Whether a valley parts any group's highest peak from another. The point need not be at either."""
    _, heights = _scan(model, groups, column, point)
    highest = np.maximum.accumulate
    lower_peak = np.minimum(highest(heights, axis=1), highest(heights[:, ::-1], axis=1)[:, ::-1])
    is_high = lower_peak > heights.max(axis=1, keepdims=True) - _WORTH_TRYING
    return bool((is_high & (heights < lower_peak - _VALLEY)).any())


def _scan(model: Model, groups: Groups, column: int, point: Blocks) -> tuple[Floats, Floats]:
    """Values of each group's effect, and the log density at them."""
    effects, (r, sd) = groups.effects, map(groups.effects.key, ("r", "sd"))
    own = slice(column * effects.levels, (column + 1) * effects.levels)
    present, count = (
        point[r][own, 0],
        int(np.clip(_EVALUATIONS // len(model.rows), _LEAST_POINTS, _MOST_POINTS)),
    )
    reach = max(
        _REACH * np.nan_to_num(model.layout[sd].priors[column].spread, posinf=0), 3 * np.abs(present).max()
    )
    # Each group's grid has its present value in the middle.
    tried = present[:, None] + np.linspace(-reach, reach, 2 * (count // 2) + 1)
    heights = np.hstack(
        [
            _by_group(model, groups, own, point, tried[:, some])
            for some in line_blocks(tried.shape[1], len(model.rows), _VALUES_AT_ONCE)
        ]
    )
    # The effects' prior, with their sd integrated out: it would grow to let one group lie far from the rest.
    others = np.maximum(present @ present - present**2, point[sd][column] ** 2)
    return tried, heights - effects.levels / 2 * np.log(others[:, None] + tried**2)


@np.errstate(all="ignore")
def _by_group(model: Model, groups: Groups, own: slice, point: Blocks, tried: Floats) -> Floats:
    """The log-likelihood of each group's rows, shaped like `tried`."""
    blocks = {key: np.repeat(point[key], tried.shape[1], axis=1) for key in model.layout}
    blocks[groups.effects.key("r")][own] = tried
    index, found = groups.index_in(model.centred.designs), model.log_likelihood(model.centred, blocks)
    totals = np.transpose([np.bincount(index, each, len(tried)) for each in found])
    return np.nan_to_num(totals, nan=-1e100, neginf=-1e100)
