"""A scenario's predictors and parameters in some draws and rows."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayescli.families.base import Values
from bayescli.language.values import Floats, Indices
from bayescli.model.lazy import Lazy
from bayescli.model.outcome import Observed
from bayescli.model.prediction.new_levels import spread
from bayescli.model.prediction.scenario import Scenario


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

    def linear(self, key: str) -> Floats:
        """With the effects of averaged groups at zero."""
        if key not in self.predictors:
            inputs = self.scenario.inputs[key]
            total = inputs.design.take(self.rows).value(key, self.blocks)
            for unseen in inputs.new:
                total += unseen.take(self.rows).fresh_effects(self.blocks, self.draws)
            self.predictors[key] = total
        return self.predictors[key]

    def covariate(self, text: str) -> Floats:
        if text not in self.covariates:
            self.covariates[text] = self.scenario.covariates[text][self.rows]
        return self.covariates[text]

    def arrays_read(self) -> list[np.ndarray]:
        """Everything, on all the scenario's rows, that has gone into what was computed here."""
        arrays = [array for key in self.predictors for array in self.scenario.inputs[key].arrays()]
        arrays += [self.scenario.covariates[text] for text in self.covariates]
        return arrays + (self.scenario.conditions.arrays() if "conditions" in vars(self) else [])


class Point:
    """A view, with the effects of averaged groups at some value: `shifts` is added to those predictors."""

    def __init__(self, view: View, shifts: dict[str, Floats]) -> None:
        self.view, model = view, view.model
        self.linear = Lazy(
            model.predictors, lambda k: view.linear(k) + shifts[k] if k in shifts else view.linear(k)
        )
        self.covariates = Lazy(model.nonlinear.covariates if model.nonlinear else (), view.covariate)

    @cached_property
    def values(self) -> Values:
        return self.view.model.values(self.linear, self.covariates, self.view.blocks)


def spread_over_groups(view: View, keys: Sequence[str]) -> Floats:
    terms = [[unseen.take(view.rows) for unseen in view.scenario.inputs[key].averaged] for key in keys]
    return spread(terms, view.blocks, view.shape)


def population(view: View, keys: Sequence[str], widest: float = np.inf) -> Callable[[Floats], Point]:
    """The group at any standard normal deviates, one for each of these predictors.

    `widest` caps the sd of mu over groups.
    """
    root = spread_over_groups(view, keys)
    if widest < np.inf:
        of_mu = root[keys.index("mu")]
        of_mu /= np.maximum(1, np.linalg.norm(of_mu, axis=0) / widest)

    def at(deviates: Floats) -> Point:
        return Point(view, dict(zip(keys, np.einsum("ij...,j...->i...", root, deviates), strict=True)))

    return at if keys else lambda _: Point(view, {})
