"""`bs()` and `ns()`: regression splines with the bases of R's splines package."""

import numpy as np
import scipy

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constant, constants, whole_constant
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats
from bayescli.terms.encoding import Encoding, finite_numbers, varying_numbers

_MOST_COLUMNS = 200


@immutable(eq=False)
class Spline(Encoding):
    """Each column is a mixture of B-splines. A natural spline runs straight beyond its boundary."""

    x: Node
    knots: Floats
    degree: int
    mixture: Floats
    natural: bool

    def names(self) -> list[str]:
        return self._indexed(range(1, self.mixture.shape[1] + 1))

    def matrix(self, scope: ColumnScope) -> Floats:
        x = finite_numbers(self.x, scope)
        curves = scipy.interpolate.BSpline(self.knots, self.mixture, self.degree)
        if not self.natural:
            return curves(x)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        return curves(inside) + curves(inside, nu=1) * (x - inside)[:, None]


def learn_spline(call: Call, scope: ColumnScope) -> Spline:
    natural = call.function == "ns"
    bound = bind(call, "x", f"df knots {'' if natural else 'degree'} intercept Boundary.knots")
    degree = whole_constant(bound["degree"], 1, 10) if "degree" in bound else 3
    intercept = "intercept" in bound and bool(constant(bound["intercept"]))
    x = varying_numbers(bound["x"], scope, 2)
    ends = np.sort(constants(bound["Boundary.knots"]) if "Boundary.knots" in bound else [x.min(), x.max()])
    inner = _inner_knots(bound, x[(x >= ends[0]) & (x <= ends[-1])], (1 if natural else degree) + intercept)
    if len(ends) != 2 or not np.isfinite(ends).all() or (np.diff([ends[0], *inner, ends[1]]) <= 0).any():
        problem = "the knots must differ, and lie inside the two boundary knots"
        raise UserError(
            call.place, problem, "Lower df, or state knots = c(...) within the range of the data."
        )
    knots = np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])
    mixture = np.eye(len(inner) + degree + 1)[:, (not intercept) :]
    if natural:
        curvature_at_ends = scipy.interpolate.BSpline(knots, mixture, degree)(ends, nu=2)
        mixture = mixture @ _complement(curvature_at_ends.T)
    return Spline(call, bound["x"], knots, degree, mixture, natural)


def _inner_knots(bound: dict[str, Node], x: Floats, columns_without_knots: int) -> Floats:
    if "knots" in bound:
        return np.sort(constants(bound["knots"]))
    if "df" not in bound or not x.size:
        return np.empty(0)
    count = whole_constant(bound["df"], columns_without_knots, _MOST_COLUMNS) - columns_without_knots
    return np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])


def _complement(columns: Floats) -> Floats:
    """Householder's basis for what the columns leave, as R's qr() gives it."""
    return np.linalg.qr(columns, mode="complete").Q[:, columns.shape[1] :]


ENCODINGS = {"bs": learn_spline, "ns": learn_spline}
