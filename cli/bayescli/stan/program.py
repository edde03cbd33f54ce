"""A Model as a Stan program."""

from bayescli.engine_records import Program
from bayescli.model.model import Model
from bayescli.stan import effects
from bayescli.stan.coefficients import coefficients
from bayescli.stan.family_parameters import family_parameters
from bayescli.stan.fragment import Fragment, program_text
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.observation_model import plain_observation_model
from bayescli.stan.tuning import Tuning


def plain_program(model: Model) -> Program:
    """With no speed-ups: the definition of the posterior."""
    return assemble(model, plain_observation_model(model), None)


def assemble(model: Model, observation_model: list[Fragment], tuning: Tuning | None) -> Program:
    """Group effects and wiggles are the last parameters to be declared."""
    log_priors = LogPriors()
    fragments = [*observation_model, *family_parameters(model, log_priors)]
    for each in model.effects:
        fragments += effects.scales(model, each, tuning.foldings.get(each) if tuning else None, log_priors)
    fragments += coefficients(model, tuning, log_priors)
    fragments += effects.varying(model, tuning)
    fragments.append(log_priors.fragment())
    return Program(
        program_text(_heading(model), fragments),
        {name: value for fragment in fragments for name, value in fragment.data.items()},
        {name: value for fragment in fragments for name, value in fragment.start.items()},
        tuple(description for description, _ in log_priors.terms),
    )


def _heading(model: Model) -> list[str]:
    places = [model.nonlinear.node.place] if model.nonlinear else []
    formulas = dict.fromkeys(
        " ".join(p.text.split()) for p in [*places, *(p.place for p in model.predictors)]
    )
    family = f"family: {model.outcome.family.name}, link: {model.outcome.family.link.name}"
    return [*formulas, family, *["The priors alone: there is no likelihood."] * model.prior_only]
