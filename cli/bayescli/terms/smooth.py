"""`s(x)`: a thin plate regression spline, as a straight line plus wiggles that share one scale."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.evaluator import whole_constant
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats
from bayescli.terms.categorical import levels_of
from bayescli.terms.encoding import Encoding, finite_numbers, present, varying_numbers

_MOST_KNOTS = 200
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class By:
    """What multiplies a curve: a number, or being in one level."""

    node: Node
    levels: tuple[str, ...] = ()
    level: int = 0

    def multiplier(self, scope: ColumnScope) -> Floats:
        if not self.levels:
            return finite_numbers(self.node, scope)
        return 1.0 * (known_labels(present(self.node, scope), self.levels, self.node).codes == self.level)


@dataclass(frozen=True, eq=False)
class Smooth(Encoding):
    """As an encoding it gives the straight part; `wiggles` gives the penalised rest."""

    name: str
    x: Node
    by: By | None
    with_constant: bool
    with_line: bool
    centre: float
    spread: float
    knots: Floats
    mixture: Floats

    def names(self) -> list[str]:
        return [f"{self.name}[constant]"] * self.with_constant + [f"{self.name}[linear]"] * self.with_line

    def matrix(self, scope: ColumnScope) -> Floats:
        x = self._standardised(scope)
        return self._multiplied(
            np.column_stack([np.ones_like(x)] * self.with_constant + [x] * self.with_line), scope
        )

    def wiggles(self, scope: ColumnScope) -> Floats:
        return self._multiplied(_mixed(self._standardised(scope), self.knots, self.mixture), scope)

    def _standardised(self, scope: ColumnScope) -> Floats:
        return (finite_numbers(self.x, scope) - self.centre) / self.spread

    def _multiplied(self, columns: Floats, scope: ColumnScope) -> Floats:
        return columns if self.by is None else columns * self.by.multiplier(scope)[:, None]


def learn_smooths(calls: Sequence[Call], scope: ColumnScope, terms: Collection[str]) -> list[Smooth]:
    """A predictor's curves, beside its other `terms`. A straight part that is there already is left out."""
    smooths = [smooth for call in calls for smooth in _curves(call, scope, terms)]
    sloped = {*terms}
    for number, smooth in sorted(enumerate(smooths), key=lambda pair: pair[1].by is not None):
        x, by = smooth.x.text, smooth.by
        by_text = by.node.text if by else x
        # The lines of all labels add up to one line, so the first label's stands for that.
        is_overall = by is None or (by.levels and by.level == 0)
        if {f"{x}:{by_text}", f"{by_text}:{x}"} & sloped or (is_overall and x in sloped):
            smooths[number] = replace(smooth, with_line=False)
        if is_overall:
            sloped.add(x)
    return smooths


def _curves(call: Call, scope: ColumnScope, terms: Collection[str]) -> list[Smooth]:
    """One curve, or one for each level of `by`."""
    if len(call.positional) > 1:
        raise UserError(
            call.place, "s() takes one variable", "Name the other arguments: s(x, k = 20, by = g)."
        )
    bound = bind(call, "x", "k by")
    size = whole_constant(bound["k"], 3, _MOST_KNOTS // 2) if "k" in bound else None
    raw = varying_numbers(bound["x"], scope, size or 3)
    centre, spread = float(raw.mean()), float(raw.std())
    x = (raw - centre) / spread
    distinct = np.unique(x)
    knots = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_KNOTS)).round().astype(int)]
    thin_plate = _thin_plate(knots, size or min(10, len(knots)))

    def smooth(name: str, by: By | None) -> Smooth:
        weights = np.ones_like(x) if by is None else by.multiplier(scope)
        mixture = _decorrelated(thin_plate, knots, x, weights)
        constant = by is not None and not by.levels and by.node.text not in terms
        return Smooth(call, name, bound["x"], by, constant, True, centre, spread, knots, mixture)

    if "by" not in bound:
        return [smooth(call.text, None)]
    by = present(bound["by"], scope)
    if by.kind == "number":
        return [smooth(call.text, By(bound["by"]))]
    levels = levels_of(by, bound["by"])
    return [smooth(f"{call.text}[{level}]", By(bound["by"], levels, n)) for n, level in enumerate(levels)]


def _mixed(x: Floats, knots: Floats, mixture: Floats) -> Floats:
    """`mixture` has a row for the cubic around each knot, then one for the constant and one for x."""
    distinct, rows = np.unique(x, return_inverse=True)
    blocks = np.split(distinct, range(_ROWS_AT_ONCE, len(distinct), _ROWS_AT_ONCE))
    cubics = np.vstack([_cubics(block, knots) @ mixture[:-2] for block in blocks])
    return (cubics + mixture[-2] + distinct[:, None] * mixture[-1])[rows]


def _cubics(x: Floats, knots: Floats) -> Floats:
    distances = np.abs(x[:, None] - knots)
    return distances * distances * distances


def _thin_plate(knots: Floats, size: int) -> Floats:
    """Wood's (2003) low-rank basis, scaled so that the penalty is the coefficients' sum of squares."""
    energy = _cubics(knots, knots)
    values, vectors = np.linalg.eigh(energy)
    leading = vectors[:, np.argsort(-np.abs(values))[:size]]
    lines = np.column_stack([np.ones_like(knots), knots])
    allowed = leading @ np.linalg.qr(leading.T @ lines, mode="complete").Q[:, 2:]
    penalties, axes = np.linalg.eigh(allowed.T @ energy @ allowed)
    scaled = allowed @ axes / np.sqrt(np.maximum(penalties, penalties[-1] * 1e-14))
    return np.vstack([scaled, np.zeros((2, size - 2))])


def _decorrelated(mixture: Floats, knots: Floats, x: Floats, weights: Floats) -> Floats:
    """Free of any straight part, uncorrelated in the data, and of size 1 together.

    The wiggles' prior is the same in every direction, so the rotation leaves the model as it was.
    """
    wiggles, lines = _mixed(x, knots, mixture), np.column_stack([np.ones_like(x), x])
    straight = np.linalg.lstsq(lines, wiggles)[0]
    wiggles -= lines @ straight
    weighted = wiggles * weights[:, None]
    rotation = np.linalg.eigh(weighted.T @ weighted).eigenvectors[:, ::-1]
    size = np.sqrt((wiggles**2).sum(axis=1).mean())
    rotated = np.vstack([mixture[:-2], -straight]) @ rotation / size
    # An eigenvector's sign is up to the machine.
    return rotated * np.where(np.exp(-knots / 2).cumsum() @ rotated[:-2] < 0, -1, 1)
