"""Thresholds leave a latent scale without an origin, and a discrimination leaves it without a unit.

Terms that compete with the thresholds for the origin are refused. The unit is fixed by a default prior.
"""

from dataclasses import replace

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.model.model import Model
from bayescli.parameters.blocks import Layout, ParameterBlock
from bayescli.parameters.centring import centre
from bayescli.parameters.prior import Prior


def with_identified_scales(model: Model) -> Model:
    for number in range(len(model.outcomes)):
        if (own := model.by_outcome[number]).outcome.intercept_block:
            _refuse_dependent_columns(own)
            _refuse_item_intercepts(own)
            model = replace(model, layout={**model.layout, **_unit(own)})
    return model


def _refuse_dependent_columns(model: Model) -> None:
    """Each predictor's columns are already known to differ from each other, and from a constant."""
    keys = [key for key, predictor in model.predictors.items() if predictor.intercept_block][:2]
    if len(keys) == 1 and not model.outcome.family.items:
        return
    term, observed = model.coefficients, model.rows.observed
    places = [place for key in keys for place in term.places[key]]
    free = [
        n for n, place in enumerate(places) if model.b.priors[place].free or model.b.priors[place].bounded
    ]
    if not free:
        return
    matrix = np.hstack([model.centred.designs[key][term].values for key in keys])
    item = observed.known.get("item", np.zeros(len(observed))).astype(np.intp)
    means = np.column_stack([np.bincount(item, column) for column in matrix.T]) / np.bincount(item)[:, None]
    within = matrix - means[item]
    within *= np.abs(within).max(axis=0) > 1e-9 * np.abs(matrix).max(axis=0)
    centring = centre(within, [None] * len(places), observed.row_weights)
    if dependent := centring.dependent_columns(free):
        names = listing([model.b.names[places[n]] for n in dependent], quote="")
        if not centring.sizes[dependent[0]]:
            raise _competes(model, names)
        remedy = "Take one out. A term belongs inside cs() or outside it, but not both."
        raise UserError(model.place, f"the columns {names} cannot be told apart", remedy)


def _refuse_item_intercepts(model: Model) -> None:
    if item := model.outcome.left.arguments.get("item"):
        name = model.outcome.namespace.qualified(f"sd(Intercept|{item.text})")
        if name in model.names:
            raise _competes(model, f"an intercept for each {item.text}")


def _competes(model: Model, what: str) -> UserError:
    wrapper = model.outcome.left.calls["thres"].text
    problem = f"{wrapper} already places each item, so the data say nothing about {what}"
    return UserError(model.place, problem, "Take out that term, or thres().")


def _unit(model: Model) -> Layout:
    """The block in which one default prior becomes a constant, if the spec leaves the unit open."""
    outcome, places = model.outcome, model.coefficients.places
    if not outcome.family.discrimination:
        return {}
    levels = [n for n in places[outcome.key(outcome.family.discrimination)] if model.b.constant[n]]
    sds = [
        (groups, n)
        for groups in model.groups
        for n, key in enumerate(groups.effects.predictors)
        if key == outcome.key("mu")
    ]
    sd_priors = [model.layout[groups.effects.key("sd")].priors[n] for groups, n in sds]
    in_mu = [*sd_priors, *(model.b.priors[n] for n in places[outcome.key("mu")])]
    is_fixed = any(prior.name == "constant" and prior.start() for prior in in_mu)
    if is_fixed or not levels or any(model.b.priors[n].key for n in levels):
        return {}
    traits = [
        (groups.effects.levels, groups.effects.key("sd"), n)
        for (groups, n), prior in zip(sds, sd_priors, strict=True)
        if groups.columns[n][1] == "Intercept" and not prior.key
    ]
    if outcome.family.items and traits:  # as in item-response theory, where the persons' trait has sd 1
        _, key, place = max(traits)
        return {key: _fixed(model.layout[key], place, 1.0)}
    return {"b": _fixed(model.b, levels[0], 0.0)}


def _fixed(block: ParameterBlock, place: int, value: float) -> ParameterBlock:
    priors, start = list(block.priors), block.start.copy()
    priors[place], start[place] = Prior("constant", (value,)), value
    remarks = list(block.remarks)
    remarks[place] = ", ".join(filter(None, [remarks[place], "to give the latent scale a unit"]))
    return replace(block, priors=tuple(priors), start=start, remarks=tuple(remarks))
