"""A model's mean, or its survival, with some columns set: averaged over the fitted rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.analysis.effect_axes import Axis, ScopeWithParts
from bayescli.analysis.questions.quantity import blocks, with_depth
from bayescli.analysis.recombination import calibrated, few_rows
from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_all_sources
from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.fitted import Posterior
from bayescli.model.outcome import Observed
from bayescli.model.prediction.measure import Measure, Point, mean_outcome
from bayescli.model.prediction.scenario import DrawSource, TypicalScenario
from bayescli.model.rows import equal_rows
from bayescli.randomness import stream
from bayescli.slicing import line_blocks

# Each axis that is set, with its number in every cell of a picture.
Cells = Mapping[str, Floats]

_VALUES, _CASES = 1_000_000, 5_000  # for one picture
_NODES = 10  # about how many values go into an average over latent noise
_LEAST_ROWS, _MOST_ROWS = 12, 200
_LEAST_DRAWS, _MOST_DRAWS = 400, 2_000
# All the rows are tried in so many times a picture's cases, and in some cells of each of its lines.
_TRIED_PICTURES, _TRIED_IN_A_LINE, _TRIED_VALUES = 3, 4, 400_000
_LEAST_TRIED_DRAWS, _MOST_TRIED_DRAWS = 12, 200
_CLOSE, _TOO_FAR = 0.1, 0.5  # in posterior sds


class _EffectScenario(TypicalScenario):
    def __init__(self, source: DrawSource, cases: Cases, axes: Sequence[Axis]) -> None:
        super().__init__(source, cases)
        parts = {axis.stands_for: axis.name for axis in axes if axis.stands_for}
        self.scope_as_given = ScopeWithParts(cases.table, dict(self.model.frozen), parts)


@immutable(eq=False)
class _Column:
    """What every picture needs of a column over all the rows, worked out once."""

    value: Value
    weights: Floats

    @cached_property
    def _distinct(self) -> Floats:
        return np.unique(np.nan_to_num(self.value.numbers[self.weights > 0]))

    @property
    def is_varied(self) -> bool:
        """Whether it alone sets so many rows apart that merging equal ones would gain little."""
        return len(self._distinct) > 10 * _CASES

    @cached_property
    def _scale(self) -> tuple[float, float]:
        x = np.nan_to_num(self.value.numbers[self.weights > 0])
        return x.mean(), x.std() or 1

    @cached_property
    def means(self) -> Floats:
        return np.array([x @ self.weights for x in self.moments(slice(None))]) / self.weights.sum()

    def moments(self, rows: Indices | slice) -> Iterator[Floats]:
        x = np.nan_to_num(self.value.numbers[rows])
        if self.value.is_categorical:
            yield from (1.0 * (x == code) for code in self._distinct[:_MOST_ROWS])
        else:
            yield (x := (x - self._scale[0]) / self._scale[1])
            yield x**2


@immutable(eq=False)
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
        rows, weights = self._standing_for_all(cells, function, depth, most)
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
        self, cells: Cells, function: Callable[[Point], Floats], depth: int, most: int
    ) -> tuple[Indices, Floats]:
        """Rows and their shares. Of too many, a few are weighted to give the averages of all.

        They grow in number until they do so, even in draws that had no say in choosing them.
        """
        rng = stream(self.sources[0].seed, "averaged rows")
        rows, weights = self._distinct_rows(cells, rng)
        if len(rows) <= most:
            return rows, weights
        values = self._tried(cells, function, depth, rows)
        values[:, ~np.isfinite(values).all(axis=(0, 2))] = 0
        values /= np.abs(values).max(axis=(0, 2), keepdims=True) + 1e-300
        values /= np.maximum((values @ weights).std(axis=0), 1e-4)[:, None]
        chosen_by, count = values[len(values) // 4 :].reshape(-1, len(rows)), min(most, 2 * _LEAST_ROWS)
        while count < len(rows):
            few, shares = few_rows(chosen_by, weights, count, rng)
            gap = np.sqrt(np.mean((values[..., few] @ shares - values @ weights) ** 2, axis=0)).max()
            if gap <= (_CLOSE if count < _MOST_ROWS else _TOO_FAR):
                return rows[few], shares
            if count == _MOST_ROWS:
                raise UserError(self.sources[0].model.place, "no few rows have the averages of all")
            count = min(2 * count, _MOST_ROWS)
        return rows, weights

    def _distinct_rows(self, cells: Cells, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Of very many, a sample in which each column has the mean, the spread and the labels of all."""
        columns = [own for name, own in self._columns.items() if name not in cells]
        columns += [_Column(own, self._weights) for own in self._behind_overwritten(cells).values()]
        first: Indices
        totals: np.ndarray
        if any(each.is_varied for each in columns):
            first, totals = np.arange(len(self._weights)), self._weights
        else:
            first, kind = equal_rows([each.value.numbers for each in columns], len(self._weights))
            totals = np.bincount(kind, self._weights)
        rows, weights = first[totals > 0], totals[totals > 0] / totals.sum()
        if len(rows) <= _CASES:
            return rows, weights
        drawn = rng.multinomial(_CASES, weights)
        sample = np.array([x for each in columns for x in each.moments(rows[drawn > 0])])
        means = np.concatenate([each.means for each in columns])
        return rows[drawn > 0], calibrated(sample, drawn[drawn > 0] / _CASES, means)

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        return {axis.name: _Column(axis.column, self._weights) for axis in self.axes}

    def _tried(self, cells: Cells, function: Callable[[Point], Floats], depth: int, rows: Indices) -> Floats:
        """Shaped (some draws, cells and their depth, rows). Lines with many cells are tried at intervals."""
        count = len(next(iter(cells.values())))
        labels = [cells[axis.name] for axis in self.axes if axis.name in cells and axis.is_discrete]
        first, line = equal_rows(labels, count)
        room = _TRIED_PICTURES * self._most_cases // (len(rows) * len(first))
        lines = (np.flatnonzero(line == number) for number in range(len(first)))
        places = np.linspace(0, 1, max(room, _TRIED_IN_A_LINE))
        tried = np.unique(
            np.concatenate([own[np.rint(places * (len(own) - 1)).astype(int)] for own in lines])
        )
        draws = np.clip(
            _TRIED_VALUES // (len(tried) * depth * len(rows)), _LEAST_TRIED_DRAWS, _MOST_TRIED_DRAWS
        )
        source, found = self._thinned(int(draws) * len(self.sources))[0], []
        for some in line_blocks(len(tried), len(rows), self._most_cases):
            cases = self._cases({name: own[tried[some]] for name, own in cells.items()}, rows)
            measure = Measure(function, _EffectScenario(source, cases, self.axes))
            values = _values(measure, np.arange(len(cases.table)))
            found.append(values.reshape(len(values), -1, len(rows)))
        return np.concatenate(found, axis=1)

    @cached_property
    def _fitted(self) -> Table:
        return self.dataset.recipe.with_originals(self.sources[0].model.table)

    def _behind_overwritten(self, cells: Cells) -> dict[str, Value]:
        """The overwritten axes that follow a column that is set, and all that they are worked out from."""
        names, free = [], {axis.name for axis in self.axes} - set(cells)
        for step in (steps := self.dataset.recipe.overwriting()):
            inputs = with_all_sources([step.name], self.dataset, through_lags=False)
            names += inputs if step.name in free and not set(cells).isdisjoint(inputs) else []
        names += [step.original_name for step in steps if step.name in names]
        place = self.sources[0].model.place  # an original that is gone leaves the picture out
        return {name: self._fitted.column(name, place) for name in names if name not in cells}

    def _cases(self, cells: Cells, rows: Indices) -> Cases:
        """Every row in the first cell, then in the second, and so on."""
        cell, row = np.divmod(np.arange(len(next(iter(cells.values()))) * len(rows)), len(rows))
        behind = {name: own.take(rows[row]) for name, own in self._behind_overwritten(cells).items()}
        given = {
            axis.name: replace(axis.column, numbers=cells[axis.name][cell])
            if axis.name in cells
            else axis.column.take(rows[row])
            for axis in self.axes
            if axis.name not in behind
        }
        table = Table("the fitted rows", behind, np.arange(len(row)) + 1)
        return Cases(self.dataset.rederive(table, given))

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
