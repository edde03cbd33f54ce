"""`s(x)`: a thin plate regression spline, as a straight line plus penalised terms that share one scale."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.evaluator import whole_constant
from bayescli.language.nodes import Call, Node
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, GaussianBlock, ParameterBlock
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.stan.builder import RowData
from bayescli.terms.base import Learning, PriorContext, TermDesign
from bayescli.terms.encoding import Encoding, finite_numbers, levels_of, present, varying_numbers
from bayescli.terms.fixed_effects import FixedEffect
from bayescli.terms.gaussian import GaussianTerm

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
    """As an encoding it gives the straight part; `penalised` gives the penalised rest."""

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

    def penalised(self, scope: ColumnScope) -> Floats:
        return self._multiplied(_mixed(self._standardised(scope), self.knots, self.mixture), scope)

    def _standardised(self, scope: ColumnScope) -> Floats:
        return (finite_numbers(self.x, scope) - self.centre) / self.spread

    def _multiplied(self, columns: Floats, scope: ColumnScope) -> Floats:
        return columns if self.by is None else columns * self.by.multiplier(scope)[:, None]


@dataclass(frozen=True, eq=False)
class SmoothTerm(GaussianTerm):
    functions, in_a_product = ("s",), "For a curve in each group, write s(x, by = g)."
    other_scales = (0.02, 20.0, 400.0, 8000.0)  # the fastest components are free only at the largest

    curve: Smooth

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["SmoothTerm"]:
        for p in learning.predictors:
            terms = [":".join(node.text for node in product) for product in p.expansion.products]
            for curve in _smooths(p.calls(cls.functions), learning.scope, terms):
                size, label = curve.mixture.shape[1], f"the penalised coefficients of {curve.name}"
                yield cls(
                    {p.key: p}, GaussianBlock(learning.next_gaussian_block, (p.key,), size, label), curve
                )

    @property
    def sd_names(self) -> list[str]:
        return [predictor.qualified(f"sds({self.curve.name})") for predictor in self.predictors.values()]

    def column_names(self) -> list[str]:
        return [predictor.qualified(self.curve.name) for predictor in self.predictors.values()]

    def fixed_effects(self, predictor: str) -> list[FixedEffect]:
        return [FixedEffect((self.curve,))] * bool(self.curve.names())

    def blocks(self, context: PriorContext) -> list[ParameterBlock]:
        [predictor], [name] = self.predictors.values(), self.column_names()
        own = [f"sds({self.curve.name})", f"sds({self.curve.node.text})"]
        keys: list[PriorKey] = [(key, "a parameter") for text in own for key in predictor.prior_keys(text)]
        keys += [(key, "a class of parameters") for key in predictor.prior_keys("sds")]
        basis = context.designs[predictor.key][self].values
        size = context.scales[predictor.key].spread / np.sqrt(
            (basis[basis.any(axis=1)] ** 2).sum(axis=1).mean()
        )
        prior = context.stated.find(self.sd_names[0], keys, ONE_NUMBER) or Prior(
            "student_t", (3.0, 0.0, WIDTH * size)
        )
        names = (f"{name}[{n + 1}]" for n in range(self.effects.levels))
        return self.scales_and_effects([prior], [size], "penalised coefficient", names)

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        return TermDesign(self.curve.penalised(scope))

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        return design.values @ blocks[self.effects.key("r")]

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        yield data.numbers(self.effects.key("Z"), design.values, self.curve.name) * Code(
            self.effects.key("r")
        )

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [self.curve.name]

    def mathml(self, predictor: str) -> list[Markup]:
        return [mathml.of_row(mathml.words(f"penalised part of {self.curve.name}"))]


def _smooths(calls: Sequence[Call], scope: ColumnScope, terms: Collection[str]) -> list[Smooth]:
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

    Their prior is the same in every direction, so the rotation leaves the model as it was.
    """
    penalised, lines = _mixed(x, knots, mixture), np.column_stack([np.ones_like(x), x])
    straight = np.linalg.lstsq(lines, penalised)[0]
    penalised -= lines @ straight
    weighted = penalised * weights[:, None]
    rotation = np.linalg.eigh(weighted.T @ weighted).eigenvectors[:, ::-1]
    size = np.sqrt((penalised**2).sum(axis=1).mean())
    rotated = np.vstack([mixture[:-2], -straight]) @ rotation / size
    # An eigenvector's sign is up to the machine.
    return rotated * np.where(np.exp(-knots / 2).cumsum() @ rotated[:-2] < 0, -1, 1)


TERM = SmoothTerm
