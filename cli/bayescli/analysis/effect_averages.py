"""A model's mean, or its survival, with some columns set: averaged over the fitted rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescli.analysis.effect_axes import Axis, ScopeWithParts
from bayescli.analysis.questions.quantity import blocks, with_depth
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Cases, Table
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.model.outcome import Observed
from bayescli.model.prediction.measure import Measure, Point, mean_outcome
from bayescli.model.prediction.scenario import DrawSource, TypicalScenario
from bayescli.model.rows import equal_rows
from bayescli.randomness import stream

# Each axis that is set, with its number in every cell of a picture.
Cells = Mapping[str, Floats]

_VALUES, _CASES = 1_000_000, 5_000  # for one picture
_NODES = 10  # about how many values go into an average over latent noise
_LEAST_ROWS, _MOST_ROWS = 12, 200
_LEAST_DRAWS, _MOST_DRAWS, _RANKING_DRAWS = 400, 2_000, 8


class _EffectScenario(TypicalScenario):
    def __init__(self, source: DrawSource, cases: Cases, axes: Sequence[Axis]) -> None:
        super().__init__(source, cases)
        parts = {axis.stands_for: axis.name for axis in axes if axis.stands_for}
        self.scope_as_given = ScopeWithParts(cases.table, dict(self.model.frozen), parts)


@dataclass(frozen=True, eq=False)
class Averager:
    """`sources` has one outcome of each imputation. The rows are those of the first."""

    sources: Sequence[DrawSource]
    dataset: Dataset
    axes: Sequence[Axis]

    @cached_property
    def _weights(self) -> Floats:
        observed = self.sources[0].model.rows.observed
        complete = np.all([np.isfinite(axis.column.numbers) for axis in self.axes], axis=0)
        return observed.row_weights * (1 if observed.trials is None else observed.trials) * complete

    @cached_property
    def _most_cases(self) -> int:
        """Fewer where each has a long design, as under a Gaussian process."""
        designs = self.sources[0].model.rows.designs.values()
        width = sum(own.values.shape[1] for design in designs for own in design.values())
        return max(_MOST_ROWS, min(_CASES, _VALUES // max(1, width)))

    def means(self, cells: Cells) -> Floats:
        """A row of draws for each cell and, within it, each category."""
        return self._averages(cells, mean_outcome, len(self.sources[0].model.outcome.categories) or 1)

    def survival(self, cells: Cells, times: Floats) -> Floats:
        """Draws for each cell and, within it, each time. It counts from 0, whenever a row entered."""

        def surviving(point: Point) -> Floats:
            outcome, unknown = point.view.model.outcome, np.full(len(point.view.rows), np.nan)
            return np.stack([1 - outcome.cdf(Observed(unknown, unknown), point.values, t) for t in times], 1)

        return self._averages(cells, surviving, len(times))

    def _averages(self, cells: Cells, function: Callable[[Point], Floats], depth: int) -> Floats:
        count = len(next(iter(cells.values())))
        is_integrated = any(term.is_noise for term in self.sources[0].model.terms)
        room = _VALUES // (count * depth * (_NODES if is_integrated else 1))
        most = max(_LEAST_ROWS, min(room // _LEAST_DRAWS, self._most_cases // count, _MOST_ROWS))
        rows, weights = self._standing_for_all(cells, function, most)
        draws = int(np.clip(room // len(rows), _LEAST_DRAWS, _MOST_DRAWS))
        cases, found = self._cases(cells, rows), []
        for source in self._thinned(draws):
            measure, some = Measure(function, _EffectScenario(source, cases, self.axes)), []
            for block in blocks(count, len(rows) * depth * source.posterior.draws):
                values = _values(measure, np.arange(block.start * len(rows), block.stop * len(rows)))
                some.append(values.reshape(len(values), depth, -1, len(rows)) @ weights)
            found.append(np.concatenate(some, axis=2).T.reshape(count * depth, -1))
        return np.concatenate(found, axis=1)

    def _standing_for_all(
        self, cells: Cells, function: Callable[[Point], Floats], most: int
    ) -> tuple[Indices, Floats]:
        """Rows and their shares. Too many are cut into strata by their value in one cell.

        Each stratum is stood for by its row nearest to its mean, which keeps the mean of a skewed outcome.
        """
        first, kind = equal_rows(
            [a.column.numbers for a in self.axes if a.name not in cells], len(self._weights)
        )
        totals = np.bincount(kind, self._weights)
        rows, weights = first[totals > 0], totals[totals > 0] / totals.sum()
        if len(rows) > _CASES:
            drawn = stream(self.sources[0].seed, "averaged rows").multinomial(_CASES, weights)
            rows, weights = rows[drawn > 0], drawn[drawn > 0] / _CASES
        if len(rows) <= most:
            return rows, weights
        middle = self._cases({name: own[[len(own) // 2]] for name, own in cells.items()}, rows)
        scenario = _EffectScenario(self._thinned(_RANKING_DRAWS)[0], middle, self.axes)
        values = np.median(_values(Measure(function, scenario), np.arange(len(rows))), axis=0)
        values = np.nan_to_num(values[np.argmax(values.std(axis=1))])
        order = np.argsort(values, kind="stable")
        # Halfway between equal shares and equal widths, so that a long tail gets strata of its own.
        places = weights[order].cumsum() + (values[order] - values.min()) / (np.ptp(values) or 1)
        strata = np.split(order, np.flatnonzero(np.diff(np.floor(places / places[-1] * (most - 1e-9)))) + 1)
        means = [np.average(values[own], weights=weights[own]) for own in strata]
        chosen = [own[np.argmin(np.abs(values[own] - mean))] for own, mean in zip(strata, means, strict=True)]
        return rows[chosen], np.array([weights[own].sum() for own in strata])

    def _cases(self, cells: Cells, rows: Indices) -> Cases:
        """Every row in the first cell, then in the second, and so on."""
        cell, row = np.divmod(np.arange(len(next(iter(cells.values()))) * len(rows)), len(rows))
        given = {
            axis.name: replace(axis.column, numbers=cells[axis.name][cell])
            if axis.name in cells
            else axis.column.take(rows[row])
            for axis in self.axes
        }
        return Cases(self.dataset.rederive(Table("the fitted rows", {}, np.arange(len(row)) + 1), given))

    def _thinned(self, draws: int) -> list[DrawSource]:
        step = max(1, sum(source.posterior.draws for source in self.sources) // draws)
        return [replace(source, posterior=_every(source.posterior, step)) for source in self.sources]


def _every(posterior: Posterior, step: int) -> Posterior:
    sampler = {"lp__": posterior.sampler["lp__"].reshape(1, -1)[:, ::step]}
    return Posterior(posterior.layout, posterior.at(slice(0, None, step)), {}, sampler)


def _values(measure: Measure, rows: Indices) -> Floats:
    """Shaped (draws, categories or times, rows)."""
    draws = measure.scenarios[0].source.posterior.draws
    values = with_depth(measure.at(slice(0, draws), rows))
    return np.broadcast_to(values, (draws, values.shape[1], len(rows)))
