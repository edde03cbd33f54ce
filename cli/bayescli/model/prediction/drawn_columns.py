"""Columns of a table of cases that differ from draw to draw: simulated outcomes, gaps and true values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from bayescli.dataset.table import Cases
from bayescli.errors import UserError, listing, nearest
from bayescli.language.values import Floats, Indices, Value, numbers
from bayescli.model.latent.variables import name_of
from bayescli.model.model import Model
from bayescli.model.prediction.scenario import DrawSource, Scenario
from bayescli.model.prediction.simulation import Simulation
from bayescli.terms.encoding import finite_numbers
from bayescli.terms.latent_values import LatentValues, Measured, standard_errors
from bayescli.terms.random_parts import standard_normals

# Gives an array shaped (draws, rows).
Sampler = Callable[[slice, Indices], Floats]


@dataclass(frozen=True, eq=False)
class DrawnColumn:
    """`usual` stands in for it where a design is only looked up. Its sampler is made when first needed."""

    usual: Value
    make: Callable[[], Sampler]

    @cached_property
    def at(self) -> Sampler:
        """Several predictors may ask for one block in turn."""
        sampler = self.make()

        @lru_cache(1)
        def of(start: int, stop: int, rows: bytes) -> Floats:
            return sampler(slice(start, stop), np.frombuffer(rows, dtype=np.intp))

        return lambda draws, rows: of(draws.start, draws.stop, rows.astype(np.intp).tobytes())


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
        if name != model.outcome.name:
            yield name, _outcome(name, scenario.source, cases.simulate_in.get(name, cases))
    for variable in {each.key: each for term in model.terms for each in term.latent_values()}.values():
        if isinstance(variable, Measured):
            if all(name.name in cases.table for name in variable.se.names()):
                yield variable.name, _true_values(variable, scenario)
        elif (name := name_of(variable)) not in simulated and cases.lacks(name):
            yield variable.name, _filled(variable, scenario)


def _outcome(name: str, source: DrawSource, cases: Cases) -> DrawnColumn:
    whole = source.model.whole or source.model
    [own] = (each for each in whole.by_outcome if each.outcome.name == name)
    column, labels, seen = own.table.columns[name], own.outcome.labels, own.rows.observed.y
    # An outcome of labels is drawn as a position among them.
    codes = np.array([label_code(column, label, seen == place) for place, label in enumerate(labels)])

    def make() -> Sampler:
        if column.kind == "label" and not labels:
            problem = f"{name} holds labels, but its model draws numbers"
            raise UserError(cases.place, problem, "Give it an ordinal family, or derive a column of numbers.")
        simulation = Simulation(Scenario(replace(source, model=own), cases), cases.identity)
        return (lambda *block: codes[simulation.at(*block).astype(np.intp)]) if labels else simulation.at

    return DrawnColumn(column.take(np.full(len(cases.table), np.argmin(column.missing))), make)


def label_code(column: Value, label: str, rows: np.ndarray) -> float:
    if rows.any():
        return float(column.numbers[rows][0])
    return float(column.levels.index(label) if column.kind == "label" else label)


def _filled(variable: LatentValues, scenario: Scenario) -> DrawnColumn:
    drawn, table = _outcome(name_of(variable), scenario.source, scenario.cases), scenario.cases.table
    given = scenario.scope_as_given.numbers(variable.x) if name_of(variable) in table else np.nan
    given = np.broadcast_to(given, len(table))

    def make() -> Sampler:
        sampler = drawn.make()

        def at(draws: slice, rows: Indices) -> Floats:
            values = np.tile(given[rows], (draws.stop - draws.start, 1))
            if (gaps := np.isnan(given[rows])).any():
                values[:, gaps] = sampler(draws, rows[gaps])
            return values

        return at

    return DrawnColumn(numbers(np.where(np.isnan(given), drawn.usual.numbers, given)), make)


def _is_measurement(variable: Measured, cases: Cases) -> bool:
    """An x that is given or set without its standard error is the true value."""
    x, se = ({name.name for name in node.names()} for node in (variable.x, variable.se))

    def is_written(names: set[str]) -> bool:
        sources = (
            (source for name in names for source in cases.recipe.sources_of(name)) if cases.recipe else ()
        )
        return not names.union(sources).isdisjoint(cases.labelled_by)

    if moved := x.union(se).intersection(name.text for name in cases.simulate):
        problem = f"{variable.call.text} cannot read the simulated {listing(sorted(moved))}"
        raise UserError(cases.place, problem, "Take it out of simulate.")
    return not is_written(x) or is_written(se - x)


def _true_values(variable: Measured, scenario: Scenario) -> DrawnColumn:
    source, scope = scenario.source, scenario.scope_as_given
    measured, has_error = finite_numbers(variable.x, scope), _is_measurement(variable, scenario.cases)

    def make() -> Sampler:
        if not has_error:
            return lambda draws, rows: np.tile(measured[rows], (draws.stop - draws.start, 1))
        errors, rng = (
            standard_errors(variable.se, scope),
            source.stream(variable.key, scenario.cases.identity),
        )
        seeds = rng.integers(2**64, size=len(measured), dtype=np.uint64)

        def at(draws: slice, rows: Indices) -> Floats:
            mean, sd = variable.given(measured[rows], errors[rows], source.posterior.at(draws))
            return mean + sd * standard_normals(seeds[rows], np.arange(draws.start, draws.stop), 1)[:, 0]

        return at

    return DrawnColumn(numbers(measured), make)
