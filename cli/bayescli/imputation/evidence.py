"""What the model's likelihood says of the values that a gap might hold, given one draw of the parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.imputation.filling import Filling, Gap
from bayescli.imputation.group_effects import Shifted, shifted
from bayescli.language.values import Floats, Indices, Value
from bayescli.model.latent.variables import name_of, variables_of
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks
from bayescli.terms.base import Term, TermDesign

Found = TypeVar("Found")


def by_row(count: int, compute: Callable[[Indices], Found]) -> tuple[Indices, Found | None]:
    """The places of the rows that no term or outcome refuses, and the result for them, if there are any."""
    places = np.arange(count)
    while places.size:
        try:
            return places, compute(places)
        except UserError as error:
            if np.shape(error.rows) != places.shape:
                raise
            places = places[~error.rows]
    return places, None


def designs_on(model: Model, table: Table) -> tuple[list[tuple[Term, TermDesign]], Mapping[str, Floats]]:
    """What the model reads of any rows, fitted or not: the terms' designs, and the nonlinear covariates."""
    scope = model.scope(table)
    terms = ((key, term) for key in model.predictors for term in model.terms_of(key))
    general = [(key, term) for key, term in terms if not (term.is_noise or term.latent_values())]
    return [(term, term.design(key, scope)) for key, term in general], model.covariates(scope)


@immutable(eq=False)
class _Weighed:
    """For each of some rows: its log-likelihood by itself, its predictors' values, and what was read."""

    total: Floats
    inputs: Mapping[str, Floats]
    rows: Rows


