"""Simulated outcomes. They come in fixed tiles, each with its own stream, so any block can be had again."""

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.lazy import Lazy
from bayescli.model.likelihoods.base import Forecast
from bayescli.model.prediction.measure import View, population
from bayescli.model.prediction.scenario import Scenario
from bayescli.slicing import line_blocks

# A tile is as wide as a block of this many values that holds every draw, and as deep as one with every row.
STRIP_VALUES = 2**22


class Simulation:
    """`name` picks the streams: simulations under one name are the same cases."""

    def __init__(self, scenario: Scenario, name: str) -> None:
        name = scenario.stream_name(name)
        self.scenario, self.name = (scenario := _shared_between_outcomes(scenario.continued(), name)), name
        self.draws = scenario.source.posterior.draws
        self.tile_draws = strip(len(scenario))
        self.tile_rows = strip(self.draws * scenario.source.imputations)
        self.averaged = [key for key, inputs in scenario.inputs.items() if inputs.averaged]
        scenario.require_every_column()
        model = scenario.model
        self.fitted = model.rows.take(slice(0)) if model.prior_only else model.rows
        rng = scenario.source.stream("forecast", name, model.outcome.name)
        self.forecast = model.likelihood.forecast(self.fitted.observed, scenario.conditions, rng)

    def at(self, draws: slice, rows: Indices) -> Floats:
        """Shaped (draws, rows)."""
        outcomes = np.empty((draws.stop - draws.start, len(rows)))
        order = np.argsort(rows, kind="stable")
        columns, starts = np.unique(rows[order] // self.tile_rows, return_index=True)
        for top in range(draws.start - draws.start % self.tile_draws, draws.stop, self.tile_draws):
            first, last = max(top, draws.start), min(top + self.tile_draws, draws.stop)
            for column, places in zip(columns.tolist(), np.split(order, starts[1:]), strict=True):
                left = column * self.tile_rows
                tile = self._tile(top, left)[first - top : last - top]
                outcomes[first - draws.start : last - draws.start, places] = tile[:, rows[places] - left]
        return outcomes

    def _tile(self, top: int, left: int) -> Floats:
        draws = slice(top, min(top + self.tile_draws, self.draws))
        rows = np.arange(left, min(left + self.tile_rows, len(self.scenario)))
        return self._outcomes(draws, rows, self.scenario.source.stream("predicted", self.name, top, left))

    def _outcomes(self, draws: slice, rows: Indices, rng: np.random.Generator) -> Floats:
        view = View(self.scenario, draws, rows)
        with np.errstate(all="ignore"):
            deviates = rng.standard_normal((len(self.averaged), *view.shape))
            if self.forecast:
                return np.vstack(list(self._paths(self.forecast, view, deviates)))
            point = population(view, self.averaged)(deviates)
            return view.model.joint.draw(0, view.conditions, point.values, rng, view.shape)

    def _paths(self, forecast: Forecast, tile: View, deviates: Floats) -> Iterator[Floats]:
        """A few draws at a time, as a few cases may rest on many fitted rows."""
        near = self.fitted.take(forecast.neighbours(tile.rows))
        for some in line_blocks(len(tile.draws), len(near) + len(tile.rows), STRIP_VALUES):
            view = View(self.scenario, slice(tile.draws[some][0], tile.draws[some][-1] + 1), tile.rows)
            values = population(view, self.averaged)(deviates[:, some]).values
            yield forecast.draw(view.rows, view.draws, values, view.model.values_on(near, view.blocks))


def _shared_between_outcomes(scenario: Scenario, name: str) -> Scenario:
    """A case that is to be averaged over groups gets a new one of its own, which all its outcomes share."""
    if not scenario.model.outcome.namespace.label:
        return scenario
    shared, seeded = copy(scenario), partial(scenario.seeded, name=name)
    shared.inputs = Lazy(scenario.inputs, lambda key: scenario.inputs[key].with_averaged_as(seeded))
    return shared


def strip(across: int, values: int = STRIP_VALUES) -> int:
    """How many lines of this length fit in a block: a power of two, so that blocks and tiles line up."""
    return 1 << max(0, (values // across).bit_length() - 1)
