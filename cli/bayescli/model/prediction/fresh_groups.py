"""The effects of new groups: a function of the label and the draw, so the same wherever they are used."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayescli.language.values import Floats, Indices
from bayescli.terms.grouping import Group

Words = NDArray[np.uint64]

_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)


def group_seeds(groups: Sequence[Group], rng: np.random.Generator) -> Words:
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
