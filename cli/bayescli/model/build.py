"""A spec's formulas, family and priors, and complete rows, to a Model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import UserError, nearest
from bayescli.families.links import IDENTITY
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Node
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas
from bayescli.model.likelihoods import likelihood_classes
from bayescli.model.model import Learned, Model
from bayescli.model.nonlinear import Nonlinear
from bayescli.model.outcome import Outcome, learn_outcome
from bayescli.model.pilot import with_widened_defaults
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.prior import PredictorScale
from bayescli.parameters.stated import StatedPriors
from bayescli.spec.records import Spec
from bayescli.spec.tables import Contrast
from bayescli.terms.base import Learning, Predictor, PriorContext
from bayescli.terms.catalog import term_classes
from bayescli.terms.catalog.coefficients import Coefficients


def build_model(spec: Spec, formulas: Formulas, table: Table, contrasts: Mapping[str, Contrast]) -> Model:
    scope = ColumnScope(table)
    outcome = learn_outcome(formulas.outcome, spec.family, scope)
    outcome.observe(scope)  # A fault in the outcome is reported before any in the terms.
    learning = Learning(list(_predictors(formulas, outcome)), scope, contrasts)
    for kind in term_classes():
        for term in kind.learn(learning):
            learning.terms.append(term)
    likelihood = next(found for kind in likelihood_classes() if (found := kind.learn(outcome, learning)))
    coefficients = Coefficients.among(learning.terms)
    # Terms that build on the coefficients are shown next to them.
    others = sorted((term for term in learning.terms if term is not coefficients), key=lambda t: -t.stage)
    keys = {p.prefix: p.key for p in learning.predictors if p.role == "nonlinear"}
    nonlinear = Nonlinear(formulas.main, keys) if isinstance(formulas.main, Node) else None
    parts = likelihood, coefficients, tuple(others), nonlinear
    learned = Learned(*parts, {}, scope.frozen, tuple(formulas.columns(table)))
    rows = learned.read(table)
    model = Model(
        *parts,
        _layout(learned, rows, StatedPriors(spec.priors)),
        learned.frozen,
        learned.columns,
        table,
        rows,
    )
    place = formulas.main_as_written.place
    if not model.names:
        raise UserError(place, "this model has no parameters", "Add an intercept or a term.")
    for name in (name for name, count in Counter(model.names).items() if count > 1):
        remedy = f"Write the column as I({name}), or derive it under another name."
        raise UserError(place, f'two parameters would both be called "{name}"', remedy)
    return with_widened_defaults(model)


def model_notes(model: Model) -> list[str]:
    """What a reader should know about how the spec was understood."""
    observed = model.rows.observed
    noise = model.outcome.noise if observed.weights is None else None
    of_terms = (note for term in model.terms for note in term.notes(model.table, model.layout, noise))
    return list(dict.fromkeys([*model.outcome.notes(observed), *of_terms]))


def _predictors(formulas: Formulas, outcome: Outcome) -> Iterator[Predictor]:
    family, place, used = outcome.family, formulas.main_as_written.place, set()
    parameters = [name for name in outcome.links if name not in family.means]
    if isinstance(formulas.main, Expansion):
        for key, prefix in family.means.items():
            yield Predictor(key, prefix, "mean", place, formulas.main, family.intercept_block)
    elif list(family.means) != ["mu"]:
        raise UserError(place, "a categorical outcome cannot have a nonlinear formula", "Use linear terms.")
    else:
        used = {name.name for name in formulas.main.names()}
    for number, (node, expansion) in enumerate(formulas.others, 1):
        if (name := node.name) in used and name in parameters:
            problem = f'"{name}" is a parameter of the {family.name} family'
            raise UserError(node.place, problem, "Use another name in the first formula.")
        if name in used:
            yield Predictor(f"nl_{number}", name, "nonlinear", node.place, replace(expansion, centred=False))
        elif name in parameters:
            yield Predictor(name, name, "family", node.place, expansion)
        else:
            problem = (
                f'"{name}" is not a parameter of this {family.name} model, nor a name in the first formula'
            )
            raise UserError(node.place, problem, nearest(name, parameters) or "Remove this formula.")


def _layout(learned: Learned, rows: Rows, stated: StatedPriors) -> dict[str, ParameterBlock]:
    """Each component's blocks, with the priors that are stated, or else its defaults."""
    outcome, observed = learned.outcome, rows.observed
    offsets = {key: _offset(rows, key) for key in [*outcome.family.means, *learned.predictors]}
    main_offset = next(iter(offsets.values()))
    parameters = {parameter.name: parameter for parameter in outcome.parameters(observed, main_offset)}
    blocks = [each.block(stated) for name, each in parameters.items() if name not in learned.predictors]
    blocks += outcome.family.blocks(outcome.sample(observed, main_offset), stated)
    layout = {block.key: block for block in blocks}
    hidden = observed.censored.any() or {"lb", "ub"} & set(observed.known)
    evident = bool(outcome.family.noise and outcome.family.link is IDENTITY and not hidden)
    scales = {
        key: PredictorScale(parameters[key].on_link_scale - float(np.mean(offsets[key])), 1.0)
        if predictor.role == "family"
        else PredictorScale(*outcome.scale(observed, offsets[key]), evident)
        for key, predictor in learned.predictors.items()
    }
    context = PriorContext(stated, scales, rows.designs, observed.row_weights, layout)
    for term in learned.terms:
        layout |= {block.key: block for block in term.blocks(context)}
    layout |= {block.key: block for block in learned.likelihood.blocks(context)}
    stated.refuse_unmatched()
    return dict(sorted(layout.items(), key=lambda pair: pair[1].rank))


def _offset(rows: Rows, key: str) -> Floats | float:
    """What a predictor is before any parameter adds to it."""
    return sum((term.offset(design) for term, design in rows.designs.get(key, {}).items()), 0.0)
