"""The outcomes that a table gives, and what they say of those that it leaves empty.

An empty outcome is predicted given the others that it is correlated with: those of its series, or of its row.
One that is not empty is predicted as if the table had none, so that it can be held against its prediction.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.dataset.outline import Outline, needs_rows, require_rows
from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError, listing
from bayescli.families.base import Values
from bayescli.families.location import standardised
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.lazy import Lazy
from bayescli.model.likelihoods.base import Informed
from bayescli.model.likelihoods.conditional import Conditional
from bayescli.model.outcome import Outcome
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.rows import Rows, equal_rows
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import line_blocks

_BLOCK_VALUES = 2**19
_REFIT = "Add those rows to the dataset and fit again. To do without them, empty {} there too."


@immutable(eq=False)
class Readings:
    """One outcome as a table gives it. It is `used` in rows whose parameters a draw settles."""

    scenario: Scenario
    modelled: Floats
    used: Mask

    def linear(self, key: str, rows: Indices, blocks: Blocks) -> Floats:
        return self.scenario.inputs[key].design.take(rows).value(key, blocks)

    @np.errstate(all="ignore")
    def residuals(self, rows: Indices, blocks: Blocks) -> Floats:
        """In units of their scale, and NaN where they are not used."""
        scenario, model = self.scenario, self.scenario.model
        linear = Lazy(model.predictors, lambda key: self.linear(key, rows, blocks))
        values = model.values(linear, {text: x[rows] for text, x in scenario.covariates.items()}, blocks)
        own = model.outcome.distribution(scenario.conditions.take(rows), values).values
        return np.where(self.used[rows], standardised(self.modelled[rows], own), np.nan)


@immutable(eq=False)
class Given:
    """All that a `continued` scenario's outcomes are given.

    `rows` are the `fitted` ones and any of the table's `own`. `others` are the outcomes beside it, by number.
    """

    scenario: Scenario
    fitted: Rows
    rows: Informed
    own: Readings | None
    others: Mapping[int, Readings]

    @property
    def reads_table(self) -> bool:
        return bool(self.own or self.others)

    def values(self, near: Indices, blocks: Blocks) -> Values:
        """Of some of the known rows, in their order."""
        model, own, sources = self.scenario.model, self.own, self.rows.sources[near]
        fitted = self.fitted.take(sources[sources < len(self.fitted)])
        if own is None:
            return model.values_on(fitted, blocks)
        rows, linear = sources[len(fitted) :] - len(self.fitted), model.linear(fitted.designs, blocks)
        both = Lazy(linear, lambda key: np.hstack([linear[key], own.linear(key, rows, blocks)]))
        covariates = {t: np.append(x, own.scenario.covariates[t][rows]) for t, x in fitted.covariates.items()}
        return model.values(both, covariates, blocks)

    def conditional(self, rows: Indices, blocks: Blocks) -> Conditional:
        """Each of these cases given the known rows."""
        likelihood, asked, found = self.scenario.model.likelihood, self.rows.asked.take(rows), []
        known = self.rows.known.take(near := likelihood.neighbours(self.rows.known, asked))
        for draws in line_blocks(blocks["b"].shape[1], len(near) + 1, _BLOCK_VALUES):
            some = {key: block[:, draws] for key, block in blocks.items()}
            found.append(likelihood.given_rows(known, self.values(near, some), asked))
        return Conditional.over_draws(found)

    def residuals(self, rows: Indices, blocks: Blocks) -> dict[int, Floats]:
        return {number: other.residuals(rows, blocks) for number, other in self.others.items()}


def given_to(scenario: Scenario, from_table: bool = True) -> Given:
    """A table that has the outcome drawn by `simulate`, or one that is tied to it, gives nothing."""
    model, cases = scenario.model, scenario.cases
    fitted = _fitted_rows(scenario)
    rows = Informed(fitted.observed, np.arange(len(fitted)), scenario.conditions)
    given = Given(scenario, fitted, rows, None, {})
    is_drawn = any(name.text in scenario.tied_outcomes for name in cases.simulate)
    column = cases.table.columns.get(model.outcome.name)
    if not from_table or is_drawn or (column is not None and not column.missing.any()):
        return given
    if column is not None and not column.missing.all():
        if not model.independent or scenario.dependence.model.joint.informs:  # other models read no outcome
            _refuse_news_of_groups(scenario, column.missing)
        _refuse_news_of_latent_series(scenario, column.missing)
    if not model.independent:
        return _with_own_rows(given)
    return replace(given, others=_others(scenario)) if scenario.dependence.model.joint.informs else given


def _fitted_rows(scenario: Scenario) -> Rows:
    """A fit that stands alone has none, which is right only for cases that rest on none."""
    model = scenario.model
    if not isinstance(model.table, Outline):
        return model.rows.take(slice(0)) if model.prior_only else model.rows
    if not model.prior_only and model.likelihood.rests_on_fitted_rows(scenario.conditions):
        raise needs_rows("predicting a series that the fit has seen", scenario.cases.place)
    designs = {
        key: own.design.take(slice(0)) for key, own in scenario.inputs.items() if not model.independent
    }
    covariates = {} if model.independent else {text: x[:0] for text, x in scenario.covariates.items()}
    return Rows(designs, covariates, (scenario.conditions.take(slice(0)),), False)


def _with_own_rows(given: Given) -> Given:
    scenario, outcome = given.scenario, given.scenario.model.outcome
    if np.isnan(y := _outcomes(outcome, scenario)).all():
        return given
    with np.errstate(all="ignore"):
        reported = replace(scenario.conditions, y=y, modelled=outcome.transform.forward(y))
    recorded = Scenario(scenario.source, _as_recorded(scenario)).continued()

    def kinds() -> Indices:
        inputs = [array for own in recorded.inputs.values() for array in own.design.arrays()]
        return equal_rows([y, *inputs, *recorded.covariates.values()], len(y))[1]

    likelihood, count = scenario.model.likelihood, len(given.fitted)
    if not (rows := likelihood.informed(given.rows.known, reported, kinds, scenario.scope, scenario.cases)):
        return given
    used = np.isin(count + np.arange(len(y)), rows.sources)
    return replace(given, rows=rows, own=_readings(recorded, y, used, outcome.name))


def _others(scenario: Scenario) -> dict[int, Readings]:
    """An outcome that predicts another is taken as set from outside, and so tells of no residual."""
    dependence, cases, asked = scenario.dependence, scenario.cases, scenario.model.outcome
    reads = {name: dependence.upstream(name, dependence.reads, lags=False) for name in dependence.reads}
    is_empty, found = np.isnan(_outcomes(asked, scenario)), {}
    for number, model in enumerate(dependence.model.by_outcome):
        name = model.outcome.name
        if any(name in own for own in reads.values()) or any(map(cases.lacks, reads[name])):
            continue
        if (used := is_empty & ~np.isnan(y := _outcomes(model.outcome, scenario))).any():
            recorded = Scenario(replace(scenario.source, model=model), _as_recorded(scenario)).continued()
            found[number] = _readings(recorded, y, used, asked.name)
    return found


def _outcomes(outcome: Outcome, scenario: Scenario) -> Floats:
    table = scenario.cases.table
    if any(name.name not in table and name.name not in table.faults for name in outcome.raw.names()):
        return np.full(len(table), np.nan)
    return scenario.scope_as_given.numbers(outcome.raw)


def _as_recorded(scenario: Scenario) -> Cases:
    """A record's outcomes came about under the predictors that it had, whatever has been set since."""
    cases, lineage = scenario.cases, scenario.cases.lineage
    start = lineage.start.take(lineage.rows).sound_columns if lineage.is_record else {}
    table = cases.table.with_columns({name: x for name, x in start.items() if not x.missing.any()})
    return replace(cases, table=table, simulate=(), simulate_in={}, unnudged=None)


