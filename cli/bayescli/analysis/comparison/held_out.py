"""The scores of rows that a fit has not seen. A group that it saw no row of is integrated over."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.pointwise import likelihood_and_mean, over_blocks
from bayescli.analysis.psis import log_mean_exp
from bayescli.families.base import Values
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted
from bayescli.model.prediction.fresh_groups import Words
from bayescli.model.prediction.unseen import split
from bayescli.model.rows import Rows

# A row of a new group gets fresh effects in every draw, again and again until so many of them have counted.
_ENOUGH_DRAWS = 400
_MOST_ROUNDS = 50


def held_out_scores(fit: Fitted, rows: Rows, rng: np.random.Generator) -> Floats:
    """Each row's log predictive density and predicted mean, shaped (2, rows)."""
    distinct, seeds = rows.distinct, _seeds_of_new_groups(fit, rng)
    parts = over_blocks(
        lambda block: _score(fit, distinct.rows.take(block), seeds), len(distinct.rows), fit.posterior.draws
    )
    return np.concatenate(list(parts), axis=1)[:, distinct.copy_of]


def _seeds_of_new_groups(fit: Fitted, rng: np.random.Generator) -> dict[int, Words]:
    """For each group term that has new groups, a seed for each of them, and 0 for a group that was seen."""
    found = {}
    for predictor in fit.model.predictors:
        for part, design in zip(predictor.parts, fit.model.rows.designs[predictor.key].parts, strict=True):
            if design.index is not None and part.effects.number not in found:
                seeds = rng.integers(1, 2**64, part.effects.levels, dtype=np.uint64)
                seeds[design.index] = 0
                found[part.effects.number] = seeds
    return {number: seeds for number, seeds in found.items() if seeds.any()}


def _score(fit: Fitted, rows: Rows, seeds: dict[int, Words]) -> Floats:
    sums, squares = np.full((2, len(rows)), -np.inf)
    means, rounds = np.zeros((2, len(rows)))
    unsettled = np.arange(len(rows))
    for number in range(_MOST_ROUNDS if seeds else 1):
        some = rows.take(unsettled)
        likelihood, mean = likelihood_and_mean(
            fit.model.outcome, some.observed, _values(fit, some, seeds, number)
        )
        sums[unsettled] = np.logaddexp(sums[unsettled], log_mean_exp(likelihood))
        squares[unsettled] = np.logaddexp(squares[unsettled], log_mean_exp(2 * likelihood))
        means[unsettled] += mean.mean(axis=1)
        rounds[unsettled] += 1
        with np.errstate(invalid="ignore"):
            unsettled = np.flatnonzero(fit.posterior.draws * np.exp(2 * sums - squares) < _ENOUGH_DRAWS)
        if not len(unsettled):
            break
    return np.stack([sums - np.log(rounds), means / rounds])


def _values(fit: Fitted, rows: Rows, seeds: dict[int, Words], round_number: int) -> Values:
    model, blocks = fit.model, fit.posterior.blocks
    draws = np.arange(fit.posterior.draws) + round_number * fit.posterior.draws
    linear = {}
    for predictor in model.predictors:
        design = rows.designs[predictor.key]
        parts, fresh = list(design.parts), []
        for place, (part, given) in enumerate(zip(predictor.parts, design.parts, strict=True)):
            if given.index is not None and part.effects.number in seeds:
                own = seeds[part.effects.number][given.index]
                renumbered = replace(given, index=np.where(own > 0, part.effects.levels, given.index))
                parts[place], unseen, _ = split(part, renumbered)
                fresh.append(replace(unseen, seeds=own).fresh_effects(blocks, draws))
        linear[predictor.key] = sum(fresh, predictor.value(replace(design, parts=tuple(parts)), blocks))
    return model.values(linear, rows.covariates, blocks)
