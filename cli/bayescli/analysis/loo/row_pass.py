"""One pass over blocks of a model's distinct rows, which scores each in some draws."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from bayescli.families.base import Values
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.conditioning import conditioned, given_others, row_log_likelihood
from bayescli.model.large_blocks import release
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.progress import UNNAMED_STAGE, report
from bayescli.slicing import line_blocks, on_threads
from bayescli.terms.base import Design

Result = TypeVar("Result")
# From rows' log-likelihoods and means in each draw, and the shares of them that can be left out: the mean
# without the row, its elpd, its p_loo, and a figure for the tail of its weights.
Scorer = Callable[[Floats, Floats, Floats | None], list[Floats]]

_BLOCK_VALUES = 2**18
_LEAST_ACROSS = 64  # sums over longer blocks of rows would lose digits in single precision
_MOST_CONVERTED = 2**25  # values of a block of parameters


@immutable(eq=False)
class Scored:
    """`by_row` has the fitted values and the scorer's four figures. The others have an entry for each draw.

    `log_likelihood` is these rows' share of the joint one. `r_squared` means something only for all the rows.
    """

    by_row: Floats
    log_likelihood: Floats
    r_squared: Floats


@immutable(eq=False)
class RowPass:
    """Each distinct row has one of `shares` in R². With `single`, rows and draws are in single precision."""

    model: Model
    shares: Floats
    single: bool = False

    @cached_property
    def counts(self) -> Floats:
        return self.model.rows.distinct.weights

    def run(self, rows: Indices, blocks: Blocks, scorer: Scorer, averaging: Floats | None = None) -> Scored:
        """`averaging` weighs the draws for the fitted values."""
        model, distinct = self.model, self.model.rows.distinct.rows
        y, draws = distinct.outcomes[0].y, next(iter(blocks.values())).shape[1]
        centre = float(self.shares @ y)
        sums = np.stack([self.counts, self.shares, self.shares * (y - centre)])
        designs = (own.values for design in distinct.designs.values() for own in design.values())
        # A factored design would convert the draws back for each block of rows.
        if self.single and all(isinstance(each, np.ndarray) for each in designs):
            blocks = {
                key: _single(own) if own.size <= _MOST_CONVERTED else own for key, own in blocks.items()
            }

        @np.errstate(invalid="ignore", over="ignore")
        def one(block: slice) -> tuple[Floats, Floats]:
            some = _in_single(distinct.take(rows[block])) if self.single else distinct.take(rows[block])
            linear = model.linear(some.designs, blocks)
            values = model.each_values(model.with_means(linear, some.covariates), blocks)
            given, joint = ([], None) if model.independent else given_others(model, rows[block], blocks)
            plain = likelihood_and_mean(model, some, conditioned(given, values) or values)
            likelihood, mean = averaged_scores(likelihood_and_mean, plain, model, some, linear, blocks)
            if (weights := some.weights) is not None:
                likelihood = np.where(weights[:, None] > 0, likelihood, 0)
            if self.single:
                likelihood, mean = _single(likelihood), _single(mean)
            predicted, *scores = scorer(likelihood, mean, None if weights is None else np.minimum(weights, 1))
            if given:  # Fitted values are the regression's, which owe nothing to a row's neighbours.
                mean = _mean(model, some, values, likelihood.shape)
            fitted = mean.mean(axis=1) if averaging is None else mean @ averaging.astype(mean.dtype)
            mean, own = np.subtract(mean, centre, order="C"), sums[:, rows[block]].astype(mean.dtype)
            total = own[0] @ likelihood if joint is None else joint
            by_draw = [total, own[1] @ mean, own[2] @ mean, own[1] @ np.square(mean, out=mean)]
            for each in blocks.values():
                release(each)
            return np.array([fitted, predicted, *scores], dtype=float), np.stack(by_draw)

        parts, totals = [], np.zeros((4, draws))
        for by_row, by_draw in over_blocks(one, len(rows), max(_LEAST_ACROSS, draws // (1 + self.single))):
            parts.append(by_row)
            totals += by_draw
            report("Scoring the rows", min(1, len(parts) * parts[0].shape[1] / len(rows)))
        report(UNNAMED_STAGE, 0)
        joint, first, product, second = totals
        with np.errstate(all="ignore"):
            explained = np.maximum(second - first**2, 0)
            residual = sums[2] @ (y - centre) - 2 * product + explained
            return Scored(np.concatenate(parts, axis=1), joint, explained / (explained + residual))


def _in_single(rows: Rows) -> Rows:
    designs = {
        key: Design({term: replace(own, values=_single(own.values)) for term, own in design.items()})
        for key, design in rows.designs.items()
    }
    outcomes = tuple(
        replace(own, modelled=_single(own.modelled), known={k: _single(x) for k, x in own.known.items()})
        for own in rows.outcomes
    )
    covariates = {text: _single(values) for text, values in rows.covariates.items()}
    return replace(rows, designs=designs, covariates=covariates, outcomes=outcomes)


@np.errstate(over="ignore")
def _single(values: Any) -> Any:
    is_double = isinstance(values, np.ndarray) and values.dtype == np.float64
    return values.astype(np.float32) if is_double else values


def over_blocks(task: Callable[[slice], Result], rows: int, draws: int) -> Iterator[Result]:
    """The results come in the rows' order, and the blocks do not depend on the number of threads."""
    return on_threads(task, line_blocks(rows, draws, _BLOCK_VALUES))


def likelihood_and_mean(model: Model, rows: Rows, values: Sequence[Values]) -> tuple[Floats, Floats]:
    """Both shaped (rows, draws), and as if each weight were 1. For categories the mean is the probability of
    the row's own. Several outcomes have no one mean. Where rows hang together, give `conditioned` values.
    """
    log_likelihood = row_log_likelihood(model, rows.weighted(None).outcomes, values).T
    if len(values) == 1 and model.outcome.categories:
        return log_likelihood, np.exp(log_likelihood)
    return log_likelihood, _mean(model, rows, values, log_likelihood.shape)


def _mean(model: Model, rows: Rows, values: Sequence[Values], shape: tuple[int, ...]) -> Floats:
    has_mean = len(values) == 1 and model.outcome.has_mean
    mean = model.outcome.mean(rows.observed, values[0]).T if has_mean else np.nan
    return np.broadcast_to(mean, shape)
