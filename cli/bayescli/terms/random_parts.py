"""What a term adds to some cases that a draw does not settle, such as a new group's effect."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayescli.dataset.table import Cases
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats, Indices, Mask
from bayescli.parameters.blocks import Blocks

Words = NDArray[np.uint64]

_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)


@immutable(eq=False)
class CaseContext:
    """Cases to be predicted, and `scope` to read them by.

    `stream` gives the same generator for the same purpose, whatever the table. `typical` cases are made up
    for a picture, and give only the ordinary predictors.
    """

    cases: Cases
    scope: ColumnScope
    stream: Callable[..., np.random.Generator]
    typical: bool = False
    continues: bool = False  # whether outcomes are asked about, which carry on from the fitted rows


@immutable(eq=False)
class RandomPart:
    """A summand of a predictor that is normal with mean zero, given a draw.

    `values` has a row for each case, which is zero where it adds nothing. With `seeds`, one for each case,
    it is drawn; with none, it is averaged over. Parts with different `source`s are independent.
    """

    source: str
    values: Floats
    seeds: Words | None

    @property
    def units(self) -> float:
        """How many groups inform its spread."""
        return math.inf

    def take(self, rows: Indices) -> Self:
        return replace(self, values=self.values[rows], seeds=None if self.seeds is None else self.seeds[rows])

    def only_in(self, rows: Mask) -> Self:
        return replace(self, values=self.values * rows[:, None])

    def arrays(self) -> list[np.ndarray]:
        """Cases that are equal in all of these get equal values."""
        return [*self.values.T, *([] if self.seeds is None else [self.seeds.view(np.float64)])]

    def draw(self, blocks: Blocks, draws: Indices) -> Floats:
        """Shaped (draws, rows). A case's value must not depend on which rows or draws are asked for."""
        raise NotImplementedError

    def covariance(self, other: Self, blocks: Blocks) -> Floats:
        """With itself or another part of its source, in each case. It broadcasts to (draws, rows)."""
        raise NotImplementedError


def spread(averaged: Sequence[Sequence[RandomPart]], blocks: Blocks, shape: tuple[int, int]) -> Floats:
    """A root of the covariance of some predictors' parts, shaped (predictors, predictors, draws, rows)."""
    total = np.zeros((len(averaged), len(averaged), *shape))
    members = [(place, part) for place, parts in enumerate(averaged) for part in parts]
    for one, first in members:
        for other, second in members:
            if second.source == first.source:
                total[one, other] += first.covariance(second, blocks)
    return cholesky(total)


def cholesky(covariance: Floats) -> Floats:
    """The matrices lie along the first two axes. Unlike NumPy's, this allows singular ones."""
    root = np.zeros_like(covariance)
    for column in range(len(covariance)):
        rest = covariance[column:, column] - (root[column:, :column] * root[column, :column]).sum(axis=1)
        has_spread = rest[0] > 1e-12 * covariance[column, column]
        root[column:, column] = rest / np.sqrt(np.where(has_spread, rest[0], np.inf))
    return root


def group_seeds(groups: Iterable[object], rng: np.random.Generator) -> Words:
    """A new group's effects follow from its label and the draw, so are the same wherever they are used."""
    salt = rng.bytes(16)
    digests = (hashlib.blake2b(ascii(group).encode(), digest_size=8, key=salt).digest() for group in groups)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def standard_normals(seeds: Words, draws: Indices, width: int) -> Floats:
    """Shaped (draws, width, groups). NumPy's generators cannot enter many streams midway at once."""
    places = 2 * (draws[:, None, None] * width + np.arange(width)[:, None]) + 1
    radius, turn = _uniforms(seeds, places), _uniforms(seeds, places + 1)
    return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)


def _uniforms(seeds: Words, places: Indices) -> Floats:
    """The numbers at these places in each seed's SplitMix64 sequence, scaled to (0, 1]."""
    bits = seeds + places.astype(np.uint64) * _SPLITMIX_STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(11)) + np.uint64(1)) * 2.0**-53
