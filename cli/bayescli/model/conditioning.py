"""Rows' distributions given other rows' outcomes, for any likelihood, in blocks small enough to hold.

`Conditional.of` takes a row's own `Values` to those of its conditional distribution. Under these the
outcome's mean, tails and draws, and `row_log_likelihood`, are all conditional.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.families.base import Values
from bayescli.language.values import Floats, Indices
from bayescli.model.likelihoods.conditional import Conditional
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks

_BLOCK_VALUES = 2**19


def given_others(model: Model, chosen: Indices, blocks: Blocks) -> tuple[list[Conditional], Floats]:
    """For each outcome, some of the model's rows given all the others. Also, in each draw, their share of the
    joint log-likelihood, which the conditional densities do not add up to.
    """
    (rows, own), found, shares = _among_neighbours(model, chosen), [], []
    for values in _values(model, rows, blocks):
        each = zip(model.joint.parts, rows.outcomes, values, strict=True)
        found.append([part.given_others(seen, theirs).take(own) for part, seen, theirs in each])
        shares.append(model.joint.log_likelihood(rows.outcomes, values)[:, own].sum(axis=1))
    return list(map(Conditional.over_draws, zip(*found, strict=True))), np.concatenate(shares)


def given_earlier(model: Model, chosen: Indices, blocks: Blocks) -> list[Conditional]:
    """For each outcome, some of the model's rows given those that come before them."""
    (rows, own), parts = _among_neighbours(model, chosen), model.joint.parts
    found = [
        [
            part.given_earlier(observed, each).take(own)
            for part, observed, each in zip(parts, rows.outcomes, values, strict=True)
        ]
        for values in _values(model, rows, blocks)
    ]
    return list(map(Conditional.over_draws, zip(*found, strict=True)))


def given_fitted(model: Model, asked: Sequence[Observed], blocks: Blocks) -> list[Conditional]:
    """For each outcome, each of some other rows given the model's own, and not given each other."""
    if model.independent:
        return [Conditional()] * len(asked)
    rows, parts = model.rows.take(_neighbours(model, asked)), model.joint.parts
    found = [
        [
            part.given_rows(known, own, new)
            for part, known, own, new in zip(parts, rows.outcomes, values, asked, strict=True)
        ]
        for values in _values(model, rows, blocks)
    ]
    return list(map(Conditional.over_draws, zip(*found, strict=True)))


def conditioned(given: Sequence[Conditional], values: Sequence[Values]) -> list[Values]:
    return list(map(Conditional.of, given, values))


def row_log_likelihood(model: Model, observed: Sequence[Observed], values: Sequence[Values]) -> Floats:
    """Of each row's outcomes together, under `conditioned` values."""
    joint = model.joint
    if not model.independent:
        joint = replace(joint, parts=tuple(part.row_by_row for part in joint.parts))
    return joint.log_likelihood(observed, values)


def _among_neighbours(model: Model, chosen: Indices) -> tuple[Rows, Indices]:
    """The chosen rows with all that bear on them, and their own places there."""
    near = np.union1d(chosen, _neighbours(model, model.rows.take(chosen).outcomes))
    return model.rows.take(near), np.searchsorted(near, chosen)


def _neighbours(model: Model, asked: Sequence[Observed]) -> Indices:
    each = zip(model.joint.parts, model.rows.outcomes, asked, strict=True)
    return reduce(np.union1d, (part.neighbours(known, own) for part, known, own in each))


def _values(model: Model, rows: Rows, blocks: Blocks) -> Iterator[list[Values]]:
    for draws in line_blocks(blocks["b"].shape[1], len(rows) + 1, _BLOCK_VALUES):
        some = {key: block[:, draws] for key, block in blocks.items()}
        yield model.each_values(model.inputs_on(rows, some), some)
