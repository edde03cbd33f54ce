"""Weighted sums of single effects. They move when an effect does, but give away no group's name or value."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from bayescli.analysis.monte_carlo import Batching, monte_carlo_errors
from bayescli.analysis.results import Checksums
from bayescli.analysis.summaries import pooled
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted

_LEAST_IN_A_SUM, _MOST_SUMS = 3, 24
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def checksums(fits: Sequence[Fitted]) -> Iterator[Checksums]:
    model = fits[0].model
    for key, block in model.layout.items():
        for number, column in enumerate(() if block.is_basis else block.columns):
            count = len(block.names) // len(block.columns)
            own = slice(number * count, (number + 1) * count)
            names = block.names[own]
            # By name, so that the order of the file's rows does not matter.
            weights = _weights(count)[:, np.argsort(sorted(range(count), key=names.__getitem__))]
            draws = pooled([weights @ fit.posterior.blocks[key][own] for fit in fits])
            of_mean, of_sd = monte_carlo_errors(draws, Batching(len(fits)))
            digest = hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()[:16]
            figures = draws.mean(axis=1), draws.std(axis=1, ddof=1), of_mean, of_sd
            yield Checksums(column, block.kind, count, digest, draws, *figures)


def _weights(count: int) -> Floats:
    """Each effect enters one sum. No two weights are equal, and their signs cancel a shift that all share."""
    sums, places = int(np.clip(count // _LEAST_IN_A_SUM, 1, _MOST_SUMS)), np.arange(count)
    weights = np.zeros((sums, count))
    weights[places % sums, places] = (-1) ** (places // sums) * (1 + places * _GOLDEN_RATIO % 1 / 2)
    return weights
