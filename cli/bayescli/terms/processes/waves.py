"""A Gaussian process as a sum of sines and cosines whose weights are independent and normal.

A kernel is an integral over its spectrum, and this is that integral by the midpoint rule. With evenly spaced
frequencies it is a Hilbert basis (Solin and Särkkä 2020), whose domain must grow with the length scale. Here
they crowd towards 0 instead, so that a length scale ten times as long costs only a few more waves.

Each input is measured in its own range, from its middle.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.terms.processes.kernels import Kernel

# Around the frequency w, the waves repeat only after the width of the domain and this many times 1 / w.
_CLEARANCE = 12.0
_LOWEST = 1.5  # below this many radians per longest length scale, the spacing is even again
_SLACK = 1.05
_NEWTON_STEPS = 30
# Weights never vanish altogether, so that their prior precision stays finite.
LEAST_SCALE = 1e-10


@immutable(eq=False)
class Waves:
    """For each input: the domain's `widths`, the `highest` frequency, and the `longest` length scale served.

    They come in order of frequency, the lowest first.
    """

    widths: Floats
    highest: Floats
    longest: Floats

    def __len__(self) -> int:
        return len(self._orders)

    def at_most(self, count: int) -> "Waves":
        """With the highest frequencies lowered until no more than `count` are left."""
        waves = self
        while waves._counts.prod() * 2 ** len(self.widths) > 8 * count or len(waves) > count:
            waves = replace(waves, highest=waves.highest * 0.97)
        return waves

    def matrix(self, points: Floats) -> Floats:
        """`points` are shaped (rows, inputs)."""
        product = np.ones((len(points), len(self)))
        for x, (frequencies, _), orders in zip(points.T, self._axes, self._orders.T, strict=True):
            angles = x[:, None] * frequencies
            product *= np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(x), -1)[:, orders]
        return product

    @cached_property
    def squares(self) -> Floats:
        """Of the frequencies, shaped (waves, inputs)."""
        return self._of_each(0) ** 2

    def amplitudes(self, kernel: Kernel) -> Floats:
        """The weights' scales if every length scale were 1 and the spectrum were flat."""
        return np.sqrt(kernel.peak * (2 * self._of_each(1)).prod(axis=1))

    def scales(self, kernel: Kernel, lengths: Floats) -> Floats:
        """The weights' sds in a process of sd 1, from `lengths` shaped (inputs, draws)."""
        decay = kernel.decay(self.squares @ lengths**2)
        return self.amplitudes(kernel)[:, None] * np.sqrt(lengths.prod(axis=0)) * decay + LEAST_SCALE

    def _of_each(self, part: int) -> Floats:
        pairs = zip(self._axes, self._orders.T, strict=True)
        return np.column_stack([axis[part][orders // 2] for axis, orders in pairs])

    @cached_property
    def _counts(self) -> Floats:
        """Of the frequencies along each input."""
        return np.ceil(_place(self.highest, self.widths, _LOWEST / self.longest)[0])

    @cached_property
    def _axes(self) -> list[tuple[Floats, Floats]]:
        """The frequencies along each input, and their spacing."""
        axes: list[tuple[Floats, Floats]] = []
        for count, width, lowest in zip(self._counts, self.widths, _LOWEST / self.longest, strict=True):
            wanted, frequencies = np.arange(count) + 0.5, np.zeros(int(count))
            for _ in range(_NEWTON_STEPS):  # The function is concave, so no step overshoots.
                place, slope = _place(frequencies, width, lowest)
                frequencies = frequencies + (wanted - place) / slope
            axes.append((frequencies, 1 / slope))
        return axes

    @cached_property
    def _orders(self) -> Indices:
        """Shaped (waves, inputs): 2k for the cosine of an input's kth frequency, and 2k + 1 for its sine."""
        orders = np.indices([2 * int(count) for count in self._counts]).reshape(len(self.widths), -1).T
        inner_edges = [
            (frequencies - spacing / 2).clip(0)[own // 2]
            for (frequencies, spacing), own in zip(self._axes, orders.T, strict=True)
        ]
        radii = ((np.column_stack(inner_edges) / self.highest) ** 2).sum(axis=1).round(9)
        return orders[np.argsort(radii, kind="stable")[: np.count_nonzero(radii <= 1)]]


def _place(frequencies: Floats, width: Floats, lowest: Floats) -> tuple[Floats, Floats]:
    """How many of the frequencies lie below each of these, and the slope of that."""
    place = _SLACK * width * frequencies + _CLEARANCE * np.arcsinh(frequencies / lowest)
    return place / math.tau, (_SLACK * width + _CLEARANCE / np.hypot(frequencies, lowest)) / math.tau
