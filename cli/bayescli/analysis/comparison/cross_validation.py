"""Rows dealt into folds, the same for every model, and the scores of the rows that a fit has not seen."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.loo.psis import log_mean_exp
from bayescli.analysis.loo.row_pass import likelihood_and_mean, over_blocks
from bayescli.analysis.scoring.pointwise import ENOUGH_DRAWS, MOST_ROUNDS
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.conditioning import conditioned, given_fitted
from bayescli.model.fitted import Fitted
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.rows import Rows
from bayescli.terms.base import Design
from bayescli.terms.catalog.groups import Groups
from bayescli.terms.new_levels import split
from bayescli.terms.random_parts import Words

FOLDS = 10
_MOST_SHUFFLED = 5_000_000


@immutable(eq=False)
class Fold:
    """Some rows, and the share of each one's weight that is held out."""

    rows: Indices
    shares: Floats


def single_rows(rows: Indices, weights: Floats) -> list[Fold]:
    """Each leaves out one of the rows that a weight stands for, or all of a weight under 1."""
    return [Fold(row, np.minimum(1, 1 / weights[row])) for row in rows[:, None]]


def deal_rows(weights: Floats, rng: np.random.Generator) -> list[Fold]:
    """A weight is cut into equal pieces of at most 1, and the pieces are dealt singly.

    That must be at random: with a tenth of every weight in each fold, what is held out would mirror the rest.
    """
    pieces = np.ceil(weights).astype(np.int64)
    if pieces.sum() > _MOST_SHUFFLED:
        counts = rng.multinomial(pieces, np.full(FOLDS, 1 / FOLDS)).T
    else:
        shuffled = rng.permutation(np.repeat(np.arange(len(pieces)), pieces))
        counts = np.array([np.bincount(shuffled[n::FOLDS], minlength=len(pieces)) for n in range(FOLDS)])
    return [Fold(np.flatnonzero(own), own[own > 0] / pieces[own > 0]) for own in counts if own.any()]


def deal_groups(groups: Indices, weights: Floats, rng: np.random.Generator) -> list[Fold]:
    """A group is held out whole. `weights` are 0 for the rows that are not scored."""
    sizes = np.bincount(groups, weights)
    shuffled = rng.permutation(np.flatnonzero(sizes))
    # Dealt from the largest down, the folds come out of about one size.
    by_size = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    dealt = (np.flatnonzero(np.isin(groups, by_size[first::FOLDS])) for first in range(FOLDS))
    return [Fold(rows, np.ones(len(rows))) for rows in dealt if len(rows)]


def held_out_scores(fit: Fitted, rows: Rows, rng: np.random.Generator) -> Floats:
    """Each row's log predictive density and predicted mean given the fit's own rows, shaped (2, rows)."""
    distinct, seeds = rows.distinct, _seeds_of_new_groups(fit, rng)
    parts = over_blocks(
        lambda block: _score(fit, distinct.rows.take(block), seeds), len(distinct.rows), fit.posterior.draws
    )
    return np.concatenate(list(parts), axis=1)[:, distinct.copy_of]


def _seeds_of_new_groups(fit: Fitted, rng: np.random.Generator) -> dict[Groups, Words]:
    """For each group term that has new groups, a seed for each of them, and 0 for a group that was seen."""
    found = {}
    for groups in fit.model.groups:
        found[groups] = rng.integers(1, 2**64, groups.effects.levels, dtype=np.uint64)
        found[groups][groups.informed(fit.model.rows.designs)] = 0
    return {groups: seeds for groups, seeds in found.items() if seeds.any()}


def _score(fit: Fitted, rows: Rows, seeds: dict[Groups, Words]) -> Floats:
    sums, squares = np.full((2, len(rows)), -np.inf)
    means, rounds = np.zeros((2, len(rows)))
    unsettled, given = np.arange(len(rows)), given_fitted(fit.model, rows.outcomes, fit.posterior.blocks)
    for number in range(MOST_ROUNDS if seeds else 1):
        some = rows.take(unsettled)
        model, blocks, linear = fit.model, fit.posterior.blocks, _linear(fit, some, seeds, number)
        values = model.each_values(model.with_means(linear, some.covariates), blocks)
        plain = likelihood_and_mean(
            model, some, conditioned([each.take(unsettled) for each in given], values)
        )
        likelihood, mean = averaged_scores(
            likelihood_and_mean, plain, model, some, linear, blocks, number + 1
        )
        sums[unsettled] = np.logaddexp(sums[unsettled], log_mean_exp(likelihood))
        squares[unsettled] = np.logaddexp(squares[unsettled], log_mean_exp(2 * likelihood))
        means[unsettled] += mean.mean(axis=1)
        rounds[unsettled] += 1
        with np.errstate(invalid="ignore"):
            unsettled = np.flatnonzero(fit.posterior.draws * np.exp(2 * sums - squares) < ENOUGH_DRAWS)
        if not len(unsettled):
            break
    return np.stack([sums - np.log(rounds), means / rounds])


def _linear(fit: Fitted, rows: Rows, seeds: dict[Groups, Words], round_number: int) -> dict[str, Floats]:
    blocks = fit.posterior.blocks
    draws = np.arange(fit.posterior.draws) + round_number * fit.posterior.draws
    linear = {}
    for key, given in rows.designs.items():
        design, fresh = Design(given), []
        for groups in (groups for groups in seeds if groups in design):
            own, index = seeds[groups][given[groups].index], np.asarray(given[groups].index)
            renumbered = replace(given[groups], index=index + groups.effects.levels * (own > 0))
            design[groups], unseen = split(groups.effects, key, renumbered, seeds[groups])
            fresh += [part.draw(blocks, draws) for part in unseen]
        linear[key] = sum(fresh, design.value(key, blocks))
    return linear
