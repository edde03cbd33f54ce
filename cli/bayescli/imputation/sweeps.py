"""A sweep draws the model's parameters given the filled-in data, and then each column's gaps given those.

Values are proposed from the other predictors, and weighed by the model's own likelihood of the outcomes. An
auxiliary column only adds a factor to that weight.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescli.errors import UserError
from bayescli.fitting.refinement import sized
from bayescli.imputation.columns import MOST_INDICATORS, learn_column
from bayescli.imputation.conditionals import Conditional, pick
from bayescli.imputation.equations import Equations
from bayescli.imputation.evidence import Evidence
from bayescli.imputation.filling import Filling, Gap
from bayescli.imputation.gaps import Cells, Gaps
from bayescli.imputation.parameters import ParameterChain
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.latent.variables import variables_of
from bayescli.model.model import Model
from bayescli.model.resolution import approximate_terms, at_resolutions, finest, resolutions_of
from bayescli.parameters.blocks import Blocks
from bayescli.terms.catalog.groups import Groups

_LEAST_PROPOSALS, _MOST_PROPOSALS, _ROWS_AT_ONCE = 3, 12, 20_000
# Of a score, as powers of 10: an outcome may tell a value loosely, or to within a thousandth.
_STEP_SIZES = (-2.5, 0.0)
# The test of whether this share of the gaps lies past a column's ends. No one row's log-likelihood passes it.
_SHARE_BEYOND, _MOST_GAIN = 0.1, 5.0


class Chain:
    """A column's gaps are moved in batches. Within a batch, no gap's distribution depends on another's."""

    def __init__(self, gaps: Gaps, model: Model, start: Cells, rng: np.random.Generator) -> None:
        self._gaps, self._model, self._rng = gaps, model, rng
        self.filling = Filling(gaps, model, start)
        self.evidence = Evidence(self.filling, model, None if model.prior_only else model.start)
        self._equations, self._parameters = Equations(self.filling, model, rng), ParameterChain(rng)
        self._incomplete = [self.filling.gap(name, np.flatnonzero(gaps.where[name])) for name in gaps.imputed]
        self.batches = {gap.name: self._in_batches(gap) for gap in self._incomplete}
        self._moving = {gap.name: self._effects_beside(gap) for gap in self._incomplete}
        self._main, self._has_latent = np.array(model.is_main), bool(variables_of(model))
        self._swept = False

    def sweep(self, retune: bool) -> Floats:
        """Gives what should have settled: the main parameters, and the mean of each column's gaps."""
        filling, evidence = self.filling, self.evidence
        if evidence.blocks is not None:
            evidence.blocks = self._drawn_parameters(retune)
            for name in () if self._swept else self.batches:
                self._open_if_cut_off(name)
            self._equations.update_auxiliary()
        for name in self.batches:
            self.redraw(name)
        self._swept = True
        blocks, layout = evidence.blocks or self._model.start, self._model.layout
        main = [blocks[key][:, 0] for key, block in layout.items() if block.main]
        regressed = (gap for gap in self._incomplete if gap.name in filling.columns)
        return np.concatenate([*main, *(filling.encoded(g.name, g.first).mean(axis=0) for g in regressed)])

    def redraw(self, name: str) -> None:
        """One column's gaps, given the parameters and all other columns."""
        batches = self.batches[name]
        if name not in self._gaps.outcomes:
            for moving in [[], self._moving[name]][: 1 + bool(self._moving[name])]:
                conditional = self._equations.updated(name)
                for gap in batches:
                    self._redraw_predictor(replace(gap, moving=moving) if moving else gap, conditional)
        elif self.evidence.blocks is not None:
            for gap in batches:
                self._redraw_outcome(gap)

    def cells(self) -> Cells:
        filling = self.filling
        return {g.name: filling.recorded(g.name, filling.values[g.name][g.rows]) for g in self._incomplete}

    def _in_batches(self, gap: Gap) -> list[Gap]:
        """Each unit joins the first batch in which no other has claimed one of its rows."""
        neighbours = self._equations.neighbours(gap.name)
        if self._model.independent and not neighbours:
            return [gap]
        taken: list[Mask] = []
        members: list[list[tuple[Indices, Indices]]] = []
        for rows in np.split(gap.rows[np.argsort(gap.unit)], np.cumsum(np.bincount(gap.unit))[:-1]):
            near = self.evidence.tied_to(rows)
            claimed = np.concatenate([near, *(each.claimed_by(rows) for each in neighbours)])
            batch = next((n for n, mask in enumerate(taken) if not mask[claimed].any()), len(taken))
            if batch == len(taken):
                taken.append(np.zeros(len(self.filling), dtype=bool))
                members.append([])
            taken[batch][claimed] = True
            members[batch].append((rows, near))
        batches = []
        for units in members:
            own = self.filling.gap(gap.name, np.sort(np.concatenate([rows for rows, _ in units])))
            near = np.concatenate([tied for _, tied in units])
            unit, order = np.repeat(np.arange(len(units)), [len(tied) for _, tied in units]), np.argsort(near)
            batches.append(replace(own, near=near[order], near_unit=unit[order]) if near.size else own)
        return batches

    def _effects_beside(self, gap: Gap) -> list[Groups]:
        wanted = self.evidence.blocks is not None and self.filling.informed[gap.rows].any()
        grouping = self._gaps.constant_in.get(gap.name)
        separable = (each for each in self._model.groups if each.separable)
        return [each for each in separable if wanted and each.grouping.columns == grouping]

    def _drawn_parameters(self, retune: bool) -> Blocks:
        if not self._swept and not self._has_latent:
            # The stand-ins blur every relation. Rows without any start the chain much nearer its goal.
            whole = np.flatnonzero(~np.any(list(self._gaps.where.values()), axis=0)[self._gaps.fitted])
            if len(whole) >= 5 + 2 * self._main.sum():
                with suppress(UserError):
                    self._resize(whole)
                    return self._parameters.draw(self._on_filled(self.evidence.model, whole), retune=True)
        if retune:
            self._resize(None)
        # Latent values are sampled on coordinates that follow the rows' predictors.
        catch_up = self._has_latent or any(self._moving.values())
        return self._parameters.draw(self._on_filled(self.evidence.model, None), retune, catch_up)

    def _on_filled(self, model: Model, rows: Indices | None) -> Model:
        """On all the fitted rows, or some."""
        model = model.on(self.filling.fitted_table)
        return (
            model
            if rows is None
            else replace(model, table=model.table.take(rows), rows=model.rows.take(rows))
        )

    def _resize(self, rows: Indices | None) -> None:
        """Approximate terms are sized again at each tuning, as the imputations grow sharper."""
        if approximate_terms(self._model):
            wanted = [resolutions_of(sized(self._on_filled(self._model, rows)))]
            wanted += [resolutions_of(self.evidence.model)] * self._swept
            self.evidence.use(at_resolutions(self._model, finest(wanted)))

    def _open_if_cut_off(self, name: str) -> None:
        """Whole numbers that look like a closed scale are none, if the outcomes call for values past it."""
        column, value = self.filling.columns.get(name), self._gaps.table.columns[name]
        observed = value.numbers[~value.missing]
        if not column or not column.atoms.size or name in self._gaps.labelled or (observed % 1).any():
            return
        inside = np.unique(np.quantile(observed, np.linspace(0, 1, 30), method="nearest"))
        beyond = np.append(inside[-1] + np.arange(1, 4), inside[0] - np.arange(1, 4))
        beyond = beyond[(beyond >= 0) | (inside[0] < 0)]

        def best(values: Floats) -> Floats:
            each = (self.weigh(g, np.repeat(values[:, None], len(g.first), 1)) for g in self.batches[name])
            return np.fmax.reduce(np.hstack(list(each)))

        with np.errstate(invalid="ignore"):
            gains = np.exp(np.minimum(best(beyond) - best(inside), _MOST_GAIN))
        if len(inside) > 2 and np.nansum(np.log(1 + _SHARE_BEYOND * (gains - 1))) > _MOST_GAIN:
            self.filling.columns[name] = learn_column(observed, labelled=False, cut_off=True)

    def _redraw_predictor(self, gap: Gap, conditional: Conditional) -> None:
        """Each move picks among proposals and the present value, so it is exact however few they are."""
        column, count = self.filling.columns[gap.name], _proposals(gap)
        given = self._equations.given(gap.name, gap.first)
        if not column.continuous and column.classes <= MOST_INDICATORS:
            atoms = np.repeat(column.atoms[:, None], len(gap.first), axis=1)
            never = np.full(len(gap.first), -np.inf)  # the present value is among the atoms
            self._move(gap, atoms, np.vstack([never, conditional.log_density(given, atoms)]))
            return
        self._move(gap, conditional.draw(given, count, self._rng), 0.0)
        if column.continuous:
            present = self.filling.values[gap.name][gap.first]
            near = column.values(self._steps(column.scores(present), count))
            near[:, column.class_of(present) < len(column.atoms)] = np.nan
            self._move(gap, near, conditional.log_density(given, np.vstack([present, near])))

    def _redraw_outcome(self, gap: Gap) -> None:
        """Its own formula proposes. The other outcomes, the other rows and the auxiliary columns weigh."""
        self._move(gap, self.evidence.proposals(gap, _proposals(gap), self._rng), 0.0)
        outcome = self._model.outcomes[self._gaps.outcome_numbers(self._model)[gap.name]]
        has_density = not (outcome.labels or outcome.family.discrete or outcome.family.support.atoms)
        if has_density and (len(self._model.outcomes) > 1 or not self._model.independent):
            spread = float(np.nanstd(self._gaps.table.columns[gap.name].numbers)) or 1.0
            present = self.filling.values[gap.name][gap.first]
            self._move(gap, spread * self._steps(present / spread, _proposals(gap)), 0.0, own=True)
        if self._gaps.auxiliary:
            self.filling.observe(gap.rows, self.evidence.read(gap.rows, {}).outcomes)

    def _steps(self, present: Floats, count: int) -> Floats:
        """Steps from a point near the present value (Tjelmeland 2004) reach where proposals seldom do."""
        size = 10 ** self._rng.uniform(*_STEP_SIZES, len(present))
        noise = self._rng.standard_normal((count + 1, len(present))) * size
        return present + noise[0] + noise[1:]

    def _move(self, gap: Gap, proposals: Floats, log_weights: Floats | float, own: bool = False) -> None:
        """`log_weights` are for the present values and then the proposals."""
        filling, evidence = self.filling, self.evidence
        options = np.vstack([filling.values[gap.name][gap.first], proposals])
        total = self.weigh(gap, options, own) + log_weights
        chosen = pick(np.where(np.isnan(total), -np.inf, total), self._rng)
        informed = gap.rows[filling.informed[gap.rows]]
        before = evidence.read(informed, {}) if gap.moving and informed.size else None
        filling.put(gap, options[chosen, np.arange(len(chosen))])
        if before is not None:
            evidence.shift_effects(gap, before)

    def weigh(self, gap: Gap, options: Floats, own: bool = False) -> Floats:
        """The log-likelihood of the outcomes and the auxiliary columns, for each option and unit.

        If the column is an outcome, its own density in the row by itself counts only with `own`.
        """
        if len(options) > (step := max(1, _ROWS_AT_ONCE // len(gap.rows))):
            starts = range(0, len(options), step)
            return np.vstack([self.weigh(gap, options[at : at + step], own) for at in starts])
        total, changed = self.evidence.log_likelihood(gap, options, own)
        self._equations.add_auxiliary(total, np.tile(gap.rows, len(options)), changed)
        places = (np.arange(len(options))[:, None] * options.shape[1] + gap.unit).ravel()
        return np.bincount(places, total).astype(float).reshape(options.shape)


def _proposals(gap: Gap) -> int:
    return min(max(_ROWS_AT_ONCE // len(gap.rows), _LEAST_PROPOSALS), _MOST_PROPOSALS)
