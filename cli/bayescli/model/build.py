"""A spec's formulas, family and priors, and complete rows, to a Model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.dataset.matrices import Matrix
from bayescli.dataset.table import Table
from bayescli.errors import UserError, nearest
from bayescli.families.links import IDENTITY
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Node
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas, OutcomeFormulas
from bayescli.model.joint import joint_classes
from bayescli.model.joint.base import JointLikelihood
from bayescli.model.latent.variables import check_latent
from bayescli.model.latent_scale import with_identified_scales
from bayescli.model.likelihoods import likelihood_classes
from bayescli.model.likelihoods.base import Likelihood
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
from bayescli.terms.base import Learning, Predictor, PriorContext, Term
from bayescli.terms.catalog import term_classes
from bayescli.terms.catalog.coefficients import Coefficients


def build_model(
    spec: Spec,
    formulas: Formulas,
    table: Table,
    contrasts: Mapping[str, Contrast],
    matrices: Mapping[str, Matrix],
) -> Model:
    return with_widened_defaults(learn_model(spec, formulas, table, contrasts, matrices))


def learn_model(
    spec: Spec,
    formulas: Formulas,
    table: Table,
    contrasts: Mapping[str, Contrast],
    matrices: Mapping[str, Matrix],
) -> Model:
    """Without the pilot fit, so its default priors are not yet those to sample with."""
    scope, outcomes, predictors = ColumnScope(table), [], list[Predictor]()
    for number, own in enumerate(formulas.outcomes, len(formulas.outcomes) > 1):
        outcome = learn_outcome(own.left, own.family, scope, number, own.right_sides)
        predictors += (found := list(_predictors(own, outcome)))
        keys = {p.prefix: p.key for p in found if p.role == "nonlinear"}
        outcomes.append(
            replace(outcome, nonlinear=Nonlinear(own.main, keys) if isinstance(own.main, Node) else None)
        )
    learning = Learning(predictors, scope, contrasts, matrices=matrices)
    for kind in term_classes():
        for term in kind.learn(learning):
            learning.terms.append(term)
    parts = tuple(
        next(part for kind in likelihood_classes() if (part := kind.learn(each, learning)))
        for each in outcomes
    )
    joint = next(whole for kind in joint_classes() if (whole := kind.learn(parts, formulas)))
    coefficients = Coefficients.among(learning.terms)
    # Terms that build on the coefficients are shown next to them.
    others = tuple(sorted((t for t in learning.terms if t is not coefficients), key=lambda t: -t.stage))
    learned = Learned(joint, coefficients, others, {}, scope.frozen, tuple(formulas.columns(table)))
    check_latent(learned)
    _refuse_unequal_weights(learned, rows := learned.read(table))
    layout = _layout(learned, rows, StatedPriors(spec.priors))
    model = Model(joint, coefficients, others, layout, learned.frozen, learned.columns, table, rows)
    place = formulas.outcomes[0].main_as_written.place
    if not model.names:
        raise UserError(place, "this model has no parameters", "Add an intercept or a term.")
    for name in (name for name, count in Counter(model.names).items() if count > 1):
        remedy = f"Write the column as I({name}), or derive it under another name."
        raise UserError(place, f'two parameters would both be called "{name}"', remedy)
    return with_identified_scales(model)


def model_notes(model: Model) -> list[str]:
    """What a reader should know about how the spec was understood."""
    found = {own.outcome.namespace.label: _notes_on(own) for own in model.by_outcome}
    notes = (
        note if all(note in others for others in found.values()) else f"For {label}: {note}"
        for label, own in found.items()
        for note in own
    )
    return list(dict.fromkeys(notes))


def _notes_on(model: Model) -> list[str]:
    """Of one outcome."""
    noise = model.outcome.noise if model.rows.weights is None else None
    of_terms = (note for term in model.terms for note in term.notes(model.table, model.layout, noise))
    of_rows = [*model.likelihood.notes(), *model.likelihood.scoring_notes() * (not model.prior_only)]
    return [*model.outcome.notes(model.rows.observed), *of_rows, *of_terms]


def _predictors(formulas: OutcomeFormulas, outcome: Outcome) -> Iterator[Predictor]:
    family, place, used = outcome.family, formulas.main_as_written.place, set()
    parameters = [name for name in outcome.links if name not in family.means]
    key, predictor = (
        outcome.key,
        partial(Predictor, namespace=outcome.namespace, has_residuals=family.has_residuals),
    )
    others = {node.name: (node, expansion) for node, expansion in formulas.others}
    if isinstance(formulas.main, Expansion):
        for name, dealt in family.predictors(formulas.main, formulas.right_sides.others).items():
            has_its_own = name in others and others[name][1] is dealt.expansion
            where = others.pop(name)[0].place if has_its_own else place
            absorbing = dealt.intercept_block and key(dealt.intercept_block)
            yield predictor(
                key(name), family.means.get(name, dealt.prefix), "mean" if name in family.means else "family",
                where, dealt.expansion, absorbing, patterns=dealt.patterns, absorbed_by=dealt.absorbed_by,
            )  # fmt: skip
            parameters = [other for other in parameters if other != name]
    elif list(family.means) != ["mu"]:
        raise UserError(
            place, f"a {family.name} outcome cannot have a nonlinear formula", "Use linear terms."
        )
    else:
        used = {name.name for name in formulas.main.names()}
    for number, (node, expansion) in enumerate(others.values(), 1):
        if (name := node.name) in used and name in parameters:
            problem = f'"{name}" is a parameter of the {family.name} family'
            raise UserError(node.place, problem, "Use another name in the first formula.")
        if name in used:
            yield predictor(
                key(f"nl_{number}"), name, "nonlinear", node.place, replace(expansion, centred=False)
            )
        elif name in parameters:
            yield predictor(key(name), name, "family", node.place, expansion)
        else:
            problem = (
                f'"{name}" is not a parameter of this {family.name} model, nor a name in the first formula'
            )
            raise UserError(node.place, problem, nearest(name, parameters) or "Remove this formula.")


def _refuse_unequal_weights(learned: Learned, rows: Rows) -> None:
    for outcome, observed in zip(learned.outcomes, rows.outcomes, strict=True):
        if (observed.weights is None) != (rows.weights is None) or (
            observed.row_weights != rows.row_weights
        ).any():
            problem = f"{outcome.name} and {learned.outcomes[0].name} have different weights"
            remedy = "A weight counts a whole row, so give every outcome the same weights()."
            raise UserError(outcome.left.written.place, problem, remedy)


def _layout(learned: Learned, rows: Rows, stated: StatedPriors) -> dict[str, ParameterBlock]:
    """Each component's blocks, with the priors that are stated, or else its defaults."""
    layout: dict[str, ParameterBlock] = {}
    context = PriorContext(stated, {}, rows.designs, rows.row_weights, layout)
    for outcome, observed in zip(learned.outcomes, rows.outcomes, strict=True):
        main_offset = _offset(rows, outcome.mean_keys[0])
        parameters = {outcome.key(each.name): each for each in outcome.parameters(observed, main_offset)}
        blocks = [
            p.block(stated, outcome.namespace)
            for key, p in parameters.items()
            if key not in learned.predictors
        ]
        blocks += outcome.family.blocks(outcome.sample(observed, main_offset), stated)
        layout |= {block.key: block for block in blocks}
        hidden = observed.is_censored_or_truncated
        for key in filter(outcome.namespace.owns, learned.predictors):
            offset, predictor = _offset(rows, key), learned.predictors[key]
            own = outcome.family.parts.get(predictor.parameter, outcome.family)
            evident = bool(own.noise and own.link is IDENTITY and not hidden)
            context.scales[key] = (
                PredictorScale(parameters[key].on_link_scale - float(np.mean(offset)), parameters[key].spread)
                if predictor.role == "family"
                else PredictorScale(*own.scale(outcome.sample(observed, offset)), evident)
            )
    components: list[Term | Likelihood | JointLikelihood] = [
        *learned.terms,
        *learned.joint.parts,
        learned.joint,
    ]
    for component in components:
        layout |= {block.key: block for block in component.blocks(context)}
    stated.refuse_unmatched()
    for outcome in learned.outcomes:
        layout |= outcome.family.revised(layout)
    return dict(sorted(layout.items(), key=lambda pair: pair[1].rank))


def _offset(rows: Rows, key: str) -> Floats | float:
    """What a predictor is before any parameter adds to it."""
    return sum((term.offset(design) for term, design in rows.designs.get(key, {}).items()), 0.0)
