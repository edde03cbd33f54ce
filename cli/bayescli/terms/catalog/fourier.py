"""`fourier(t, period, k)`: a cycle of known length, as pairs of sines and cosines."""

import math

import numpy as np

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.calendar import periods_as_dates
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constant, whole_constant
from bayescli.language.nodes import Call, Node
from bayescli.language.time_steps import learn_time_step
from bayescli.language.values import Floats, Value
from bayescli.terms.encoding import Encoding, finite_numbers, varying_numbers

_MOST_PAIRS = 100
_DAYS_IN_A_MONTH = 365.25 / 12
# The length of the mean of unit vectors that all point nearly one way. Uneven months reach 0.99.
_IN_PHASE = 0.97


@immutable(eq=False)
class Fourier(Encoding):
    t: Node
    period: float
    pairs: int

    def names(self) -> list[str]:
        return self._indexed([f"{wave}{n}" for n in range(1, self.pairs + 1) for wave in ("sin", "cos")])

    def matrix(self, scope: ColumnScope) -> Floats:
        angles = _angles(finite_numbers(self.t, scope), self.period)[:, None] * np.arange(1, self.pairs + 1)
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(angles), 2 * self.pairs)

    def turns(self, scope: ColumnScope) -> float:
        return float(np.ptp(scope.numbers(self.t))) / self.period * self.pairs


def learn_fourier(call: Call, scope: ColumnScope) -> Fourier:
    bound = bind(call, "t period", "k")
    pairs = whole_constant(bound["k"], 1, _MOST_PAIRS) if "k" in bound else 1
    if not 0 < (period := constant(bound["period"])) < math.inf:
        remedy = "Give the length of one cycle, such as 365.25 for a year of dates."
        raise UserError(bound["period"].place, f"{bound['period'].text} is not a period", remedy)
    t = bound["t"]
    if (given := scope.column(t)).kind == "label" and periods_as_dates(given).kind == "date":
        t = Call(t.place, "as.Date", (t,), ())
    times = Value(np.unique(varying_numbers(t, scope, 2)), scope.column(t).kind)
    term = Fourier(call, t, period, pairs)
    _refuse_aliases(term, times)
    varying_numbers(term.t, scope, 2 * pairs + 1)
    return term


def _angles(times: Floats, period: float) -> Floats:
    return 2 * np.pi * (times % period / period)


def _refuse_aliases(term: Fourier, times: Value) -> None:
    """Seen at `n` points of each cycle, harmonic `j` looks the same as harmonic `n - j`."""
    points, spacing = _points_in_a_cycle(term, times)
    if 2 * term.pairs < points:
        return
    most = max(0, math.ceil(points / 2) - 1)
    problem = (
        f"harmonic {most + 1} of a period of {term.period:g} is aliased: "
        f"{term.t.text} {spacing}, so it cannot be told from a slower wave"
    )
    in_days = " Dates count days: a year is 365.25, a week 7 and a day 1." * (times.kind == "date")
    remedy = f"Use k = {most} or fewer, or check the period." if most else "Check the period."
    raise UserError(term.node.place, problem, remedy + in_days)


def _points_in_a_cycle(term: Fourier, times: Value) -> tuple[float, str]:
    points, spacing = math.inf, ""
    try:
        step = learn_time_step(times, term.t)
    except UserError:
        pass  # irregular times may still fall at a few points only
    else:
        points = round(term.period / step.size / (_DAYS_IN_A_MONTH if step.unit == "month" else 1), 2)
        spacing = f"moves in steps of {step.description}"
    angles, cycles = _angles(times.numbers, term.period), np.ptp(times.numbers) / term.period
    for count in range(1, int(min(2 * term.pairs, points - 1)) + 1):
        # Times that span less than one turn are in phase only because they are close.
        if count * cycles > 0.9 and abs(np.exp(1j * count * angles).mean()) > _IN_PHASE:
            return count, f"falls at or near only {count} of the cycle's points"
    return points, spacing


ENCODINGS = {"fourier": learn_fourier}