def _readings(scenario: Scenario, y: Floats, used: Mask, asked: str) -> Readings:
    cases, outcome, table = scenario.cases, scenario.model.outcome, scenario.cases.table
    with np.errstate(all="ignore"):
        modelled = outcome.transform.forward(y)
    if (wrong := used & ~np.isfinite(modelled)).any():
        problem = f"{outcome.text} is undefined or infinite in {table.name_rows(wrong)} of {table.name}"
        raise UserError(cases.place, problem, f"Mend {outcome.name} there, or leave it empty.")
    scenario.require_every_column()
    parts = [part for own in scenario.inputs.values() for part in own.new + own.averaged]
    if (unsettled := used & np.any([part.values.any(axis=1) for part in parts], axis=0)).any():
        problem = (
            f"{table.name} gives {outcome.name} in {table.name_rows(unsettled)}, whose group or other "
            f"effects the fit never saw, so the empty {asked} cannot be predicted from it"
        )
        raise UserError(cases.place, problem, _REFIT.format(outcome.name))
    return Readings(scenario, modelled, used)


def _refuse_news_of_groups(scenario: Scenario, is_empty: Mask) -> None:
    """A new group's effects are drawn from their prior, which its given outcomes would make wrong."""
    table, name = scenario.cases.table, scenario.model.outcome.name
    for part in (part for own in scenario.inputs.values() for part in own.new):
        assert part.seeds is not None
        is_new = part.values.any(axis=1)
        if (news := is_new & ~is_empty & np.isin(part.seeds, part.seeds[is_new & is_empty])).any():
            problem = (
                f"{table.name} gives {name} in {table.name_rows(news)}, of a group that the fit never saw, "
                "and only a new fit can learn that group's effects for its empty rows"
            )
            raise UserError(scenario.cases.place, problem, _REFIT.format(name))


def _refuse_news_of_latent_series(scenario: Scenario, is_empty: Mask) -> None:
    """Only a new fit can learn from an outcome what a latent series did."""
    model, table, name = scenario.model, scenario.cases.table, scenario.model.outcome.name
    for term in (term for term in model.terms if term.is_noise):
        require_rows(model.table, f"checking the {name} that {table.name} gives", scenario.cases.place)
        series = [column for column in term.open_columns() if column in table]
        columns = [*series, *(column for column in term.time_columns() if column in table), name]
        fitted, labels = set(_cells(model.table, columns)), _cells(table, series)
        asked = {label for label, empty in zip(labels, is_empty, strict=True) if empty}
        pairs = zip(labels, _cells(table, columns), strict=True)
        if (news := ~is_empty & np.array([own in asked and row not in fitted for own, row in pairs])).any():
            problem = (
                f"{table.name} gives {name} in {table.name_rows(news)}, which the fit never saw, and the "
                f"latent series over {listing(term.time_columns())} cannot learn from it for the empty rows"
            )
            raise UserError(scenario.cases.place, problem, _REFIT.format(name))


def _cells(table: Table, columns: list[str]) -> list[tuple[object, ...]]:
    return list(zip(*(table.columns[name].texts() for name in columns), strict=True)) or [()] * len(table)
