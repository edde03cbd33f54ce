"""A scenario's parameters in some draws and rows, and what follows from them, such as a mean."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayescli.families.base import Values
from bayescli.families.links import LOG
from bayescli.language.values import Floats, Indices
from bayescli.model.lazy import Lazy
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.prediction.given import Given
from bayescli.model.prediction.normal import normal_average
from bayescli.model.prediction.scenario import Scenario
from bayescli.slicing import evenly_spaced
from bayescli.terms.random_parts import spread

# On the log scale. The mean over groups is then exp(50) times the typical one, and soon cannot be integrated.
_WIDEST_SD = 10
_MOST_CAPPED, _ROWS_TRIED = 0.01, 50


class View:
    """A scenario in some draws and rows. It notes what is read of it."""

    def __init__(self, scenario: Scenario, draws: slice, rows: Indices) -> None:
        self.scenario, self.model, self.rows = scenario, scenario.model, rows
        self.span, self.draws = draws, np.arange(draws.start, draws.stop)
        self.shape = len(self.draws), len(rows)
        self.blocks = scenario.source.posterior.at(draws)
        self.predictors: dict[str, Floats] = {}
        self.covariates: dict[str, Floats] = {}

    @cached_property
    def conditions(self) -> Observed:
        return self.scenario.conditions.take(self.rows)

    @cached_property
    def given(self) -> Given:
        return self.scenario.given

    @cached_property
    def residuals(self) -> dict[int, Floats]:
        """Of the simulated outcomes that this one reads, where its own residual is correlated with them."""
        drawn = self.scenario.correlated_draws
        return {number: simulation().residuals(self.span, self.rows) for number, simulation in drawn.items()}

    @cached_property
    def direction(self) -> Floats:
        """The mean direction of an angle over the averaged groups, which is not the mean of theirs."""
        family, typical = self.model.outcome.family, Point(self, {}).values
        assert family.period
        radians, middle = 2 * np.pi / family.period, family.mean(typical)
        keys = [key for key, inputs in self.scenario.inputs.items() if inputs.averaged]
        group = population(self, keys)

        def resultant(deviates: Floats) -> Floats:
            values = group(deviates).values
            angle = radians * (family.mean(values) - middle)
            return family.resultant_length(values) * np.stack([np.sin(angle), np.cos(angle)])

        return middle + np.arctan2(*normal_average(resultant, len(keys))) / radians

    def linear(self, key: str) -> Floats:
        """With the effects of averaged groups at zero."""
        if key not in self.predictors:
            inputs = self.scenario.inputs[key]
            total = inputs.design.take(self.rows).value(key, self.blocks)
            for part in inputs.new:
                total += part.take(self.rows).draw(self.blocks, self.draws)
            self.predictors[key] = total
        return self.predictors[key]

    def covariate(self, text: str) -> Floats:
        if text not in self.covariates:
            self.covariates[text] = self.scenario.covariate(text, self.span, self.rows)
        return self.covariates[text]

    def arrays_read(self) -> list[np.ndarray]:
        """Everything, on all the scenario's rows, that has gone into what was computed here."""
        arrays = [array for key in self.predictors for array in self.scenario.inputs[key].arrays()]
        arrays += [self.scenario.covariates[text] for text in self.covariates]
        is_drawn = (self.covariates and self.scenario.drawn.columns) or vars(self).get("residuals")
        is_told = "given" in vars(self) and self.given.reads_table
        arrays += [np.arange(len(self.scenario))] * bool(is_drawn or is_told)
        is_located = "conditions" in vars(self) or "given" in vars(self)
        return arrays + (self.scenario.conditions.arrays() if is_located else [])


