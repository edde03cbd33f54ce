"""Outcomes simulated for the fitted rows, for predictive checks."""

from collections.abc import Sequence

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.randomness import stream
from bayescli.slicing import evenly_spaced

MOST_ROWS = 10_000


def replicates(fits: Sequence[Fitted], seed: int, count: int) -> tuple[Indices, Floats]:
    """A sample of the rows, in order, and `count` outcomes for each, shaped (count, rows). Never censored.

    The draws are spread evenly over the chains and imputations. A category is its position among the labels.
    """
    total, draws = len(fits[0].model.rows), fits[0].posterior.draws
    rows = np.arange(total)
    if total > MOST_ROWS:
        rows = np.sort(stream(seed, "replicated rows").choice(total, MOST_ROWS, replace=False))
    which, draw = np.divmod(evenly_spaced(count, len(fits) * draws), draws)
    simulated = np.empty((count, len(rows)))
    for number in np.unique(which).tolist():
        fit, own = fits[number], which == number
        blocks = {key: block[:, draw[own]] for key, block in fit.posterior.blocks.items()}
        rng = stream(seed, "replicates", number)
        simulated[own] = simulate(fit.model, fit.model.rows.take(rows), blocks, rng)
    return rows, simulated


def simulate(model: Model, rows: Rows, blocks: Blocks, rng: np.random.Generator) -> Floats:
    """One outcome for each draw and row."""
    shape = (blocks["b"].shape[1], len(rows))
    return model.likelihood.draw(rows.observed, model.values_on(rows, blocks), rng, shape)
