"""The penalised columns of smooths, scaled so that the penalty is their coefficients' sum of squares.

Saved fits hold only the coefficients, so the same rows must give the same columns on every machine.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.dataset.outline import needs_rows
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.slicing import evenly_spaced

MOST_KNOTS = {1: 200, 2: 600}  # by the number of inputs
_ROWS_AT_ONCE = 10_000
# On a square grid the two axes would have equal eigenvalues, and so no eigenvectors in particular.
_STRETCH = np.array([1, 1.0001])
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Basis:
    def columns(self, inputs: Floats) -> Floats:
        """`inputs` are shaped (rows, variables)."""
        raise NotImplementedError


@immutable(eq=False)
class ThinPlate(Basis):
    """Wood's (2003) low-rank thin plate spline of one or two inputs, which are centred and of about size 1.

    `mixture` has a row for the function around each knot, then one for the constant and one for each input.
    """

    knots: Floats
    mixture: Floats

    @classmethod
    def learn(cls, inputs: Floats, size: int) -> "ThinPlate":
        """A saved fit holds the knots. So a curve's are means of neighbouring values, if it has enough.

        A surface's stay at its points, and out of the file: moving them changes a fit to sparse points.
        """
        distinct = distinct_points(inputs)[0]
        if inputs.shape[1] > 1 or (count := min(len(distinct) // 2, MOST_KNOTS[1])) < size:
            return cls.at_points(inputs, size)
        cells = np.split(distinct, evenly_spaced(count, len(distinct))[1:])
        return cls.at_points(
            np.array([distinct[0], *(x.mean(axis=0) for x in cells[1:-1]), distinct[-1]]), size
        )

    @classmethod
    def at_points(cls, inputs: Floats, size: int) -> "ThinPlate":
        """`size` counts the constant and the straight parts too."""
        knots = _knots(inputs)
        energy, lines = _radial(knots, knots), _lines(knots)
        values, vectors = np.linalg.eigh(energy)
        leading, free = vectors[:, np.argsort(-np.abs(values))[:size]], lines.shape[1]
        allowed = leading @ np.linalg.qr(leading.T @ lines, mode="complete").Q[:, free:]
        penalties, axes = np.linalg.eigh(allowed.T @ energy @ allowed)
        scaled = allowed @ axes / np.sqrt(np.maximum(penalties, penalties[-1] * 1e-14))
        return cls(knots, np.vstack([scaled, np.zeros((free, size - free))]))

    def as_saved(self) -> "ThinPlate":
        """A surface's knots are rows of the data, and they can be worked out from its mixture too."""
        return self if self.knots.shape[1] == 1 else ThinPlate(self.knots[:0], self.mixture[:0])

    def columns(self, inputs: Floats) -> Floats:
        if not len(self.knots):
            error = needs_rows("a surface s(x, z)")
            remedy = f"{error.remedy} For a fit that predicts on its own, write t2(x, z) or gp(x, z)."
            raise UserError(error.place, error.problem, remedy)
        distinct, rows = distinct_points(inputs)
        blocks = np.split(distinct, range(_ROWS_AT_ONCE, len(distinct), _ROWS_AT_ONCE))
        radial, lines = np.split(self.mixture, [len(self.knots)])
        curved = np.vstack([_radial(block, self.knots) @ radial for block in blocks])
        return (curved + _lines(distinct) @ lines)[rows]

    def decorrelated(self, inputs: Floats, weights: Floats) -> "ThinPlate":
        """Free of any straight part, uncorrelated in the data, and of size 1 together.

        Their prior is the same in every direction, so the rotation leaves the model as it was.
        """
        penalised, lines, count = self.columns(inputs), _lines(inputs), len(self.knots)
        straight = np.linalg.lstsq(lines, penalised)[0]
        penalised -= lines @ straight
        weighted = penalised * weights[:, None]
        rotation = np.linalg.eigh(weighted.T @ weighted).eigenvectors[:, ::-1]
        size = np.sqrt((penalised**2).sum(axis=1).mean())
        rotated = np.vstack([self.mixture[:count], -straight]) @ rotation / size
        # An eigenvector's sign is up to the machine.
        signs = np.where(np.exp(-self.knots[:, 0] / 2).cumsum() @ rotated[:count] < 0, -1, 1)
        return replace(self, mixture=rotated * signs)


@immutable(eq=False)
class Cycle(Basis):
    """A periodic cubic spline of an input that counts cycles. Waves are the eigenfunctions of its penalty."""

    harmonics: int
    means: Floats

    @classmethod
    def learn(cls, inputs: Floats, harmonics: int) -> "Cycle":
        return cls(harmonics, cls(harmonics, np.zeros(1)).columns(inputs).mean(axis=0))

    def columns(self, inputs: Floats) -> Floats:
        orders = np.arange(1, self.harmonics + 1)
        angles = 2 * np.pi * (inputs % 1) * orders
        return np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(orders**2, 2) - self.means


@immutable(eq=False)
class Tensor(Basis):
    """Products of one column for each input: from its spline, or where it has none, from its straight line.

    These are the blocks of Wood, Scheipl and Faraway (2013), each with a penalty of its own.
    """

    margins: tuple[ThinPlate | None, ...]

    def columns(self, inputs: Floats) -> Floats:
        each = (
            margin.columns(x[:, None]) if margin else _lines(x[:, None])
            for margin, x in zip(self.margins, inputs.T, strict=True)
        )
        return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(inputs), -1), each)


def distinct_points(inputs: Floats) -> tuple[Floats, np.ndarray]:
    """Of one or two inputs, sorted; and each row's place among them."""
    # Sorting pairs as complex numbers is many times quicker than sorting rows.
    packed = np.ascontiguousarray(inputs).view(complex if inputs.shape[1] == 2 else float)[:, 0]
    distinct, rows = np.unique(packed, return_inverse=True)
    return distinct.view(float).reshape(-1, inputs.shape[1]), rows


def _knots(inputs: Floats) -> Floats:
    distinct, most = distinct_points(inputs)[0], MOST_KNOTS[inputs.shape[1]]
    if inputs.shape[1] == 1:
        return distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), most)).round().astype(int)]
    # Even steps through a grid could fall on one of its lines.
    return distinct[np.sort(np.argsort(np.arange(len(distinct)) * _GOLDEN_RATIO % 1)[:most])]


def _lines(inputs: Floats) -> Floats:
    return np.column_stack([np.ones(len(inputs)), inputs])


def _radial(points: Floats, knots: Floats) -> Floats:
    if points.shape[1] == 1:
        distances = np.abs(points - knots.T)
        return distances * distances * distances
    squares = sum(
        np.subtract.outer(*pair) ** 2
        for pair in zip((points * _STRETCH).T, (knots * _STRETCH).T, strict=True)
    )
    return squares * np.log(np.maximum(squares, 1e-300))
