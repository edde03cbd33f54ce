"""A model's latent predictors, and the uses of them that make no sense."""

from graphlib import TopologicalSorter

from bayescli.errors import UserError
from bayescli.families.catalog import family_class, family_names
from bayescli.language.nodes import Name
from bayescli.model.model import Learned
from bayescli.model.outcome import Outcome
from bayescli.terms.base import Design, TermDesign
from bayescli.terms.catalog.latent import LatentTerm
from bayescli.terms.latent_values import LatentValues, Measured


def variables_of(model: Learned) -> list[LatentValues]:
    """Each comes after those that its own model reads."""
    found = {each.key: each for each in model.latent_values}
    needs = {key: [] if isinstance(each, Measured) else _read_for(each, model) for key, each in found.items()}
    return [found[key] for key in TopologicalSorter(needs).static_order()]


def _read_for(variable: LatentValues, model: Learned) -> list[str]:
    own = [outcome.namespace for outcome in model.outcomes if outcome.name == name_of(variable)]
    terms = (t for t in model.terms if any(each.owns(key) for each in own for key in t.predictors))
    return [each.key for term in terms for each in term.latent_values()]


def name_of(variable: LatentValues) -> str:
    return variable.x.name if isinstance(variable.x, Name) else variable.x.text


def outcome_number(variable: LatentValues, model: Learned) -> int:
    """Of the outcome whose gaps these are."""
    return [outcome.name for outcome in model.outcomes].index(name_of(variable))


def is_normal(outcome: Outcome) -> bool:
    """Whether the column itself is normal about its predictor."""
    return outcome.family.least_squares and not outcome.transform.steps and not outcome.nonlinear


def latent_terms(design: Design) -> list[tuple[LatentTerm, TermDesign]]:
    return [(term, own) for term, own in design.items() if isinstance(term, LatentTerm) and len(term.rows)]


def check_latent(model: Learned) -> None:
    for part in model.joint.parts:
        if (call := part.outcome.left.gaps) and not part.skips_gaps:
            problem = "mi() needs rows that are independent given their predictors"
            raise UserError(call.place, problem, "Take it out, or else ar() or unstr().")
    for variable in model.latent_values:
        place, name = variable.call.place, name_of(variable)
        outcome = next((each for each in model.outcomes if each.name == name), None)
        if any("weights" in each.left.calls for each in model.outcomes):
            problem = f"with weights(), several cases would share each true value of {variable.name}"
            raise UserError(place, problem, "Give each case a row of its own.")
        if not all(part.independent for part in model.joint.parts):
            problem = f"{variable.name} needs rows that are independent given their predictors"
            raise UserError(place, problem, "Take it out, or else the term that correlates the rows.")
        if not isinstance(variable, Measured):
            _check_model(variable, outcome)
        elif outcome:
            problem = f"{name} is an outcome, and me() would give it a second model"
            raise UserError(place, problem, f"Take out me() or the formula of {name}.")
        model.joint.check_latent(variable)


def _check_model(variable: LatentValues, outcome: Outcome | None) -> None:
    place, name = variable.call.place, variable.x.text
    if outcome is None or not outcome.left.gaps:
        remedy = f'Under outcomes, write "formula: {name} | mi() ~ ..." with the predictors of {name}.'
        raise UserError(place, f"{variable.name} needs a model of {name} that allows gaps", remedy)
    if not outcome.family.fills_gaps:
        able = [name for name in family_names() if family_class(name).fills_gaps]
        problem = f"the gaps of a {outcome.family.name} outcome cannot serve as a predictor"
        raise UserError(place, problem, f"Give {name} one of the families {', '.join(able)}.")
    for call in outcome.left.calls.values():
        problem = f"{variable.name} cannot fill the gaps of an outcome with {call.function}()"
        raise UserError(place, problem, f"Take {call.text} out of the formula of {name}.")
