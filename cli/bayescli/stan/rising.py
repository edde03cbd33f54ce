"""Coefficients held in order by a change of variable that leaves them alone where they are well apart."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.stan.fragment import Fragment, render

_LEAST_GAP = 0.2  # in its unit: where a start that is out of order is put


@immutable
class RisingGaps:
    """Each of `pairs` is the places in `b` of two neighbours. Their gap is `unit * softplus(raw / unit)`."""

    pairs: tuple[tuple[int, int], ...] = ()
    units: tuple[float, ...] = ()

    def fragment(self) -> Fragment:
        return (
            render("rising", {"gap_unit": np.array(self.units)}, pairs=self.pairs)
            if self.pairs
            else Fragment()
        )

    def unbent(self, b: Floats) -> Floats:
        raw = b.copy()
        for (low, high), unit in zip(self.pairs, self.units, strict=True):
            gap = (b[high] - b[low]) / unit if b[high] > b[low] else _LEAST_GAP
            raw[high] = raw[low] + unit * (gap + np.log(-np.expm1(-gap)))
        return raw


def rising_gaps(rising: Sequence[Sequence[int]], factor: Floats, free: list[int]) -> RisingGaps:
    """`factor` is a root of the rough covariance of the `free` coefficients."""
    pairs = tuple(pair for places in rising for pair in pairwise(places))
    spreads = (np.linalg.norm(factor[free.index(high)] - factor[free.index(low)]) for low, high in pairs)
    return RisingGaps(pairs, tuple(map(float, spreads)))
