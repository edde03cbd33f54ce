"""Simulated outcomes. They come in fixed tiles, each with its own stream, so any block can be had again."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from bayescli.language.values import Floats, Indices
from bayescli.model.likelihoods.base import Forecast
from bayescli.model.prediction.common_numbers import AlikeInEveryRow
from bayescli.model.prediction.given import given_to
from bayescli.model.prediction.measure import Point, View, population
from bayescli.model.prediction.scenario import Scenario
from bayescli.slicing import line_blocks

# A tile is as wide as a block of this many values that holds every draw, and as deep as one with every row.
STRIP_VALUES = 2**22
_STRIPS_KEPT = 4


class Simulation:
    """`name` picks the streams: simulations under one name are the same cases.

    The rows fall into `columns` of tiles. Where an outcome feeds back on itself these are the stages in which
    the rows must be drawn, and the finished ones are kept for those that follow. Unless
    `from_table`, the outcomes that the table gives say nothing of its empty ones.
    """

    def __init__(self, scenario: Scenario, name: str, from_table: bool = True) -> None:
        name = scenario.stream_name(name)
        self.scenario, self.name = (scenario := scenario.continued().with_groups_drawn(name)), name
        self.draws = scenario.source.posterior.draws
        self.tile_draws = strip(len(scenario))
        self.tile_rows = strip(self.draws * scenario.source.imputations)
        every = np.arange(len(scenario))
        self.column_of = every // self.tile_rows if scenario.stages is None else scenario.stages
        ends = np.bincount(self.column_of).cumsum()
        self.columns = np.split(np.argsort(self.column_of, kind="stable"), ends[:-1])
        self.finished: Callable[[int], list[Floats]] = lru_cache(_STRIPS_KEPT)(lambda top: [])
        self.averaged = [key for key, inputs in scenario.inputs.items() if inputs.averaged]
        scenario.require_every_column()
        model = scenario.model
        self.given = scenario.given if from_table else given_to(scenario, from_table=False)
        rng = scenario.source.stream("forecast", name, model.outcome.name)
        self.forecast = model.likelihood.forecast(self.given.rows.known, self.given.rows.asked, rng)

    def at(self, draws: slice, rows: Indices) -> Floats:
        """Shaped (draws, rows)."""
        return self._assembled(self._tile, draws, rows)

    def alike(self, rows: Indices, point: Point | None = None) -> Floats:
        """Every draw of cases that are independent, each from the same random numbers.

        If no groups are averaged over, their parameters may be given as a `point`.
        """
        if len(rows) > 1 and "trunc" in self.scenario.model.outcome.left.calls:  # whose draws are picked out
            return np.hstack([self.alike(row) for row in rows[:, None]])
        rng = AlikeInEveryRow(self.scenario.source.stream("every row alike").bit_generator)
        if point is None:
            return self._outcomes(View(self.scenario, slice(0, self.draws), rows), rng)
        view = point.view
        return view.model.joint.draw(0, view.conditions, point.values, rng, view.shape)

    def residuals(self, draws: slice, rows: Indices) -> Floats:
        """Those of `at`, in units of their scale, if they are correlated with other outcomes'."""

        def tile(top: int, column: int) -> Floats:
            view, rng = self._place(top, column)
            return view.model.joint.residual(0, Point(view, {}).values, rng, view.shape)

        return self._assembled(tile, draws, rows)

    def _assembled(self, tile: Callable[[int, int], Floats], draws: slice, rows: Indices) -> Floats:
        found = np.empty((draws.stop - draws.start, len(rows)))
        order = np.argsort(self.column_of[rows], kind="stable")
        columns, starts = np.unique(self.column_of[rows[order]], return_index=True)
        for top in range(draws.start - draws.start % self.tile_draws, draws.stop, self.tile_draws):
            first, last = max(top, draws.start), min(top + self.tile_draws, draws.stop)
            for column, places in zip(columns.tolist(), np.split(order, starts[1:]), strict=True):
                own = np.searchsorted(self.columns[column], rows[places])
                part = tile(top, column)[first - top : last - top, own]
                found[first - draws.start : last - draws.start, places] = part
        return found

    def _tile(self, top: int, column: int) -> Floats:
        if self.scenario.stages is None:
            return self._outcomes(*self._place(top, column))
        finished = self.finished(top)
        while len(finished) <= column:
            finished.append(self._outcomes(*self._place(top, len(finished))))
        return finished[column]

    def _place(self, top: int, column: int) -> tuple[View, np.random.Generator]:
        view = View(self.scenario, slice(top, min(top + self.tile_draws, self.draws)), self.columns[column])
        return view, self.scenario.source.stream("predicted", self.name, top, column * self.tile_rows)

    def _outcomes(self, view: View, rng: np.random.Generator) -> Floats:
        with np.errstate(all="ignore"):
            deviates = rng.standard_normal((len(self.averaged), *view.shape))
            if self.forecast:
                return np.vstack(list(self._paths(self.forecast, view, deviates)))
            point = population(view, self.averaged)(deviates)
            if residuals := self.given.residuals(view.rows, view.blocks):
                joint = view.model.joint
                return joint.draw_given(0, view.conditions, point.values, residuals, rng, view.shape)
            return view.model.joint.draw(0, view.conditions, point.values, rng, view.shape)

    def _paths(self, forecast: Forecast, tile: View, deviates: Floats) -> Iterator[Floats]:
        """A few draws at a time, as a few cases may rest on many fitted rows."""
        near = forecast.neighbours(tile.rows)
        for some in line_blocks(len(tile.draws), len(near) + len(tile.rows), STRIP_VALUES):
            view = View(self.scenario, slice(tile.draws[some][0], tile.draws[some][-1] + 1), tile.rows)
            values = population(view, self.averaged)(deviates[:, some]).values
            yield forecast.draw(view.rows, view.draws, values, self.given.values(near, view.blocks))


def strip(across: int, values: int = STRIP_VALUES) -> int:
    """How many lines of this length fit in a block: a power of two, so that blocks and tiles line up."""
    return 1 << max(0, (values // across).bit_length() - 1)
