"""The priors of the scales and correlations of group effects and smooths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.language.values import Floats
from bayescli.model.centring import centre
from bayescli.model.effects import Effects
from bayescli.model.predictor import Predictor
from bayescli.model.priors.coefficients import WIDTH, PredictorScale, scoped
from bayescli.model.priors.prior import Prior
from bayescli.model.priors.stated import ONE_NUMBER, PriorKey, StatedPriors
from bayescli.model.rows import Rows


@dataclass(frozen=True, eq=False)
class EffectPriors:
    """With `to_original` the priors are for centred inputs; it maps a group's effects to inputs at 0."""

    sd: list[Prior]
    cor: Prior | None
    to_original: Floats | None
    start: list[float]


def effect_priors(
    effects: Effects,
    predictors: Mapping[str, Predictor],
    rows: Rows,
    scales: Mapping[str, PredictorScale],
    stated: StatedPriors,
) -> EffectPriors:
    names = effects.sd_names()
    sd = [
        stated.find(name, _sd_keys(effects, column.name, predictors[column.predictor]), ONE_NUMBER)
        for column, name in zip(effects.columns, names, strict=True)
    ]
    cor = (
        stated.find(effects.cor_names()[0], _cor_keys(effects, predictors), ["lkj"])
        if effects.correlated
        else None
    )
    # Only correlated effects are one model at any origin, and a stated prior is for the inputs as given.
    centring = effects.correlated and not any([*sd, cor])
    sizes, to_centred = _sizes(effects, predictors, rows, centring)
    own = [scales[column.predictor] for column in effects.columns]
    typical = [scale.spread / size for scale, size in zip(own, sizes, strict=True)]
    defaults = [
        Prior("exponential", (1 / size,))
        if effects.grouping and scale.evident
        else Prior("student_t", (3.0, 0.0, WIDTH * size))
        for scale, size in zip(own, typical, strict=True)
    ]
    priors = [(p or d).within(0, math.inf, name) for p, d, name in zip(sd, defaults, names, strict=True)]
    for prior in priors:
        if prior.start() <= 0:
            raise UserError(prior.place, "a standard deviation must be above 0", "Take the term out instead.")
    return EffectPriors(
        priors,
        (cor or Prior("lkj", (1.0,))) if effects.correlated else None,
        np.linalg.inv(to_centred) if centring else None,
        [prior.start(size / 2) for prior, size in zip(priors, typical, strict=True)],
    )


def _sd_keys(effects: Effects, column: str, predictor: Predictor) -> list[PriorKey]:
    if effects.grouping is None:
        own, kind = [f"sds({column})", f"sds({column[: column.rindex(')') + 1]})"], "sds"
    else:
        own, kind = [f"sd({column}|{effects.grouping.name})", f"sd(|{effects.grouping.name})"], "sd"
    keys: list[PriorKey] = [(key, "a parameter") for text in own for key in scoped(predictor, text)]
    return keys + [(key, "a class of parameters") for key in scoped(predictor, kind)]


def _cor_keys(effects: Effects, predictors: Mapping[str, Predictor]) -> list[PriorKey]:
    assert effects.grouping is not None
    owners = [predictors[key] for key in dict.fromkeys(column.predictor for column in effects.columns)]

    def spellings(text: str) -> list[str]:
        return [key for owner in owners for key in scoped(owner, text)] + [text] * (len(owners) > 1)

    own = effects.cor_names() * (effects.width == 2) + spellings(f"cor(|{effects.grouping.name})")
    keys: list[PriorKey] = [(key, "a parameter") for key in own]
    return keys + [(key, "a class of parameters") for key in spellings("cor")]


def _sizes(
    effects: Effects, predictors: Mapping[str, Predictor], rows: Rows, centring: bool
) -> tuple[list[float], Floats]:
    """The size of what each column of effects multiplies, and the map to centred inputs."""
    sizes, to_centred = np.ones(effects.width), np.eye(effects.width)
    for key, predictor in predictors.items():
        for part, design in zip(predictor.parts, rows.designs[key].parts, strict=True):
            if part.effects is not effects:
                continue
            if not isinstance(part.source, tuple):
                sizes[:] = np.sqrt((design.values[design.values.any(axis=1)] ** 2).sum(axis=1).mean())
                continue
            degrees = [degree for term in part.source for degree in term.degrees()]
            centred = centre(design.values, degrees, rows.observed.row_weights)
            if dependent := centred.dependent_columns(range(len(centred.sizes))):
                shown = listing([effects.columns[part.columns][n].name for n in dependent], quote="")
                problem = f"in this group term, {shown} is constant or a combination of the other columns"
                raise UserError(effects.place, problem, "Take it out of the group term.")
            sizes[part.columns] = np.where(centred.constant, 1, centred.sizes)
            if centring:
                to_centred[part.columns, part.columns] = centred.to_centred
    return sizes.tolist(), to_centred
