"""A Model as a Stan program for people: the rows as they are, recognisable names and Stan's own densities.

Its parameters and predictors come from the same fragments as the fitted program's, in a readable context.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np

from bayescli.engine_records import Program
from bayescli.families.links import IDENTITY
from bayescli.immutable import immutable
from bayescli.language.stan import Code, code
from bayescli.model.latent.exported import averaged, true_values
from bayescli.model.likelihoods.exported import Exported, Exporting
from bayescli.model.model import Model
from bayescli.model.program import heading, program_context
from bayescli.parameters.blocks import ParameterBlock
from bayescli.stan.fragment import Fragment, program_text, render
from bayescli.stan.naming import identifiers, new_names, renamed, tag
from bayescli.stan.readable import ReadableContext, ReadableRows, comment_lines, folded_lines, numbered
from bayescli.terms.gaussian import stan_effects
from bayescli.terms.named_coefficients import NamedCoefficients

_LOOP, _SCORE = "for (n in 1:N) {", "  log_lik[n] += "


@immutable(eq=False)
class Export:
    """`elements` gives each parameter's element in the program, by the name that the fit reports.

    `names` takes the generated names, which the fitted program has too, to those that stand in their place.
    """

    program: Program
    elements: Mapping[str, str]
    names: Mapping[str, str]


def exported(model: Model) -> Export:
    coefficients, program = (
        NamedCoefficients(model.coefficients, model.layout),
        program_context(model, ReadableContext),
    )
    data = ReadableRows(places=coefficients.places, variables=_predictor_names(model))
    data.define("distributions/shared")
    data.declare("int<lower=1>", "N", len(model.rows), "the number of rows")
    data.widths = {each.key("Z"): each.key("J") for each in model.effects}
    for effects in model.effects:
        data.declare(
            "int<lower=1>", effects.key("J"), effects.levels, _levels(model, effects.number, effects.label)
        )
    designs = {key: design[model.coefficients] for key, design in model.rows.designs.items()}
    slopes = list(coefficients.fragments(designs, program))
    others = [
        x
        for part in model.components
        if part is not model.coefficients
        for x in part.stan_parameters(program)
    ]
    effects_ = list(stan_effects(model.effects, None, readable=True))
    # The coefficients are declared first, but what is computed of them may read any scale.
    declared = [*(_only(each, "parameters") for each in slopes), *others, *slopes, *effects_]
    first_row = len(data.declarations)
    predictors, variables = _predictors(model, coefficients, data)
    known = identifiers("\n".join(text for each in declared for text in each.blocks.values()))
    reported = {key: Code(key + "_original" * (f"{key}_original" in known)) for key in model.layout}
    export = Exporting(data, reported | variables, frozenset(variables), model.prior_only)
    last_predictor = len(data.declarations)
    likelihoods = model.joint.exported(model.rows, export)
    declared += true_values(model, program, export)
    rest = Fragment(
        {
            "transformed_parameters": "\n".join(
                [*predictors.values(), *(x for each in likelihoods for x in each.prepared)]
            ),
            "model": "\n".join(x for each in likelihoods for x in each.model) * (not model.prior_only),
            "generated_quantities": "\n".join(_generated(model, export, predictors, likelihoods)),
        }
    )
    listed = data.declarations
    listed = [*listed[:first_row], *listed[last_predictor:], *listed[first_row:last_predictor]]
    lines = [(kind, name, comment_lines(label)) for kind, name, label in listed]
    fragments = [
        render("export/rows", data.arrays, declarations=lines),
        program.log_prior_fragment(),
        *declared,
        rest,
    ]
    fragments.insert(
        0, Fragment(functions=tuple(f"{text}\n" for text in data.called_from(program_text((), fragments))))
    )
    return _named(model, coefficients, fragments, data.names)


def _named(
    model: Model, coefficients: NamedCoefficients, fragments: list[Fragment], of_columns: dict[str, str]
) -> Export:
    text, parts = (
        program_text(heading(model), fragments).replace("\n\n}", "\n}"),
        coefficients.names | of_columns,
    )
    for component in model.components:
        parts |= component.stan_names()
    for predictor in model.predictors.values():
        if predictor.role == "nonlinear":
            parts |= _bare(predictor.parameter, predictor.prefix)
        if suffix := predictor.namespace.suffix:
            parts |= _bare(suffix[1:], predictor.namespace.label)
    known = identifiers(text)
    names = new_names(known, parts)
    elements = {
        name: names.get(variable, variable) + f"[{(position or 0) + 1}]" * (position is not None)
        for name, (variable, position) in zip(model.b.names, coefficients.places, strict=True)
    }
    for key, block in model.layout.items():
        if block is not model.b:
            variable = key + "_original" * (f"{key}_original" in known)
            own = (names.get(variable, variable) + index for index in _indices(block, variable, text))
            elements |= zip(block.names, own, strict=True)
    arrays = {names.get(name, name): value for each in fragments for name, value in each.data.items()}
    start = {
        names.get(name, name): find(model.start) for each in fragments for name, find in each.start.items()
    }
    return Export(
        Program(folded_lines(renamed(text, names)), arrays, start),
        {name: elements[name] for name in model.names},
        names,
    )


def _bare(part: str, text: str) -> dict[str, str]:
    """For a part that never starts a name."""
    return {part: tag(text) or part}


def _only(fragment: Fragment, block: str) -> Fragment:
    return Fragment({block: fragment.blocks.get(block, "")})


def _levels(model: Model, number: int, label: str) -> str:
    groups = (each.grouping.labels for each in model.groups if each.effects.number == number)
    return label + "".join(f": {numbered(labels)}" for labels in groups)


def _predictor_names(model: Model) -> dict[str, str]:
    """Such as mu, and log_sigma."""
    return {key: key if link is IDENTITY else f"{link.name}_{key}" for key, link in model.links.items()}


def _predictors(
    model: Model, coefficients: NamedCoefficients, data: ReadableRows
) -> tuple[dict[str, str], dict[str, Code]]:
    """Each one's statements and its variable, by its key."""
    fragments, linear = {}, dict[str, Code]()
    for key, design in model.rows.designs.items():
        summands = list(coefficients.summands(key, design[model.coefficients], data))
        others = (term.stan(key, own, data) for term, own in design.items() if term is not model.coefficients)
        summands += [summand for own in others for summand in own]
        fragments[key], linear[key] = data.predictor(
            key, reduce(add, summands or [code(0)]), _about(model, key)
        )
    for key, formula in model.nonlinear.items():
        fragments[key], linear[key] = formula.stan(key, model.rows.covariates, linear, data)
    return {key: each.blocks["model"] for key, each in fragments.items()}, linear


