"""Weighted sums of single effects. They move when an effect does, but give away no group's name or value."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayescli.analysis.summaries import pooled
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted

_LEAST_IN_A_SUM, _MOST_SUMS = 3, 24
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class Checksums:
    """Of one thing that varies, such as `x|school` or `s(x)`. `draws` is shaped (sums, draws)."""

    name: str
    kind: str
    count: int
    hash_of_names: str
    draws: Floats


def checksums(fits: Sequence[Fitted]) -> Iterator[Checksums]:
    model = fits[0].model
    for key, block in model.layout.items():
        for number, column in enumerate(block.columns):
            count = len(block.names) // len(block.columns)
            own = slice(number * count, (number + 1) * count)
            names = block.names[own]
            # By name, so that the order of the file's rows does not matter.
            weights = _weights(count)[:, np.argsort(sorted(range(count), key=names.__getitem__))]
            yield Checksums(
                column,
                block.kind,
                count,
                hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()[:16],
                pooled([weights @ fit.posterior.blocks[key][own] for fit in fits]),
            )


def _weights(count: int) -> Floats:
    """Each effect enters one sum. No two weights are equal, and their signs cancel a shift that all share."""
    sums, places = int(np.clip(count // _LEAST_IN_A_SUM, 1, _MOST_SUMS)), np.arange(count)
    weights = np.zeros((sums, count))
    weights[places % sums, places] = (-1) ** (places // sums) * (1 + places * _GOLDEN_RATIO % 1 / 2)
    return weights