class Evidence:
    """`blocks` is None if the outcomes are to play no part. `model` must have the resolution of `blocks`."""

    def __init__(self, filling: Filling, model: Model, blocks: Blocks | None) -> None:
        self._filling, self._numbers = filling, filling.gaps.outcome_numbers(model)
        self._fitted, self._latent = np.flatnonzero(filling.gaps.fitted), variables_of(model)
        # An outcome with mi() cannot be read from rows that all lack it, so one that has it goes with them.
        self._anchors = self._fitted[[seen.gaps.argmin() for seen in model.rows.outcomes if seen.gaps.any()]]
        self._ties = {n: part for n, part in enumerate(model.joint.parts) if not part.independent}
        self.use(model)
        self.blocks = blocks

    def use(self, model: Model) -> None:
        """Proposals repeat rows, so they are read as if each row stood alone."""
        parts = tuple(part.row_by_row for part in model.joint.parts)
        self.model = model
        self._alone = replace(model, joint=replace(model.joint, parts=parts)) if self._ties else model

    def tied_to(self, rows: Indices) -> Indices:
        """The fitted rows whose density depends on any of these, if the rows are not independent."""
        places = np.searchsorted(self._fitted, rows[self._filling.gaps.fitted[rows]])
        if not (self._ties and places.size):
            return rows[:0]
        seen = self.model.rows.outcomes
        found = (part.neighbours(seen[n], seen[n].take(places)) for n, part in self._ties.items())
        return self._fitted[np.unique(np.concatenate([places, *found]))]

    def log_likelihood(self, gap: Gap, options: Floats, own: bool) -> tuple[Floats, dict[str, Floats]]:
        """For each option and then each of the gap's rows; and the columns that take other values in them.

        `options` are shaped (options, units). Without `own`, an outcome's density by itself is left out.
        """
        filling, rows = self._filling, np.tile(gap.rows, len(options))
        values, total = options[:, gap.unit].ravel(), np.full(len(rows), -np.inf)
        cases = (np.arange(len(options))[:, None] * options.shape[1] + gap.unit).ravel()
        possible, informed, changed = np.isfinite(values), filling.informed[rows], {gap.name: values}

        def predict(some: Indices) -> object:
            return designs_on(self.model, filling.filled(rows[some], {gap.name: values[some]}))

        def weigh(some: Indices) -> _Weighed:
            return self._weighed(gap, rows[some], values[some], cases[some], own)

        idle, told = np.flatnonzero(possible & ~informed), np.flatnonzero(possible & informed)
        total[idle[by_row(len(idle), lambda places: predict(idle[places]))[0]]] = 0
        places, found = by_row(len(told), lambda places: weigh(told[places]))
        if found is None:
            return total, changed
        told = told[places]
        total[told] = found.total
        if (number := self._numbers.get(gap.name)) is not None:
            changed[filling.modelled[number]] = modelled = np.zeros(len(rows))
            modelled[told] = found.rows.outcomes[number].modelled
        if gap.near is not None and self.blocks is not None:
            first = np.searchsorted(gap.rows, gap.first)
            total.reshape(len(options), -1)[:, first] += self._of_ties(gap, len(options), told, found)
        return total, changed

    def proposals(self, gap: Gap, count: int, rng: np.random.Generator) -> Floats:
        """Of an outcome, from its own distribution in each row by itself."""
        assert self.blocks is not None
        number, rows = self._numbers[gap.name], self.read(gap.rows, {})
        values = self.model.each_values(self.model.inputs_on(rows, self.blocks), self.blocks)[number]
        part = self._alone.joint.parts[number]
        drawn = part.draw(rows.outcomes[number], values, rng, (count, len(rows)))
        if not part.outcome.labels:
            return drawn.astype(float)
        column = self._filling.gaps.table.columns[gap.name]
        number_of = dict(zip(column.texts(), column.numbers, strict=True))
        return np.array([number_of.get(label, np.nan) for label in part.outcome.labels])[
            drawn.astype(np.intp)
        ]

    def shift_effects(self, gap: Gap, before: Rows) -> None:
        """Against the change that the gap's informed rows have had since they were read."""
        rows = gap.rows[self._filling.informed[gap.rows]]
        self.blocks = self._shifted(
            gap, self.read(rows, {}), before, self._filling.units[gap.name][rows]
        ).blocks

    def read(self, rows: Indices, changed: Mapping[str, Floats]) -> Rows:
        """Fitted rows, in any order and any number of times."""
        if not (self._latent or self._anchors.size):
            return self._alone.read(self._filling.filled(rows, changed))
        count, rows = len(rows), np.append(rows, self._anchors)
        changed = {n: np.append(x, self._filling.values[n][self._anchors]) for n, x in changed.items()}
        try:
            table = self._with_true_values(self._filling.filled(rows, changed), rows)
            return self._alone.read(table).take(slice(count))
        except UserError as error:
            raise error.in_rows(error.rows[:count]) if np.ndim(error.rows) else error from None

    def _with_true_values(self, table: Table, rows: Indices) -> Table:
        """They go in as ordinary columns, and no row is then recognised as one that has a parameter."""
        blocks, scope, columns = self.blocks or self.model.start, self.model.scope(table), {}
        for each in (each for each in self._latent if len(each.rows)):
            own = self._fitted[each.rows]
            places = np.minimum(np.searchsorted(own, rows), len(own) - 1)
            true = np.where(own[places] == rows, blocks[each.key][places, 0], scope.numbers(each.x))
            columns[each.name] = Value(true, "number")
            if any(outcome.name == name_of(each) for outcome in self.model.outcomes):
                columns[name_of(each)] = columns[each.name]  # so that its own formula gives it a density
        return replace(table.with_columns(columns), source_rows=np.full(len(rows), -1))

    @np.errstate(all="ignore")
    def _weighed(self, gap: Gap, rows: Indices, values: Floats, cases: Indices, own: bool) -> _Weighed:
        read, joint = self.read(rows, {gap.name: values}), self._alone.joint
        if self.blocks is None:
            return _Weighed(np.zeros(len(rows)), {}, read)
        if gap.moving:
            moved = self._shifted(gap, read, self.read(rows, {}), cases)
            inputs, log_prior = self.model.with_means(moved.linear, read.covariates), moved.log_prior
        else:
            inputs, log_prior = self.model.inputs_on(read, self.blocks), np.zeros(1)
        # A weight says how many rows there are, not how sure each one is.
        once = read.outcomes if read.weights is None else read.weighted(None).outcomes
        given = self.model.each_values(inputs, self.blocks)
        total = joint.log_likelihood(once, given)[0] + log_prior
        # A tied outcome's density is counted over its neighbours instead.
        unwanted = [*self._ties] * (gap.near is not None)
        unwanted += [self._numbers[gap.name]] if gap.name in self._numbers and not own else []
        for number in unwanted:
            total = total - joint.parts[number].log_likelihood(once[number], given[number])[0]
        return _Weighed(np.where(np.isnan(total), -np.inf, total), inputs, read)

    @np.errstate(all="ignore")
    def _of_ties(self, gap: Gap, count: int, told: Indices, found: _Weighed) -> Floats:
        """The tied outcomes' log-likelihood in each unit's `near` rows. The options pass for draws."""
        assert gap.near is not None and gap.near_unit is not None and self.blocks is not None
        present, sound = self.read(gap.near, {}), np.isfinite(found.total)
        option, place = np.divmod(told[sound], len(gap.rows))
        cells = option, np.searchsorted(gap.near, gap.rows[place])

        def with_options(now: Floats, proposed: Floats) -> Floats:
            whole = np.array(np.broadcast_to(now, (count, len(present))))
            whole[cells] = np.broadcast_to(proposed, (1, len(told)))[0, sound]
            return whole

        now = self.model.inputs_on(present, self.blocks)
        given = self.model.each_values({k: with_options(now[k], found.inputs[k]) for k in now}, self.blocks)
        total = np.zeros((count, len(present)))
        for n, part in self._ties.items():
            seen, own, new = self.model.rows.outcomes[n], present.outcomes[n], found.rows.outcomes[n]
            seen = replace(seen.take(np.searchsorted(self._fitted, gap.near)), y=own.y, modelled=own.modelled)
            if self._numbers.get(gap.name) != n:
                total += part.log_likelihood(seen, given[n])
                continue
            # No formula reads its own outcome, so its parameters are as they were.
            values = self.model.each_values(now, self.blocks)[n]
            tried = zip(with_options(own.y, new.y), with_options(own.modelled, new.modelled), strict=True)
            total += [part.log_likelihood(replace(seen, y=y, modelled=m), values)[0] for y, m in tried]
        return np.array([np.bincount(gap.near_unit, each, len(gap.first)) for each in total])

    def _shifted(self, gap: Gap, after: Rows, before: Rows, cases: Indices) -> Shifted:
        assert self.blocks is not None
        linear = self.model.linear(before.designs, self.blocks)
        return shifted(replace(self.model, rows=after), self.blocks, gap.moving, linear, cases)
