"""Weighted sums of single effects. They move when an effect does, but give away no group's name or value."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.analysis.monte_carlo import Batching, monte_carlo_errors
from bayescli.analysis.results import Checksums
from bayescli.analysis.summaries import pooled
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Fitted
from bayescli.model.large_blocks import pieces

_LEAST_IN_A_SUM, _MOST_SUMS = 3, 24
_BLOCK_VALUES = 2**21
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def checksums(fits: Sequence[Fitted]) -> Iterator[Checksums]:
    model = fits[0].model
    for key, block in model.layout.items():
        for number, column in enumerate(() if block.is_basis else block.columns):
            count = len(block.names) // len(block.columns)
            own = slice(number * count, (number + 1) * count)
            names = block.names[own]
            # By name, so that the order of the file's rows does not matter.
            places = np.argsort(sorted(range(count), key=names.__getitem__))
            draws = pooled([_sums(fit.posterior.blocks[key][own], places) for fit in fits])
            of_mean, of_sd = monte_carlo_errors(draws, Batching(len(fits)))
            digest = hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()[:16]
            figures = draws.mean(axis=1), draws.std(axis=1, ddof=1), of_mean, of_sd
            yield Checksums(column, block.kind, count, digest, draws, *figures)


def _sums(effects: Floats, places: Indices) -> Floats:
    """Each effect enters one sum. No two weights are equal, and their signs cancel a shift that all share."""
    count = int(np.clip(len(places) // _LEAST_IN_A_SUM, 1, _MOST_SUMS))
    weights = (-1) ** (places // count) * (1 + places * _GOLDEN_RATIO % 1 / 2)
    sums = np.zeros((count, effects.shape[1]))
    for some in pieces(effects, _BLOCK_VALUES):
        for number, total in enumerate(sums):
            own = places[some] % count == number
            total += weights[some][own] @ effects[some][own]
    return sums
