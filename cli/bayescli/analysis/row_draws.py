"""Each row's log-likelihood and a simulated outcome, in every draw: what other tools check a model with."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.predictive_checks import simulate
from bayescli.families.base import Values
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.conditioning import conditioned, given_others, row_log_likelihood
from bayescli.model.fitted import Fitted
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.randomness import stream
from bayescli.slicing import line_blocks

_BLOCK_VALUES = 2**19


def case_counts(model: Model) -> Floats:
    """How many cases each row stands for. A part of one counts as one."""
    return np.ceil(model.rows.row_weights)


def cases_of(model: Model, chosen: Mask) -> tuple[Indices, Floats]:
    """The row of each case, and its share of a whole one. A weight of 2.5 gives the shares 1, 1 and 0.5."""
    counts = (case_counts(model) * chosen).astype(int)
    rows = np.repeat(np.arange(len(counts)), counts)
    earlier = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    return rows, np.minimum(model.rows.row_weights[rows] - earlier, 1)


def log_likelihoods(fits: Sequence[Fitted], kept: Indices, rows: Indices) -> Floats:
    """Shaped (fits, kept draws, rows), as leave-one-out scores them: each as one case, given the others."""
    found = np.empty((len(fits), len(kept), len(rows)))
    for own, fit in zip(found, fits, strict=True):
        _fill(own, fit.model, _blocks(fit, kept), fit.model.rows.distinct.copy_of[rows])
    return found


def _fill(found: Floats, model: Model, blocks: Blocks, copies: Indices) -> None:
    """Equal rows are computed once. `copies` has each column's place among the distinct ones."""
    distinct = np.unique(copies)
    for block in line_blocks(len(distinct), len(found), _BLOCK_VALUES):
        own, rows = distinct[block], model.rows.distinct.rows.take(distinct[block])
        linear = model.linear(rows.designs, blocks)
        values = model.each_values(model.with_means(linear, rows.covariates), blocks)
        values = values if model.independent else conditioned(given_others(model, own, blocks)[0], values)
        scores, _ = averaged_scores(
            _without_mean, _without_mean(model, rows, values), model, rows, linear, blocks
        )
        columns = np.flatnonzero((own[0] <= copies) & (copies <= own[-1]))
        found[:, columns] = scores[np.searchsorted(own, copies[columns])].T


def _without_mean(model: Model, rows: Rows, values: Sequence[Values]) -> tuple[Floats, Floats]:
    found = row_log_likelihood(model, rows.weighted(None).outcomes, values).T
    return found, np.broadcast_to(np.nan, found.shape)


def simulations(fits: Sequence[Fitted], kept: Indices, rows: Indices, seed: int) -> Floats:
    """Shaped (outcomes, fits, kept draws, rows). A row's outcomes are drawn together, and so is a series."""
    found = np.empty((len(fits[0].model.outcomes), len(fits), len(kept), len(rows)))
    for number, fit in enumerate(fits):
        for outcome, model in enumerate(fit.model.by_outcome):
            some = model.rows.take(rows)
            for draws in line_blocks(len(kept), len(rows), _BLOCK_VALUES):
                rng = stream(seed, "every replicate", number, draws.start)
                found[outcome, number, draws] = simulate(model, some, _blocks(fit, kept[draws]), rng)
    return found


def _blocks(fit: Fitted, draws: Indices) -> Blocks:
    is_every = len(draws) == fit.posterior.draws
    return fit.posterior.blocks if is_every else fit.posterior.copied_at(draws)
