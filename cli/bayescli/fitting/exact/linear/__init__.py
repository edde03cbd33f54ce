"""Samplers for models whose likelihood is a sum of squares, so that normal coefficients integrate out."""

from bayescli.model.model import Model
from bayescli.parameters.blocks import GaussianBlock


def is_least_squares(model: Model) -> bool:
    """Whether the log-likelihood is a sum of squares, linear in `b` and the effects, over one sigma."""
    if len(model.outcomes) > 1 or list(model.rows.designs) != ["mu"] or model.nonlinear or model.b.rising:
        return False
    known = {"b", "sigma", *(each.key(kind) for each in model.effects for kind in ("sd", "cor", "r"))}
    return (
        model.outcome.family.normal_on_its_link
        and model.independent
        and set(model.rows.observed.known) <= {"weights"}
        and set(model.layout) <= known
        and model.coefficients.steady["mu"] == model.coefficients.size
        and all(type(effects) is GaussianBlock for effects in model.effects)
    )