class Point:
    """A view, with the effects of averaged groups at some value: `shifts` is added to those predictors."""

    def __init__(self, view: View, shifts: dict[str, Floats]) -> None:
        self.view, model = view, view.model
        self.linear = Lazy(
            model.predictors, lambda k: view.linear(k) + shifts[k] if k in shifts else view.linear(k)
        )
        self.covariates = Lazy(
            (t for each in model.nonlinear.values() for t in each.covariates), view.covariate
        )

    @cached_property
    def values(self) -> Values:
        return self.view.model.values(self.linear, self.covariates, self.view.blocks)

    @property
    def given_drawn(self) -> Values:
        """The parameters of the outcome's distribution, given the simulated outcomes that it reads."""
        if not (residuals := self.view.residuals):
            return self.values
        return self.view.model.joint.given_residuals(0, self.view.conditions, self.values, residuals)

    @property
    def forecast(self) -> Values:
        """In a `continued` scenario, the parameters of each case's outcome under all that it is `given`."""
        view, given = self.view, self.view.given
        if not view.model.independent:
            return given.conditional(view.rows, view.blocks).of(self.values)
        if not given.others:
            return self.given_drawn
        residuals = given.residuals(view.rows, view.blocks)
        return view.model.joint.given_residuals(0, view.conditions, self.values, residuals)


def spread_over_groups(view: View, keys: Sequence[str]) -> Floats:
    terms = [[part.take(view.rows) for part in view.scenario.inputs[key].averaged] for key in keys]
    return spread(terms, view.blocks, view.shape)


def population(view: View, keys: Sequence[str], widest: float = np.inf) -> Callable[[Floats], Point]:
    """The group at any standard normal deviates, one for each of these predictors.

    `widest` caps the sd of mu over groups.
    """
    root = spread_over_groups(view, keys)
    if widest < np.inf:
        of_mu = root[keys.index(view.model.outcome.key("mu"))]
        of_mu /= np.maximum(1, np.linalg.norm(of_mu, axis=0) / widest)

    def at(deviates: Floats) -> Point:
        return Point(view, dict(zip(keys, np.einsum("ij...,j...->i...", root, deviates), strict=True)))

    return at if keys else lambda _: Point(view, {})


class Measure:
    """A function of one scenario, or several side by side, averaged over groups where they say so."""

    def __init__(self, function: Callable[..., Floats], *scenarios: Scenario) -> None:
        self.function, self.scenarios = function, scenarios
        trials = [View(scenario, slice(0, 1), np.arange(1)) for scenario in scenarios]
        with np.errstate(all="ignore"):
            function(*(Point(view, {}) for view in trials))
        self.predictors = list(trials[0].predictors)
        self.inputs = [array for view in trials for array in view.arrays_read()]
        self.averaged = [key for key in self.predictors if scenarios[0].inputs[key].averaged]
        self.widest = (
            _widest_sd(scenarios[0]) if scenarios[0].model.outcome.key("mu") in self.averaged else np.inf
        )

    def at(self, draws: slice, rows: Indices) -> Floats:
        groups = [
            population(View(scenario, draws, rows), self.averaged, self.widest) for scenario in self.scenarios
        ]
        with np.errstate(all="ignore"):
            return normal_average(lambda z: self.function(*(at(z) for at in groups)), len(self.averaged))


def log_rate(outcome: Outcome) -> float:
    """How fast the mean's logarithm grows with the predictor of mu, if that is exponentiated; else 0."""
    family = outcome.family
    return 1.0 if family.link is LOG or family.exponentiates else outcome.transform.log_rate


def _widest_sd(scenario: Scenario) -> float:
    """A few groups leave some draws of their sd far out, and these must not cost the whole answer.

    Capped, they still lie beyond its interval, and leave ratios as they are. Many such draws get no cap.
    """
    if not (rate := log_rate(scenario.model.outcome)):
        return np.inf
    rows = evenly_spaced(min(_ROWS_TRIED, len(scenario)), len(scenario))
    view = View(scenario, slice(0, scenario.source.posterior.draws), rows)
    sds = spread_over_groups(view, [scenario.model.outcome.key("mu")])[0, 0]
    return _WIDEST_SD / rate if (rate * sds > _WIDEST_SD).mean(axis=0).max() <= _MOST_CAPPED else np.inf


def mean_forecast(point: Point) -> Floats:
    """The mean of what a `continued` scenario simulates."""
    return _mean(point, point.forecast)


def mean_outcome(point: Point) -> Floats:
    return _mean(point, point.given_drawn)


def _mean(point: Point, values: Values) -> Floats:
    view, outcome = point.view, point.view.model.outcome
    mean = outcome.mean(view.conditions, values)
    if outcome.family.period and any(view.scenario.inputs[key].averaged for key in view.predictors):
        return outcome.transform.inverse(view.direction)
    return mean
