"""Group effects and smooths: their scales, their correlations, and the effects themselves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayescli.language.stan import number
from bayescli.language.values import Floats
from bayescli.model.effects import Effects
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks
from bayescli.stan import declarations
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.tuning import Folding, Placement, Tuning, coarsest_first


def scales(
    model: Model, effects: Effects, folding: Folding | None, log_priors: LogPriors
) -> Iterator[Fragment]:
    priors, sd, n = model.priors.effects[effects.number], effects.key("sd"), effects.number
    computed = {}
    if folding:
        fragment, expression = declarations.folded(sd, folding)
        computed[expression] = range(effects.width)
        yield fragment
    yield declarations.vector(sd, effects.sd_names(), priors.sd, computed)
    description = f"sd(|{effects.grouping.name})" if effects.grouping else effects.sd_names()[0]
    log_priors.add_each(description, sd, effects.width, dict(enumerate(priors.sd)))
    if effects.width == 1:
        return
    if priors.cor:
        density = f"lkj_corr_cholesky_lpdf(L_{n} | {number(priors.cor.arguments[0])})"
        log_priors.add_term(priors.cor.key or description.replace("sd", "cor", 1), density)
    data = {} if priors.to_original is None else {f"r_to_original_{n}": priors.to_original}
    start = {f"L_{n}": lambda point: _root(effects, point) / point[sd]} if priors.cor else {}
    yield render(
        "covariance", data, start, n=n, width=effects.width, correlated=priors.cor, centred=bool(data)
    )


def varying(model: Model, tuning: Tuning | None) -> Iterator[Fragment]:
    placements, stretch = (tuning.placements, tuning.stretch) if tuning else ({}, None)
    terms = coarsest_first(model.effects)
    yield from (_declared(effects, effects in placements) for effects in terms)
    if stretch:
        data = {f"slack_{effects.number}": directions for effects, directions in stretch.directions.items()}
        yield render("stretch", data | {"stretch": stretch.extra}, terms=terms, count=len(stretch.extra))
    for effects in (effects for effects in terms if effects in placements):
        n, width, placement = effects.number, effects.width, placements[effects]
        yield render("placing_one", {}) if width == 1 else render("placing_several", {}, width=width)
        yield render(
            "placed",
            _placement_data(effects, placement),
            n=n,
            width=width,
            placement=placement,
            stretched=stretch,
        )


def _declared(effects: Effects, placed: bool) -> Fragment:
    n, levels, width = effects.number, effects.levels, effects.width

    def standardised(point: Blocks) -> Floats:
        values = point[effects.key("r")].reshape(width, levels)
        z = np.zeros_like(values) if placed else np.linalg.solve(_root(effects, point), values)
        return z.T if width > 1 else z[0]

    start = {f"z_{n}": standardised}
    name = effects.grouping.name if effects.grouping else effects.columns[0].name
    label = f"the {'groups' if effects.grouping else 'wiggles'} of {name}"
    return render("effects", {f"J_{n}": levels}, start, n=n, width=width, placed=placed, label=label)


def _root(effects: Effects, point: Blocks) -> Floats:
    return np.linalg.cholesky(effects.covariance(point)[0]).astype(float)


def _placement_data(effects: Effects, placement: Placement) -> dict[str, Any]:
    n = effects.number
    info = placement.info.reshape(effects.levels, -1) if effects.width > 1 else placement.info.ravel()
    data: dict[str, Any] = {f"info_{n}": info, f"score_{n}": placement.score}
    if any(placement.variance):
        data[f"variance_{n}"] = np.array(list(placement.variance.values()))
    if placement.pull.size:
        data[f"pull_{n}"] = placement.pull
    if placement.level_pull is not None:
        data[f"level_pull_{n}"] = placement.level_pull
    for nesting in placement.nestings:
        pair, single = f"{n}_{nesting.coarser.number}", nesting.coarser.width == 1
        data |= {
            f"parent_{pair}": nesting.parents + 1,
            f"pull_{pair}": nesting.pull[:, 0] if single else nesting.pull,
        }
    return data
