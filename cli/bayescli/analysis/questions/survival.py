"""The hazard and the restricted mean of a time, from the distribution that cdf() describes."""

from collections.abc import Callable

import numpy as np

from bayescli.errors import UserError
from bayescli.families.tails import log_between, partial_mean
from bayescli.language.nodes import Node
from bayescli.language.values import Floats
from bayescli.model.outcome import Outcome
from bayescli.model.outcome.distribution import Distribution
from bayescli.model.prediction.measure import Measure, Point
from bayescli.model.prediction.scenario import Scenario

# Lobatto's rule on 0 to 1. It reads both ends, so it cannot miss a fall that is over before its first node.
_NODES = np.array([0, (1 - (3 / 7) ** 0.5) / 2, 0.5, (1 + (3 / 7) ** 0.5) / 2, 1])
_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180
_TOLERANCE, _NARROWEST = 1e-6, 2.0**-60


def check_times(scenario: Scenario, times: Floats, node: Node) -> None:
    """`times` has one for each row."""
    outcome, family = scenario.model.outcome, scenario.model.outcome.family
    start = _start(outcome, scenario.conditions.known.get("lb"), scenario.conditions.known.get("ub"))
    if outcome.categories or family.discrete or family.period or (start < 0).any():
        problem = f"under the {family.name} family, {outcome.name} is not a time that runs on from 0"
        raise UserError(node.place, problem, "Ask for cdf(), or use a family such as weibull or lognormal.")
    if not (np.isfinite(times) & (times > 0)).all():
        raise UserError(node.place, f"{node.text} will not do as a time", "Give numbers above 0.")
    outcome.refuse_past_follow_up(times)


@np.errstate(all="ignore")
def _start(outcome: Outcome, lb: Floats | None, ub: Floats | None) -> Floats:
    """The least value that the raw outcome can take."""
    lower, upper = outcome.family.bounds
    if outcome.transform.increasing:
        return outcome.transform.inverse(np.maximum(lower, -np.inf if lb is None else lb))
    return outcome.transform.inverse(np.minimum(upper, np.inf if ub is None else ub))


def hazard(scenario: Scenario, times: Floats) -> tuple[Measure, Callable[[Floats], Floats]]:
    """A measure, and the hazard from its value. Over groups it is the mean density by the mean survival."""

    def logs(point: Point) -> list[Floats]:
        return _log_density_and_survival(point, times[point.view.rows])

    alone = Measure(lambda point: np.exp(np.subtract(*logs(point))), scenario)
    if not alone.averaged:
        return alone, lambda value: value
    both = Measure(lambda point: np.exp(np.stack(logs(point), axis=1)), scenario)
    return both, np.errstate(all="ignore")(lambda value: value[:, 0] / value[:, 1])


def _distribution(point: Point) -> Distribution:
    return point.view.model.outcome.distribution(point.view.conditions, point.forecast)


def _log_density_and_survival(point: Point, times: Floats) -> list[Floats]:
    transform, own = point.view.model.outcome.transform, _distribution(point)
    family, (low, high), y = own.family, own.bounds, transform.forward(times, clip=True)
    # A family's density may allow for ties among the fitted times, which its hazard does not.
    log_tail = family.log_tail(y, own.values, True)
    density = np.where(log_tail > -np.inf, family.log_hazard(y, own.values) + log_tail, -np.inf)
    density = np.where((y >= low) & (y <= high), density + transform.log_jacobian(times), -np.inf)
    y = np.clip(y, low, high)
    survival = log_between(family, *((y, high) if transform.increasing else (low, y)), own.values)
    mass = log_between(family, low, high, own.values) if own.truncated else 0
    return [np.broadcast_to(each - mass, point.view.shape) for each in (density, survival)]


def restricted_mean(scenario: Scenario, times: Floats) -> Measure:
    """The area under the survival curve from 0."""
    if not scenario.model.outcome.transform.steps:
        try:
            return Measure(lambda point: _by_partial_mean(point, times[point.view.rows]), scenario)
        except NotImplementedError:
            pass
    return Measure(lambda point: _by_quadrature(point, times[point.view.rows]), scenario)


def _by_partial_mean(point: Point, times: Floats) -> Floats:
    own = _distribution(point)
    if own.truncated:
        raise NotImplementedError  # the difference of two partial means loses its digits after a late entry
    area = partial_mean(own.family, times, own.values, False) + times * own.tail(times, True)
    # Under wide priors the whole mean can overflow, though this part of it is small.
    return (
        np.broadcast_to(area, point.view.shape) if np.isfinite(area).all() else _by_quadrature(point, times)
    )


def _by_quadrature(point: Point, times: Floats) -> Floats:
    """All draws and rows share the panels, each of which is halved until that changes nothing."""
    outcome, own, known = point.view.model.outcome, _distribution(point), point.view.conditions.known
    start = np.minimum(_start(outcome, known.get("lb"), known.get("ub")), times)
    least, shape = np.zeros(point.view.shape), point.view.shape

    def survival(share: float) -> Floats:
        at = start + share * (times - start)
        above = own.tail(outcome.transform.forward(at, clip=True), outcome.transform.increasing)
        np.fmax(least, share * above, out=least)  # the curve falls, so its area is at least this
        return np.broadcast_to(above, shape)

    def panel(low: float, high: float, ends: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Its area, and the height in its middle."""
        inner = [survival(low + node * (high - low)) for node in _NODES[1:-1]]
        return (high - low) * np.tensordot(_WEIGHTS, np.array([ends[0], *inner, ends[1]]), 1), inner[1]

    def area(low: float, high: float, ends: tuple[Floats, Floats], rough: tuple[Floats, Floats]) -> Floats:
        middle = (low + high) / 2
        halves = (low, middle, (ends[0], rough[1])), (middle, high, (rough[1], ends[1]))
        finer = [panel(*half) for half in halves]
        total = finer[0][0] + finer[1][0]
        if high - low < _NARROWEST or not (np.abs(total - rough[0]) > _TOLERANCE * least).any():
            return total
        return area(*halves[0], finer[0]) + area(*halves[1], finer[1])

    ends = survival(0), survival(1)
    return start + (times - start) * area(0, 1, ends, panel(0, 1, ends))