def _about(model: Model, key: str) -> str:
    predictor = model.predictors[key]
    return predictor.prefix * (predictor.role == "mean" and predictor.prefix != predictor.parameter)


def _generated(
    model: Model, export: Exporting, predictors: Mapping[str, str], likelihoods: Sequence[Exported]
) -> Iterator[str]:
    draws = [line for each in likelihoods for line in each.draws]
    if model.prior_only:
        yield from draws
        return
    scores, start = [line for each in likelihoods for line in each.scores], "rep_vector(0, N)"
    scores = averaged(model, export, predictors, scores)
    if (jacobian := np.sum([each.log_jacobian for each in likelihoods], axis=0)).any():
        label = "takes a row's log density from the transformed outcome to the outcome itself"
        start = export.data.column("log_jacobian", jacobian, label).text
    if model.rows.weights is not None:
        yield "// log_lik is that of one case, so a row's elpd counts as many times as its weight."
    if not jacobian.any() and len(scores) == 3 and scores[1].startswith(_SCORE) and draws[1] == _LOOP:
        yield from ("vector[N] log_lik;", *draws[:2], scores[1].replace(" += ", " = ", 1), *draws[2:])
    else:
        yield from (f"vector[N] log_lik = {start};", *scores, *draws)


def _indices(block: ParameterBlock, variable: str, text: str) -> list[str]:
    """Of a block's parameters, in its variable as that is declared."""
    count = len(block.names)
    if block.is_correlation:
        return [
            f"[{i + 1},{k + 1}]"
            for i, k in zip(*np.triu_indices(int((2 * count) ** 0.5) + 1, 1), strict=True)
        ]
    if re.search(rf"^  real(<[^>]*>)? {variable}( =|;)", text, re.MULTILINE):
        return [""]
    if (width := len(block.columns)) > 1:
        return [f"[{i + 1},{k + 1}]" for k in range(width) for i in range(count // width)]
    return [f"[{i + 1}]" for i in range(count)]
