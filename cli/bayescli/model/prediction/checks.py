"""Mistakes in a table of cases that would otherwise pass for something meant."""

import difflib

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.sources import with_sources
from bayescli.dataset.table import Cases
from bayescli.errors import UserError, nearest
from bayescli.language.calendar import periods_as_dates
from bayescli.language.values import Value
from bayescli.model.model import Model
from bayescli.model.outcome import outcome_columns
from bayescli.terms.new_levels import check_factors


def check_cases(cases: Cases, model: Model, dataset: Dataset) -> None:
    from bayescli.model.prediction.drawn_columns import check_simulated  # every fit needs only the rest

    check_simulated(cases, model)
    check_factors(cases, model.groups)
    of_groups = with_sources(group_columns(model), dataset)
    of_outcome = [name.name for each in model.outcomes for name in outcome_columns(each.left.written)]
    for name in of_groups:
        _refuse_misspelt(name, cases, dataset)
    for name in with_sources([name for name in model.columns if name not in of_outcome], dataset):
        if name not in of_groups:
            _refuse_unseen_labels(name, cases, dataset)


def group_columns(model: Model) -> list[str]:
    others = (name for each in model.components for name in each.open_columns())
    return [*(name for each in model.groups for name in each.grouping.columns), *others]


def _refuse_misspelt(name: str, cases: Cases, dataset: Dataset) -> None:
    """It would be read as a group that is left out."""
    strangers = {other.casefold(): other for other in cases.table.columns if other not in dataset.table}
    close = difflib.get_close_matches(name.casefold(), strangers, n=1, cutoff=0.8)
    if close and name not in cases.table:
        problem = f'{cases.table.name} has a column "{strangers[close[0]]}", but no "{name}"'
        raise UserError(
            cases.place, problem, f'Call it "{name}" if it names the groups, or else take it out.'
        )


def _refuse_unseen_labels(name: str, cases: Cases, dataset: Dataset) -> None:
    """A test such as `arm == "a"` would just be false of a misspelt label."""
    given, known = cases.table.columns.get(name), dataset.table.columns.get(name)
    if not (given and known and given.kind == known.kind == "label") or name in cases.table.faults:
        return
    levels = dict.fromkeys(
        x for table in dataset.imputed or [dataset.table] for x in table.columns[name].levels
    )
    if (unseen := given.relevelled(list(levels)).missing & ~given.missing).any():
        if _are_other_periods(given.take(unseen), known):
            return
        label = str(given.take(unseen).texts()[0])
        problem = f'{name} has the label "{label}" in {cases.table.name}, which the fit never saw'
        raise UserError(cases.place, problem, nearest(label, levels))


def _are_other_periods(given: Value, known: Value) -> bool:
    """New months or quarters, as in a forecast, and not known ones in another spelling."""
    given, known = periods_as_dates(given), periods_as_dates(known)
    return given.kind == known.kind == "date" and not np.isin(given.numbers, known.numbers).any()
