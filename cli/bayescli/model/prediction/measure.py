"""Anything that follows from a scenario's parameters: a mean, a probability, a predictor."""

from collections.abc import Callable

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.prediction.normal import normal_average
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.view import Point, View, population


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

    def at(self, draws: slice, rows: Indices) -> Floats:
        groups = [population(View(scenario, draws, rows), self.averaged) for scenario in self.scenarios]
        with np.errstate(all="ignore"):
            return normal_average(lambda z: self.function(*(at(z) for at in groups)), len(self.averaged))


def mean_outcome(point: Point) -> Floats:
    return point.view.model.outcome.mean(point.view.conditions, point.values)
