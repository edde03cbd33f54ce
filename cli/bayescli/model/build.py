"""A spec's formulas, family and priors, and complete rows, to a Model."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name
from bayescli.model.formulas import Formulas
from bayescli.model.model import Model, read_rows
from bayescli.model.outcome import learn_outcome
from bayescli.model.priors.pilot import with_widened_defaults
from bayescli.model.priors.resolve import resolve_priors
from bayescli.model.structure import learn_structure
from bayescli.spec.records import Spec
from bayescli.spec.tables import Contrast

_CODE_WORDS = ("id", "code", "group", "type", "category", "index")


def build_model(spec: Spec, formulas: Formulas, table: Table, contrasts: Mapping[str, Contrast]) -> Model:
    scope = ColumnScope(table)
    outcome = learn_outcome(formulas.outcome, spec.family, scope)
    parameters = [parameter.name for parameter in outcome.parameters(outcome.observe(scope), 0.0)]
    structure = learn_structure(formulas, outcome, parameters, scope, contrasts)
    rows = read_rows(structure, outcome, scope)
    priors = resolve_priors(spec.priors, structure, outcome, rows)
    model = Model(outcome, structure, priors, scope.frozen, tuple(formulas.columns(table)), table, rows)
    names = Counter(name for block in model.blocks.values() for name in block.names)
    place = formulas.main_as_written.place
    if not names:
        raise UserError(place, "this model has no parameters", "Add an intercept or a term.")
    for name, count in names.items():
        if count > 1:
            remedy = f"Write the column as I({name}), or derive it under another name."
            raise UserError(place, f'two parameters would both be called "{name}"', remedy)
    return with_widened_defaults(model)


def model_notes(model: Model) -> list[str]:
    """What a reader should know about how the spec was understood."""
    notes = model.outcome.notes(model.rows.observed)
    for predictor in model.predictors:
        for term in predictor.terms:
            node = term.factors[0].node if len(term.factors) == 1 else None
            if (
                isinstance(node, Name)
                and term.names() == [node.name]
                and _looks_coded(model, node, predictor.has_constant)
            ):
                notes.append(
                    f"{node.name} is fitted as one slope. If it holds codes, write factor({node.name})."
                )
    return list(dict.fromkeys([*notes, *_held_intercepts(model), *_groups_of_one(model)]))


def _held_intercepts(model: Model) -> Iterator[str]:
    own = model.priors.coefficients
    for predictor in model.predictors:
        if predictor.columns and not predictor.columns[0][0].factors:
            prior, first = own.priors[predictor.first], predictor.first
            if (prior.bounded or prior.name == "constant") and own.to_original[first, first + 1 :].any():
                yield (
                    f"The prior holds {predictor.qualified('Intercept')} with predictors at their means. "
                    "To hold the reported one, for predictors at zero, write 0 + Intercept."
                )


def _groups_of_one(model: Model) -> Iterator[str]:
    if model.outcome.noise and model.rows.observed.weights is None:
        for effects in model.effects:
            if (grouping := effects.grouping) and len(grouping.groups) == len(model.table):
                yield f"Each group of {grouping.name} has one row, so its sd and sigma are confounded."


def _looks_coded(model: Model, node: Name, has_intercept: bool) -> bool:
    if node.name not in model.table or (has_intercept and not node.name.lower().endswith(_CODE_WORDS)):
        return False
    distinct = np.unique(model.table.columns[node.name].numbers)
    return 2 <= len(distinct) <= 100 and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())
