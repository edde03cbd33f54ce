"""How much a figure would differ in another run: Monte Carlo standard errors, from the means of batches."""

from collections.abc import Sequence

import numpy as np

from bayescli.analysis.results import Answer, Errors, Summary
from bayescli.analysis.summaries import pooled
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Mask
from bayescli.model.fitted import Convergence, Fitted
from bayescli.slicing import line_blocks

_BLOCK_VALUES = 2**17
_TAIL = 0.05
_LEAST_BATCHES, _MOST_BATCHES, _LEAST_LENGTH = 4, 40, 25


@immutable
class Batching:
    """The draws come from `fits` imputations, one after another.

    With `redrawn`, the other run has imputations of its own, so differences between them count as error.
    """

    fits: int = 1
    redrawn: bool = False

    def shape(self, draws: int) -> tuple[int, int]:
        """How many sets of batches there are, and how many batches each has."""
        if self.redrawn:
            return 1, min(self.fits, draws)
        batches = int(np.clip(draws // self.fits // _LEAST_LENGTH, _LEAST_BATCHES, _MOST_BATCHES))
        return (self.fits, batches) if draws >= self.fits * batches else (1, min(draws, batches))

    def error_of_mean(self, values: Floats) -> Floats:
        """`values` is shaped (quantities, draws). Never less than for independent draws."""
        draws = values.shape[1]
        sets, batches = self.shape(draws)
        edges = np.arange(sets * batches + 1) * draws // (sets * batches)
        means = np.add.reduceat(values, edges[:-1], axis=1, dtype=float) / np.diff(edges)
        spread = means.reshape(len(values), sets, batches).var(axis=2, ddof=1).mean(axis=1)
        return np.sqrt(np.maximum(spread / (sets * batches), values.var(axis=1) / draws))


def monte_carlo_errors(draws: Floats, batching: Batching) -> Floats:
    """Of each quantity's mean and of its sd, shaped (2, quantities)."""
    errors = np.empty((2, len(draws)))
    with np.errstate(all="ignore"):
        for some in line_blocks(len(draws), draws.shape[1], _BLOCK_VALUES):
            block = np.asarray(draws[some], dtype=float, order="C")
            deviations = block - block.mean(axis=1, keepdims=True)
            sd = np.sqrt(np.vecdot(deviations, deviations) / block.shape[1])
            deviations /= np.where(sd > 0, sd, 1)[:, None]
            of_sd = batching.error_of_mean(deviations**2) / 2
            errors[:, some] = sd * batching.error_of_mean(deviations), sd * of_sd
    return errors


def sampler_convergence(fits: Sequence[Fitted]) -> Convergence:
    """The imputations' chains are never compared: they have different data."""
    return Convergence(
        np.max([fit.convergence.rhat for fit in fits], axis=0),
        np.sum([fit.convergence.ess_bulk for fit in fits], axis=0),
        np.sum([fit.convergence.ess_tail for fit in fits], axis=0),
    )


def pooled_convergence(fits: Sequence[Fitted]) -> Convergence:
    """No more effective draws than the variation between the imputations allows, however long each chain."""
    within = sampler_convergence(fits)
    if len(fits) == 1:
        return within
    parts = [
        _sizes_between(pooled([fit.posterior.blocks[key][some] for fit in fits]), len(fits))
        for key, block in fits[0].posterior.layout.items()
        for some in line_blocks(len(block.names), len(fits) * fits[0].posterior.draws, _BLOCK_VALUES)
    ]
    bulk, tail = np.hstack(parts)
    return Convergence(within.rhat, np.minimum(within.ess_bulk, bulk), np.minimum(within.ess_tail, tail))


def _sizes_between(draws: Floats, imputations: int) -> Floats:
    """For the bulk and for the tails, with each imputation's mean as one independent figure."""

    def size(values: Floats) -> Floats:
        between = values.reshape(len(values), imputations, -1).mean(axis=2).var(axis=1, ddof=1) / imputations
        return np.divide(values.var(axis=1), between, out=np.full(len(values), np.inf), where=between > 0)

    low, high = np.quantile(draws, [_TAIL, 1 - _TAIL], axis=1, keepdims=True)
    return np.array([size(draws), np.minimum(size(draws <= low), size(draws <= high))])


def parameter_errors(summary: Summary, fits: Sequence[Fitted], chosen: Mask) -> Errors:
    """Of the `chosen` parameters, which are whole blocks."""
    layout = fits[0].posterior.layout
    ends = np.cumsum([len(block.names) for block in layout.values()])
    keys = [key for key, end in zip(layout, ends, strict=True) if layout[key].names and chosen[end - 1]]
    blocks = (pooled([fit.posterior.blocks[key] for fit in fits]) for key in keys)
    mean, sd = np.hstack([np.empty((2, 0)), *(_pooled_errors(block, len(fits)) for block in blocks)])
    return _of_summary(summary.take(chosen), mean, sd, fits)


def answer_errors(answer: Answer, fits: Sequence[Fitted]) -> Errors:
    """A long answer keeps too few draws to tell, so it is taken to mix as slowly as the slowest parameter."""
    draws = sum(fit.posterior.draws for fit in fits)
    if answer.draws.shape[1] == draws:
        mean, sd = _pooled_errors(answer.draws, len(fits))
        return _of_summary(answer.summary, mean, sd, fits)
    effective = np.fmin.reduce(pooled_convergence(fits).ess_bulk, initial=draws)
    mean = answer.summary.sd / np.sqrt(effective)
    if answer.draws.shape[1] >= _LEAST_LENGTH * len(fits) > _LEAST_LENGTH:
        # A row with an imputed value varies between imputations more than any parameter does.
        mean = np.maximum(mean, monte_carlo_errors(answer.draws, Batching(len(fits), redrawn=True))[0])
    return _of_summary(answer.summary, mean, np.full(len(mean), np.nan), fits)


def _pooled_errors(draws: Floats, imputations: int) -> Floats:
    """The imputations' means carry the sampler's error too, but a few of them can agree by chance."""
    within = monte_carlo_errors(draws, Batching(imputations))
    if imputations == 1:
        return within
    return np.maximum(within, monte_carlo_errors(draws, Batching(imputations, redrawn=True)))


def _of_summary(summary: Summary, mean: Floats, sd: Floats, fits: Sequence[Fitted]) -> Errors:
    levels = np.array([0.5, (1 - summary.interval) / 2, (1 + summary.interval) / 2, *summary.quantiles])
    least = least_quantile_errors(summary.all_quantiles, levels, sum(fit.posterior.draws for fit in fits))
    return Errors(
        np.where(summary.heavy_tails, np.nan, mean), np.where(summary.heavy_tails, np.nan, sd), least
    )


@np.errstate(all="ignore")
def least_quantile_errors(quantiles: Floats, levels: Floats, draws: int) -> Floats:
    """`quantiles` is shaped (levels, quantities). The result is 0 where two of them tie.

    A quantile's error is that of its level, over the density there. This takes the draws as independent, and
    the highest mean density between it and any other of the quantiles.
    """
    errors = np.zeros_like(quantiles)
    for place, level in enumerate(levels):
        others = ~np.isclose(levels, level)
        slopes = np.abs((quantiles[others] - quantiles[place]) / (levels[others, None] - level))
        errors[place] = np.fmin.reduce(slopes, axis=0) * np.sqrt(level * (1 - level) / draws)
    return errors
