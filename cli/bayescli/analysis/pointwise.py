"""Each row's log-likelihood and expected outcome in each draw, a block of rows at a time."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bayescli.families.base import Values
from bayescli.language.values import Floats
from bayescli.model.likelihoods.base import Likelihood
from bayescli.model.outcome import Observed
from bayescli.slicing import line_blocks

Result = TypeVar("Result")

_BLOCK_VALUES = 2**18
_MOST_THREADS = 8


def over_blocks(task: Callable[[slice], Result], rows: int, draws: int) -> Iterator[Result]:
    """The results come in the rows' order, and the blocks do not depend on the number of threads."""
    # Once glibc has freed a large array it reuses smaller ones, instead of faulting in new pages for each.
    np.empty(30 * 2**20, dtype=np.uint8)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        yield from threads.map(task, line_blocks(rows, draws, _BLOCK_VALUES))


def likelihood_and_mean(likelihood: Likelihood, observed: Observed, values: Values) -> tuple[Floats, Floats]:
    """Both shaped (rows, draws), and as if each weight were 1. For categories the mean is the probability of
    the row's own.
    """
    known = {name: array for name, array in observed.known.items() if name != "weights"}
    outcome, log_likelihood = (
        likelihood.outcome,
        likelihood.log_likelihood(replace(observed, known=known), values).T,
    )
    if outcome.categories:
        return log_likelihood, np.exp(log_likelihood)
    mean = outcome.mean(observed, values).T if outcome.has_mean else np.nan
    return log_likelihood, np.broadcast_to(mean, log_likelihood.shape)
