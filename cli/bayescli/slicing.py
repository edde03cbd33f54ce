"""Parts of a long array: blocks small enough to hold, and evenly spaced places."""

import numpy as np

from bayescli.language.values import Indices


def line_blocks(lines: int, across: int, most_values: int) -> list[slice]:
    """`lines` of `across` values each, in blocks of up to `most_values`, or else of one line."""
    step = max(1, most_values // across)
    return [slice(start, start + step) for start in range(0, lines, step)]


def evenly_spaced(count: int, among: int) -> Indices:
    """`count` places from 0 to below `among`."""
    return np.arange(count) * among // max(1, count)
