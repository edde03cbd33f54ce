"""Anything that follows from a scenario's parameters: a mean, a probability, a predictor."""

from collections.abc import Callable

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Outcome
from bayescli.model.prediction.normal import normal_average
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.view import Point, View, population, spread_over_groups
from bayescli.slicing import evenly_spaced

# On the log scale. The mean over groups is then exp(50) times the typical one, and soon cannot be integrated.
_WIDEST_SD = 10
_MOST_CAPPED, _ROWS_TRIED = 0.01, 50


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
        self.widest = _widest_sd(scenarios[0]) if "mu" in self.averaged else np.inf

    def at(self, draws: slice, rows: Indices) -> Floats:
        groups = [
            population(View(scenario, draws, rows), self.averaged, self.widest) for scenario in self.scenarios
        ]
        with np.errstate(all="ignore"):
            return normal_average(lambda z: self.function(*(at(z) for at in groups)), len(self.averaged))


def log_rate(outcome: Outcome) -> float:
    """How fast the mean's logarithm grows with the predictor of mu, if that is exponentiated; else 0."""
    family = outcome.family
    return 1.0 if family.link.name == "log" or family.exponentiates else outcome.transform.log_rate


def _widest_sd(scenario: Scenario) -> float:
    """A few groups leave some draws of their sd far out, and these must not cost the whole answer.

    Capped, they still lie beyond its interval, and leave ratios as they are. Many such draws get no cap.
    """
    if not (rate := log_rate(scenario.model.outcome)):
        return np.inf
    rows = evenly_spaced(min(_ROWS_TRIED, len(scenario)), len(scenario))
    sds = spread_over_groups(View(scenario, slice(0, scenario.source.posterior.draws), rows), ["mu"])[0, 0]
    return _WIDEST_SD / rate if (rate * sds > _WIDEST_SD).mean(axis=0).max() <= _MOST_CAPPED else np.inf


def mean_outcome(point: Point) -> Floats:
    return point.view.model.outcome.mean(point.view.conditions, point.values)
