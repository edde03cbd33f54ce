"""`poly(x, degree)`: R's orthogonal polynomials, kept as their three-term recurrence."""

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.degrees import Degrees, degrees, raised
from bayescli.language.evaluator import constant, whole_constant
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats
from bayescli.terms.encoding import Encoding, finite_numbers, varying_numbers

_HIGHEST_DEGREE = 30


@immutable(eq=False)
class Recurrence:
    rows: int
    centres: list[float]
    norms: list[float]


@immutable(eq=False)
class Polynomial(Encoding):
    x: Node
    degree: int
    recurrence: Recurrence | None

    def names(self) -> list[str]:
        return self._indexed(range(1, self.degree + 1))

    def degrees(self) -> list[Degrees]:
        return [raised(degrees(self.x), power) for power in range(1, self.degree + 1)]

    def matrix(self, scope: ColumnScope) -> Floats:
        x = finite_numbers(self.x, scope)
        if self.recurrence is None:
            return x[:, None] ** np.arange(1, self.degree + 1)
        return orthogonal_values(x, self.recurrence)


def learn_polynomial(call: Call, scope: ColumnScope) -> Polynomial:
    bound = bind(call, "x", "degree raw")
    degree = whole_constant(bound["degree"], 1, _HIGHEST_DEGREE) if "degree" in bound else 1
    x = varying_numbers(bound["x"], scope, degree + 1)
    raw = "raw" in bound and constant(bound["raw"])
    return Polynomial(call, bound["x"], degree, None if raw else orthogonal_recurrence(x, degree))


def orthogonal_recurrence(x: Floats, degree: int) -> Recurrence:
    centres, norms = [], [0.0]
    before, current = np.zeros_like(x), np.full_like(x, len(x) ** -0.5)
    for _ in range(degree):
        centres.append(float(x @ current**2))
        following = (x - centres[-1]) * current - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, current = current, following / norms[-1]
    return Recurrence(len(x), centres, norms)


def orthogonal_values(x: Floats, recurrence: Recurrence) -> Floats:
    columns, norms = [np.zeros_like(x), np.full_like(x, recurrence.rows**-0.5)], recurrence.norms
    for step, centre in enumerate(recurrence.centres):
        columns.append(((x - centre) * columns[-1] - norms[step] * columns[-2]) / norms[step + 1])
    return np.column_stack(columns[2:])


ENCODINGS = {"poly": learn_polynomial}
