"""A Model as a Stan program, and the program's variables read back as the model's blocks."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import add

import numpy as np

from bayescli.engine_records import Draws, Program
from bayescli.language.stan import Code, code
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.latent.stan import stan_latent
from bayescli.model.model import Model
from bayescli.model.rows import Rows
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, Start, program_text, render
from bayescli.stan.tuning import Tuning
from bayescli.terms.gaussian import stan_effects


def plain_program(model: Model) -> Program:
    """With no speed-ups: the definition of the posterior."""
    return assemble(model, observation_model(model, quick=False, safe=True), None)[0]


def observation_model(model: Model, quick: bool = True, safe: bool = False) -> list[Fragment]:
    """The part of a program that reads the rows: their data, the predictors and the likelihood."""
    if model.prior_only:
        return []
    return model.joint.stan(model.centred, partial(_predictors, model), quick, safe)


def assemble(
    model: Model, observation: list[Fragment], tuning: Tuning | None, effects: bool = True
) -> tuple[Program, dict[str, Start]]:
    """Also how each declared parameter follows from a point. Effects may be left out, with the rows."""
    context = program_context(model, ProgramContext, tuning, effects)
    fragments = [*observation, *(each for part in model.components for each in part.stan_parameters(context))]
    fragments += stan_effects(model.effects, tuning) if effects else ()
    fragments += stan_latent(model, context)
    if tuning and tuning.softness:
        fragments.append(_boundary(model, tuning.softness, observation))
    fragments.append(context.log_prior_fragment())
    starts = {name: start for fragment in fragments for name, start in fragment.start.items()}
    program = Program(
        program_text(heading(model), fragments),
        {name: value for fragment in fragments for name, value in fragment.data.items()},
        {name: start(model.start) for name, start in starts.items()},
        tuple(description for description, _ in context.log_priors),
        tuple(name for fragment in fragments for name in fragment.standardised),
    )
    return program, starts


def program_context(
    model: Model, kind: type[ProgramContext], tuning: Tuning | None = None, effects: bool = True
) -> ProgramContext:
    noises = {
        key: each.key(each.family.noise)
        for each in model.outcomes
        if each.family.noise
        for key in each.mean_keys
    }
    noises = {key: noise for key, noise in noises.items() if noise in model.layout}
    return kind(model.layout, tuning, float(model.rows.row_weights.sum()), noises, effects)


def reported_variables(model: Model) -> list[str]:
    """A block that the program holds for centred predictors is also there as `<block>_original`."""
    return ["log_prior", *(name for key in model.layout for name in (key, f"{key}_original"))]


def posterior_of(model: Model, program: Program, draws: Draws) -> Posterior:
    count, variables, blocks = draws.sampler["lp__"].size, draws.variables, {}
    for key, block in model.layout.items():
        found = variables.get(f"{key}_original", variables.get(key, np.empty((count, 1, 0))))
        blocks[key] = block.reported(block.read(found.reshape(count, *found.shape[2:])))
    log_priors: dict[str, Floats] = {}
    for place, description in enumerate(program.priors):
        log_priors[description] = log_priors.get(description, 0) + variables["log_prior"][:, :, place].ravel()
    return Posterior(model.layout, blocks, log_priors, draws.sampler)


def point_of(model: Model, variables: Mapping[str, Floats]) -> dict[str, Floats]:
    """From one value of each variable. Those that are no block are kept as they are."""
    values = {**variables, **{k: v for part in model.components for k, v in part.at_point(variables).items()}}
    return values | {
        key: block.read(np.asarray([values.get(key, [])])) for key, block in model.layout.items()
    }


def _predictors(model: Model, rows: Rows, suffix: str) -> tuple[list[Fragment], dict[str, Code]]:
    data, fragments, linear = RowData(suffix), [], {}
    for key, design in rows.designs.items():
        summands = [summand for term, own in design.items() for summand in term.stan(key, own, data)]
        total = reduce(add, summands or [code(0)])
        fragment, linear[key] = data.predictor(key, total, model.predictors[key].prefix)
        fragments.append(fragment)
    for key, formula in model.nonlinear.items():
        if key.endswith(suffix):
            fragment, linear[key] = formula.stan(key, rows.covariates, linear, data)
            fragments.append(fragment)
    return [data.fragment(len(rows)), *fragments], linear


def _boundary(model: Model, softness: float, observation: list[Fragment]) -> Fragment:
    """Keeps the mean's predictor where the link is valid, so that the sampler meets no wall."""
    own, b = model.coefficients.places["mu"], model.b
    constant = b.constant * np.isin(range(len(b.names)), own)
    predictor = next(
        fragment for fragment in observation if fragment.defines and fragment.defines.text == "eta"
    )
    per_row = bool(predictor.defines and predictor.defines.per_row)
    lower, upper = (end if np.isfinite(end) else None for end in model.outcome.family.predictor_range)
    # Scaling the coefficients scales the predictor only if it is made of nothing else.
    alone = len(model.terms_of("mu")) == 1 and all(b.priors[place].free for place in own)
    return render(
        "boundary", {"b_constant": constant, "softness": softness}, size=len(constant), lower=lower,
        upper=upper, predictor=predictor.blocks["model"], per_row=per_row,
        scaled=len(own) * (alone and per_row and None not in (lower, upper)),
    )  # fmt: skip


def heading(model: Model) -> list[str]:
    places = [each.node.place for each in model.nonlinear.values()] + [
        p.place for p in model.predictors.values()
    ]
    formulas = dict.fromkeys(" ".join(place.text.split()) for place in places)
    families = dict.fromkeys(
        f"family: {each.family.name}, link: {each.family.link.name}" for each in model.outcomes
    )
    return [*formulas, *families, *["The priors alone: there is no likelihood."] * model.prior_only]
