"""Columns of a table of cases that differ from draw to draw: simulated outcomes, gaps and true values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from bayescli.dataset.outline import Outline
from bayescli.dataset.table import Cases
from bayescli.errors import UserError, nearest
from bayescli.language.values import Floats, Indices, Mask, Value, numbers
from bayescli.model.latent.variables import name_of
from bayescli.model.model import Model
from bayescli.model.prediction.drawn_terms import DrawnColumn, Sampler
from bayescli.model.prediction.scenario import Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.model.prediction.true_values import after, changes_to, true_values
from bayescli.terms.latent_values import LatentValues, Measured


def check_simulated(cases: Cases, model: Model) -> None:
    names = [outcome.name for outcome in model.outcomes]
    for name in cases.simulate:
        if name.text not in names:
            remedy = f"{nearest(name.text, names)} Only a column with a formula of its own can be simulated."
            raise UserError(name.place, f'the model has no outcome "{name.text}"', remedy)


def drawn_columns(scenario: Scenario) -> Iterator[tuple[str, DrawnColumn]]:
    """True values go in a column of their own, such as `mi(x)`, so that `x` stays as it was given."""
    model, cases = scenario.model, scenario.cases
    simulated = [name.text for name in cases.simulate]
    for name in simulated:
        if name != model.outcome.name or name in scenario.dependence.upstream(name, simulated):
            yield name, _outcome(name, scenario, cases.simulate_in.get(name, cases))
    for variable in model.latent_values:
        if isinstance(variable, Measured):
            if all(name.name in cases.table for name in variable.se.names()):
                yield variable.name, true_values(variable, scenario)
        elif (name := name_of(variable)) not in simulated and cases.lacks(name):
            yield variable.name, _filled(variable, scenario)


def drawn_residuals(scenario: Scenario) -> dict[int, Callable[[], Simulation]]:
    """The simulated outcomes that this one reads and has correlated residuals with, by their numbers."""
    cases, names = scenario.cases, list(scenario.dependence.reads)
    own, simulated = scenario.model.outcome.name, [name.text for name in cases.simulate]
    return {
        names.index(name): _simulation(name, scenario, cases.simulate_in.get(name, cases))
        for name in scenario.dependence.upstream(own, simulated, lags=False)
        if name != own and name in scenario.tied_outcomes
    }


def _model_of(name: str, scenario: Scenario) -> Model:
    return next(each for each in scenario.dependence.model.by_outcome if each.outcome.name == name)


def _simulation(name: str, scenario: Scenario, cases: Cases) -> Callable[[], Simulation]:
    """It is made once, and looked up later, as an outcome with a lag of its own needs it while it is made."""
    made, key = scenario.simulations, (name, cases)
    if key not in made:
        made[key] = None
        try:
            source = replace(scenario.source, model=_model_of(name, scenario))
            made[key] = Simulation(Scenario(source, cases, made), cases.identity, from_table=False)
        except UserError:
            del made[key]
            raise
    return lambda: cast(Simulation, made[key])


def _outcome(name: str, scenario: Scenario, cases: Cases) -> DrawnColumn:
    own = _model_of(name, scenario)
    column, labels = own.table.columns[name], own.outcome.labels
    seen = np.empty(0) if isinstance(own.table, Outline) else own.rows.observed.y
    # An outcome of labels is drawn as a position among them.
    codes = np.array([label_code(column, label, seen == place) for place, label in enumerate(labels)])

    def make() -> Sampler:
        if column.kind == "label" and not labels:
            problem = f"{name} holds labels, but its model draws numbers"
            raise UserError(cases.place, problem, "Give it an ordinal family, or derive a column of numbers.")
        if name in scenario.dependence.upstream(name, [name], lags=False):
            problem = f"{name} is read by its own formula, and not as a lag"
            raise UserError(cases.place, problem, "Take it out of simulate.")
        simulation = _simulation(name, scenario, cases)

        def at(draws: slice, rows: Indices) -> Floats:
            drawn = simulation().at(draws, rows)
            return codes[drawn.astype(np.intp)] if labels else drawn

        return at

    return DrawnColumn(column.take(np.full(len(cases.table), np.argmin(column.missing))), make)


def label_code(column: Value, label: str, rows: np.ndarray) -> float:
    if rows.any():
        return float(column.numbers[rows][0])
    if column.kind == "logical":
        return float(label in ("TRUE", "1"))
    return float(column.levels.index(label) if column.kind == "label" else label)


def _filled(variable: LatentValues, scenario: Scenario) -> DrawnColumn:
    """A gap in a record is drawn for the row as it was, so that it stays put as the row's other values do."""
    name, cases = name_of(variable), scenario.cases
    drawn, count = _outcome(name, scenario, cases), len(cases.table)
    given = scenario.scope_as_given.numbers(variable.x) if name in cases.table else np.full(count, np.nan)

    def make() -> Sampler:
        changes, recorded = changes_to(name, cases), np.zeros(count, dtype=bool)
        samplers: list[tuple[Mask, Sampler]] = []
        if cases.records(name) and changes is not None:
            start = _as_recorded(cases)
            recorded, earlier = start.table.columns[name].missing, _outcome(name, scenario, start).make()
            samplers.append((recorded, lambda draws, rows: after(changes, earlier(draws, rows), rows, cases)))
        if (np.isnan(given) & ~recorded).any():
            samplers.append((~recorded, drawn.make()))

        def at(draws: slice, rows: Indices) -> Floats:
            values = np.tile(given[rows], (draws.stop - draws.start, 1))
            for own, sampler in samplers:
                if (gaps := np.isnan(given[rows]) & own[rows]).any():
                    values[:, gaps] = sampler(draws, rows[gaps])
            return values

        return at

    return DrawnColumn(numbers(np.where(np.isnan(given), drawn.usual.numbers, given)), make)


def _as_recorded(cases: Cases) -> Cases:
    """Before anything was set. A column that they lacked then is as it is now."""
    lineage = cases.lineage
    table = cases.table.with_columns(lineage.start.take(lineage.rows).sound_columns)
    table = table.as_start(lineage.given, is_record=True)
    return replace(cases, table=table, labelled_by=lineage.given, simulate=(), simulate_in={}, unnudged=None)
