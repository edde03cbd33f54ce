"""A few weighted rows whose averages are those of many: recombination (Litterer and Lyons 2012)."""

import numpy as np

from bayescli.language.values import Floats, Indices

_SPARE_DIRECTIONS = 10


def few_rows(values: Floats, weights: Floats, most: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """`values` has a line for each quantity. The averages are kept in the directions that vary most."""
    sketch = rng.normal(size=(most + _SPARE_DIRECTIONS, len(values))) @ (values - (values @ weights)[:, None])
    # An SVD of so wide a matrix costs many times as much, and the faintest directions need not be exact.
    directions = np.linalg.eigh(sketch @ sketch.T)[1][:, :-most:-1].T @ sketch
    directions /= np.sqrt(np.vecdot(directions, directions) / len(weights))[:, None] + 1e-300
    kept = np.vstack([np.ones(len(weights)), directions])
    rows = rng.permutation(len(weights))
    shares = weights[rows]
    while len(rows) > most:  # Each round drops half of the rows, in groups.
        group = np.arange(len(rows)) * min(len(rows), 2 * most) // len(rows)
        totals, starts = np.bincount(group, shares).astype(float), np.flatnonzero(np.diff(group, prepend=-1))
        means = np.add.reduceat(kept[:, rows] * shares, starts, axis=1) / totals
        shares = shares * (_fewest(means, totals) / totals)[group]
        rows, shares = rows[shares > 0], shares[shares > 0]
    return rows, shares / shares.sum()


def _fewest(points: Floats, weights: Floats) -> Floats:
    """Weights with the same sums, on no more points than these have coordinates (Carathéodory's theorem)."""
    free, weights = np.linalg.qr(points.T, "complete")[0].T[len(points) :].copy(), weights.copy()
    for number, move in enumerate(free):
        last = np.argmax(move / np.where(weights > 0, weights, 1e-300))
        weights = np.maximum(weights - move * weights[last] / move[last], 0)
        free[number + 1 :] -= np.outer(free[number + 1 :, last] / move[last], move)
        weights[last] = free[number + 1 :, last] = 0
    return weights


def calibrated(columns: Floats, weights: Floats, means: Floats) -> Floats:
    """A sample's weights, moved as little as gives its columns these means. A column is a line."""
    centred = columns - (columns @ weights)[:, None]
    slopes = np.linalg.lstsq((centred * weights) @ centred.T, means - columns @ weights, rcond=1e-10)[0]
    moved = weights * np.maximum(1 + slopes @ centred, 0.01)
    return moved / moved.sum()
