"""A Model as a Stan program."""

from bayescli.engine_records import Program
from bayescli.model.model import Model
from bayescli.stan import effects
from bayescli.stan.coefficients import boundary, coefficients
from bayescli.stan.family_parameters import family_parameters
from bayescli.stan.fragment import Fragment, Start, program_text
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.observation_model import plain_observation_model
from bayescli.stan.tuning import Tuning


def plain_program(model: Model) -> Program:
    """With no speed-ups: the definition of the posterior."""
    return assemble(model, plain_observation_model(model), None)


def assemble(model: Model, observation_model: list[Fragment], tuning: Tuning | None) -> Program:
    return assemble_with_starts(model, observation_model, tuning)[0]


def assemble_with_starts(
    model: Model, observation_model: list[Fragment], tuning: Tuning | None
) -> tuple[Program, dict[str, Start]]:
    """Group effects and wiggles are the last parameters to be declared."""
    log_priors, foldings = LogPriors(), tuning.foldings if tuning else {}
    fragments = [*observation_model, *family_parameters(model, tuning, log_priors)]
    for each in model.effects:
        fragments += effects.scales(model, each, foldings.get(each.key("sd")), log_priors)
    fragments += coefficients(model, tuning, log_priors)
    fragments += effects.varying(model, tuning)
    if tuning and tuning.softness:
        fragments.append(boundary(model, tuning.softness, observation_model))
    fragments.append(log_priors.fragment())
    starts = {name: start for fragment in fragments for name, start in fragment.start.items()}
    program = Program(
        program_text(_heading(model), fragments),
        {name: value for fragment in fragments for name, value in fragment.data.items()},
        {name: start(model.start) for name, start in starts.items()},
        tuple(description for description, _ in log_priors.terms),
    )
    return program, starts


def _heading(model: Model) -> list[str]:
    places = [model.nonlinear.node.place] if model.nonlinear else []
    formulas = dict.fromkeys(
        " ".join(p.text.split()) for p in [*places, *(p.place for p in model.predictors)]
    )
    family = f"family: {model.outcome.family.name}, link: {model.outcome.family.link.name}"
    return [*formulas, family, *["The priors alone: there is no likelihood."] * model.prior_only]
