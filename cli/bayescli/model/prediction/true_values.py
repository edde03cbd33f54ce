"""The true values behind a table's measurements, and what `set` does to values that are not known.

A row keeps what is unknown of it from the table that it began in. `set` then acts on that true value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.lineage import Change
from bayescli.dataset.table import Cases
from bayescli.errors import UserError, listing
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name, Node
from bayescli.language.values import Floats, Indices, numbers
from bayescli.model.prediction.drawn_terms import DrawnColumn, Sampler
from bayescli.model.prediction.scenario import Scenario
from bayescli.terms.encoding import finite_numbers
from bayescli.terms.latent_values import Measured, standard_errors
from bayescli.terms.random_parts import standard_normals


def true_values(variable: Measured, scenario: Scenario) -> DrawnColumn:
    cases, scope, source = scenario.cases, scenario.scope_as_given, scenario.source
    if moved := (_names(variable.x) | _names(variable.se)) & {name.text for name in cases.simulate}:
        problem = f"{variable.call.text} cannot read the simulated {listing(sorted(moved))}"
        raise UserError(cases.place, problem, "Take it out of simulate.")
    given = finite_numbers(variable.x, scope)

    def make() -> Sampler:
        still = replace(scope, table=cases.table if cases.unnudged is None else cases.unnudged)
        if (found := _measurements(variable, cases, still)) is None:
            return lambda draws, rows: np.tile(given[rows], (draws.stop - draws.start, 1))
        measured_in, changes = found
        measured, errors = finite_numbers(variable.x, measured_in), standard_errors(variable.se, measured_in)
        shift = given - (finite_numbers(variable.x, still) if changes else measured)
        seeds = source.stream(variable.key, cases.identity).integers(2**64, size=len(given), dtype=np.uint64)

        def at(draws: slice, rows: Indices) -> Floats:
            mean, sd = variable.given(measured[rows], errors[rows], source.posterior.at(draws))
            true = mean + sd * standard_normals(seeds[rows], np.arange(draws.start, draws.stop), 1)[:, 0]
            return after(changes, true, rows, cases) + shift[rows]

        return at

    return DrawnColumn(numbers(given), make)


def _measurements(
    variable: Measured, cases: Cases, scope: ColumnScope
) -> tuple[ColumnScope, Sequence[Change]] | None:
    """The table that holds them, and the changes to their true values. None if x is itself the true value."""
    lineage, names = cases.lineage, _names(variable.x)
    x, errors = _with_sources(names, cases), _with_sources(_names(variable.se) - names, cases)
    changed = {each.name for each in lineage.changes} | set(cases.labelled_by).difference(lineage.given)

    def is_measured(written: Iterable[str]) -> bool:
        return x.isdisjoint(written) or not errors.isdisjoint(written)

    was_measured = lineage.is_record or is_measured(lineage.given)
    if x.isdisjoint(changed):
        return (scope, ()) if was_measured or errors & changed else None
    if (errors - x) & changed or not (names | _names(variable.se)) <= lineage.start.sound_columns.keys():
        return (scope, ()) if is_measured(cases.labelled_by) else None
    if not was_measured or all(_is_replaced(name, cases) for name in names):
        return None
    start = replace(scope, table=lineage.start.take(lineage.rows))
    if isinstance(variable.x, Name) and x & changed == names:
        return start, changes_to(variable.x.name, cases) or ()
    # The true value of log(x), say, is not known in terms of x. Only a move that is the same for all is sure.
    before, now = finite_numbers(variable.x, start), finite_numbers(variable.x, scope)
    if np.ptp(now - before) > 1e-9 * np.abs([before, now]).max():
        problem = (
            f"{cases.table.name} changes {listing(sorted(x & changed))}, which does not say what becomes of "
            f"the true value of {variable.x.text}"
        )
        raise UserError(cases.place, problem, f"Make {variable.x.text} a column of its own, and set that.")
    return start, ()


def changes_to(name: str, cases: Cases) -> list[Change] | None:
    """Those to one column, in order. None if it has been given values that do not depend on its own."""
    changes = [each for each in cases.lineage.changes if each.name == name]
    if not changes and name in cases.labelled_by and name not in cases.lineage.given:
        return None
    reads = (
        each.expression and name in _with_sources(_names(each.expression.node), cases) for each in changes
    )
    return changes if all(reads) else None


def after(changes: Sequence[Change], values: Floats, rows: Indices, cases: Cases) -> Floats:
    """What they make of other values of their column, shaped (draws, rows)."""
    for change in changes:
        assert change.expression
        node, table, name = change.expression.node, change.expression.table, change.name
        derived = {each for each in _names(node) if each != name and name in _with_sources([each], cases)}
        steady = _with_sources(_names(node), cases) - derived - {name}
        few = replace(table, columns={x: table.columns[x] for x in steady if x in table}, lineage=None)
        own = replace(table.columns[name], numbers=values.ravel())
        long = few.take(np.tile(change.rows[rows], len(values))).with_columns({name: own})
        if derived and cases.recipe:
            long = cases.recipe.refresh(long, [name])
        values = ColumnScope(long, change.expression.frozen).numbers(node).reshape(values.shape)
    return values


def _is_replaced(name: str, cases: Cases) -> bool:
    changes, sources = changes_to(name, cases), _with_sources([name], cases) - {name}
    return changes is None or (bool(sources) and all(changes_to(each, cases) is None for each in sources))


def _names(node: Node) -> set[str]:
    return {name.name for name in node.names()}


def _with_sources(names: Iterable[str], cases: Cases) -> set[str]:
    return {x for name in names for x in (name, *(cases.recipe.sources_of(name) if cases.recipe else ()))}
