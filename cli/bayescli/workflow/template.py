"""A spec whose dataset is only the pattern of a study. It may be two rows, and have no outcomes yet."""

from dataclasses import replace
from itertools import product

import numpy as np

from bayescli.dataset.loading import Dataset, load_dataset
from bayescli.errors import UserError
from bayescli.language.values import Value, numbers
from bayescli.model.formulas import read_formulas
from bayescli.model.outcome.syntax import read_left_side
from bayescli.spec.records import Spec
from bayescli.workflow.prepare import Prepared, prepare

# Between them they suit most families. Nothing is fitted to them.
_STAND_INS = ((1.0, 2.0, 4.0), (0.0, 1.0), (0.25, 0.5, 0.75))
_MOST_OUTCOMES = 4


def prepare_template(spec: Spec) -> Prepared:
    """For its priors alone. A flat one cannot be drawn from, so it counts as not stated."""
    stated = tuple(each for each in spec.priors if not each.prior.text.strip().startswith("flat"))
    spec, dataset = replace(spec, priors=stated), load_dataset(spec.dataset)
    table, absent, flags = dataset.table, [], dict[str, Value]()

    def lacks(name: str) -> bool:
        return name not in table.faults and (name not in table or bool(table.columns[name].missing.all()))

    for each in read_formulas(spec, table, dataset.bookkeeping).outcomes:
        left = read_left_side(each.left)
        absent += [name.name for name in left.response.names()[:1] if lacks(name.name)]
        censoring = left.arguments["censoring"].names() if "censoring" in left.arguments else []
        flags |= {name.name: numbers(np.arange(len(table)) % 2) for name in censoring if lacks(name.name)}
    errors = []
    mixed = len(absent) <= _MOST_OUTCOMES
    for choice in (
        product(_STAND_INS, repeat=len(absent)) if mixed else ([x] * len(absent) for x in _STAND_INS)
    ):
        columns = {name: numbers(np.resize(x, len(table))) for name, x in zip(absent, choice, strict=True)}
        try:
            prepared = prepare(spec, prior_only=True, dataset=_with(dataset, columns | flags))
        except UserError as error:
            errors.append(error)
            continue
        _refuse_learning_from_stand_ins(prepared, absent)
        return prepared
    raise next((error for error in errors if not _is_about(error, absent)), None) or _needs_values(
        errors[0], absent
    )


def _with(dataset: Dataset, columns: dict[str, Value]) -> Dataset:
    return replace(dataset, table=dataset.table.with_columns(columns))


def _is_about(error: UserError, outcomes: list[str]) -> bool:
    """Whether it blames some rows' outcomes, which are only stand-ins."""
    return error.rows is not None and any(name in error.place.marked for name in outcomes)


def _needs_values(error: UserError, outcomes: list[str]) -> UserError:
    problem = f"the dataset has no values of {outcomes[0]}, and this model needs some"
    return UserError(error.place, problem, "Fill the column with any values that could occur.")


def _refuse_learning_from_stand_ins(prepared: Prepared, absent: list[str]) -> None:
    for outcome in (each for each in prepared.model.outcomes if each.name in absent):
        if outcome.categories or outcome.is_open_ended:
            what = "categories" if outcome.categories else "times"
            problem = f"the {outcome.family.name} family takes its {what} from {outcome.name}, which is empty"
            raise UserError(
                outcome.left.written.place, problem, f"Fill the column with the {what} that could occur."
            )
